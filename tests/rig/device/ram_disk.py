"""Mount the littlefs image that QEMU has loaded into spare memory."""

import os
import sys

import uctypes
import vfs

BLOCK = 4096


class Disk:
    def __init__(self, address, blocks):
        self.memory = memoryview(uctypes.bytearray_at(address, blocks * BLOCK))

    def readblocks(self, block, buffer, offset=0):
        start = block * BLOCK + offset
        buffer[:] = self.memory[start : start + len(buffer)]

    def writeblocks(self, block, buffer, offset=0):
        start = block * BLOCK + offset
        self.memory[start : start + len(buffer)] = buffer

    def ioctl(self, request, argument):
        return {4: len(self.memory) // BLOCK, 5: BLOCK}.get(request, 0)


def mount(address, blocks):
    vfs.mount(vfs.VfsLfs2(Disk(address, blocks), progsize=256), "/")
    os.chdir("/")
    sys.path.append("/lib")
