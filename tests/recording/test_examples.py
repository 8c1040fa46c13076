"""The example samplers, against a `machine` whose sensors behave as their data sheets say."""

from pathlib import Path

import numpy as np
import pytest

from midge.data import read_recordings
from support.samplers import EXAMPLES, rows

MACHINE = """
import struct, time

class Pin:
    def __init__(self, number): self.number = number

class ADC:
    def __init__(self, pin): assert 26 <= pin.number <= 29
    def read_u16(self): return 65535 - time.now // 5000 % 100

class I2C:  # with an MPU-6050 that feels 0.5, -3 and 1 g
    def __init__(self, id, *, scl, sda, freq):
        assert sda.number % 4 == 2 * id and scl.number % 4 == 2 * id + 1 and freq <= 400_000
        self.registers = bytearray(128)
        self.registers[0x6B] = 0x40  # asleep
    def writeto_mem(self, address, register, data):
        if address != 0x68: raise OSError(5)
        self.registers[register : register + len(data)] = data
    def readfrom_mem_into(self, address, register, buffer):
        if address != 0x68: raise OSError(5)
        if not self.registers[0x6B] & 0x40:
            g = 16384 >> (self.registers[0x1C] >> 3 & 3)
            struct.pack_into(">3h", self.registers, 0x3B, g // 2, max(-3 * g, -32768), g)
        buffer[:] = self.registers[register : register + len(buffer)]

class I2S:  # with an INMP441 that hears a ramp
    RX, TX, MONO, STEREO = range(4)
    def __init__(self, id, *, sck, ws, sd, mode, bits, format, rate, ibuf):
        assert ws.number == sck.number + 1 and (mode, bits, format) == (I2S.RX, 16, I2S.MONO)
        self.rate, self.room, self.start, self.read = rate, ibuf // 8, time.now, 0
    def readinto(self, buffer):
        self.read = max(self.read, (time.now - self.start) * self.rate // 1000000 - self.room)
        for at in range(0, len(buffer), 2):
            struct.pack_into("<h", buffer, at, self.read - 20000 if self.read >= 2**18 // 64 else 0)
            self.read += 1
        time.sleep_us(self.start + self.read * 1000000 // self.rate - time.now)
        return len(buffer)
"""


@pytest.fixture
def example(record, virtual_time):
    Path("machine.py").write_text(MACHINE)

    def run(name):
        record((EXAMPLES / f"sample_{name}.py").read_text(), "--countdown 0")
        return read_recordings("recordings")

    return run


def test_adc(example):
    assert example("adc").rate == 200
    assert rows().shape == (400, 1) and set(rows()[:, 0]) == set(range(65436, 65536))


def test_accelerometer(example):
    found = example("mpu6050")
    assert (found.rate, found.columns) == (50, ("x", "y", "z"))
    assert np.all(found.takes[0].samples / 4096 == (0.5, -3, 1))


def test_microphone(example):
    found = example("i2s")
    samples = found.takes[0].samples
    assert found.audio and found.rate == 8000 and samples.shape == (8000, 1)
    assert np.all(np.diff(samples[:, 0]) == 1)
