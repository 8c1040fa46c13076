"""Sources of samplers, and ways to look at what they left."""

from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "firmware/examples"

# A clock that moves only when the program sleeps, so that a busy computer changes nothing. It soon wraps.
VIRTUAL_TIME = """
PERIOD = 1 << 30
now = PERIOD - 700_000
def ticks_us(): return now % PERIOD
def ticks_add(a, b): return (a + b) % PERIOD
def ticks_diff(a, b): return (a - b + PERIOD // 2) % PERIOD - PERIOD // 2
def sleep_us(us):
    global now
    now += max(int(us), 0)
def sleep_ms(ms): sleep_us(1000 * ms)
"""


def counter(result="n", also="pass", **constants):
    """Its sample() counts `n` from 1, runs the statement `also`, and returns `result`."""
    stated = "".join(f"{name} = {value!r}\n" for name, value in ({"RATE": 50} | constants).items())
    head = f"import struct, time\nfrom array import array\n{stated}n = 0\n"
    return f"{head}def sample():\n global n\n n += 1\n {also}\n return {result}\n"


def microphone(real_rate=8000, also="pass"):
    """Counts its samples in blocks, on its own clock, and drops those for which its buffer has no room."""
    return f"""
import time
from array import array
RATE, BLOCK, BUFFER = 8000, 200, 800
start, taken, n = time.now, 0, 0
def sample():
    global taken, n
    n += 1
    {also}
    taken = max(taken, (time.now - start) * {real_rate} // 1000000 - BUFFER) + BLOCK
    time.sleep_us(start + taken * 1000000 // {real_rate} - time.now)
    return array("h", (i % 30000 for i in range(taken - BLOCK, taken)))
"""


def files(label="wave"):
    return sorted(path.name for path in Path("recordings", label).glob("*"))


def rows(name="take_001.csv", label="wave"):
    lines = Path("recordings", label, name).read_text("utf-8").splitlines()
    return np.loadtxt([line for line in lines if line[0] != "#"][1:], delimiter=",", ndmin=2)
