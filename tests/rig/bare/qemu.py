"""Xtensa code under qemu-xtensa, which shares the heap's memory and stops whenever it needs the host."""

import re
import select
import struct
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from midge.compiler.assemble import Label, assemble
from midge.targets.xtensa import encode as x
from rig.bare.heap import BASE, SIZE
from rig.cache import require
from rig.errors import DeviceError

DRIVER, CODE = 0x400000, 0x401004
SYSCALL, READ, WRITE, MMAP = b"\x00\x50\x00", 12, 13, 80
# Words of the mailbox. REQUEST is 0 once a call has returned, and otherwise the number of a service, from 1.
REQUEST, ARGUMENTS, RESULT, KEPT = 0, 1, 5, 6
KEPT_REGISTERS = range(2, 8)  # what a call8 preserves
LOGGED = re.compile(rb"^(?:0x(\w+):|Trace \d+: (\w+) )", re.MULTILINE)


class Xtensa:
    code_address = CODE

    def __init__(self, code, heap, services, count, timeout):
        require("qemu-xtensa")
        self.heap, self.services, self.timeout = heap, services, timeout
        driver, self.service_addresses = _driver(heap.file, len(services))
        self.folder = TemporaryDirectory()
        program, log = Path(self.folder.name, "program"), Path(self.folder.name, "log")
        program.write_bytes(_elf(driver, code))
        program.chmod(0o700)
        log.touch()
        self.log, self.blocks = log.open("rb"), {}
        logging = ["-d", "in_asm,exec,nochain", "-dfilter", f"{CODE}+{len(code)}", "-D", log] * count
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = ["qemu-xtensa", "-cpu", "de233_fpu", *logging, program]
        self.process = subprocess.Popen(
            command, bufsize=0, pass_fds=[heap.file], cwd=self.folder.name, **pipes
        )

    def close(self):
        self.process.kill()
        self.process.communicate()
        self.log.close()
        self.folder.cleanup()

    def call(self, *arguments):
        self.heap.write(BASE + 4 * ARGUMENTS, struct.pack("<4I", *arguments))
        while request := self._resume():
            result = self.services[request - 1](*(self.heap.word(BASE, ARGUMENTS + i) for i in range(3)))
            self.heap.write(BASE + 4 * RESULT, struct.pack("<I", result))
        kept = [self.heap.word(BASE, KEPT + index) for index in range(2 * len(KEPT_REGISTERS))]
        if kept != [_pattern(depth, register) for depth in range(2) for register in KEPT_REGISTERS]:
            raise DeviceError("the code changed its callers' registers")
        return self.heap.word(BASE, RESULT), self._executed()

    def _resume(self):
        self.process.stdin.write(b"\0")
        if not select.select([self.process.stdout], [], [], self.timeout)[0]:
            raise DeviceError(f"no answer in {self.timeout} s")
        if not self.process.stdout.read(1):
            raise DeviceError(
                f"the code faulted ({self.process.wait()}): {self.process.stderr.read().decode()}"
            )
        return self.heap.word(BASE, REQUEST)

    def _executed(self):
        """QEMU lists a block's instructions before it first runs, and then names the block at each run."""
        runs, listing = Counter(), []
        for address, block in LOGGED.findall(self.log.read()):
            if address:
                listing.append(int(address, 16) - CODE)
                continue
            if listing:
                self.blocks[block], listing = listing, []
            runs[block] += 1
        executed = Counter()
        for block, times in runs.items():
            executed.update(dict.fromkeys(self.blocks[block], times))
        return executed


def _pattern(depth, register):
    return 0x5A5A0000 + 256 * depth + register


def _system(number, *arguments):
    registers = (2, 6, 3, 4, 5, 8, 9)
    return b"".join(map(x.constant, registers, (number, *arguments))) + SYSCALL


def _driver(heap_file, services):
    """Calls the code from two windows deep. Each service spills every window, as an interrupt may, so that
    the callers' registers lie in the save areas around the code's frame for the rest of the call."""
    outer, inner, spill, bottom, wait = (Label() for _ in range(5))
    stubs = [Label() for _ in range(services)]
    mailbox, signal = x.constant(15, BASE), BASE + 128
    tell, listen = _system(WRITE, 1, signal, 1), _system(READ, 0, signal, 1)
    stop = [x.branch_constant("==", 2, 1, going := Label()), bytes(3), going]  # if the host has gone

    def keeping(depth, call):
        code = (
            [x.constant(register, _pattern(depth, register)) for register in KEPT_REGISTERS]
            + call
            + [mailbox]
        )
        first = KEPT + depth * len(KEPT_REGISTERS)
        return code + [
            x.store(4, register, 15, 4 * index) for index, register in enumerate(KEPT_REGISTERS, first)
        ]

    code = [_system(MMAP, BASE, SIZE, 3, 0x11, heap_file, 0), x.add_constant(x.SP, x.SP, -64)]
    code += [x.add_constant(2, x.SP, 64), x.add_constant(3, x.SP, -12), x.store(4, 2, 3), x.call(outer, True)]
    code += [*x.callable_at(outer), x.entry(0), wait, listen, *stop, *keeping(0, [x.call(inner, True)])]
    code += [x.constant(2, 0), x.store(4, 2, 15, 4 * REQUEST), tell, x.jump(wait)]
    call = [mailbox, *(x.load("i", 10 + i, 15, 4 * (ARGUMENTS + i)) for i in range(4)), x.constant(8, CODE)]
    code += [*x.callable_at(inner), x.entry(0), *keeping(1, [*call, x.call_register(8)])]
    code += [x.store(4, 10, 15, 4 * RESULT), x.RETURN_WINDOWED]
    for number, stub in enumerate(stubs, 1):
        code += [*x.callable_at(stub), x.entry(0), mailbox, x.constant(5, number)]
        code += [
            x.store(4, 5, 15, 4 * REQUEST),
            *(x.store(4, 2 + i, 15, 4 * (ARGUMENTS + i)) for i in range(3)),
        ]
        code += [
            tell,
            listen,
            x.constant(10, 8),
            x.call(spill, True),
            mailbox,
            x.load("i", 2, 15, 4 * RESULT),
        ]
        code += [x.RETURN_WINDOWED]
    code += [
        *x.callable_at(spill),
        x.entry(0),
        x.branch_constant("==", 2, 0, bottom),
        x.add_constant(10, 2, -1),
    ]
    code += [x.call(spill, True), bottom, x.RETURN_WINDOWED]
    driver, addresses = assemble(code)
    return driver, [DRIVER + addresses[stub] for stub in stubs]


def _elf(driver, code):
    text = driver.ljust(CODE - DRIVER, b"\0") + code
    header = struct.pack(
        "<4s3B9x2H5I6H", b"\x7fELF", 1, 1, 1, 2, 94, 1, DRIVER, 52, 0, 0x300, 52, 32, 1, 0, 0, 0
    )
    segment = struct.pack("<8I", 1, 4096, DRIVER, DRIVER, len(text), len(text), 5, 4096)
    return (header + segment).ljust(4096, b"\0") + text
