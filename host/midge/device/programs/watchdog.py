# Runs on the board. Ctrl-C cannot stop machine code, so a watchdog resets the board if that hangs.
# mypy: ignore-errors
# ruff: noqa: SIM105
import sys


def watch(milliseconds):
    if sys.platform in ("rp2", "esp32"):
        import machine

        try:
            machine.WDT(timeout=milliseconds).feed()
        except (AttributeError, OSError):
            pass


def unwatch():
    if sys.platform == "rp2":
        import machine

        control = 0x40058000 if "RP2040" in sys.implementation._machine else 0x400D8000
        machine.mem32[control + 0x3000] = 1 << 30  # clears ENABLE, through the register's atomic alias
    else:
        watch(172800000)  # An ESP32's cannot be stopped: it waits two days, and the host ends with a reset.
