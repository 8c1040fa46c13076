"""Users' tables, arrays and recordings, read into a `Dataset`."""

from midge.data.dataset import Dataset
from midge.data.read import read_inputs, read_training
from midge.data.recordings.read import read_recordings
from midge.data.recordings.takes import Recordings, Take
from midge.data.targets import CLASSIFICATION, REGRESSION

__all__ = [
    "CLASSIFICATION",
    "REGRESSION",
    "Dataset",
    "Recordings",
    "Take",
    "read_inputs",
    "read_recordings",
    "read_training",
]
