// Ordering rows by a column. The state's `sort` names the column, with a `-` in front for the
// reverse of its usual order: figures from the highest, and text from A.

import { link } from "./state.js";

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {string} sort
 * @param {string} prefix What tells this table's columns from those of others in the tab.
 */
export function sortedRows(rows, columns, sort, prefix = "") {
  const value = columns.find(({ title }) => prefix + title === sort.replace(/^-/, ""))?.value;
  if (!value) return rows;
  const direction = sort.startsWith("-") ? -1 : 1;
  return rows.toSorted((a, b) => direction * compareValues(value(a), value(b)));
}

/**
 * @param {Figure | string} a
 * @param {Figure | string} b
 */
function compareValues(a, b) {
  if (typeof a === "string" && typeof b === "string") return Number(a > b) - Number(a < b);
  const first = Number(a ?? -Number.MAX_VALUE);
  const second = Number(b ?? -Number.MAX_VALUE);
  return Number(first < second) - Number(first > second);
}

/**
 * A column's title, which goes from its usual order to the reverse and then to none.
 * @template Row
 * @param {Column<Row>} column
 * @param {string} sort
 * @param {string} prefix
 */
export function columnTitle({ title, value, hint }, sort, prefix = "") {
  if (!value) return title;
  const name = prefix + title;
  let anchor;
  if (sort === name) anchor = link({ sort: `-${name}` }, `${title}▾`);
  else if (sort === `-${name}`) anchor = link({ sort: "" }, `${title}▴`);
  else anchor = link({ sort: name }, title);
  anchor.title = hint ?? `Sort by ${title}`;
  anchor.dataset.focus = `sort ${name}`;
  return anchor;
}
