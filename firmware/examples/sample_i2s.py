# An INMP441 microphone on a Pico: VDD to 3V3, GND and L/R to GND, SCK to GP16, WS to GP17, SD to GP18.
# On a Pico, WS must be the pin after SCK. On an ESP32, use GPIO 32, 25 and 33.
#
#     midge record firmware/examples/sample_i2s.py yes --takes 30
import time

from machine import I2S, Pin

RATE = 8000
FORMAT = "<h"  # the top 16 of the microphone's 24 bits
BLOCK = 256
BUFFER = 2048

microphone = I2S(
    0,
    sck=Pin(16),
    ws=Pin(17),
    sd=Pin(18),
    mode=I2S.RX,
    bits=16,
    format=I2S.MONO,
    rate=RATE,
    ibuf=8 * BUFFER,  # the driver keeps both channels at 32 bits, whatever is asked for
)
time.sleep_ms(600)  # The microphone is silent for its first 2**18 clocks, which come 64 to a sample.
block = bytearray(2 * BLOCK)


def sample():
    microphone.readinto(block)  # waits until it is full
    return block
