// One kernel of one recording.

import { Listing } from "./listing.js";
import { joinKey, kernelName } from "./recording.js";

export class Kernel {
  /** @type {Listing | null} */
  madeListing = null;

  /**
   * @param {import("./recording.js").Recording} recording
   * @param {KernelEntry} entry
   * @param {string} address What the page's address calls it.
   */
  constructor(recording, entry, address) {
    this.recording = recording;
    this.entry = entry;
    this.address = address;
    this.key = joinKey(entry);
    this.title = entry.title;
  }

  get name() {
    return kernelName(this.entry.kernel);
  }

  /**
   * The changes to the state that choose this kernel.
   * @returns {Changes}
   */
  get choice() {
    return { side: this.recording.side === "before" ? "before" : "", kernel: this.address };
  }

  /**
   * @template {keyof Lists} Name
   * @param {Name} name
   */
  rows(name) {
    return this.recording.rows(name, this.key);
  }

  /** @returns {KernelSummary | undefined} */
  get summary() {
    return this.rows("summary.kernels")[0];
  }

  get listing() {
    this.madeListing ??= new Listing(this);
    return this.madeListing;
  }

  /** The engines on which it ran, each with its number in the recording. */
  get engines() {
    const engines = this.recording.block("timelines")?.engines ?? [];
    const numbered = engines.map((entry, number) => ({ entry, number }));
    return numbered.filter(({ entry }) => entry.kernels.some((row) => joinKey(row) === this.key));
  }

  /**
   * @param {string} name
   * @returns {SourceFile}
   */
  sourceFile(name) {
    const file = this.entry.files.find(({ title }) => title === name);
    const files = this.recording.block("files");
    return file && files ? files[file.number] : { text: null, remark: "no instruction from this file ran" };
  }
}
