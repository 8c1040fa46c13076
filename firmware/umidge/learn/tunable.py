"""What `load` returns in a module that was exported with a trainable last layer."""

from array import array

from umidge.binding import zeros
from umidge.learn.kernels.fixed import FINE_BITS
from umidge.learn.kernels.regions import MEANS
from umidge.learn.kernels.state import ADDED, ALL_SHOWN, CENTROID_LOW, CENTROID_STEP, FIRST, OUTPUTS
from umidge.learn.learner import Learner
from umidge.learn.storage import Dense

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Tunable(Learner):
    """One layer that learns, fed by a `body` that does not. Inputs are the body's: raw, and of its type."""

    _divergence_remedy = "load the model or its saved weights again, and lower its rate"
    _range_remedy = "train the model with a wider --range"

    def __init__(
        self,
        body: "Any",
        checksum: int,
        layer: tuple,
        labels: tuple,
        rate: float,
        scaling: tuple,
        rows: bytes,
        centroids: tuple,
    ) -> None:
        """`scaling` is the features' exponent, then a pair for each output. `rows` holds coarse weights.

        `centroids` is their table, and the values of its bytes: see `regions`. It is empty with no spare class.
        """
        self.labels, self._rows, self._centroids = labels, rows, centroids
        super().__init__(Dense(*layer), rate=rate)
        self.body, self._body_checksum = body, checksum
        object.__setattr__(self, "input", body.input)
        self.arrays.scaling[:] = array("i", (scaling[0], 0) * layer[0] + scaling[1:])
        self._shown = bytearray(layer[1])
        self._use(labels)
        self._features, self._target = body.predict, self._targets.of
        self._head_step, self.step = self.step, self._step
        self._head_step_and_draw, self._step_and_draw = self._step_and_draw, self._fit_numbered
        self._head_predict, self.predict = self.predict, self._predict
        self._head_classify, self.classify = self.classify, self._classify
        if not labels:
            del self.classify

    def _initialise(self, seed: int) -> None:
        Learner._initialise(self, seed)
        inputs = self.layers[0].inputs
        size = 2 * (inputs + 1)
        for output in range(self.layers[0].outputs):
            row = array("i", iter(array("h", self._rows[output * size : (output + 1) * size])))
            for index in range(inputs + 1):
                row[index] <<= FINE_BITS
            self.arrays.write(0, output, row)
        if self._centroids:
            arrays, labels = self.arrays, len(self.labels)
            arrays.centroids, arrays.plan[CENTROID_LOW], arrays.plan[CENTROID_STEP] = self._centroids
            arrays.plan[ADDED] = labels
            arrays.regions = zeros("i", (len(arrays.scores) - labels) * (MEANS + 3 * inputs))

    @property
    def clipped(self) -> bool:
        return self.body.clipped or self._saturated()

    def fit(self, xs: list, ys: list, epochs: int = 1) -> None:
        """With examples of every label, an added one is learned as the others are, and needs no region."""
        self.arrays.plan[ALL_SHOWN] = self._shows_every_label(ys)
        Learner.fit(self, xs, ys, epochs)

    def _shows_every_label(self, ys: list) -> bool:
        if not self._centroids or len(self.labels) == self.arrays.plan[ADDED]:
            return False
        for index in range(len(self._shown)):
            self._shown[index] = index >= len(self.labels)
        for index in range(len(ys)):
            self._note_shown(ys[index])
        return all(self._shown)

    def _note_shown(self, y: "Any") -> None:
        if self._target(self._index(y) if type(y) is str else y) is self._targets.one_hot:
            self._shown[self._targets.chosen] = 1

    def add_label(self, label: str) -> int:
        """Give a spare class its name, unless a class has that name already. Returns its index."""
        if not isinstance(label, str):
            raise TypeError("a label is text")
        if label not in self.labels:
            if not 0 < len(self.labels) < self.layers[0].outputs:
                raise ValueError("there is no spare class: export the model with more --spare-classes")
            self._use(self.labels + (label,))
        return self.labels.index(label)

    def load(self, path: str) -> None:
        Learner.load(self, path)
        self._use(self.labels)

    def _use(self, labels: tuple) -> None:
        """The kernels never see a class that has no label."""
        self.labels = labels
        if labels:
            self.arrays.plan[FIRST + OUTPUTS] = self._targets.classes = len(labels)
            for spare in range(len(labels), len(self.scores)):
                self.scores[spare] = self._outputs[spare] = 0

    def _predict(self, x: array | None = None) -> array:
        return self._head_predict(self._features() if x is None else self._features(x))

    def _classify(self, x: array | None = None) -> int:
        return self._head_classify(self._features() if x is None else self._features(x))

    def _step(self, x: array, y: "Any") -> array:
        return self._head_step(self._features(x), self._target(self._index(y) if type(y) is str else y))

    def _fit_one(self, x: array, y: "Any") -> int:
        return self._head_step_and_draw(
            self._features(x), self._target(self._index(y) if type(y) is str else y)
        )

    def _index(self, label: str) -> int:
        if label not in self.labels:
            raise ValueError("%r is not a label: see add_label" % label)
        return self.labels.index(label)
