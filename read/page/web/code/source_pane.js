// The source, shaded by cost.

import { byId, element, fill, selectById } from "../base/dom.js";
import { percent } from "../base/format.js";
import { List } from "../base/list.js";
import { heat } from "../base/meter.js";
import { mostOf, sumOf } from "../base/numbers.js";
import { go } from "../base/state.js";

export class SourcePane {
  list = new List(byId("source"));
  /** @type {{ kernel: Kernel, file: string } | null} */
  shown = null;
  /** @type {number | undefined} */
  chosenLine;

  constructor() {
    const menu = selectById("files");
    menu.onchange = () => go({ file: menu.value, line: "", at: "", run: "" });
  }

  /**
   * @param {Kernel} kernel
   * @param {Choice} choice
   * @param {boolean} wasHidden
   */
  show(kernel, { file, line }, wasHidden) {
    const { files } = kernel.listing;
    byId("source-pane").hidden = files.size === 0;
    byId("code").classList.toggle("without-source", files.size === 0);
    const isOtherFile = this.shown?.kernel !== kernel || this.shown.file !== file;
    if (isOtherFile) {
      const hasText = [...files.keys()].some((name) => kernel.sourceFile(name).text !== null);
      byId("code").classList.toggle("without-text", !hasText);
      fill(
        byId("files"),
        [...files.keys()].map((name) => new Option(name.split("/").slice(-2).join("/"), name)),
      );
      this.shown = { kernel, file };
      this.showFile(kernel, file);
    }
    selectById("files").value = file;
    if (wasHidden || isOtherFile || line !== this.chosenLine) {
      this.chosenLine = line;
      this.list.showCurrent();
    }
  }

  /**
   * @param {Kernel} kernel
   * @param {string} file
   */
  showFile(kernel, file) {
    const { text, remark } = kernel.sourceFile(file);
    byId("source-remark").textContent = remark;
    byId("files").title = file;
    const written = text?.replace(/^\uFEFF/, "").split(/\r\n|\r|\n/) ?? [];
    /** @type {Map<number, number>} */
    const shares = new Map();
    for (const [line, instructions] of kernel.listing.files.get(file) ?? []) {
      shares.set(
        line,
        sumOf(instructions, (instruction) => instruction.share),
      );
    }
    // Without the text, the lines that have instructions are still listed.
    const numbers = [...new Set([...written.map((_, index) => index + 1), ...shares.keys()])];
    numbers.sort((a, b) => a - b);
    const most = mostOf(shares.values(), (share) => share);
    const digits = Math.max(`${numbers.at(-1)}`.length, 4);
    const textWidth = mostOf(written, (line) => line.replaceAll("\t", "    ").length);

    this.list.show({
      count: numbers.length,
      columns: `6ch ${digits}ch 1fr`,
      width: `${textWidth + digits + 11}ch`,
      head: ["share", "line", ""].map((title) => element("span", "", title)),
      make: (index) => {
        const line = numbers[index];
        const share = shares.get(line) ?? 0;
        const row = element("div", share > 0 ? "row" : "row unused", [
          element("span", "", share > 0 && percent(share)),
          element("span", "", `${line}`),
          element("span", "text", line === 0 ? "(no line)" : written[line - 1]),
        ]);
        row.style.background = heat(share / most);
        return row;
      },
      mark: (row, index) => {
        row.ariaSelected = `${numbers[index] === this.chosenLine}`;
      },
      current: () => numbers.indexOf(this.chosenLine ?? -1),
      choose: (index, _, gesture) => go({ file, line: `${numbers[index]}`, at: "", run: "" }, gesture),
    });
  }
}
