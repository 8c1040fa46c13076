"""A file's operators in a form common to both formats, and their translation into a float graph."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any

import numpy as np

from midge.errors import MidgeError, require
from midge.graph import Grid, Softmax
from midge.importers import layers
from midge.importers.arrange import graph_of
from midge.importers.builder import Builder, Computed, Constant, Operand
from midge.importers.elementwise import snap
from midge.importers.imported import Imported, last_layer
from midge.importers.tidy import tidy

MAX_FILE_BYTES = 64 << 20
MAX_OPERATIONS = 4000
_TYPECODES = {"float32": "f", "float16": "f", "float64": "f", "int8": "b", "uint8": "B", "int16": "h"}


@dataclass(frozen=True)
class Operation:
    name: str
    inputs: Sequence[Hashable | None]  # None where an optional one is left out
    outputs: Sequence[Hashable]
    options: Any


@dataclass(frozen=True)
class Ending:
    """What only a model's last operator may give: a ranking of the classes, in a form the device lacks."""

    name: str
    probabilities: Computed


@dataclass(frozen=True)
class Operators:
    """A format's operators. Each function takes the builder, the operator's options and its inputs."""

    functions: Mapping[str, Callable[..., Any]]
    constant_from: Mapping[str, int]  # for some operators, the first input that must be a constant
    one_constant: frozenset[str]  # those that need a constant on one side
    shapes: frozenset[str]  # those whose result is a constant, whatever their input
    after_ending: frozenset[str]  # those that may follow an Ending without changing what it means
    swish: tuple[str, str]  # the product and the sigmoid, as which converters write x * sigmoid(x)


@dataclass
class Program:
    operators: Operators
    operations: Sequence[Operation]
    input: Hashable
    output: Hashable
    constant: Callable[[Any, Builder], Constant]  # reads one of the file's constants
    grid: Callable[[Any], Grid | None] = lambda _: None  # the grid that the file gives a tensor
    values: dict[Hashable, Operand | Ending] = field(default_factory=dict)

    def translate(self, x: Computed, input_type: str) -> Imported:
        self.operations = self._with_swish()
        operations = self._needed()
        self._refuse_unsupported(operations)
        self.values[self.input] = x
        for operation in operations:
            try:
                self._run(operation, x.builder)
            except MidgeError as error:
                position = next(i for i, other in enumerate(self.operations) if other is operation)
                raise MidgeError(f"operator {position} ({operation.name}): {error}") from None
        result, ending = self.values[self.output], None
        if isinstance(result, Ending):
            ending, result = result.name, result.probabilities
        if isinstance(result, Constant):
            raise MidgeError("its output does not depend on its input")
        graph = tidy(graph_of(result))
        arrays = (
            a for node in graph.nodes for a in vars(node.op).values() if isinstance(a, np.ndarray | float)
        )
        require(all(np.isfinite(array).all() for array in arrays), "a weight is not a finite number")
        return Imported(graph, input_type, x.array.shape, ending)

    def _with_swish(self) -> list[Operation]:
        product, sigmoid = self.operators.swish
        gated = {step.outputs[0]: step.inputs[0] for step in self.operations if step.name == sigmoid}

        def merged(step: Operation) -> Operation:
            for x, gate in permutations(step.inputs[:2], 2) if step.name == product else ():
                if gate in gated and gated[gate] == x:
                    return replace(step, name="swish", inputs=[x])
            return step

        return list(map(merged, self.operations))

    def _needed(self) -> list[Operation]:
        wanted: set[Hashable] = {self.output}
        needed = []
        for operation in reversed(self.operations):
            if wanted.intersection(operation.outputs):
                wanted.update(key for key in operation.inputs if key is not None)
                needed.append(operation)
        return needed[::-1]

    def _refuse_unsupported(self, operations: Sequence[Operation]) -> None:
        known, varying, refused = self.operators, {self.input}, []
        for operation in operations:
            name, varies = operation.name, [key in varying for key in operation.inputs]
            if name not in known.functions:
                refused.append(name)
            elif name in known.one_constant and sum(varies) > 1:
                refused.append(f"{name} of two computed tensors")
            elif any(varies[known.constant_from.get(name, len(varies)) :]):
                refused.append(f"{name} {'by' if known.constant_from[name] else 'of'} a computed tensor")
            if any(varies) and name not in known.shapes:
                varying.update(operation.outputs)
        names = ", ".join(dict.fromkeys(refused))
        require(
            not refused, f"unsupported operators: {names}. Rebuild the model with those in docs/import.md"
        )

    def _run(self, operation: Operation, builder: Builder) -> None:
        for key in operation.inputs:
            if key is not None and key not in self.values:
                self.values[key] = self.constant(key, builder)
        inputs = [None if key is None else self.values[key] for key in operation.inputs]
        if endings := [x for x in inputs if isinstance(x, Ending)]:
            allowed = operation.name in self.operators.after_ending
            require(allowed, f"{endings[0].name} is supported only at the end of a model")
            self.values[operation.outputs[0]] = endings[0]
            return
        for x in inputs:
            if isinstance(x, Constant | Computed):
                builder.charge(x.array.shape)
        try:
            result = self.operators.functions[operation.name](builder, operation.options, *inputs)
        except AttributeError:  # A layer was given a constant where it takes a tensor.
            require(any(isinstance(x, Computed) for x in inputs), "it is not supported on constants")
            raise
        grid = self.grid(operation.outputs[0]) if isinstance(result, Computed) else None
        self.values[operation.outputs[0]] = snap(result, grid) if grid else result


def typecode(kind: np.dtype) -> str:
    """The model's input type, for a file's."""
    require(kind.name in _TYPECODES, f"its input is {kind}, not one of {', '.join(_TYPECODES)}")
    return _TYPECODES[kind.name]


def only(kind: str, found: Sequence[Any]) -> Any:
    require(len(found) == 1, f"it has {len(found)} {kind}s, and Midge runs models with one")
    return found[0]


def argmax(x: Computed, axis: int) -> Ending:
    require(x.array.shape[axis] == x.array.size, "only an argmax of the whole output is supported")
    return Ending("argmax", x if _is_softmax(x) else layers.softmax(x, axis))


def log_softmax(x: Computed, axis: int) -> Ending:
    return Ending("log-softmax", layers.softmax(x, axis))


def logarithm(x: Computed) -> Ending:
    require(_is_softmax(x), "only the logarithm of a final softmax is supported")
    return Ending("log-softmax", x)


def _is_softmax(x: Computed) -> bool:
    return isinstance(last_layer(graph_of(x))[0], Softmax)


def printable(name: str | bytes) -> str:
    """A name from a file, safe for a one-line message."""
    return repr(name[:60]).removeprefix("b")[1:-1]
