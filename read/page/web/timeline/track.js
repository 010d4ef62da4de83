// One kernel's part in one engine's timeline.

import { placeKey } from "../data/listing.js";
import { joinKey } from "../data/recording.js";

/** With more steps than this in view, slices are drawn. `src/timeline/mod.rs` has it too. */
const MOST_STEPS_DRAWN = 500_000;
/** With more than this, the coarse slices are only a few pixels wide. */
const MOST_STEPS_IN_FINE_SLICES = 4_000_000;

export class Track {
  /**
   * @param {import("../data/engine.js").Engine} engine
   * @param {EngineEntry} entry
   * @param {Kernel} kernel
   */
  constructor(engine, entry, kernel) {
    this.engine = engine;
    this.entry = entry;
    this.kernel = kernel;
    /** A trace of the whole GPU also has the waves of other kernels. */
    this.isOwner = entry.kernels.map((row) => joinKey(row) === kernel.key);
    this.waves = engine.waves.filter((wave) => this.isOwner[wave.owner]);
    this.pieces = this.waves.flatMap((wave) => wave.pieces);

    const places = kernel.recording.block("timelines")?.sites ?? [];
    /** The instruction that each site of the engine stands for. */
    this.instructions = engine.sites.map((site) => {
      if (site === null) return undefined;
      const [code_object, vaddr] = places[site];
      return kernel.listing.byKey.get(placeKey({ code_object, vaddr }));
    });
  }

  /**
   * The cycles in which the kernel ran.
   * @returns {Cycles}
   */
  get extent() {
    if (this.waves.length === 0 || this.waves.length === this.engine.waves.length) return this.engine.extent;
    return { from: this.waves[0].begin, to: this.waves.reduce((end, wave) => Math.max(end, wave.end), 0) };
  }

  /**
   * The size of the slices to draw `range` from, or if none is needed the chunks that hold its steps.
   * @param {Cycles} range
   * @returns {{ size: SliceSize } | { chunks: number[] }}
   */
  detailFor({ from, to }) {
    /** @type {Set<number>} */
    const chunks = new Set();
    let steps = 0;
    for (const piece of this.pieces) {
      if (piece.begin >= to || piece.end < from) continue;
      const inView = Math.min(piece.end, to) - Math.max(piece.begin, from);
      steps += (piece.steps * inView) / Math.max(piece.end - piece.begin, 1);
      chunks.add(piece.chunk);
    }
    if (!this.engine.hasSlices || steps <= MOST_STEPS_DRAWN) return { chunks: [...chunks] };
    return { size: steps > MOST_STEPS_IN_FINE_SLICES ? "coarse" : "fine" };
  }

  /**
   * The next run of one of `wanted`, wave by wave and round again. With no step to start from, it
   * is one in the middle of the middle wave, where the caches are warm.
   * @param {Set<Instruction>} wanted
   * @param {Step | null} start
   * @param {number} direction 1 or -1.
   * @param {() => boolean} isStale Whether the answer is no longer wanted.
   */
  async findRun(wanted, start, direction, isStale) {
    const { pieces, engine } = this;
    const isWanted = this.instructions.map(
      (instruction) => instruction !== undefined && wanted.has(instruction),
    );
    if (pieces.length === 0 || !isWanted.includes(true)) return null;
    const wave = start?.wave ?? this.waves[this.waves.length >> 1];
    const last = wave.pieces.at(-1);
    const startIndex = start?.index ?? (last ? (last.firstStep + last.steps) >> 1 : 0);
    let position = Math.max(
      pieces.findLastIndex((piece) => piece.wave === wave && piece.firstStep <= startIndex),
      0,
    );
    let index = startIndex - pieces[position].firstStep + direction;

    for (let visits = 0; visits <= pieces.length && !isStale(); visits++) {
      const piece = pieces[position];
      const { site } = await engine.unpack(piece.chunk);
      for (; index >= 0 && index < piece.steps; index += direction) {
        if (isWanted[site[piece.offset + index]]) return engine.step(piece.wave, piece.firstStep + index);
      }
      position = (position + direction + pieces.length) % pieces.length;
      index = direction > 0 ? 0 : pieces[position].steps - 1;
    }
    return null;
  }
}
