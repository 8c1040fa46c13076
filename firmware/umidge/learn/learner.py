"""A network that learns, whichever way its programs run."""

from array import array
from math import frexp

from umidge.binding import BytecodeInlet, Inlet, admit_pair, zeros
from umidge.learn.kernels.divergence import DIVERGED, OVERSHOOT
from umidge.learn.kernels.fixed import ONE, RANGE, RATE_BITS, VALUE_LIMIT, WEIGHT_BITS
from umidge.learn.kernels.shuffle import COUNT, MOST_EXAMPLES, POSITION
from umidge.learn.kernels.state import (
    CROSS_ENTROPY,
    FIRST,
    HIGHEST,
    LOWEST,
    MOMENTUM,
    OUTPUTS,
    RATE,
    RATE_EXPONENT,
    RECORD,
    REFUSED,
    RESULT,
    STRAIN,
    VERDICT,
)
from umidge.learn.saving import load_weights, save_weights
from umidge.learn.storage import Arrays, Dense

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

EPOCHS_A_RUN = 512  # so that the count of steps stays a small int
TARGETS = {"sigmoid": (0, ONE), "softmax": (0, ONE), "tanh": (-ONE, ONE)}  # all that these can give


class TargetInlet(BytecodeInlet):
    """Also takes one number: the class if there are several outputs, else the target itself."""

    def __init__(self, size: int) -> None:
        super().__init__("f", size)
        self.classes = size if size > 1 else 0
        self.chosen = 0
        self.one_hot = zeros("f", size)

    def fill(self, y: "Any" = None) -> None:
        if self.of(y) is self.one_hot:
            self.values[self.all] = self.one_hot
        else:
            Inlet.fill(self, y)

    def of(self, y: "Any") -> "Any":
        """A number as an array, which machine code can read without a copy of `x`. Anything else as it is."""
        if type(y) is int and 0 <= y < self.classes:
            self.one_hot[self.chosen] = 0
            self.chosen = y
            self.one_hot[y] = 1
        elif not (isinstance(y, int) or isinstance(y, float)):
            return y
        elif self.classes:
            raise ValueError("a class is a whole number below %d" % self.classes)
        else:
            self.one_hot[0] = y
        return self.one_hot


