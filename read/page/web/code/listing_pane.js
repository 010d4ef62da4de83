// The instructions, shaded by cost, with the loops marked beside them.

import { byId, element } from "../base/dom.js";
import { grouped, hex, percent, plural } from "../base/format.js";
import { List } from "../base/list.js";
import { heat } from "../base/meter.js";
import { mostOf, sumOf } from "../base/numbers.js";
import { columnTitle, sortedRows } from "../base/sorting.js";
import { go } from "../base/state.js";
import { figureColumn, textColumn } from "../base/table.js";
import { placeKey } from "../data/listing.js";

/** A row is an instruction, or a label that stands before one. @typedef {{ instruction: Instruction, label?: string, depth?: number }} ListingRow */

/** The gap between the columns of a `.row`, in characters, and about how many pixels one takes. */
const COLUMN_GAP = 1.5;
const CHARACTER_WIDTH = 7.3;

/** The text comes last, so that no width of window cuts it. @type {Column<Instruction>[]} */
const LISTING_COLUMNS = [
  figureColumn("share", (row) => row.share, percent, "Its share of the waves' time, or of the samples"),
  figureColumn("hits", (row) => row.hits, grouped, "How often the traced waves ran it"),
  figureColumn("latency", (row) => row.latency, grouped, "Cycles from first attempt to done, with the stall"),
  figureColumn("stall", (row) => row.stall, grouped, "Cycles until it issued"),
  figureColumn("idle", (row) => row.idle, grouped, "Cycles before it in which the wave did nothing"),
  figureColumn("samples", (row) => row.samples),
  textColumn(
    "address",
    (row) => row.vaddr?.toString(16).padStart(16, "0"),
    (row) => hex(row.vaddr),
  ),
  textColumn("instruction", (row) => row.text),
];

export class ListingPane {
  list = new List(byId("listing"));
  filterBox = /** @type {HTMLInputElement} */ (byId("filter"));
  /** @type {{ kernel: Kernel, filter: string, sort: string } | null} */
  shown = null;
  /** @type {Choice | null} */
  choice = null;

  constructor() {
    this.filterBox.oninput = () => go({ filter: this.filterBox.value }, "typing");
  }

  /**
   * @param {Kernel} kernel
   * @param {State} state
   * @param {Choice} choice
   * @param {boolean} wasHidden
   */
  show(kernel, { filter, sort }, choice, wasHidden) {
    if (this.filterBox.value !== filter) this.filterBox.value = filter;
    const { shown } = this;
    const isOtherChoice =
      wasHidden ||
      choice.instruction !== this.choice?.instruction ||
      choice.related.size !== this.choice?.related.size;
    this.choice = choice;
    if (shown?.kernel !== kernel || shown.filter !== filter || shown.sort !== sort) {
      this.shown = { kernel, filter, sort };
      this.showRows(kernel.listing, filter, sort);
      // Whoever sorts wants to see the top of the order.
      if (sort !== "" && shown?.kernel === kernel && !isOtherChoice) return;
    } else if (!isOtherChoice) {
      return;
    }
    this.list.showCurrent();
  }

  /**
   * @param {import("../data/listing.js").Listing} listing
   * @param {string} filter
   * @param {string} sort
   */
  showRows(listing, filter, sort) {
    const all = listing.instructions;
    const matching = matchingInstructions(all, filter);
    byId("count").textContent = countSentence(listing, matching);
    const sorted = sortedRows(matching, LISTING_COLUMNS, sort);
    /** @type {ListingRow[]} */
    const rows = sorted === all ? rowsWithLabels(listing) : sorted.map((instruction) => ({ instruction }));

    const columns = LISTING_COLUMNS.filter(({ value }) => all.some((row) => (value?.(row) ?? "") !== ""));
    const widths = columns.map((column) => Math.max(column.title.length + 1, widestCell(all, column)));
    const gutterWidth = 6 * mostOf(listing.loops, ({ depth }) => depth);
    const fixedWidths = widths.slice(0, -1).map((width) => `${width}ch`);
    const most = mostOf(all, ({ share }) => share);
    const characters = sumOf(widths, (width) => width + COLUMN_GAP) + 2;
    byId("code").style.setProperty(
      "--listing-width",
      `${gutterWidth + (characters + 3) * CHARACTER_WIDTH}px`,
    );

    this.list.show({
      count: rows.length,
      columns: `${gutterWidth}px ${fixedWidths.join(" ")} 1fr`,
      width: `calc(${gutterWidth}px + ${characters}ch)`,
      head: [
        element("span", ""),
        columns.map((column) => element("span", column.style ?? "", columnTitle(column, sort))),
      ],
      make: (index) => makeListingRow(rows[index], columns, most),
      mark: (row, index) => this.mark(row, rows[index], listing),
      current: () => rows.findIndex((row) => !row.label && row.instruction === this.choice?.instruction),
      choose: (index, direction, gesture) => {
        const earlier = direction < 0 ? rows.findLast((row, at) => at <= index && !row.label) : undefined;
        go({ at: (earlier ?? rows[index]).instruction.key, line: "", run: "" }, gesture);
      },
    });
  }

