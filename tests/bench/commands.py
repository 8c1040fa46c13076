"""The wall-clock time of each command on the host, start-up included."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.inference import header, row
from rig import rp2040, unix
from support import public, tasks

COMMANDS = """
--help
train xor.csv --hidden 3 -o xor.npz
train mnist-data.npz -o mnist.npz
eval mnist.npz mnist-data.npz
predict mnist.npz mnist-data.npz
info mnist.npz
export xor.npz --board RPI_PICO -o out
export --board RPI_PICO -o out
deploy mnist.npz --port unix
deploy mnist.npz --port PICO
import MODELS/mlperf/vww_int8.tflite -o vww.npz
import MODELS/onnx/mnist-8.onnx --calibrate mnist-data.npz -o onnx.npz
export vww.npz --board RPI_PICO -o out
export vww.npz --board ESP32_GENERIC -o out
export vww.npz --board unix -o out
"""


def seconds(words, folder):
    environment = os.environ | {"MICROPYTHON": str(unix.prepare()), "MICROPYPATH": folder}
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "midge", *words], cwd=folder, env=environment, check=True, capture_output=True
    )
    return time.perf_counter() - start


def main():
    header("midge", "Seconds")
    data = public.FOLDER
    with TemporaryDirectory() as folder, rp2040.serve() as pico:
        Path(folder, "xor.csv").write_text("a,b,xor\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n")
        x, y = tasks.mnist_data()[0]
        np.savez(Path(folder, "mnist-data.npz"), x=x, y=y)
        for command in COMMANDS.strip().splitlines():
            if data or not ("MODELS" in command or "vww" in command):
                words = [word.replace("MODELS", f"{data}/models") for word in command.split()]
                words = [pico.url if word == "PICO" else word for word in words]
                row(f"`{command}`", f"{min(seconds(words, folder) for _ in range(2)):.2f}")


if __name__ == "__main__":
    main()
