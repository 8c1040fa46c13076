# XOR of two buttons, on an LED of an ESP32. Wire the buttons from GPIO4 and GPIO5 to ground.
# Many boards have an LED on GPIO2; on others, wire one from there through 330 ohms to ground.
#
#     midge deploy xor.npz --main firmware/examples/xor_esp32.py
import time

import xor
from machine import Pin

left = Pin(4, Pin.IN, Pin.PULL_UP)
right = Pin(5, Pin.IN, Pin.PULL_UP)
led = Pin(2, Pin.OUT)

model = xor.load()  # the only allocation
while True:
    model.input[0] = 1 - left.value()  # a pressed button reads 0
    model.input[1] = 1 - right.value()
    led.value(model.classify())
    time.sleep_ms(10)
