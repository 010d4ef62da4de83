// One recording: its views, its kernels and its timelines. A page has one, or the two of a diff.

import { readBlock } from "./blocks.js";
import { Engine } from "./engine.js";
import { Kernel } from "./kernel.js";

/** @type {{ text: string }[] | undefined} */
let kernelNames;

/**
 * The whole name that the number in a `kernel` field stands for.
 * @param {number | null} number
 */
export function kernelName(number) {
  kernelNames ??= readBlock("names");
  return number === null ? "" : (kernelNames?.[number].text ?? "");
}

/**
 * Kernels of one name may differ in code, and kernels of equal code in name. It takes both to tell
 * whose a row is.
 * @param {KernelKey} row
 */
export function joinKey({ id, kernel }) {
  return `${id ?? ""} ${kernel ?? ""}`;
}

export class Recording {
  /** The blocks that have been parsed. @type {Map<string, unknown>} */
  blocks = new Map();
  /** The rows of each list that has been asked for, by kernel. @type {Map<string, Map<string, unknown[]>>} */
  lists = new Map();
  /** @type {{ number: number, engine: Promise<Engine> } | null} */
  latestEngine = null;

  /** @param {Side} side */
  constructor(side) {
    this.side = side;
    this.run = /** @type {Run} */ (readBlock(`${side}-run`));
    /** @type {Map<string, Kernel>} */
    this.byAddress = new Map();
    /** The costliest first. */
    this.kernels = this.run.kernels.map((entry) => {
      let address = entry.id ?? "unknown";
      for (let number = 2; this.byAddress.has(address); number++)
        address = `${entry.id ?? "unknown"}-${number}`;
      const kernel = new Kernel(this, entry, address);
      this.byAddress.set(address, kernel);
      return kernel;
    });
    this.byKey = new Map(this.kernels.map((kernel) => [kernel.key, kernel]));
  }

  /** @param {keyof Blocks} name */
  has(name) {
    return document.getElementById(`${this.side}-${name}`) !== null;
  }

  /**
   * @template {keyof Blocks} Name
   * @param {Name} name
   * @returns {Blocks[Name] | null}
   */
  block(name) {
    if (!this.blocks.has(name)) this.blocks.set(name, readBlock(`${this.side}-${name}`));
    return /** @type {Blocks[Name] | null} */ (this.blocks.get(name));
  }

  /**
   * One kernel's rows in a list of a view. It is the only way in which a tab gets a kernel's numbers.
   * @template {keyof Lists} Name
   * @param {Name} name The view and the list, such as `waits.barriers`.
   * @param {string} key
   * @returns {Lists[Name][]}
   */
  rows(name, key) {
    let byKernel = this.lists.get(name);
    if (!byKernel) {
      const [view, list] = name.split(".");
      /** @type {unknown} */
      const block = this.block(/** @type {keyof Blocks} */ (view));
      const json = /** @type {Record<string, KernelKey[]> | null} */ (block);
      byKernel = new Map();
      for (const row of json?.[list] ?? []) {
        const rows = byKernel.get(joinKey(row));
        if (rows) rows.push(row);
        else byKernel.set(joinKey(row), [row]);
      }
      this.lists.set(name, byKernel);
    }
    return /** @type {Lists[Name][]} */ (byKernel.get(key) ?? []);
  }

  /** @param {KernelKey} row */
  kernelOf(row) {
    return this.byKey.get(joinKey(row));
  }

  /**
   * Only one engine is kept at a time, since each can be large.
   * @param {number} number
   */
  engine(number) {
    if (this.latestEngine?.number !== number) {
      this.latestEngine = { number, engine: Engine.read(`${this.side}-engine-${number}`) };
    }
    return this.latestEngine.engine;
  }
}
