// The kernels, the costliest first.

import { part, prose } from "../base/dom.js";
import { grouped, launchShape, nanoseconds } from "../base/format.js";
import { shareMeter } from "../base/meter.js";
import { link } from "../base/state.js";
import { figureColumn, table, textColumn } from "../base/table.js";

const KERNELS_AT_FIRST = 5;

/** @param {Scene} scene */
export function kernelsPart({ state, recording, kernel: current }) {
  const view = recording.block("kernels");
  if (!view) return null;
  /** @type {Column<RankedKernel>[]} */
  const columns = [
    figureColumn("share", (row) => row.share, shareMeter),
    figureColumn("total", (row) => row.total_ns, nanoseconds),
    figureColumn("dispatches", (row) => row.dispatches),
    figureColumn("median", (row) => row.median_ns, nanoseconds),
    figureColumn("least", (row) => row.min_ns, nanoseconds),
    figureColumn("most", (row) => row.max_ns, nanoseconds),
    figureColumn("traces", (row) => row.traces || null),
    figureColumn("cycles", (row) => row.duration_cycles, grouped, "The median duration of a traced dispatch"),
    figureColumn("samples", (row) => row.samples || null),
    textColumn(
      "kernel",
      (row) => recording.kernelOf(row)?.title,
      (row) => kernelLink(recording.kernelOf(row)),
      "wrap",
    ),
  ];
  const isCurrent = (/** @type {RankedKernel} */ row) => recording.kernelOf(row) === current;
  // With nothing but times there is nothing else to make room for.
  const limit =
    recording.has("summary") || recording.has("samples") ? KERNELS_AT_FIRST : 4 * KERNELS_AT_FIRST;
  const rows = view.kernels;
  const made = table(state, { name: "kernels", rows, columns, limit, isCurrent });
  const remarks = view.remarks.map((remark) => [prose(remark), " "]);
  return part(`Kernels by ${view.ranked_by}`, made, remarks.length > 0 && remarks);
}

/** @param {Kernel | undefined} kernel */
export function kernelLink(kernel) {
  if (!kernel) return null;
  const anchor = link(kernel.choice, kernel.title);
  anchor.dataset.focus = `kernel ${kernel.address}`;
  return anchor;
}

/** @param {KernelScene} scene */
export function launchesPart({ state, kernel }) {
  const rows = kernel.rows("kernels.kernels")[0]?.launches ?? [];
  /** @type {Column<RankedKernel["launches"][number]>[]} */
  const columns = [
    figureColumn("dispatches", (row) => row.dispatches),
    figureColumn("median", (row) => row.median_ns, nanoseconds),
    figureColumn("LDS bytes", (row) => row.lds_bytes),
    textColumn("shape", launchShape),
  ];
  return part("Launches", table(state, { name: "launches", rows, columns, limit: 8 }));
}