class Learner:
    """`step`, `predict` and `classify` are attributes, since a method around them would double a small call."""

    engine: tuple  # a subclass's `bind`, and its programs: learn, answer and draw
    labels: tuple = ()
    _body_checksum = 0  # of the fixed layers that feed it, if there are any
    _divergence_remedy = (
        "build it again with a lower rate, and give input_range and output_range for numbers far from -1..1"
    )
    _range_remedy = "see %s_range"

    def __init__(
        self,
        *layers: Dense,
        rate: float = 0.05,
        momentum: float = 0,
        loss: str | None = None,
        input_range: tuple | None = None,
        output_range: tuple | None = None,
        seed: int = 0,
    ) -> None:
        _check_layers(layers)
        inputs, outputs, ending = layers[0].inputs, layers[-1].outputs, layers[-1].activation
        if loss not in (None, "squared_error", "cross_entropy"):
            raise ValueError("the loss %r is not squared_error or cross_entropy" % loss)
        entropic = loss == "cross_entropy" if loss else ending == "softmax"
        if entropic and ending not in ("sigmoid", "softmax"):
            raise ValueError("cross_entropy needs a last layer of sigmoid or softmax")
        if output_range is not None and ending != "linear":
            raise ValueError("output_range needs a linear last layer")
        if not 0 <= momentum <= 0.999:
            raise ValueError("momentum must be from 0 to 0.999")
        self.layers = layers
        self.arrays = arrays = Arrays(layers, momentum > 0)
        arrays.plan[CROSS_ENTROPY], arrays.plan[MOMENTUM] = entropic, int(_single(momentum) * ONE)
        arrays.plan[LOWEST], arrays.plan[HIGHEST] = TARGETS.get(ending, (-VALUE_LIMIT, VALUE_LIMIT))
        arrays.scale(0, inputs, input_range, "input_range")
        arrays.scale(inputs, outputs, output_range, "output_range")
        self.rate = rate
        self._initialise(seed)
        self._bind(inputs, outputs)

    def _initialise(self, seed: int) -> None:
        self.arrays.randomise(seed)

    def _bind(self, inputs: int, outputs: int) -> None:
        bind, learn, answer, draw = self.engine
        x, y = BytecodeInlet("f", inputs), TargetInlet(outputs)
        arrays, refuse = self.arrays.in_order(), self._refuse
        self.input, self.scores, self._targets = x.values, self.arrays.scores, y
        self.loss, self._outputs = zeros("f", 1), zeros("f", outputs)
        admit = admit_pair((x, y))
        self.step = bind(learn, (x, y), (self.loss,), (b"\0",) + arrays, admit, refuse, self.loss)
        self._step_and_draw = bind(learn, (x, y), (self.loss,), (b"\1",) + arrays, admit, refuse, None)
        self.predict = bind(answer, (x,), (self._outputs,), (b"\1",) + arrays, x.fill, refuse, self._outputs)
        self.classify = bind(answer, (x,), (array("f"),), (b"\0",) + arrays, x.fill, refuse, None)
        self._fit_numbered = self._fit_one  # a bound method is allocated each time it is named
        self._draw = bind(draw, (), (), (self.arrays.order,), x.fill, refuse, None)

    def __setattr__(self, name: str, value: object) -> None:
        if name in ("input", "scores") and hasattr(self, name):
            raise AttributeError("%s cannot be replaced: store in it" % name)
        object.__setattr__(self, name, value)

    @property
    def rate(self) -> float:
        return self._rate

    @rate.setter
    def rate(self, rate: float) -> None:
        if not (rate == 0 or 1e-7 <= rate <= 1000):
            raise ValueError("the rate must be 0, or from 1e-7 to 1000")
        fraction, exponent = frexp(_single(rate))
        self.arrays.plan[RATE] = int(fraction * (1 << RATE_BITS))
        self.arrays.plan[RATE_EXPONENT] = exponent - RATE_BITS
        self._rate = rate

    @property
    def scales(self) -> array:
        """An output is its score times its scale."""
        scaling, first = self.arrays.scaling, 2 * self.layers[0].inputs
        return array("f", [2.0 ** -scaling[place] for place in range(first, len(scaling), 2)])

    @property
    def clipped(self) -> bool:
        """Whether an output of the last call, or a value inside the network, was held at its limit."""
        return self._saturated()

    def _saturated(self) -> bool:
        record = FIRST
        while record < len(self.arrays.plan):
            index = self.arrays.plan[record + RESULT]
            end = index + self.arrays.plan[record + OUTPUTS]
            while index < end:
                if abs(self.arrays.values[index]) == VALUE_LIMIT:
                    return True
                index += 1
            record += RECORD
        return False

    def fit(self, xs: list, ys: list, epochs: int = 1) -> None:
        """Learn from every example `epochs` times, in a new order each time."""
        self._check(len(xs), len(ys), epochs)
        while epochs:
            self._run(xs, ys, epochs)
            epochs -= min(epochs, EPOCHS_A_RUN)

    def _check(self, count: int, targets: int, epochs: int) -> None:
        if count != targets:
            raise ValueError("there are %d inputs but %d targets" % (count, targets))
        if not 0 < count <= MOST_EXAMPLES:
            raise ValueError("fit takes from 1 to %d examples" % MOST_EXAMPLES)
        if not isinstance(epochs, int) or epochs < 0:
            raise ValueError("epochs must be a whole number, 0 or more")
        self.arrays.order[COUNT] = count

    def _run(self, xs: list, ys: list, epochs: int) -> None:
        # Apart from `fit`, since a frame of over 11 words would be taken from the heap.
        left = min(epochs, EPOCHS_A_RUN) * len(xs)
        step = self._step_and_draw if type(ys[0]) is array else self._fit_numbered
        self.arrays.order[POSITION] = 0
        index = self._draw()
        while left:
            index = step(xs[index], ys[index])
            left -= 1

    def _fit_one(self, x: array, y: "Any") -> int:
        return self._step_and_draw(x, self._targets.of(y))

    def weights(self, layer: int) -> list:
        """A copy of a layer's weights as floats: a list for each output, which ends with its bias."""
        layer = range(len(self.layers))[layer]
        rows = (self.arrays.read(layer, output) for output in range(self.layers[layer].outputs))
        return [[weight / (1 << WEIGHT_BITS) for weight in row] for row in rows]

    def save(self, path: str) -> None:
        """A loss of power leaves the old file or the new one."""
        if self.arrays.plan[STRAIN] >= OVERSHOOT:
            raise ValueError(
                "%s was not saved, as learning has diverged: %s" % (path, self._divergence_remedy)
            )
        save_weights(path, self.arrays, self._body_checksum, self.labels)

    def load(self, path: str) -> None:
        """Nothing changes unless the file is whole, and was saved by a network of this shape."""
        self.labels = load_weights(path, self.arrays, self._body_checksum)
        self.arrays.plan[STRAIN], self.arrays.plan[VERDICT] = 0, -1

    def _refuse(self) -> None:
        place, inputs, scaling = self.arrays.plan[REFUSED], self.layers[0].inputs, self.arrays.scaling
        if place == DIVERGED:
            raise ValueError(
                "learning has diverged at a rate of %g: %s" % (self.rate, self._divergence_remedy)
            )
        ending = self.layers[-1].activation
        if place >= inputs and ending in TARGETS:
            wanted = "between -1 and 1" if ending == "tanh" else "a probability"
            raise ValueError(
                "target %d is not %s, which is all that %s gives" % (place - inputs, wanted, ending)
            )
        unit = 2.0 ** -scaling[2 * place]
        middle, reach = scaling[2 * place + 1] * unit, RANGE * ONE * unit
        name, index, option = (
            ("input", place, "input") if place < inputs else ("target", place - inputs, "output")
        )
        raise ValueError(
            "%s %d is not a number between %g and %g: %s"
            % (name, index, middle - reach, middle + reach, self._range_remedy.replace("%s", option))
        )


def _check_layers(layers: tuple) -> None:
    if not layers or not all(isinstance(layer, Dense) for layer in layers):
        raise ValueError("a network is one or more Dense layers")
    for before, after in zip(layers, layers[1:]):
        if before.outputs != after.inputs:
            raise ValueError(
                "%r gives %d values, but %r takes %d" % (before, before.outputs, after, after.inputs)
            )


def _single(value: float) -> float:
    """As a board would hold it, so that ports with doubles learn the same weights."""
    return array("f", [value])[0]
