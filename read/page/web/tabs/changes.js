// The tab that the page of a diff opens on: whether the edit helped, and what it changed.

import { bullets, element, part, prose } from "../base/dom.js";
import { decimal, grouped, hex, nanoseconds, percent, plural, words } from "../base/format.js";
import { meter } from "../base/meter.js";
import { mostOf } from "../base/numbers.js";
import { figureColumn, table, textColumn } from "../base/table.js";
import { sourceLinks } from "../code/links.js";
import { kernelName } from "../data/recording.js";
import { accountPart, colourOf, unitsPart } from "./account.js";
import { advicePart } from "./advice.js";
import { kernelLink } from "./kernels.js";
import { statusNotices } from "./status.js";

/** @typedef {import("../data/comparison.js").KernelPair} KernelPair */

const CHANGES_AT_FIRST = 10;
/** @type {Record<string, string | undefined>} */
const VERDICT_STYLES = { faster: "better", slower: "worse" };

/** @param {Scene} scene */
export function changesTab({ state, kernel, comparison }) {
  if (!comparison) return null;
  const { diff, pairs } = comparison;
  const current = comparison.pairOf(kernel);
  /** @type {Column<KernelPair>[]} */
  const columns = [
    figureColumn("before", ({ change }) => change.duration_ns?.[0], nanoseconds),
    figureColumn("after", ({ change }) => change.duration_ns?.[1], nanoseconds),
    figureColumn("cycles before", ({ change }) => change.duration_cycles?.[0]),
    figureColumn("cycles after", ({ change }) => change.duration_cycles?.[1]),
    figureColumn("change", ({ change }) => change.change, signedPercent),
    figureColumn("noise", ({ change }) => change.noise, percent),
    textColumn(
      "verdict",
      ({ change }) => change.verdict,
      ({ change }) => element("b", VERDICT_STYLES[change.verdict ?? ""] ?? "", words(change.verdict ?? "")),
    ),
    textColumn(
      "kernel",
      ({ change }) => kernelName(change.kernel),
      ({ change, after }) => kernelLink(after) ?? kernelName(change.kernel),
      "wrap",
    ),
  ];
  const remarks = diff.not_compared.map((row) => `Not compared: ${kernelName(row.kernel)}: ${row.why}.`);
  if (diff.unchanged > 0) remarks.push(`No difference in ${plural(diff.unchanged, "kernel")}.`);
  const isCurrent = (/** @type {KernelPair} */ pair) => pair === current;
  return [
    statusNotices(diff),
    part("Kernels, the worst change first", [
      table(state, { name: "kernels", rows: pairs, columns, limit: 5, isCurrent }),
      bullets(remarks),
    ]),
    current
      ? pairPart(state, current)
      : kernel && element("p", "quiet", `The diff has no change in ${kernel.title}.`),
  ];
}

/**
 * @param {State} state
 * @param {KernelPair} pair
 */
function pairPart(state, pair) {
  const { change, before, after } = pair;
  const [verdict, ...sentences] = change.sentences;
  return element("section", "part", [
    element("h2", "", after?.title ?? kernelName(change.kernel)),
    verdict && element("p", "verdict", prose(verdict)),
    bullets([...sentences, ...change.notes]),
    element("div", "columns", changeParts(state, pair)),
    element("div", "columns", buildPart("Before", before), buildPart("After", after)),
  ]);
}

/**
 * @param {string} heading
 * @param {Kernel | undefined} kernel
 */
function buildPart(heading, kernel) {
  if (!kernel?.summary) return null;
  const { summary } = kernel;
  const section = element("section", "", [
    element("h2", "", heading),
    element("p", "", prose(summary.verdict)),
    accountPart(kernel),
    unitsPart(summary.units, summary),
    advicePart(kernel),
  ]);
  section.ariaLabel = heading;
  return section;
}

/**
 * @param {State} state
 * @param {KernelPair} pair
 */
function changeParts(state, { change, after }) {
  const limit = CHANGES_AT_FIRST;
  const { costs, loops, lines, counters } = change;
  const source = (/** @type {{ source: string }} */ row) => after && sourceLinks(after, row.source);
  /** @type {Column<KernelDiff["costs"][number]>[]} */
  const costColumns = [
    ...durationColumns(costs, ({ kind }) => colourOf(kind)),
    textColumn("cost", (row) => row.name, undefined, "words"),
  ];
  /** @type {Column<KernelDiff["lines"][number]>[]} */
  const lineColumns = [
    ...durationColumns(lines, () => "accent"),
    textColumn("line", (row) => row.source, source),
  ];
  /** @type {Column<KernelDiff["loops"][number]>[]} */
  const loopColumns = [
    textColumn("loop", (row) => movement(row.start, hex), undefined, "code"),
    textColumn("passes a wave", (row) => movement(row.iterations_per_wave, decimal)),
    textColumn("cycles a pass", (row) => movement(row.cycles_per_iteration, grouped)),
    figureColumn(
      "change",
      (row) => difference(row.duration_cycles),
      signedCycles,
      "In cycles of the duration",
    ),
    textColumn("source", (row) => row.source, source),
  ];
  /** @type {Column<KernelDiff["counters"][number]>[]} */
  const counterColumns = [
    textColumn("counter", (row) => row.name, undefined, "code"),
    figureColumn("before", (row) => row.mean[0], decimal),
    figureColumn("after", (row) => row.mean[1], decimal),
    figureColumn("change", ({ mean }) => (mean[0] ? difference(mean) / mean[0] : null), signedPercent),
    textColumn("unit", (row) => row.unit),
  ];
  const remark = "In cycles of the kernel's duration. The upper bar is before, and the lower one after.";
  return [
    part("Costs", table(state, { name: "costs", rows: costs, columns: costColumns, limit }), remark),
    part("Lines", table(state, { name: "lines", rows: lines, columns: lineColumns, limit })),
    part("Loops", table(state, { name: "loops", rows: loops, columns: loopColumns, limit })),
    part("Counters", table(state, { name: "counters", rows: counters, columns: counterColumns, limit })),
  ];
}

/**
 * @template {{ duration_cycles: Pair }} Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} colour
 * @returns {Column<Row>[]}
 */
function durationColumns(rows, colour) {
  const most = mostOf(rows, ({ duration_cycles: [before, after] }) => Math.max(before ?? 0, after ?? 0)) || 1;
  const bars = (/** @type {Row} */ row) =>
    row.duration_cycles.map((cycles) => meter([{ fraction: (cycles ?? 0) / most, colour: colour(row) }]));
  return [
    figureColumn("before", (row) => row.duration_cycles[0]),
    figureColumn("after", (row) => row.duration_cycles[1]),
    figureColumn("change", (row) => difference(row.duration_cycles), signedCycles),
    { title: "", cell: (row) => element("span", "meters", bars(row)) },
  ];
}

/** @param {Pair} pair */
export function difference([before, after]) {
  return (after ?? 0) - (before ?? 0);
}

/** @param {Figure} cycles */
export function signedCycles(cycles) {
  const rounded = Math.round(cycles ?? 0);
  if (rounded === 0) return null;
  return element("span", rounded > 0 ? "worse" : "better", `${rounded > 0 ? "+" : ""}${grouped(rounded)}`);
}

/** @param {Figure} fraction */
function signedPercent(fraction) {
  return `${(fraction ?? 0) > 0 ? "+" : ""}${percent(fraction)}`;
}

/**
 * @param {Pair} pair
 * @param {(figure: Figure) => string} format
 */
function movement([before, after], format) {
  return `${format(before) || "none"} → ${format(after) || "none"}`;
}
