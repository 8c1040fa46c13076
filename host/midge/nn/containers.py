"""Layers made of other layers."""

from collections.abc import Iterator

import numpy as np

from midge.errors import MidgeError, require
from midge.graph import Add, Graph, Shape
from midge.graph.rewrite import branched, chain
from midge.nn.dense import Dense
from midge.nn.layer import Layer, Pass


class Sequential(Layer):
    """Layers in order.

    Shapes are checked here if the input's is known, from `input_shape` (rows, columns, channels) or from a
    first Dense layer, and otherwise as soon as the network meets its data.
    """

    def __init__(self, *layers: Layer, input_shape: Shape | None = None) -> None:
        for layer in layers:
            require(isinstance(layer, Layer), f"{layer!r} is not a layer; write one as in ReLU()")
        self.layers, self.declared_shape = layers, input_shape
        if input_shape:
            self.build(input_shape, np.random.default_rng(0))
        elif layers and isinstance(layers[0], Dense) and layers[0].inputs:
            self.build((1, 1, layers[0].inputs), np.random.default_rng(0))

    def __repr__(self) -> str:
        return f"Sequential({', '.join(map(repr, self.layers))})"

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        source = "the input"  # the last layer that set the shape
        for number, layer in enumerate(self.layers, 1):
            try:
                output = layer.build(shape, random)
            except MidgeError as error:
                raise MidgeError(f"layer {number}, {layer}, cannot follow {source}: {error}") from None
            if output != shape or layer.parameters():
                source = f"layer {number}, {layer}"
            shape = output
        return shape

    def leaves(self) -> Iterator[Layer]:
        for layer in self.layers:
            yield from layer.leaves()

    def forward(self, x: np.ndarray, training: bool) -> Pass:
        tape = []
        for layer in self.layers:
            x, back = layer.forward(x, training)
            tape.append(back)
            if not layer.passes_gradient:
                tape = [back]

        def backward(gradient: np.ndarray) -> np.ndarray:
            for back in reversed(tape):
                gradient = back(gradient)
            return gradient

        return x, backward

    def emit(self, graph: Graph) -> Graph:
        for layer in self.layers:
            graph = layer.emit(graph)
        return graph


class Residual(Layer):
    """The input plus what `layers` make of it. `shortcut` changes the input's shape where they do."""

    def __init__(self, *layers: Layer, shortcut: Layer | None = None) -> None:
        self.body, self.shortcut = Sequential(*layers), shortcut or Sequential()

    def __repr__(self) -> str:
        return f"Residual({', '.join(map(repr, self.body.layers))})"

    def create(self, shape: Shape, random: np.random.Generator) -> Shape:
        output, skipped = self.body.build(shape, random), self.shortcut.build(shape, random)
        require(output == skipped, f"its layers give {output}, which cannot be added to {skipped}")
        return output

    def leaves(self) -> Iterator[Layer]:
        yield from self.body.leaves()
        yield from self.shortcut.leaves()

    def forward(self, x: np.ndarray, training: bool) -> Pass:
        y, through_body = self.body.forward(x, training)
        skipped, through_shortcut = self.shortcut.forward(x, training)
        return y + skipped, lambda gradient: through_body(gradient) + through_shortcut(gradient)

    def emit(self, graph: Graph) -> Graph:
        start = chain(self.input_shape)
        return branched(graph, [self.body.emit(start), self.shortcut.emit(start)], Add())
