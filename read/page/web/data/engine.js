// The timeline of one shader engine in one trace. Its steps are unpacked only as they are needed.

import { mostOf, partitionPoint } from "../base/numbers.js";
import { readLateBlock, readLateBytes } from "./blocks.js";
import { Slices, Steps } from "./steps.js";

/** A chunk takes about 400 kB once it is unpacked. */
const MOST_CHUNKS_KEPT = 256;

export class Engine {
  /** The chunks that are unpacked, the one used longest ago first. @type {Map<number, Steps>} */
  chunks = new Map();
  /** @type {Map<number, Promise<Steps>>} */
  unpacking = new Map();
  /** How many steps each chunk has. @type {number[]} */
  chunkSizes = [];
  /** @type {Partial<Record<SliceSize, Promise<void>>>} */
  unpackingSlices = {};
  /** Each is null until it has been asked for. @type {Record<SliceSize, Slices | null>} */
  slices = { coarse: null, fine: null };

  /** @param {string} id */
  static async read(id) {
    const engine = new Engine(id, JSON.parse(await readLateBlock(id)));
    if (engine.hasSlices) await engine.unpackSlices("coarse");
    return engine;
  }

  /**
   * @param {string} id
   * @param {EngineBlock} block
   */
  constructor(id, { waves, sites, occupancy, coarse_chunks, fine_chunks }) {
    this.id = id;
    this.sliceChunks = { coarse: coarse_chunks, fine: fine_chunks };
    /** It has none if all its steps can be drawn at once. */
    this.hasSlices = coarse_chunks > 0;
    this.waves = waves;
    this.sites = sites;
    this.occupancy = occupancy;
    this.peakOccupancy = mostOf(occupancy, (point) => point[1]);
    this.extent = { from: occupancy[0]?.[0] ?? waves[0]?.begin ?? 0, to: occupancy.at(-1)?.[0] ?? 0 };

    /** @type {Map<number, Lane>} */
    const lanes = new Map();
    for (const [number, wave] of waves.entries()) {
      const { cu, simd, slot } = wave;
      const order = (cu * 256 + simd) * 256 + slot;
      const lane = lanes.get(order) ?? { cu, simd, slot, waves: [] };
      lanes.set(order, lane);
      lane.waves.push(wave);
      wave.number = number;
      this.extent.from = Math.min(this.extent.from, wave.begin);
      this.extent.to = Math.max(this.extent.to, wave.end);
      this.linkPieces(wave);
    }
    /** One for each wave slot that was used. */
    this.lanes = [...lanes].sort(([a], [b]) => a - b).map(([, lane]) => lane);
  }

  /** @param {TimelineWave} wave */
  linkPieces(wave) {
    let firstStep = 0;
    for (const [index, piece] of wave.pieces.entries()) {
      piece.wave = wave;
      piece.firstStep = firstStep;
      piece.end = wave.pieces[index + 1]?.begin ?? Math.max(wave.end, piece.begin);
      firstStep += piece.steps;
      this.chunkSizes[piece.chunk] = (this.chunkSizes[piece.chunk] ?? 0) + piece.steps;
    }
  }

  /** @param {SliceSize} size */
  unpackSlices(size) {
    const read = async () => {
      const ids = Array.from(
        { length: this.sliceChunks[size] },
        (_, number) => `${this.id}-${size}-${number}`,
      );
      const chunks = await Promise.all(ids.map(readLateBytes));
      const pieces = this.waves.flatMap((wave) => wave.pieces);
      pieces.sort((a, b) => a.chunk - b.chunk || a.offset - b.offset);
      this.slices[size] = new Slices(chunks, pieces, size);
    };
    this.unpackingSlices[size] ??= read();
    return this.unpackingSlices[size];
  }

  /**
   * @param {number} chunk
   * @returns {Promise<Steps>}
   */
  async unpack(chunk) {
    let steps = this.chunks.get(chunk);
    if (!steps) {
      const read = async () =>
        new Steps(await readLateBytes(`${this.id}-steps-${chunk}`), this.chunkSizes[chunk]);
      const unpacked = this.unpacking.get(chunk) ?? read();
      this.unpacking.set(chunk, unpacked);
      steps = await unpacked;
      this.unpacking.delete(chunk);
    }
    this.chunks.delete(chunk);
    this.chunks.set(chunk, steps);
    if (this.chunks.size > MOST_CHUNKS_KEPT) {
      const [oldest] = this.chunks.keys();
      this.chunks.delete(oldest);
    }
    return steps;
  }

  /**
   * The wave that a lane holds at `time`.
   * @param {Lane} lane
   * @param {number} time
   */
  waveAt({ waves }, time) {
    const wave = waves[partitionPoint(waves.length, (index) => waves[index].begin <= time) - 1];
    return wave && time < wave.end ? wave : undefined;
  }

  /**
   * How many waves all compute units of the engine hold at `time`.
   * @param {number} time
   */
  occupancyAt(time) {
    const { occupancy } = this;
    return occupancy[partitionPoint(occupancy.length, (index) => occupancy[index][0] <= time) - 1]?.[1] ?? 0;
  }

  /**
   * The step with this index among those of its wave.
   * @param {TimelineWave} wave
   * @param {number} index
   * @returns {Promise<Step | null>}
   */
  async step(wave, index) {
    const piece = wave.pieces.findLast(({ firstStep }) => firstStep <= index);
    if (!piece || index >= piece.firstStep + piece.steps) return null;
    const { time, stall, duration, site } = await this.unpack(piece.chunk);
    const at = piece.offset + index - piece.firstStep;
    return { wave, index, time: time[at], stall: stall[at], duration: duration[at], site: site[at] };
  }

  /**
   * The last step of `wave` to begin by `time`, or else its first.
   * @param {TimelineWave} wave
   * @param {number} time
   */
  async stepAt(wave, time) {
    const piece = wave.pieces.findLast(({ begin }) => begin <= time);
    if (!piece) return this.step(wave, 0);
    const steps = await this.unpack(piece.chunk);
    const begun = partitionPoint(piece.steps, (index) => steps.time[piece.offset + index] <= time);
    return this.step(wave, piece.firstStep + begun - 1);
  }
}
