// Cost by source line.

import { element, part } from "../base/dom.js";
import { percent, words } from "../base/format.js";
import { meter } from "../base/meter.js";
import { mostOf } from "../base/numbers.js";
import { figureColumn, table, textColumn } from "../base/table.js";
import { sourceLinks } from "../code/links.js";
import { colourOf } from "./account.js";
import { nothingOn } from "./status.js";

/** @param {KernelScene} scene */
export function linesTab(scene) {
  const remark = "“Waited for” is the time that waves spent, on any line, waiting for this line's accesses.";
  return part("Cost by source line", linesTable(scene), remark) ?? nothingOn(scene.kernel, "source lines");
}

/**
 * @param {KernelScene} scene
 * @param {number} [limit] With one, the table is brief.
 */
export function linesTable({ state, kernel }, limit) {
  const rows = kernel.rows("lines.lines");
  if (rows.every(({ source, label }) => source === "" && !label)) return null;
  const most = mostOf(rows, ({ share }) => share);
  /** @type {Column<SourceLine>} */
  const share = {
    title: "share",
    value: (row) => row.share,
    cell: (row) => [percent(row.share), " ", costsMeter(row, most)],
  };
  /** @type {Column<SourceLine>[]} */
  const figures = [
    textColumn("mostly", (row) => words(row.costs[0]?.kind ?? "")),
    figureColumn("waited for", (row) => row.waited_for || null, percent),
    figureColumn("hits", (row) => row.hits),
    figureColumn("samples", (row) => row.samples),
    textColumn("function", (row) => row.function, undefined, "wrap"),
  ];
  /** @type {Column<SourceLine>[]} */
  const place = [
    textColumn(
      "line",
      (row) => row.source,
      (row) => sourceLinks(kernel, row.source),
    ),
    textColumn("label", (row) => row.label),
    textColumn(
      "text",
      (row) => row.text,
      (row) => element("code", "", row.text?.trim()),
      "wrap",
    ),
  ];
  return table(state, { name: "lines", rows, columns: [share, ...(limit ? [] : figures), ...place], limit });
}

/**
 * @param {SourceLine} line
 * @param {number} mostShare
 */
function costsMeter({ costs, share }, mostShare) {
  if (costs.length === 0) return meter([{ fraction: share / mostShare, colour: "accent" }]);
  return meter(
    costs.map((cost) => ({
      fraction: cost.share / mostShare,
      colour: colourOf(cost.kind),
      title: `${percent(cost.share)} ${words(cost.kind)}`,
    })),
  );
}
