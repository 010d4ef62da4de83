// The two recordings of a diff, and which of their kernels it paired.

import { kernelName, Recording } from "./recording.js";

/** @typedef {{ change: KernelDiff, before: Kernel | undefined, after: Kernel | undefined }} KernelPair */

export class Comparison {
  before = new Recording("before");
  after = new Recording("after");

  /** @param {Diff} diff */
  constructor(diff) {
    this.diff = diff;
    /** @type {KernelPair[]} */
    this.pairs = diff.kernels.map((change) => ({
      change,
      before: this.earlierKernel(change),
      after: this.after.kernelOf(change),
    }));
  }

  /**
   * The diff gives the earlier kernel's id, and its name only if that stayed the same.
   * @param {KernelDiff} change
   */
  earlierKernel({ id_before, kernel }) {
    const sameCode = this.before.kernels.filter(({ entry }) => entry.id === id_before);
    const namesake = sameCode.find(({ name }) => name === kernelName(kernel));
    return namesake ?? (sameCode.length === 1 ? sameCode[0] : undefined);
  }

  /** @param {Kernel | undefined} kernel */
  pairOf(kernel) {
    return kernel && this.pairs.find(({ before, after }) => kernel === before || kernel === after);
  }

  /**
   * The kernel of `recording` that goes with `kernel`.
   * @param {Kernel | undefined} kernel
   * @param {Recording} recording
   */
  partnerIn(kernel, recording) {
    const pair = this.pairOf(kernel);
    if (pair) return recording === this.before ? pair.before : pair.after;
    return kernel && recording.byKey.get(kernel.key);
  }
}
