// Each memory instruction's LDS passes or cache lines, against the fewest that its bytes need.

import { part } from "../base/dom.js";
import { decimal, grouped, percent, words } from "../base/format.js";
import { meter } from "../base/meter.js";
import { figureColumn, table, textColumn } from "../base/table.js";
import { instructionLink, sourceLinks } from "../code/links.js";
import { nothingOn } from "./status.js";

/** @param {KernelScene} scene */
export function accessesTab({ state, kernel }) {
  const rows = kernel.rows("accesses.accesses").toSorted((a, b) => wastedShare(b) - wastedShare(a));
  /** @type {Column<Access>[]} */
  const columns = [
    figureColumn(
      "share",
      (row) => row.cost?.share,
      percent,
      "Its share of the waves' time, with the waits for it",
    ),
    {
      title: "ratio",
      value: accessRatio,
      cell: (row) => [`${decimal(accessRatio(row))}x `, wasteMeter(row)],
    },
    figureColumn("actual", (row) => row.actual, grouped, "LDS passes, or cache lines"),
    figureColumn("ideal", (row) => row.ideal, grouped, "The fewest that the same bytes need"),
    figureColumn("lanes", (row) => row.active_lanes, decimal, "Active lanes, on average"),
    figureColumn(
      "collisions",
      (row) => row.collisions || null,
      grouped,
      "Lanes of an atomic on another's address",
    ),
    figureColumn("L1 hits", (row) => row.l1_hit_rate, percent),
    figureColumn("L2 hits", (row) => row.l2_hit_rate, percent),
    textColumn("space", (row) => words(row.space)),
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
  const remark = "The red part of a bar is the passes or lines that a better pattern would not need.";
  const made = table(state, { name: "accesses", rows, columns });
  return part("Accesses, as the simulator saw them", made, remark) ?? nothingOn(kernel, "simulated accesses");
}

/** @param {Access} access */
function accessRatio({ actual, ideal }) {
  return ideal > 0 ? actual / ideal : null;
}

/** @param {Access} access */
function wastedFraction(access) {
  return 1 - 1 / Math.max(accessRatio(access) ?? 1, 1);
}

/** @param {Access} access */
function wastedShare(access) {
  return wastedFraction(access) * (access.cost?.share ?? 1);
}

/** @param {Access} access */
function wasteMeter(access) {
  const wasted = wastedFraction(access);
  return meter([
    { fraction: 1 - wasted, colour: access.space === "lds" ? "lds" : "memory" },
    { fraction: wasted, colour: "stalled" },
  ]);
}
