# Runs on the board: calls the user's sample() on time, and prints what it gives. See recording/packets.py.
# mypy: ignore-errors
# ruff: noqa: UP031
import gc
import io
import sys
from array import array
from binascii import b2a_base64
from struct import pack, pack_into
from time import sleep_us, ticks_add, ticks_diff, ticks_us

from umidge.checksum import crc32

HEAD, SAMPLES = 17, 83  # a packet of samples starts with b"S" and four words
sampler = {"__name__": "sampler"}
write = getattr(sys.stdout, "buffer", sys.stdout).write


def line(packet):
    return b"\x1e" + b2a_base64(pack("<I", crc32(packet)) + packet)


def explain(error):
    text = io.StringIO()
    sys.print_exception(error, text)
    return text.getvalue()


def load(source):
    try:
        exec(compile(source, "<sampler>", "exec"), sampler)
    except BaseException as error:
        return explain(error)
    found = {name: sampler.get(name) for name in ("RATE", "COLUMNS", "FORMAT", "BLOCK", "BUFFER", "LIVE")}
    found = {name: repr(value) for name, value in found.items() if value is not None}
    return found if callable(sampler.get("sample")) else None


def layout(x):
    # A kind (an array's typecode, raw bytes, a number or a sequence), a length, and a size in bytes.
    if isinstance(x, (bytes, bytearray, memoryview)):
        return "raw", len(x), len(bytes(x))
    if isinstance(x, array) and repr(x[:0])[7] in "bBhHf":
        return repr(x[:0])[7], len(x), len(bytes(x))
    if isinstance(x, (int, float, bool)):
        return "number", 1, 4
    if isinstance(x, (tuple, list, array)):
        return "sequence", len(x), 4 * len(x)
    raise TypeError("sample() must return a number, a tuple, a list, an array or bytes, not %r" % (x,))


def stream(period, stale, most_calls, most_bytes, hold):
    # `period` is in 1024ths of a microsecond, or 0 not to wait. With `hold`, that many calls are
    # kept in RAM and sent afterwards.
    held = []
    send = held.append if hold else write
    try:
        try:
            for _ in range(stale):
                sampler["sample"]()
            gc.collect()
            take(sampler["sample"], period, most_calls, most_bytes, hold, send)
        except (EOFError, StopIteration):
            send(line(b"Z"))
        for text in held:
            write(text)
    except (Exception, SystemExit) as error:
        held.clear()
        write(line(b"E" + explain(error).encode()))


def take(sample, period, most_calls, most_bytes, hold, send):
    x = sample()
    kind, length, size = layout(x)
    send(line(("L%s %d" % (kind, size)).encode()))
    end = HEAD + size * max(1, min(most_calls, most_bytes // max(size, 1)))
    packet = bytearray(end)
    number, sequence = kind == "number", kind == "sequence"
    form = "<%df" % length if number or sequence else "%ds" % size
    whole, fraction = period >> 10, period & 1023
    at, calls, late, sending, carry = HEAD, 0, 0, 0, 0
    due = ticks_us()
    try:
        while True:
            if not number and len(x) != length:
                raise ValueError("sample() returned a length of %d, and then of %d" % (length, len(x)))
            if sequence:
                pack_into(form, packet, at, *x)
            else:
                pack_into(form, packet, at, x)
            at += size
            calls += 1
            if at == end:
                now = ticks_us()
                pack_into("<B4I", packet, 0, SAMPLES, calls, now & 0x3FFFFFFF, late, sending)
                at, late = HEAD, 0
                send(line(packet))
                sending = ticks_diff(ticks_us(), now)
            if calls == hold:
                return
            if period:
                carry += fraction
                due = ticks_add(due, whole + (carry >> 10))
                carry &= 1023
                wait = ticks_diff(due, ticks_us())
                if wait > 0:
                    sleep_us(wait)
                    wait = ticks_diff(due, ticks_us())
                if wait < -whole:
                    late += 1
            x = sample()
    finally:
        if at > HEAD:
            pack_into("<B4I", packet, 0, SAMPLES, calls, ticks_us() & 0x3FFFFFFF, late, sending)
            send(line(packet[:at]))
