// Hardware counters, the figures derived from them, and the roofline.

import { bullets, element, part } from "../base/dom.js";
import { decimal, launchShape, plural } from "../base/format.js";
import { figureColumn, table, textColumn } from "../base/table.js";
import { unitsPart } from "./account.js";
import { ratesPart, rooflinePart } from "./roofline.js";
import { nothingOn } from "./status.js";

const COUNTERS_AT_FIRST = 400;

/** @param {KernelScene} scene */
export function countersTab({ state, kernel }) {
  const [counted] = kernel.rows("counters.kernels");
  if (!counted) return nothingOn(kernel, "counters");
  // Launches of different shapes do different work, so each shape has a table.
  const shapes = counted.launches.length > 1 ? counted.launches : [];
  const byShape = shapes.map((launch, index) =>
    part(`With ${launchShape(launch)}`, countersTable(state, `shape ${index + 1}`, launch.counters)),
  );
  const whole = part(
    shapes.length > 0 ? "With any shape" : "Counters",
    countersTable(state, "counters", counted.counters),
  );
  return [
    counted.workloads.map((workload) => workloadPart(state, workload)),
    element("div", "columns", byShape, whole),
  ];
}

/**
 * @param {State} state
 * @param {string} name
 * @param {CounterSummary[]} rows
 * @param {number} limit
 */
export function countersTable(state, name, rows, limit = COUNTERS_AT_FIRST) {
  /** @type {Column<CounterSummary>[]} */
  const spread = [
    figureColumn("mean", (row) => row.mean, decimal),
    figureColumn("least", (row) => row.min, decimal),
    figureColumn("most", (row) => row.max, decimal),
    figureColumn("total", (row) => row.total, decimal),
    figureColumn("readings", (row) => row.readings),
  ];
  // With one reading of each, the least, the most and the total would only repeat the mean.
  const isSingle = rows.every(({ readings }) => readings === 1);
  /** @type {Column<CounterSummary>[]} */
  const columns = [
    textColumn("counter", (row) => row.name, undefined, "code"),
    ...(isSingle ? [{ ...spread[0], title: "value" }] : spread),
    textColumn("unit", (row) => (row.in_trace ? "on the traced engines" : row.unit)),
  ];
  return table(state, { name, rows, columns, limit });
}

/**
 * @param {State} state
 * @param {Workload} workload
 */
function workloadPart(state, workload) {
  const { dispatches, notes, roofline } = workload;
  if (!roofline) return bullets(notes);
  const shape = launchShape(workload);
  return element("section", "part", [
    element("h2", "", plural(dispatches, "dispatch"), shape && ` with ${shape}`),
    element("p", "verdict", roofline.sentence),
    bullets(notes),
    element("div", "columns", [
      rooflinePart(roofline, false),
      element("div", "", ratesPart(state, roofline), unitsPart(roofline.units)),
    ]),
  ]);
}
