// Each loop, and the code before, after and outside the loops.

import { element, part } from "../base/dom.js";
import { grouped, hex, percent, plural, tenths, words } from "../base/format.js";
import { meter, shareMeter } from "../base/meter.js";
import { link } from "../base/state.js";
import { figureColumn, table, textColumn } from "../base/table.js";
import { codeChanges, sourceLinks } from "../code/links.js";
import { placeKey } from "../data/listing.js";
import { colourOf } from "./account.js";
import { nothingOn } from "./status.js";

/** Of a kernel with more loops, only the costliest are split by class of instruction. */
const LOOPS_SPLIT = 12;

/** @param {KernelScene} scene */
export function loopsTab({ state, kernel }) {
  const [outline] = kernel.rows("loops.kernels");
  if (!outline) return nothingOn(kernel, "instruction trace");
  const loops = kernel.rows("loops.loops");
  /** @type {Column<Loop>[]} */
  const columns = [
    figureColumn("share", (row) => row.share, shareMeter),
    { title: "loop", value: (row) => -row.start, cell: (row) => loopLink(kernel, row), style: "text" },
    figureColumn("passes", (row) => row.iterations),
    figureColumn("visits", (row) => row.entries),
    figureColumn("cycles a pass", (row) => row.cycles_per_iteration, grouped, "The median"),
    { title: "80% take", cell: ({ spread }) => spread && `${grouped(spread.p10)} to ${grouped(spread.p90)}` },
    { title: "all take", cell: ({ spread }) => spread && `${grouped(spread.min)} to ${grouped(spread.max)}` },
    figureColumn("matrix busy", (row) => row.matrix_use || null, percent, "In a median pass"),
    textColumn(
      "source",
      (row) => row.source,
      (row) => sourceLinks(kernel, row.source),
    ),
  ];

  const waves = kernel.summary?.traced_waves ?? 1;
  const outside = (/** @type {string} */ name, /** @type {CodePart} */ code) =>
    code.hits > 0 && splitPart(state, `${name}, a wave`, code, waves);
  const costliest = loops.toSorted((a, b) => b.share - a.share).slice(0, LOOPS_SPLIT);
  return [
    part(
      "Loops",
      table(state, { name: "loops", rows: loops, columns }) ?? element("p", "quiet", "No loop ran."),
    ),
    element("div", "columns", [
      costliest.map((loop) => splitPart(state, `Loop at ${hex(loop.start)}, a pass`, loop, loop.iterations)),
      outside(loops.length > 0 ? "Prologue" : "The kernel", outline.prologue),
      outside("Epilogue", outline.epilogue),
      outside("Called functions", outline.called),
    ]),
  ];
}

/**
 * @param {Kernel} kernel
 * @param {Loop} loop
 */
function loopLink(kernel, { code_object, header, start, end, depth }) {
  const changes = codeChanges(kernel, { at: placeKey({ code_object, vaddr: header }) });
  return element("code", "", "\u00a0\u00a0".repeat(depth - 1), link(changes, `${hex(start)} to ${hex(end)}`));
}

/**
 * The cycles of some code by class of instruction, divided by `count`.
 * @param {State} state
 * @param {string} heading
 * @param {CodePart} code
 * @param {number} count
 */
function splitPart(state, heading, code, count) {
  const rows = Object.entries(code.classes).map(([name, sums]) => ({ name, ...sums }));
  const whole = Math.max(code.issue + code.stall + code.idle, 1);
  const each = (/** @type {Figure} */ sum) => tenths((sum ?? 0) / Math.max(count, 1));
  /** @type {Column<(typeof rows)[number]>[]} */
  const columns = [
    textColumn("class", (row) => words(row.name)),
    figureColumn("instructions", (row) => row.hits, each),
    figureColumn("issue", (row) => row.issue, each),
    figureColumn("stall", (row) => row.stall, each),
    figureColumn("idle", (row) => row.idle, each),
    {
      title: "",
      cell: ({ name, issue, stall, idle }) =>
        meter([
          { fraction: issue / whole, colour: colourOf(name) },
          { fraction: stall / whole, colour: /wait|barrier/.test(name) ? colourOf(name) : "stalled" },
          { fraction: idle / whole, colour: "other" },
        ]),
    },
  ];
  const remark = `${percent(code.share)} of the time, in ${plural(code.hits / Math.max(count, 1), "instruction")}.`;
  return part(heading, table(state, { name: heading, rows, columns }), remark);
}
