// What each wait and each barrier waited for.

import { element, part } from "../base/dom.js";
import { grouped, percent } from "../base/format.js";
import { meter } from "../base/meter.js";
import { mostOf } from "../base/numbers.js";
import { link } from "../base/state.js";
import { figureColumn, table, textColumn } from "../base/table.js";
import { instructionLink, sourceLinks } from "../code/links.js";
import { adviceAt } from "./advice.js";
import { nothingOn } from "./status.js";

const CAUSES_SHOWN = 3;
const WAITS_AT_FIRST = 30;

/** @param {KernelScene} scene */
export function waitsTab({ state, kernel }) {
  if (!kernel.summary) return nothingOn(kernel, "instruction trace");
  const rows = [...kernel.rows("waits.waits"), ...kernel.rows("waits.barriers")].sort(
    (a, b) => b.stall - a.stall,
  );
  const most = mostOf(rows, ({ share }) => share);
  /** @type {Column<Wait | Barrier>[]} */
  const columns = [
    {
      title: "share",
      value: (row) => row.share,
      cell: (row) => [percent(row.share), " ", stallMeter(row, most)],
    },
    figureColumn("stall", (row) => row.stall),
    figureColumn(
      "hidden",
      hiddenFraction,
      percent,
      "The part of the stall in which the SIMD worked for other waves",
    ),
    figureColumn("hits", (row) => row.hits),
    textColumn(
      "wait, and what for",
      (row) => row.text,
      (row) => describeStall(kernel, row),
      "wrap",
    ),
    textColumn(
      "source",
      (row) => row.source,
      (row) => sourceLinks(kernel, row.source, row),
    ),
    textColumn(
      "remedy",
      (row) => remedyOf(kernel, row)?.title,
      (row) => remedyLink(kernel, row),
    ),
  ];
  const made = table(state, { name: "waits", rows, columns, limit: WAITS_AT_FIRST, className: "ruled" });
  return part("Waits and barriers", made ?? element("p", "quiet", "No wait and no barrier ran."));
}

/** @param {Barrier} barrier */
export function describeLastWave({ last, releases }) {
  if (!last) return "";
  const wave = `engine ${last.engine} SIMD ${last.simd} slot ${last.slot}`;
  return `${wave}, the last to arrive in ${grouped(last.releases)} of ${grouped(releases)} releases`;
}

/** @param {Stall} row */
function hiddenFraction({ hidden, stall }) {
  return stall > 0 ? hidden / stall : null;
}

/**
 * @param {Wait | Barrier} row
 * @param {number} mostShare
 */
function stallMeter(row, mostShare) {
  const colour = "causes" in row ? "waiting" : "barrier";
  const fraction = row.share / (mostShare || 1);
  const hidden = hiddenFraction(row) ?? 0;
  return meter([
    { fraction: fraction * (1 - hidden), colour },
    { fraction: fraction * hidden, colour, isOverlapped: true },
  ]);
}

/**
 * @param {Kernel} kernel
 * @param {Wait | Barrier} row
 */
function describeStall(kernel, row) {
  const detail = (/** @type {number} */ cycles, /** @type {Content} */ what) =>
    element("div", "quiet", `\u2003${grouped(cycles)} for `, what);
  if (!("causes" in row)) {
    return [instructionLink(kernel, row), row.last && detail(row.last.held_up, describeLastWave(row))];
  }
  const causes = row.causes
    .filter(({ stall }) => stall > 0)
    .map((cause) => {
      if (cause.vaddr === row.vaddr) return detail(cause.stall, "nothing outstanding");
      return detail(cause.stall, [
        instructionLink(kernel, cause),
        " ",
        sourceLinks(kernel, cause.source, cause),
      ]);
    });
  const rest = causes.slice(CAUSES_SHOWN);
  return [
    instructionLink(kernel, row),
    causes.slice(0, CAUSES_SHOWN),
    rest.length > 0 && element("details", "", element("summary", "quiet", `${rest.length} more`), rest),
  ];
}

/**
 * The advice on the wait itself, or on what it waits for most.
 * @param {Kernel} kernel
 * @param {Wait | Barrier} row
 * @returns {Advice | undefined}
 */
function remedyOf(kernel, row) {
  const places = "causes" in row ? [row, ...row.causes.slice(0, 1)] : [row];
  return places.flatMap((place) => adviceAt(kernel, place))[0];
}

/**
 * @param {Kernel} kernel
 * @param {Wait | Barrier} row
 */
function remedyLink(kernel, row) {
  const advice = remedyOf(kernel, row);
  return advice && link({ tab: "advice" }, advice.title);
}
