"""The ESP32 and the ESP32-S3: Xtensa with register windows, loops and MAC16."""
