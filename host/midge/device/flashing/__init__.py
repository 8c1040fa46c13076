"""Firmware images: building, fetching, checking and writing them."""
