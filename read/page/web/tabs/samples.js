// The flat profile of PC sampling.

import { element, part } from "../base/dom.js";
import { decimal, grouped, percent, plural } from "../base/format.js";
import { shareMeter } from "../base/meter.js";
import { sumOf } from "../base/numbers.js";
import { figureColumn, table, textColumn } from "../base/table.js";
import { instructionLink, sourceLinks } from "../code/links.js";
import { pictureRow } from "./account.js";
import { nothingOn } from "./status.js";

/** @param {KernelScene} scene */
export function samplesTab(scene) {
  const { state, recording, kernel } = scene;
  const all = recording.block("samples");
  if (!all || kernel.rows("samples.kernels").length === 0) return nothingOn(kernel, "samples");
  /** @type {Column<Lists["samples.lines"]>[]} */
  const columns = [
    ...sampleColumns(kernel),
    textColumn(
      "line",
      (row) => row.source,
      (row) => sourceLinks(kernel, row.source),
    ),
  ];
  const lines = table(state, { name: "lines", rows: kernel.rows("samples.lines"), columns, limit: 12 });
  const totals = `Of all kernels: ${grouped(all.valid)} valid, ${grouped(all.invalid)} invalid, ${grouped(all.lost)} lost.`;
  return [
    element("div", "columns", activitiesPart(kernel), part("Sampled lines", lines)),
    part("Sampled instructions", sampledInstructionsTable(scene), totals),
  ];
}

/**
 * What the sampled waves were doing. Only stochastic samples say.
 * @param {Kernel} kernel
 */
export function activitiesPart(kernel) {
  const [total] = kernel.rows("samples.kernels");
  if (!total) return null;
  const share = percent(total.samples / Math.max(kernel.recording.block("samples")?.valid ?? 0, 1));
  const lanes =
    total.active_lanes === null ? "" : `, with ${decimal(total.active_lanes)} lanes active on average`;
  const rows = activitiesOf(total).map(({ name, count }) =>
    pictureRow(shareMeter(count / total.samples, name === "issued" ? "vector" : "stalled"), name, null),
  );
  const sentence = `${plural(total.samples, "sample")}, ${share} of all${lanes}.`;
  return part("Samples", [element("p", "", sentence), element("table", "", rows)]);
}

/**
 * @param {KernelScene} scene
 * @param {number} [limit]
 */
export function sampledInstructionsTable({ state, kernel }, limit) {
  /** @type {Column<Lists["samples.instructions"]>[]} */
  const columns = [
    ...sampleColumns(kernel),
    textColumn(
      "instruction",
      (row) => row.text,
      (row) => instructionLink(kernel, row),
      "wrap",
    ),
    textColumn(
      "source",
      (row) => row.source,
      (row) => sourceLinks(kernel, row.source, row),
    ),
  ];
  return table(state, { name: "samples", rows: kernel.rows("samples.instructions"), columns, limit });
}

/**
 * @param {Kernel} kernel
 * @returns {Column<Samples>[]}
 */
function sampleColumns(kernel) {
  const total = kernel.rows("samples.kernels")[0]?.samples ?? 1;
  return [
    figureColumn("share", (row) => row.samples / total, percent),
    figureColumn("samples", (row) => row.samples),
    figureColumn("lanes", (row) => row.active_lanes, decimal, "Active lanes, on average"),
    textColumn("mostly", (row) => activitiesOf(row)[0]?.name),
  ];
}

/**
 * Issuing and each reason for not issuing, the most frequent first.
 * @param {Samples} samples
 */
function activitiesOf({ issued = {}, stalled = {} }) {
  const activities = Object.entries(stalled).map(([name, count]) => ({ name, count }));
  const count = sumOf(Object.values(issued), (samples) => samples);
  if (count > 0) activities.unshift({ name: "issued", count });
  return activities.sort((a, b) => b.count - a.count);
}
