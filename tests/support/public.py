"""The public data sets and models, in the folder that MIDGE_DATA names. docs/testing.md lists them."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ["MIDGE_DATA"]).absolute() if os.environ.get("MIDGE_DATA") else None
ABSENT = "MIDGE_DATA does not name the folder of public data"


def path(name=""):
    """A file or folder in it. With no MIDGE_DATA the test is skipped; with one, what is missing is a failure."""
    if FOLDER is None:
        pytest.skip(ABSENT)
    if not (FOLDER / name).exists():
        raise FileNotFoundError(f"MIDGE_DATA is set, but there is no {FOLDER / name}: see docs/testing.md")
    return FOLDER / name