  /**
   * @param {HTMLElement} row
   * @param {ListingRow} content
   * @param {import("../data/listing.js").Listing} listing
   */
  mark(row, { instruction, label, depth }, listing) {
    row.ariaSelected = `${!label && instruction === this.choice?.instruction}`;
    row.classList.toggle("related", !label && this.choice?.related.has(instruction) === true);
    const loops = listing.loopsAt(instruction).slice(0, depth);
    const bars = loops.map((loop) => element("i", loop === this.choice?.loop ? "current" : ""));
    row.firstElementChild?.replaceChildren(...bars);
  }
}

/**
 * @param {ListingRow} content
 * @param {Column<Instruction>[]} columns
 * @param {number} mostShare
 */
function makeListingRow({ instruction, label }, columns, mostShare) {
  const gutter = element("span", "gutter");
  if (label) return element("div", "row label", gutter, element("span", "text", label));
  const hasRun = instruction.hits !== 0;
  const cells = columns.map(({ cell, style = "" }) =>
    element("span", style, (hasRun || style !== "") && cell(instruction)),
  );
  const row = element("div", hasRun ? "row" : "row unused", gutter, cells);
  row.style.background = heat(instruction.share / mostShare);
  return row;
}

/**
 * Those whose address, text or source has one of the alternatives of `filter`, which `|` parts.
 * @param {Instruction[]} instructions
 * @param {string} filter
 */
function matchingInstructions(instructions, filter) {
  const alternatives = filter.toLowerCase().split("|");
  const wanted = alternatives.map((text) => text.trim()).filter((text) => text !== "");
  if (wanted.length === 0) return instructions;
  return instructions.filter(({ vaddr, text, source }) => {
    const line = `${hex(vaddr)} ${text}`.toLowerCase();
    // A file's name would match too much, so the source counts only where a line is asked for.
    return wanted.some(
      (part) => line.includes(part) || (part.includes(":") && source.toLowerCase().includes(part)),
    );
  });
}

/**
 * @param {import("../data/listing.js").Listing} listing
 * @param {Instruction[]} matching
 */
function countSentence({ instructions, isTraced }, matching) {
  const all = plural(instructions.length, "instruction");
  const events = isTraced
    ? plural(
        sumOf(matching, ({ hits }) => hits),
        "hit",
      )
    : plural(
        sumOf(matching, ({ samples }) => samples),
        "sample",
      );
  if (matching === instructions) return `${all}, ${events}`;
  const share = percent(sumOf(matching, (instruction) => instruction.share));
  return `${grouped(matching.length)} of ${all}, ${events}, ${share} of the ${isTraced ? "time" : "samples"}`;
}

/** @param {import("../data/listing.js").Listing} listing */
function rowsWithLabels({ instructions, loops }) {
  /** @type {Map<string, Loop[]>} */
  const loopsByStart = new Map();
  for (const loop of loops) {
    const key = placeKey({ code_object: loop.code_object, vaddr: loop.start });
    loopsByStart.set(key, [...(loopsByStart.get(key) ?? []), loop]);
  }
  /** @type {ListingRow[]} */
  const rows = [];
  for (const instruction of instructions) {
    if (instruction.label) rows.push({ instruction, label: `${instruction.label}:`, depth: 0 });
    for (const loop of loopsByStart.get(instruction.key) ?? []) {
      rows.push({ instruction, label: describeLoop(loop), depth: loop.depth });
    }
    rows.push({ instruction });
  }
  return rows;
}

/** @param {Loop} loop */
export function describeLoop({ start, end, iterations, cycles_per_iteration, share }) {
  const length = cycles_per_iteration === null ? "" : ` of ${grouped(cycles_per_iteration)} cycles`;
  return `loop ${hex(start)} to ${hex(end)}: ${plural(iterations, "pass")}${length}, ${percent(share)} of the time`;
}

/**
 * @param {Instruction[]} instructions
 * @param {Column<Instruction>} column
 */
function widestCell(instructions, { value, cell, style }) {
  if (style) return mostOf(instructions, (row) => `${cell(row)}`.length);
  const most = mostOf(instructions, (row) => Number(value?.(row) ?? 0));
  const widest = instructions.find((row) => value?.(row) === most);
  return widest ? `${cell(widest)}`.length : 0;
}
