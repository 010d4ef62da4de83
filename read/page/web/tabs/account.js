// Pictures of where a kernel's cycles went, and of how busy the units were.

import { element, part } from "../base/dom.js";
import { framesOf, percent, tenths, words } from "../base/format.js";
import { meter, shareMeter } from "../base/meter.js";
import { mostOf, sumOf } from "../base/numbers.js";
import { instructionLink, sourceLinks } from "../code/links.js";
import { ownFrame } from "../data/listing.js";

/** Smaller costs share one row. */
const LEAST_SHARE_LISTED = 0.01;

/** The colour of each kind of cost, and of each group of instructions. The first match counts. */
const COLOUR_PATTERNS = [
  { pattern: /stall/, colour: "stalled" },
  { pattern: /wait/, colour: "waiting" },
  { pattern: /barrier/, colour: "barrier" },
  { pattern: /memory|scratch/, colour: "memory" },
  { pattern: /matrix/, colour: "matrix" },
  { pattern: /vector/, colour: "vector" },
  { pattern: /scalar|branch/, colour: "scalar" },
  { pattern: /lds/, colour: "lds" },
];

/** @param {string} kind */
export function colourOf(kind) {
  return COLOUR_PATTERNS.find(({ pattern }) => pattern.test(kind))?.colour ?? "other";
}

/** @param {Kernel} kernel */
export function accountPart(kernel) {
  const costs = kernel.summary?.costs ?? [];
  if (costs.length === 0) return null;
  const most = mostOf(costs, ({ share }) => share);
  const listed = costs.filter(({ share }) => share >= LEAST_SHARE_LISTED);
  const rows = listed.map((cost) => {
    const colour = colourOf(cost.kind);
    const fraction = cost.share / most;
    const bar = meter([
      { fraction: fraction * (1 - cost.hidden), colour },
      {
        fraction: fraction * cost.hidden,
        colour,
        isOverlapped: true,
        title: `${percent(cost.hidden)} hidden`,
      },
    ]);
    const ownLine = ownFrame(framesOf(cost.source));
    const place = ownLine
      ? sourceLinks(kernel, `${ownLine.file}:${ownLine.line}`, cost)
      : instructionLink(kernel, { ...cost, text: cost.text?.split(" ")[0] });
    return pictureRow([percent(cost.share), " ", bar], cost.name, place);
  });
  const rest = costs.slice(listed.length);
  if (rest.length > 0) {
    const share = sumOf(rest, (cost) => cost.share);
    const bar = meter([{ fraction: share / most, colour: "other" }]);
    const row = pictureRow([percent(share), " ", bar], `${rest.length} smaller`, null);
    row.title = rest.map((cost) => `${percent(cost.share)} ${cost.name}`).join("\n");
    rows.push(row);
  }
  const whole = costs.map(({ share, kind, name }) => ({
    fraction: share,
    colour: colourOf(kind),
    title: `${percent(share)} ${name}`,
  }));
  const hasHidden = listed.some(({ hidden }) => hidden > 0);
  return part(
    "Where the waves' time goes",
    [meter(whole, "whole"), element("div", "scroller", element("table", "", rows))],
    hasHidden && "A hatched part is hidden: the SIMD worked for another wave meanwhile.",
  );
}

/**
 * @param {Units | undefined} units
 * @param {KernelSummary} [summary] For the waves that a SIMD held.
 */
export function unitsPart(units, summary) {
  const known = Object.entries(units ?? {}).filter(([, busy]) => busy !== null);
  if (known.length === 0) return null;
  const rows = known.map(([unit, busy]) => pictureRow(shareMeter(busy, unit), words(unit), null));
  if (summary) {
    const { mean_waves_per_simd: mean, measured_waves_per_simd: peak, occupancy } = summary;
    const bar = occupancy && meter([{ fraction: mean / occupancy.max_waves_per_simd, colour: "accent" }]);
    const room = occupancy ? `, of ${occupancy.max_waves_per_simd} slots` : "";
    rows.push(
      pictureRow([tenths(mean), " ", bar], `waves a SIMD on average, ${peak} at the peak${room}`, null),
    );
  }
  return part("How busy the units are", element("table", "", rows));
}

/**
 * @param {Content} figure
 * @param {string} name
 * @param {Content} place
 */
export function pictureRow(figure, name, place) {
  return element(
    "tr",
    "",
    element("td", "", figure),
    element("td", "text words", name),
    element("td", "text", place),
  );
}
