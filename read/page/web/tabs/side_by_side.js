// The instructions that ran in the two builds, in two columns, as the diff aligned them.

import { element } from "../base/dom.js";
import { grouped, hex, percent } from "../base/format.js";
import { List } from "../base/list.js";
import { heat } from "../base/meter.js";
import { mostOf } from "../base/numbers.js";
import { amend, link } from "../base/state.js";
import { codeChanges } from "../code/links.js";
import { difference, signedCycles } from "./changes.js";

/** @typedef {{ before?: Instruction, after?: Instruction, change?: InstructionChange }} AlignedRow */

/** @param {KernelScene} scene */
export function sideBySideTab({ state, kernel, comparison }) {
  const { change, before, after } = comparison?.pairOf(kernel) ?? {};
  if (!change || !before?.listing.isTraced || !after?.listing.isTraced) {
    return element("p", "quiet", `The diff has no change in the instructions of ${kernel.title}.`);
  }
  const rows = alignedRows(before, after, change.instructions);
  const most = mostOf(rows, (row) => Math.max(row.before?.share ?? 0, row.after?.share ?? 0));
  const ownSide = kernel === before ? "before" : "after";
  let current = rows.findIndex((row) => row[ownSide]?.key === state.at);
  if (current < 0) current = rows.findIndex((row) => row.change === change.instructions[0]);

  const box = element("div", "list pair");
  Object.assign(box, {
    id: "pairs",
    role: "listbox",
    tabIndex: 0,
    ariaLabel: "Instructions before and after",
  });
  const list = new List(box);
  const side = ["share", "hits", "address"].map((title) => () => element("span", "", title));
  const head = (/** @type {string} */ title) => [side.map((make) => make()), element("span", "text", title)];
  list.show({
    count: rows.length,
    columns: "6ch 9ch 8ch minmax(0, 1fr) 9ch 6ch 9ch 8ch minmax(0, 1fr)",
    width: "120ch",
    head: [head("before"), element("span", "", "change"), head("after")],
    make: (index) => {
      const row = rows[index];
      return element("div", "row", [
        buildCells(before, row.before, most, row.after ? "" : "gone"),
        element("span", "", row.change && signedCycles(difference(row.change.duration_cycles))),
        buildCells(after, row.after, most, row.before ? "" : "new"),
      ]);
    },
    mark: (row, index) => {
      row.ariaSelected = `${index === current}`;
    },
    current: () => current,
    choose: (index) => {
      current = index;
      list.showCurrent();
      amend({ at: rows[index][ownSide]?.key ?? "" });
    },
  });
  // The list can scroll only once it is in the page.
  queueMicrotask(() => list.showCurrent());
  const remark =
    "The change is in cycles of the kernel's duration. An address leads to its place in that build.";
  return [element("p", "quiet", remark), box];
}

/**
 * The diff lists only the instructions that changed. The others pair off in order between those.
 * @param {Kernel} before
 * @param {Kernel} after
 * @param {InstructionChange[]} changes
 */
function alignedRows(before, after, changes) {
  const [earlier, later] = [before, after].map(({ listing }) =>
    listing.instructions.filter(({ hits }) => hits),
  );
  const [byEarlier, byLater] = [0, 1].map(
    (side) => new Map(changes.map((change) => [change.vaddr[side], change])),
  );
  const [ranEarlier, ranLater] = [earlier, later].map((list) => new Set(list.map(({ vaddr }) => vaddr)));
  /** @type {AlignedRow[]} */
  const rows = [];
  let [left, right] = [0, 0];
  while (left < earlier.length || right < later.length) {
    const leftChange = earlier[left] && byEarlier.get(earlier[left].vaddr);
    const rightChange = later[right] && byLater.get(later[right].vaddr);
    if (!later[right] || (leftChange && !ranLater.has(leftChange.vaddr[1]))) {
      rows.push({ before: earlier[left++], change: leftChange });
    } else if (!earlier[left] || (rightChange && !ranEarlier.has(rightChange.vaddr[0]))) {
      rows.push({ after: later[right++], change: rightChange });
    } else {
      rows.push({
        before: earlier[left++],
        after: later[right++],
        change: leftChange === rightChange ? leftChange : undefined,
      });
    }
  }
  return rows;
}

/**
 * @param {Kernel} kernel
 * @param {Instruction | undefined} instruction
 * @param {number} mostShare
 * @param {string} style
 */
function buildCells(kernel, instruction, mostShare, style) {
  const share = element("span", "", percent(instruction?.share));
  share.style.background = heat((instruction?.share ?? 0) / mostShare);
  const text = element("span", `text ${instruction ? style : ""}`, instruction?.text);
  text.title = instruction ? `${instruction.text}\n${instruction.source}` : "";
  const address = instruction && link(codeChanges(kernel, { at: instruction.key }), hex(instruction.vaddr));
  return [share, element("span", "", grouped(instruction?.hits)), element("span", "", address), text];
}
