"""What is to be learnt: the data, its split and the user's options. All the networks that are tried share it."""

from dataclasses import dataclass

import numpy as np

from midge.data import Dataset
from midge.errors import Log, quiet, require
from midge.graph import Shape
from midge.training.options import Options
from midge.training.presets import input_shape
from midge.training.splitting import Split, split


@dataclass(frozen=True)
class Task:
    data: Dataset
    y: np.ndarray
    options: Options
    shape: Shape  # of one raw input
    has_features: bool  # before the network: it takes windows in time, and no option reshapes them
    split: Split
    random: np.random.Generator
    teacher: np.ndarray | None = None  # its probability of each label, one row an example
    log: Log = quiet
    progress: bool = False  # whether to show a bar
    snapshots: bool = False  # whether to keep graphs from along the way, for a report

    @classmethod
    def of(cls, data: Dataset, options: Options) -> "Task":
        require(data.y is not None, "the data has inputs but no targets to learn")
        require(len(data) > 1, "the data has a single row: training needs at least two")
        assert data.y is not None
        has_features = not (options.shape or options.network and options.features is None)
        if data.window and has_features:
            require(data.window > 1, "a window needs at least 2 samples: raise --window")
            shape = 1, data.window, data.x[0].size // data.window
        else:
            require(options.features is None, "--features needs windows of recordings, and no --shape")
            shape, has_features = input_shape(data, options), False
        random = np.random.default_rng(options.seed)
        return cls(
            data, data.y, options, shape, has_features, split(data, options.validation, random), random
        )

    @property
    def augments(self) -> bool:
        return bool(self.has_features and self.data.recordings and self.options.augment)
