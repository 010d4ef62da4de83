// The tables of loops, waits and counters.

const WAITS_AT_FIRST = 8;
const CAUSES_SHOWN = 3;

/** A row's instruction and cells. @typedef {[site: number, cells: string[]]} TableRow */

/**
 * @param {string} id
 * @param {string[]} head
 * @param {TableRow[]} rows
 * @param {CodeView} code
 */
function fillTable(id, head, rows, code) {
  const cells = rows.length > 0 ? head : ["None ran."];
  byId(id).replaceChildren(element("tr", "", ...cells.map((cell) => element("th", "", cell))));
  for (const [site, cells] of rows) {
    const row = byId(id).appendChild(element("tr", "", ...cells.map((cell) => element("td", "", cell))));
    row.tabIndex = 0;
    row.title = cells[0].trim();
    row.onclick = () => code.chooseSite(site);
    row.onkeydown = ({ key }) => void (key === "Enter" && row.click());
  }
}

/** @param {CodeView} code */
function showLoops(code) {
  const { kernel, sites } = code;
  const rows = kernel.loops.map((loop) => {
    const range = `${hex(sites[loop.site][0])}-${hex(loop.end)}`;
    const cells = [
      `${"  ".repeat(loop.depth - 1)}${range} ${loop.source}`,
      percent(loop.cycles / kernel.cost),
      grouped(loop.iterations),
      loop.median === null ? "" : grouped(loop.median),
      percent(loop.stall / Math.max(loop.cycles, 1)),
      loop.matrix === null ? "" : percent(loop.matrix),
    ];
    return /** @type {TableRow} */ ([loop.site, cells]);
  });
  fillTable("loops", ["loop", "share", "passes", "median", "stalled", "matrix"], rows, code);
}

/**
 * @param {CodeView} code
 * @param {number} count
 */
function showWaits(code, count = WAITS_AT_FIRST) {
  const { kernel, sites } = code;
  /** @type {(indent: string, site: number, stall: number, hits: string) => TableRow} */
  const row = (indent, site, stall, hits) => {
    const [address, text] = sites[site];
    return [site, [`${indent}${hex(address)} ${text}`, percent(stall / kernel.cost), grouped(stall), hits]];
  };
  const rows = kernel.waits.slice(0, count).flatMap((wait) => {
    const causes = wait.causes.filter(([site, stall]) => site !== wait.site && stall > 0);
    const rest = causes.slice(CAUSES_SHOWN);
    const restStall = rest.reduce((sum, [, stall]) => sum + stall, 0);
    const restCells = [`  and ${rest.length} more`, percent(restStall / kernel.cost), grouped(restStall), ""];
    return [
      row("", wait.site, wait.stall, grouped(wait.hits)),
      ...causes.slice(0, CAUSES_SHOWN).map(([site, stall]) => row("  for ", site, stall, "")),
      ...rest.slice(0, 1).map(([site]) => /** @type {TableRow} */ ([site, restCells])),
    ];
  });
  fillTable("waits", ["wait, and what for", "share", "stall", "hits"], rows, code);
  byId("more-waits").hidden = count >= kernel.waits.length;
  byId("more-waits").onclick = () => showWaits(code, count * 4);
}

/** @param {Counters} counted */
function showCounters([title, counters]) {
  const table = element("table", "");
  const addRow = (/** @type {string} */ tag, /** @type {string[]} */ cells) =>
    table.append(element("tr", "", ...cells.map((cell) => element(tag, "", cell))));
  addRow("th", [title, "readings", "total", "mean", "min", "max"]);
  for (const [name, unit, inTrace, ...numbers] of counters) {
    const label = `${name}${unit && ` (${unit})`}${inTrace ? ", traced engines only" : ""}`;
    addRow("td", [label, ...numbers.map((number) => number?.toLocaleString("en-US", { maximumFractionDigits: 2 }) ?? "")]);
  }
  byId("counters").append(table);
  byId("counters").hidden = false;
}
