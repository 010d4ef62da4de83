// The kernel's place under the roofline: its FLOP/s against its FLOPs for each byte, at each level
// of memory. Both axes are logarithmic.

import { element, part } from "../base/dom.js";
import { withPrefix, words } from "../base/format.js";
import { shareMeter } from "../base/meter.js";
import { figureColumn, table, textColumn } from "../base/table.js";

const PLOT = { width: 600, height: 300, left: 78, right: 590, top: 16, bottom: 264 };
/** @type {Record<string, string | undefined>} */
const LEVEL_COLOURS = { lds: "lds", l1: "vector", l2: "warning", memory: "memory" };

/**
 * @param {Roofline} roofline
 * @param {boolean} withSentence
 */
export function rooflinePart(roofline, withSentence) {
  const picture = rooflinePicture(roofline);
  const sentence = withSentence && element("p", "", roofline.sentence);
  if (!picture) return part("Roofline", sentence);
  return part(
    "Roofline",
    [sentence, picture],
    "Each point is the kernel, and the slope of its colour is its limit.",
  );
}

/**
 * The same figures as tables.
 * @param {State} state
 * @param {Roofline} roofline
 */
export function ratesPart(state, { levels, operations }) {
  const rate = (/** @type {string} */ unit) => (/** @type {Figure} */ value) => withPrefix(value, unit);
  /** @type {Column<RoofLevel>[]} */
  const levelColumns = [
    textColumn("level", (row) => words(row.level)),
    figureColumn("bytes", (row) => row.bytes, rate("B")),
    figureColumn("rate", (row) => row.bytes_per_second, rate("B/s")),
    figureColumn("peak", (row) => row.peak_bytes_per_second, rate("B/s")),
    figureColumn("of the peak", (row) => row.share, shareMeter),
  ];
  /** @type {Column<Roofline["operations"][number]>[]} */
  const operationColumns = [
    textColumn("operations", (row) => `${row.unit} ${row.format}`),
    figureColumn("count", (row) => row.count),
    figureColumn("rate", (row) => row.per_second, rate("OP/s")),
    figureColumn("peak", (row) => row.peak_per_second, rate("OP/s")),
  ];
  return part("Rates", [
    table(state, { name: "levels", rows: levels, columns: levelColumns }),
    table(state, { name: "operations", rows: operations, columns: operationColumns }),
  ]);
}

/** @param {Roofline} roofline */
function rooflinePicture({ flops_per_second: achieved, peak_flops_per_second: peak, levels }) {
  const points = levels.flatMap(({ level, flops_per_byte: intensity, peak_bytes_per_second: bandwidth }) =>
    intensity ? [{ level, intensity, bandwidth }] : [],
  );
  if (!achieved || !peak || points.length === 0) return null;
  const ridges = points.flatMap(({ bandwidth }) => (bandwidth ? [peak / bandwidth] : []));
  const across = logarithmicAxis(
    [...points.map(({ intensity }) => intensity), ...ridges],
    PLOT.left,
    PLOT.right,
  );
  const up = logarithmicAxis([achieved, peak], PLOT.bottom, PLOT.top);

  const picture = shape("svg", {
    viewBox: `0 0 ${PLOT.width} ${PLOT.height}`,
    role: "img",
    "aria-label": "Roofline",
  });
  for (const tick of across.ticks) {
    const x = across.place(tick);
    picture.append(
      segment([x, PLOT.top], [x, PLOT.bottom], "rule"),
      caption([x, PLOT.bottom + 14], `${tick}`, "middle"),
    );
  }
  for (const tick of up.ticks) {
    const y = up.place(tick);
    picture.append(segment([PLOT.left, y], [PLOT.right, y], "rule"));
    picture.append(caption([PLOT.left - 4, y + 4], withPrefix(tick, "FLOP/s"), "end"));
  }
  picture.append(caption([(PLOT.left + PLOT.right) / 2, PLOT.height - 4], "FLOPs a byte", "middle"));
  const roof = up.place(peak);
  picture.append(segment([across.place(Math.min(across.most, ...ridges)), roof], [PLOT.right, roof], "ink"));
  picture.append(caption([PLOT.right - 4, roof - 5], `peak ${withPrefix(peak, "FLOP/s")}`, "end"));

  for (const [index, { level, intensity, bandwidth }] of points.entries()) {
    const colour = LEVEL_COLOURS[level] ?? "other";
    if (bandwidth) {
      const start = Math.max(across.least, up.least / bandwidth);
      const foot = [across.place(start), up.place(start * bandwidth)];
      picture.append(segment(foot, [across.place(peak / bandwidth), roof], colour));
    }
    const point = shape("circle", {
      cx: across.place(intensity),
      cy: up.place(achieved),
      r: 5,
      fill: `var(--${colour})`,
    });
    point.append(shape("title", {}, `${words(level)}: ${intensity.toPrecision(3)} FLOPs a byte`));
    // Points often coincide, so their names stand in a legend.
    const name = caption([PLOT.right - 6, PLOT.bottom - 8 - 14 * index], `${words(level)} ●`, "end");
    name.style.fill = `var(--${colour})`;
    picture.append(point, name);
  }
  return picture;
}

/**
 * An axis of whole powers of ten, with some room round all of `values`.
 * @param {number[]} values
 * @param {number} start Where its lowest value lies in the picture.
 * @param {number} end
 */
function logarithmicAxis(values, start, end) {
  const first = Math.floor(Math.log10(Math.min(...values) / 2));
  const last = Math.ceil(Math.log10(Math.max(...values) * 1.5));
  const ticks = Array.from({ length: last - first + 1 }, (_, index) => Number(`1e${first + index}`));
  const place = (/** @type {number} */ value) =>
    start + ((end - start) * (Math.log10(value) - first)) / (last - first);
  return { ticks, place, least: 10 ** first, most: 10 ** last };
}

/**
 * @param {number[]} from
 * @param {number[]} to
 * @param {string} colour
 */
function segment([x1, y1], [x2, y2], colour) {
  return shape("line", {
    x1,
    y1,
    x2,
    y2,
    stroke: `var(--${colour})`,
    "stroke-width": colour === "rule" ? 1 : 2,
  });
}

/**
 * @param {number[]} place
 * @param {string} text
 * @param {string} anchor
 */
function caption([x, y], text, anchor) {
  return shape("text", { x, y, "text-anchor": anchor }, text);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} text
 */
function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, `${value}`);
  made.textContent = text;
  return made;
}
