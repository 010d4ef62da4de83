// A kernel's instructions in the order of the code, and which of them the state chooses.

import { framesOf, hex } from "../base/format.js";
import { highest } from "../base/numbers.js";

/**
 * What the page's address calls an instruction.
 * @param {Place} place
 */
export function placeKey({ code_object, vaddr }) {
  return `${code_object}:${hex(vaddr)}`;
}

export class Listing {
  /** @param {import("./kernel.js").Kernel} kernel */
  constructor(kernel) {
    const traced = kernel.rows("instructions.instructions");
    this.isTraced = traced.length > 0;
    /** @type {Instruction[]} */
    this.instructions = this.isTraced ? tracedInstructions(kernel) : sampledInstructions(kernel);
    this.byKey = new Map(this.instructions.map((instruction) => [instruction.key, instruction]));
    /** By address, so that an inner loop follows the one that holds it. */
    this.loops = kernel.rows("loops.loops");

    /** The instructions of each line of each file, with those of the code inlined there. */
    this.files = /** @type {Map<string, Map<number, Set<Instruction>>>} */ (new Map());
    for (const instruction of this.instructions) {
      for (const { file, line } of instruction.frames.toReversed()) {
        const lines = this.files.get(file) ?? new Map();
        this.files.set(file, lines);
        lines.set(line, (lines.get(line) ?? new Set()).add(instruction));
      }
    }
  }

  /**
   * A bare address, as someone may type it, is taken too.
   * @param {string} key
   */
  find(key) {
    return this.byKey.get(key) ?? this.instructions.find(({ vaddr }) => hex(vaddr) === key);
  }

  /**
   * The loops that hold an instruction, the outermost first.
   * @param {Place} place
   */
  loopsAt({ code_object, vaddr }) {
    if (typeof vaddr !== "number") return [];
    return this.loops.filter(
      (loop) => loop.code_object === code_object && loop.start <= vaddr && vaddr <= loop.end,
    );
  }

  /**
   * The state names an instruction, a source line or a file. Where it leaves the instruction open,
   * the costliest is taken.
   * @param {State} state
   * @returns {Choice}
   */
  choose(state) {
    const lines = this.files.get(state.file);
    /** @type {Instruction | undefined} */
    let instruction;
    if (state.at !== "") {
      instruction = this.find(state.at);
    } else if (lines && state.line !== "") {
      const line = Number(state.line);
      const related = lines.get(line) ?? new Set();
      instruction = highest(related, ({ share }) => share);
      return {
        instruction,
        related,
        file: state.file,
        line,
        loop: instruction && this.loopsAt(instruction).at(-1),
      };
    } else {
      const inFile = lines && [...lines.values()].flatMap((instructions) => [...instructions]);
      instruction = highest(inFile ?? this.instructions, ({ share }) => share);
    }

    const frames = instruction?.frames ?? [];
    const inChosenFile = frames.filter(({ file }) => file === state.file);
    const frame =
      inChosenFile.find(({ line }) => `${line}` === state.line) ?? inChosenFile[0] ?? ownFrame(frames);
    const [firstFile = ""] = this.files.keys();
    return {
      instruction,
      related: new Set(instruction ? [instruction] : []),
      file: frame?.file ?? (lines ? state.file : firstFile),
      line: frame?.line,
      loop: instruction && this.loopsAt(instruction).at(-1),
    };
  }
}

/**
 * The innermost frame in the kernel's own file, which is what its author wrote.
 * @param {Frame[]} frames
 */
export function ownFrame(frames) {
  return frames.find(({ file }) => file === frames.at(-1)?.file);
}

/**
 * @param {import("./kernel.js").Kernel} kernel
 * @returns {Instruction[]}
 */
function tracedInstructions(kernel) {
  return kernel
    .rows("instructions.instructions")
    .map((row) => ({ ...row, key: placeKey(row), frames: framesOf(row.source) }));
}

/**
 * Samples from rocprofv3's table have no addresses, so those instructions go by their rank.
 * @param {import("./kernel.js").Kernel} kernel
 * @returns {Instruction[]}
 */
function sampledInstructions(kernel) {
  const total = kernel.rows("samples.kernels")[0]?.samples ?? 1;
  const instructions = kernel.rows("samples.instructions").map((row, rank) => ({
    ...row,
    key: row.vaddr === null ? `rank:${rank}` : placeKey(row),
    frames: framesOf(row.source),
    share: row.samples / total,
  }));
  return instructions.sort(
    (a, b) => (a.code_object ?? 0) - (b.code_object ?? 0) || (a.vaddr ?? 0) - (b.vaddr ?? 0),
  );
}
