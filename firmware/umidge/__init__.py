"""Neural networks on MicroPython, with no allocation after loading."""
