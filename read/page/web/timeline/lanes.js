// Paints what the waves did. Each column of pixels is divided among the kinds of activity by the
// cycles that they took in it, so the picture is true at any zoom.

import { KINDS, SLICE_NUMBERS, STALLED } from "../data/steps.js";
import { LABEL_WIDTH } from "./layout.js";

/** Beside the kinds, a column counts the cycles in which the lane held a wave at all. */
const RESIDENT = KINDS.length;
const COLUMN_NUMBERS = KINDS.length + 1;

/** For each column of one lane, the fraction that each kind fills. */
class Columns {
  /**
   * @param {number} count
   * @param {Cycles} range
   */
  constructor(count, range) {
    this.count = count;
    this.from = range.from;
    this.perCycle = count / (range.to - range.from);
    this.fractions = new Float32Array(count * COLUMN_NUMBERS);
  }

  /**
   * @param {number} kind
   * @param {number} begin
   * @param {number} end
   * @param {number} density The fraction of those cycles that the kind takes.
   */
  add(kind, begin, end, density) {
    const left = Math.max((begin - this.from) * this.perCycle, 0);
    const right = Math.min((end - this.from) * this.perCycle, this.count);
    if (right <= left) return;
    for (let column = Math.floor(left); column < right; column++) {
      const covered = Math.min(right, column + 1) - Math.max(left, column);
      this.fractions[column * COLUMN_NUMBERS + kind] += covered * density;
    }
  }

  /**
   * @param {Piece} piece
   * @param {import("../data/steps.js").Steps} steps
   */
  addSteps(piece, steps) {
    const end = piece.offset + piece.steps;
    for (let index = piece.offset; index < end; index++) {
      const begin = steps.time[index];
      const done = stepEnd(piece, steps, index);
      const issue = Math.min(begin + steps.stall[index], done);
      // To stall is all that a wait or a barrier does, so their stalls keep their colours.
      if (issue > begin) this.add(Math.max(steps.kind[index], STALLED), begin, issue, 1);
      this.add(steps.kind[index], issue, done, 1);
    }
  }

  /**
   * @param {Piece} piece
   * @param {import("../data/steps.js").Slices} slices
   */
  addSlices(piece, { ranges, numbers }) {
    const { from = 0, to = 0 } = ranges.get(piece) ?? {};
    for (let at = from; at < to; at += SLICE_NUMBERS) {
      const begin = piece.begin + numbers[at];
      const length = numbers[at + 1];
      for (let kind = 0; kind < KINDS.length; kind++) {
        const cycles = numbers[at + 2 + kind];
        if (cycles > 0) this.add(kind, begin, begin + length, cycles / length);
      }
    }
  }
}

/**
 * Where a step's box ends. From gfx10 on an instruction may still run when the next begins.
 * @param {Piece} piece
 * @param {import("../data/steps.js").Steps} steps
 * @param {number} index
 */
export function stepEnd(piece, steps, index) {
  const next = index + 1 < piece.offset + piece.steps ? steps.time[index + 1] : piece.end;
  return Math.min(steps.time[index] + steps.duration[index], next);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Picture} picture
 */
export function paintLanes(pen, { track, layout, steps, slices, colour }) {
  const { engine } = track;
  const { from, to } = layout.range;
  const scale = devicePixelRatio;
  const image = pen.createImageData(Math.ceil(layout.plotWidth * scale), Math.ceil(layout.barHeight * scale));
  const palette = [...KINDS, "idle"].map((name) => pixelOf(colour(name)));
  for (const [number, lane] of engine.lanes.entries()) {
    const columns = new Columns(image.width, layout.range);
    for (const wave of lane.waves) {
      if (wave.begin >= to || wave.end < from) continue;
      columns.add(RESIDENT, wave.begin, wave.end, 1);
      if (!track.isOwner[wave.owner]) continue;
      for (const piece of wave.pieces) {
        if (piece.begin >= to || piece.end < from) continue;
        const unpacked = steps?.get(piece.chunk);
        if (unpacked) columns.addSteps(piece, unpacked);
        else if (slices) columns.addSlices(piece, slices);
      }
    }
    paintColumns(image, columns, palette);
    const top = layout.topOf(number) + layout.markHeight;
    pen.putImageData(image, Math.round(LABEL_WIDTH * scale), Math.round(top * scale));
  }
}

/**
 * Stacks the kinds from the bottom. What is left of the resident cycles was idle.
 * @param {ImageData} image
 * @param {Columns} columns
 * @param {number[]} palette
 */
function paintColumns({ data, width, height }, { fractions }, palette) {
  const pixels = new Uint32Array(data.buffer).fill(0);
  for (let column = 0; column < width; column++) {
    // Rounding every column alike would hide a kind that is thin but everywhere.
    const dither = 0.05 + 0.9 * ((column * 0.618) % 1);
    let filled = 0;
    let row = 0;
    for (let kind = 0; kind < COLUMN_NUMBERS; kind++) {
      const fraction = fractions[column * COLUMN_NUMBERS + kind];
      if (fraction === 0) continue;
      filled = kind === RESIDENT ? fraction : filled + fraction;
      const end = Math.min(Math.floor(filled * height + dither), height);
      for (; row < end; row++) pixels[(height - 1 - row) * width + column] = palette[kind];
    }
  }
}

/**
 * A colour such as `#1b7f4b`, as an image holds it.
 * @param {string} colour
 */
function pixelOf(colour) {
  const channels = [1, 3, 5].map((start) => Number.parseInt(colour.slice(start, start + 2), 16));
  return new Uint32Array(new Uint8Array([...channels, 255]).buffer)[0];
}
