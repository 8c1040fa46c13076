# An analogue sensor, such as a piezo disc or a flex sensor in a divider, on GP26 of a Pico.
# Keep it within 0 to 3.3 V. On an ESP32, use GPIO 34: ADC(Pin(34), atten=ADC.ATTN_11DB).
#
#     midge record firmware/examples/sample_adc.py knock --trigger auto --takes 20
from machine import ADC, Pin

RATE = 200
COLUMNS = ("level",)

adc = ADC(Pin(26))


def sample():
    return adc.read_u16()
