# An MPU-6050 accelerometer on a Pico: VCC to 3V3, GND to GND, SDA to GP4, SCL to GP5, AD0 to GND.
# On an ESP32, use GPIO 21 for SDA and 22 for SCL. Readings are 4096 to a g.
#
#     midge record firmware/examples/sample_mpu6050.py circle --trigger 1000 --takes 15
import time

from machine import I2C, Pin

RATE = 50
COLUMNS = ("x", "y", "z")
FORMAT = ">3h"  # the sensor's own bytes, so that nothing is allocated to decode them

ADDRESS = 0x68
CONFIG, ACCEL_CONFIG, ACCEL_XOUT_H, PWR_MGMT_1 = 0x1A, 0x1C, 0x3B, 0x6B

bus = I2C(0, sda=Pin(4), scl=Pin(5), freq=400_000)
bus.writeto_mem(ADDRESS, PWR_MGMT_1, b"\x01")  # wake up, on the gyroscope's steadier clock
time.sleep_ms(100)
bus.writeto_mem(ADDRESS, CONFIG, b"\x04")  # filter at 21 Hz, under half of RATE
bus.writeto_mem(ADDRESS, ACCEL_CONFIG, b"\x10")  # 8 g either way
time.sleep_ms(50)
reading = bytearray(6)


def sample():
    bus.readfrom_mem_into(ADDRESS, ACCEL_XOUT_H, reading)
    return reading
