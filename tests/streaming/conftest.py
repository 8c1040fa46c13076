import pytest

from rig import armhf, unix


@pytest.fixture(params=["bytecode", "thumb"])
def target(request):
    """A MicroPython, and the architecture to export for it."""
    return {"bytecode": (unix, None), "thumb": (armhf, "armv6m")}[request.param]
