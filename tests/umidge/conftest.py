import pytest

from midge.exporter import build_module
from rig import armhf, rp2040, unix

BUILDS = {
    "unix bytecode": (unix, None),
    "armhf Thumb": (armhf, "armv6m"),
    "rp2040 bytecode": (rp2040, None),
    "rp2040 Thumb": (rp2040, "armv6m"),
}


@pytest.fixture(params=BUILDS)
def run(request):
    """Runs a script on real MicroPython, with each model given by keyword importable under that name."""
    machine, architecture = BUILDS[request.param]

    def run(script, **models):
        files = {f"{name}.mpy": build_module(model, architecture, name).mpy for name, model in models.items()}
        return machine.run("from array import array\n" + script, files).splitlines()

    return run


@pytest.fixture(params=["bytecode", "thumb"])
def target(request):
    """A MicroPython, and the architecture to export for it."""
    return {"bytecode": (unix, None), "thumb": (armhf, "armv6m")}[request.param]
