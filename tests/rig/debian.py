"""Files from Debian 13's packages, fetched by a private apt that leaves the system alone."""

from pathlib import Path
from tempfile import TemporaryDirectory

from rig.cache import SetupError, cached, call, require

SUITE = "trixie"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def _mirror() -> str:
    found = call("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not found:
        raise SetupError("apt lists no Debian mirror; run `apt-get update` on Debian 12 or later")
    return found[0]


def _apt(state: Path, *arguments: str, cwd: Path | None = None) -> None:
    options = {
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": "-",
        "Dir::State::lists": state / "lists",
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
        "APT::Architecture": "armhf",  # whatever else is wanted is the same on every architecture
        "APT::Architectures": "armhf",
        "Acquire::Languages": "none",
        "Acquire::Retries": 3,
    }
    call("apt-get", *(f"-o{name}={value}" for name, value in options.items()), *arguments, cwd=cwd)


def _update(state: Path) -> None:
    entry = f"[arch=armhf target=Packages,Sources signed-by={KEYRING}] {_mirror()} {SUITE} main\n"
    (state / "sources.list").write_text(f"deb {entry}deb-src {entry}")
    (state / "status").touch()
    (state / "lists/partial").mkdir(parents=True)
    _apt(state, "update", "--error-on=any")


def _state() -> Path:
    require("apt-get", "dpkg-deb")
    return cached("apt", SUITE, _update)


def unpack(packages: list[str], root: Path) -> None:
    with TemporaryDirectory() as downloads:
        _apt(_state(), "download", *packages, cwd=Path(downloads))
        for package in Path(downloads).glob("*.deb"):
            call("dpkg-deb", "--extract", package, root)


def unpack_source(package: str, root: Path) -> None:
    """Upstream's own archive, without Debian's patches."""
    with TemporaryDirectory() as downloads:
        _apt(_state(), "source", "--download-only", package, cwd=Path(downloads))
        (archive,) = Path(downloads).glob("*.orig.tar.?z")
        root.mkdir(exist_ok=True)
        call("tar", "--extract", "--strip-components=1", "--no-same-owner", "--file", archive, cwd=root)
