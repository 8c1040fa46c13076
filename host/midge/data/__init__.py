"""Users' tables, arrays and recordings, read into a `Dataset`."""

from midge.data.dataset import Dataset
from midge.data.read import read_inputs, read_training
from midge.data.targets import CLASSIFICATION, REGRESSION

__all__ = ["CLASSIFICATION", "REGRESSION", "Dataset", "read_inputs", "read_training"]
