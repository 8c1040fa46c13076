"""32-bit RISC-V: the ESP32-C3 and C6, and the RP2350's Hazard3 cores."""
