// An RP2040 from power-on to its next reset: rp2040js, with what it lacks added.

const { RP2040 } = require("rp2040js");
const { rom, flash, ram, locate, stall, flushCache } = require("./memory");
const { runFast, registers } = require("./thumb");

const CYCLE_NANOS = 8;
const STOPWATCH = 0x4007c; // a free page of the peripheral bus; see device/counter_rp2040.py
const ROM_CALLS = ["RE", "RP", "FC", "IF", "EX", "CX", "UB"];
const hex = (address) => "0x" + (address >>> 0).toString(16).padStart(8, "0");
const view = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

class Fault extends Error {}

/** Load the boot ROM, with `bkpt N; bx lr` at the entry of each function that would drive the flash chip. */
function loadRom(image) {
  rom.set(image);
  const contents = view(rom);
  for (let entry = contents.getUint16(0x14, true); rom[entry]; entry += 4) {
    const call = ROM_CALLS.indexOf(String.fromCharCode(rom[entry], rom[entry + 1]));
    if (call >= 0) contents.setUint32(contents.getUint16(entry + 2, true) & ~1, 0x4770be80 + call, true);
  }
}

class Chip {
  /** `writeFlash(offset, bytes)` is called for each sector erased and each page programmed. */
  constructor({ flashCache, fastPath, profile, writeFlash }) {
    Object.assign(this, { flashCache, fastPath, profile, writeFlash });
    this.cycles = 0;
    this.stopped = false;
    this.fault = null;
    this.weight = 0; // how the profile counts the cycles now passing

    const mcu = (this.mcu = new RP2040());
    Object.assign(mcu, { flash, flashView: view(flash), sram: ram, sramView: view(ram) });
    mcu.bootrom = new Uint32Array(rom.buffer, 0, rom.length / 4);
    mcu.logger = { debug() {}, info() {}, error() {}, warn: (_, message) => this.warned(message) };
    mcu.onBreak = (code) => this.romCall(ROM_CALLS[code - 0x80]);
    mcu.peripherals[STOPWATCH] = this.stopwatch();
    this.core = mcu.core;
    this.core.registers = registers.fill(0);
    for (const size of [1, 2, 4]) this.guard(size);
    ram.fill(0xa5); // a real chip's RAM does not start at zero
    flushCache();
    this.core.reset();
    this.core.PC = 0x10000000;
  }

  warned(message) {
    if (/invalid memory address|undefined address|not implemented yet/.test(message)) throw new Fault(message);
  }

  guard(size) {
    const [read, write] = ["read", "write"].map((verb) => `${verb}Uint${8 * size}`);
    const checkAlignment = (address) => {
      if (address & (size - 1)) throw new Fault(`unaligned ${size}-byte access at ${hex(address)}`);
    };
    this.core[read] = (address) => {
      checkAlignment(address);
      if (this.flashCache) this.cycles += stall(address);
      return this.mcu[read](address >>> 0);
    };
    this.core[write] = (address, value) => {
      checkAlignment(address);
      if (address === 0) return; // TinyUSB does this for endpoint 0, and a real chip ignores it
      if (address >>> 27 < 3) throw new Fault(`store to ROM or flash at ${hex(address)}`);
      this.mcu[write](address >>> 0, value);
    };
  }

  stopwatch() {
    let started = 0, elapsed = 0;
    return {
      readUint32: (offset) => (offset ? elapsed / 2 ** 32 : elapsed) >>> 0,
      writeUint32Atomic: (offset, weight) => {
        this.weight = this.profile ? weight | 0 : 0;
        if (offset) elapsed = this.cycles - started;
        else started = this.cycles;
      },
    };
  }

  romCall(name) {
    const [offset, second, third] = registers;
    if (name === "RE") {
      for (let done = 0; done < second && !this.stopped; done += 4096) {
        this.writeFlash(offset + done, new Uint8Array(4096).fill(0xff));
      }
    } else if (name === "RP") {
      for (let done = 0; done < third && !this.stopped; done += 256) {
        const page = flash.subarray(offset + done, offset + done + 256);
        // Programming only clears bits.
        this.writeFlash(offset + done, page.map((old, i) => old & this.mcu.readUint8(second + done + i)));
      }
    } else if (name === "FC") flushCache();
    else if (name === "UB") throw new Fault("entered the USB bootloader");
    else if (!name) throw new Fault("breakpoint or undefined instruction");
  }

  /** One instruction in rp2040js. */
  step() {
    const { core } = this;
    const pc = core.PC & ~1;
    try {
      if (locate(pc) < 0) throw new Fault("no code here");
      const op = this.mcu.readUint16(pc);
      if (op >> 8 === 0x47 && !(registers[(op >> 3) & 15] & 1)) throw new Fault("branch out of Thumb state");
      if (op >> 8 === 0xbd) this.checkReturn(op);
      const cycles = core.executeInstruction();
      // rp2040js does not count lr in a push or pc in a pop, and its sev does nothing.
      this.cycles += (op & 0xf700) === 0xb500 ? cycles + 1 : cycles;
      if (op === 0xbf40) core.eventRegistered = true;
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      this.fault = `${error.message} (pc ${hex(pc)}, lr ${hex(core.LR)})`;
    }
  }

  checkReturn(pop) {
    let address = this.core.SP;
    for (let i = 0; i < 8; i++) address += 4 * ((pop >> i) & 1);
    if (!(this.mcu.readUint32(address) & 1)) throw new Fault("return out of Thumb state");
  }

  get idle() {
    return this.core.waiting || this.fault !== null;
  }

  get nanosToAlarm() {
    const { clock } = this.mcu;
    return clock.nextAlarm ? clock.nanosToNextAlarm : Infinity;
  }

  /** Run for about this many cycles, or until the core sleeps, faults or is stopped. */
  run(cycles) {
    const { core } = this;
    const end = this.cycles + cycles;
    while (this.cycles < end && !this.idle && !this.stopped) {
      while (core.interruptsUpdated && core.checkForInterrupts());
      const { cycles: before, weight } = this;
      const pc = core.PC & ~1;
      const budget = weight ? 1 : Math.max(1, Math.min(end - before, this.nanosToAlarm / CYCLE_NANOS)) | 0;
      const spent = this.fastPath ? runFast(core, budget, this.flashCache) : 0;
      this.cycles += spent;
      if (!spent) this.step();
      if (weight) this.profile.add(pc, weight, this.cycles - before);
      this.mcu.clock.tick((this.cycles - before) * CYCLE_NANOS);
    }
  }
}

module.exports = { Chip, loadRom };
