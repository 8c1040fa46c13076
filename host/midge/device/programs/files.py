# Runs on the board: looking at files and writing them.
# mypy: ignore-errors
import os
import sys


def kind(path):
    try:
        return "folder" if os.stat(path)[0] & 0x4000 else "file"
    except OSError:
        return None


def make_folder(path):
    if path and not kind(path):
        make_folder(path[: max(path.rfind("/"), 0)])
        os.mkdir(path)


def remove(path):
    if kind(path) == "folder":
        for name in os.listdir(path):
            remove(path + "/" + name)
        os.rmdir(path)
    elif kind(path):
        os.remove(path)


def pieces(path):
    with open(path, "rb") as file:
        while piece := file.read(512):
            yield piece


def checksum(path):
    from binascii import crc32

    crc = 0
    for piece in pieces(path):
        crc = crc32(piece, crc)
    return crc


def mentions(path, words):
    tail = b""
    for piece in pieces(path):
        tail = tail[-32:] + piece
        words = [word for word in words if word not in tail]
        if not words:
            return True
    return False


def candidates(name):
    # What `import name` would try, in its order.
    found = []
    for entry in sys.path:
        stem = (entry or os.getcwd()).rstrip("/") + "/" + name
        for ending, wanted in (("", "folder"), (".py", "file"), (".mpy", "file")):
            if kind(stem + ending) == wanted:
                found.append(stem + ending)
        found.append(stem + "?")  # the end of this entry's turn
    return found


def built_in(name):
    entries = sys.path[:]
    sys.path[:] = []
    try:
        loaded = sys.modules.pop(name, None)
        return bool(__import__(name))
    except ImportError:
        return False
    finally:
        sys.path[:] = entries
        if loaded:
            sys.modules[name] = loaded
