"""How data is to be read: as the user's options say, or as a model's was."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from midge.data.categories import Category
from midge.data.missing import GivenMissing

Names = str | Sequence[str] | None  # in a list, or with commas between them
FullScale = float | Literal["auto"] | None  # None for 16-bit samples, and "auto" to let the files decide


@dataclass(frozen=True)
class Reading:
    targets: Names = None
    columns: Names = None
    task: str | None = None
    window: int | None = None
    rate: float | None = None
    group: str | None = None  # a model's is a column that a table may have, and means nothing to a folder
    missing: GivenMissing = None
    encoding: str | None = None
    for_model: bool = False  # then a test set is taken, and the fields below settle what is in doubt
    need_targets: bool = False
    labels: Sequence[str] = ()
    size: int | None = (
        None  # values in one input, which tells inputs from other columns if they have no names
    )
    categories: Sequence[Category] = ()
    full_scale: FullScale = "auto"  # what a WAV file at full scale reads as

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(split_names(self.columns))

    @property
    def target_names(self) -> tuple[str, ...]:
        return tuple(split_names(self.targets))


def split_names(names: Names) -> list[str]:
    return list(map(str.strip, names.split(",")) if isinstance(names, str) else names or ())
