"""Where one call's cycles go on the RP2040."""

import base64
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import capstone

from rig import cost, firmware, rp2040
from rig.cache import call

RAM_ADDRESS = 0x20000000


@dataclass(frozen=True)
class Profile:
    """Means for one call, by program counter. Printing it gives `report()`."""

    cycles: dict[int, float]
    runs: dict[int, float]
    ram: bytes
    elf: Path

    @property
    def total(self) -> float:
        return sum(self.cycles.values())

    def between(self, start: int, end: int) -> float:
        return sum(cycles for pc, cycles in self.cycles.items() if start <= pc < end)

    def _symbols(self) -> list[tuple[int, str]]:
        lines = [line.split() for line in call("arm-none-eabi-nm", "--defined-only", self.elf).splitlines()]
        named = [(int(address, 16), name) for address, kind, name in lines if kind in "tTW"]
        heap = [(int(address, 16), "heap") for address, _, name in lines if name == "__bss_end__"]
        return sorted([(0, "boot ROM"), *(each for each in named if each[0] < heap[0][0]), *heap])

    def _owners(self) -> dict[int, str]:
        symbols = self._symbols()
        return {pc: symbols[bisect_right(symbols, (pc, "~")) - 1][1] for pc in sorted(self.cycles)}

    def functions(self) -> dict[str, float]:
        """Cycles by firmware function, dearest first. All code loaded from .mpy files is "heap"."""
        totals: Counter[str] = Counter()
        for pc, name in self._owners().items():
            totals[name] += self.cycles[pc]  # type: ignore[assignment]
        return dict(totals.most_common())

    def blocks(self) -> Iterator[list[int]]:
        """The code on the heap, as stretches of instructions that run equally often."""
        block: list[int] = []
        for pc in (pc for pc, name in self._owners().items() if name == "heap"):
            if block and (pc - block[-1] > 4 or self.runs[pc] != self.runs[block[-1]]):
                yield block
                block = []
            block.append(pc)
        if block:
            yield block

    def report(self, top: int = 12, listing: bool = False) -> str:
        lines = [f"{self.total:12,.0f} cycles a call"]
        lines += [f"{cycles:12,.0f} {name}" for name, cycles in list(self.functions().items())[:top]]
        disassembler = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB)
        dearest = sorted(self.blocks(), key=lambda block: -sum(self.cycles[pc] for pc in block))[:top]
        for block in sorted(dearest):
            lines.append(
                f"{self.between(block[0], block[-1] + 1):12,.0f} {block[0]:#x}..{block[-1]:#x}:"
                f" {len(block)} instructions, {self.runs[block[0]]:,.1f} times"
            )
            for pc in block if listing else ():
                code = self.ram[pc - RAM_ADDRESS : pc - RAM_ADDRESS + 4]
                for _, _, mnemonic, operands in disassembler.disasm_lite(code, pc, 1):
                    lines.append(f"{self.cycles[pc]:24,.0f}  {pc:x}  {mnemonic} {operands}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.report()


def profile(
    setup: str,
    statement: str,
    inputs: Iterable[Any] | None = None,
    files: Mapping[str, bytes] = {},
    **options: Any,
) -> Profile:
    """`measure(rp2040, ...)`, by program counter. A `firmware` must have its .elf beside it."""
    script, files, count = cost.program(rp2040, setup, statement, inputs, files)
    with rp2040.serve(files, profile=True, **rp2040.BATCH, **options) as board:
        board.run(script, timeout=600)
        result = board.ask("profile")
    spent = {int(pc): entry for pc, entry in result["spent"].items() if entry[1]}
    return Profile(
        cycles={pc: cycles / count for pc, (_, cycles) in spent.items()},
        runs={pc: runs / count for pc, (runs, _) in spent.items()},
        ram=base64.b64decode(result["ram"]),
        elf=Path(options.get("firmware") or firmware.rp2040()).with_suffix(".elf"),
    )
