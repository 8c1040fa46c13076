// The boot ROM, flash and RAM in one buffer, and a model of the cache in front of the flash.

const SLOT = 21; // each of the three has 2 MB of the buffer
const SIZES = new Int32Array(16);
SIZES.set([16 * 1024, 2048 * 1024, 264 * 1024]);
const buffer = new ArrayBuffer(3 << SLOT);
const [rom, flash, ram] = [0, 1, 2].map((region) => new Uint8Array(buffer, region << SLOT, SIZES[region]));

/** Where an address lies in the buffer, or -1. */
function locate(address) {
  const region = address >>> 28;
  const offset = address & 0x0fffffff;
  return offset < SIZES[region] ? (region << SLOT) | offset : -1;
}

// 16 KB: 1024 sets of two 8-byte lines, the one used last first.
const MISS_CYCLES = 56;
const lines = new Int32Array(2048);

/** The cycles for which reading this address stalls the core. */
function stall(address) {
  if (address >>> 24 !== 0x10) return 0;
  const line = address >> 3;
  const set = (line & 1023) << 1;
  if (lines[set] === line) return 0;
  const hit = lines[set + 1] === line;
  lines[set + 1] = lines[set];
  lines[set] = line;
  return hit ? 0 : MISS_CYCLES;
}

const flushCache = () => lines.fill(0);

module.exports = { buffer, rom, flash, ram, RAM_START: 2 << SLOT, locate, stall, flushCache };
