import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    if not os.environ.get("MIDGE_DATA"):
        pytest.skip("MIDGE_DATA does not name the folder of public data")
    return Path(os.environ["MIDGE_DATA"])
