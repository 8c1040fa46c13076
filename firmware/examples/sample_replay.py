# Stands in for sample_mpu6050.py where there is no sensor: replays replay.csv, which has a header
# and then a line of three whole numbers for each sample.
#
#     midge record firmware/examples/sample_replay.py circle --trigger 1000 --takes 15 --port unix
import struct

RATE = 50
COLUMNS = ("x", "y", "z")
FORMAT = ">3h"
LIVE = False  # so there is nothing to wait for

recording = open("replay.csv")
recording.readline()


def sample():
    line = recording.readline().strip()
    if not line:
        raise EOFError
    return struct.pack(FORMAT, *map(int, line.split(",")))
