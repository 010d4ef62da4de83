// A table that can be sorted, and shows its first rows until it is asked for all.

import { element } from "./dom.js";
import { grouped } from "./format.js";
import { columnTitle, sortedRows } from "./sorting.js";
import { link } from "./state.js";

const ROWS_AT_FIRST = 100;

/**
 * Gives nothing if there are no rows. A column that is empty in every row is left out.
 * @template Row
 * @param {State} state
 * @param {TableOptions<Row>} options
 */
export function table(state, { name, rows, columns, limit = ROWS_AT_FIRST, className = "", isCurrent }) {
  if (rows.length === 0) return null;
  const prefix = `${name}.`;
  const used = columns.filter(({ value }) => !value || rows.some((row) => (value(row) ?? "") !== ""));
  const showsAll = state.all === name;
  const sorted = sortedRows(rows, used, state.sort, prefix);
  const shown = sorted.filter((row, index) => showsAll || index < limit || isCurrent?.(row));

  const head = used.map((column) =>
    element("th", column.style ?? "", columnTitle(column, state.sort, prefix)),
  );
  const body = shown.map((row) => {
    const cells = used.map((column) => element("td", column.style ?? "", column.cell(row)));
    return element("tr", isCurrent?.(row) ? "current" : "", cells);
  });
  const made = element(
    "table",
    className,
    element("thead", "", element("tr", "", head)),
    element("tbody", "", body),
  );
  made.dataset.name = name;
  if (!showsAll && shown.length === rows.length) return element("div", "scroller", made);

  const toggle = showsAll
    ? link({ all: "" }, "Show fewer")
    : link({ all: name }, `Show all ${grouped(rows.length)}`);
  toggle.dataset.focus = `all ${name}`;
  return element("div", "scroller", made, element("p", "quiet", toggle));
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => Figure} value
 * @param {(figure: Figure) => Content} format
 * @param {string} [hint] What the figure means.
 * @returns {Column<Row>}
 */
export function figureColumn(title, value, format = grouped, hint = undefined) {
  return { title, value, cell: (row) => format(value(row)), hint };
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => string | null | undefined} value
 * @param {(row: Row) => Content} cell
 * @param {string} style Further classes of its cells.
 * @returns {Column<Row>}
 */
export function textColumn(title, value, cell = value, style = "") {
  return { title, value: (row) => value(row) ?? "", cell, style: `text ${style}` };
}
