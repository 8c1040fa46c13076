# Prints each gesture's name. It needs the model `wand`, and the sampler that recorded it as sensor.py.
import time

import sensor
import wand

stream = wand.stream(format=sensor.FORMAT, trigger=1000, threshold=0.7)
period = 1_000_000 // sensor.RATE if getattr(sensor, "LIVE", True) else 0
due = time.ticks_us()
try:
    while True:
        stream.push(sensor.sample())
        if stream.update() and stream.label != "idle":
            print(stream.label or "?")
        due = time.ticks_add(due, period)
        time.sleep_us(time.ticks_diff(due, time.ticks_us()))
except EOFError:  # the end of a replay
    pass
