# XOR of two buttons, on the LED of any Raspberry Pi Pico. Wire the buttons from GP14 and GP15 to ground.
#
#     midge deploy xor.npz --main firmware/examples/xor_pico.py
import time

import xor
from machine import Pin

left = Pin(14, Pin.IN, Pin.PULL_UP)
right = Pin(15, Pin.IN, Pin.PULL_UP)
led = Pin("LED", Pin.OUT)

model = xor.load()  # the only allocation
while True:
    model.input[0] = 1 - left.value()  # a pressed button reads 0
    model.input[1] = 1 - right.value()
    led.value(model.classify())
    time.sleep_ms(10)
