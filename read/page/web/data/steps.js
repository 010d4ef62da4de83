// Unpacks steps and slices. `src/timeline/steps.rs` describes their format.

/** What a wave can be doing, in the order of `Kind` in steps.rs. Each is a colour in style.css. */
export const KINDS = [
  "matrix",
  "vector",
  "scalar",
  "memory",
  "lds",
  "other",
  "stalled",
  "waiting",
  "barrier",
];
export const STALLED = KINDS.indexOf("stalled");
/** A slice is its start, its length, and the cycles of each kind. */
export const SLICE_NUMBERS = 2 + KINDS.length;
/** How many steps a slice of each size sums. */
export const SLICE_STEPS = { fine: 64, coarse: 1024 };

const HAS_GAP = 1;
const HAS_STALL = 2;
const HAS_NEW_LENGTH = 4;
const HAS_JUMP = 8;

class NumberReader {
  position = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  get isAtEnd() {
    return this.position >= this.bytes.length;
  }

  byte() {
    return this.bytes[this.position++];
  }

  unsigned() {
    let byte = this.byte();
    let number = byte & 0x7f;
    for (let scale = 0x80; byte >= 0x80; scale *= 0x80) {
      byte = this.byte();
      number += (byte & 0x7f) * scale;
    }
    return number;
  }

  signed() {
    const zigzag = this.unsigned();
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
  }
}

/** The steps of one chunk, as columns. A step is one execution of an instruction. */
export class Steps {
  /**
   * @param {Uint8Array} bytes
   * @param {number} count
   */
  constructor(bytes, count) {
    this.time = new Float64Array(count);
    this.stall = new Uint32Array(count);
    /** With the stall. */
    this.duration = new Uint32Array(count);
    /** A position in the engine's `sites`, or -1. */
    this.site = new Int32Array(count);
    this.kind = new Uint8Array(count);

    const reader = new NumberReader(bytes);
    let index = 0;
    while (!reader.isAtEnd) index = this.readPiece(reader, index);
  }

  /**
   * Returns the index after its last step.
   * @param {NumberReader} reader
   * @param {number} first
   */
  readPiece(reader, first) {
    const end = first + reader.unsigned();
    let time = reader.unsigned();
    let length = 0;
    let site = 0;
    for (let index = first; index < end; index++) {
      const head = reader.byte();
      if (head & HAS_GAP) time += reader.signed();
      const stall = head & HAS_STALL ? reader.unsigned() : 0;
      if (head & HAS_NEW_LENGTH) length = reader.unsigned();
      site += head & HAS_JUMP ? 1 + reader.signed() : 1;
      this.time[index] = time;
      this.stall[index] = stall;
      this.duration[index] = stall + length;
      this.site[index] = site;
      this.kind[index] = head >> 4;
      time += stall + length;
    }
    return end;
  }
}

/** All of an engine's slices of one size. */
export class Slices {
  /** Where each piece's slices begin and end in `numbers`. @type {Map<Piece, { from: number, to: number }>} */
  ranges = new Map();

  /**
   * @param {Uint8Array[]} chunks
   * @param {Piece[]} pieces All of the engine's, in the order in which they are stored.
   * @param {keyof SLICE_STEPS} size
   */
  constructor(chunks, pieces, size) {
    let count = 0;
    for (const piece of pieces) {
      const from = count;
      count += Math.ceil(piece.steps / SLICE_STEPS[size]) * SLICE_NUMBERS;
      this.ranges.set(piece, { from, to: count });
    }
    const numbers = new Float32Array(count);
    let index = 0;
    for (const chunk of chunks) {
      const reader = new NumberReader(chunk);
      while (!reader.isAtEnd) numbers[index++] = reader.unsigned();
    }
    this.numbers = numbers;
  }
}
