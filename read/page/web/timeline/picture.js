// Draws the whole timeline: the axis, the engine's occupancy, and a lane for each wave slot.

import { grouped } from "../base/format.js";
import { paintLanes } from "./lanes.js";
import { AXIS_HEIGHT, LABEL_WIDTH } from "./layout.js";
import { drawMarks } from "./marks.js";

const TICK_SPACING = 90;
const LABEL_HEIGHT = 10;

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Omit<Picture, "colour">} content
 */
export function drawTimeline(canvas, content) {
  const { layout } = content;
  canvas.width = Math.round(layout.width * devicePixelRatio);
  canvas.height = Math.round(layout.height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "10px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const picture = { ...content, colour: styleColours() };
  paintLanes(pen, picture);
  drawMarks(pen, picture);
  drawAxis(pen, picture);
  drawLaneLabels(pen, picture);
  drawOccupancy(pen, picture);
}

/** Gives the colour that style.css has under a name, in the light or the dark scheme. */
function styleColours() {
  const style = getComputedStyle(document.documentElement);
  /** @type {Record<string, string>} */
  const known = {};
  return (/** @type {string} */ name) => {
    known[name] ??= style.getPropertyValue(`--${name}`).trim();
    return known[name];
  };
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Picture} picture
 */
function drawAxis(pen, { layout, colour }) {
  const least = Math.max(TICK_SPACING / layout.pixelsPerCycle, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const tick = [1, 2, 5].map((digit) => digit * power).find((step) => step >= least) ?? 10 * power;
  const first = Math.ceil(layout.range.from / tick);
  pen.fillStyle = colour("quiet");
  pen.fillText("cycle", 0, AXIS_HEIGHT / 2);
  for (let count = 0; count <= layout.plotWidth / TICK_SPACING; count++) {
    const time = (first + count) * tick;
    const x = Math.round(layout.xOf(time));
    pen.fillRect(x, 2, 1, AXIS_HEIGHT - 4);
    pen.fillText(grouped(time), x + 4, AXIS_HEIGHT / 2);
  }
}

/**
 * Where lanes are too thin for a label each, only the first of each SIMD has one.
 * @param {CanvasRenderingContext2D} pen
 * @param {Picture} picture
 */
function drawLaneLabels(pen, { track, layout, colour }) {
  const { lanes } = track.engine;
  pen.fillStyle = colour("quiet");
  if (lanes.length === 0) {
    pen.fillText(
      "This trace has no instructions from this engine.",
      LABEL_WIDTH,
      layout.lanesTop + LABEL_HEIGHT,
    );
  }
  for (const [number, { cu, simd, slot }] of lanes.entries()) {
    const top = layout.topOf(number);
    if (layout.laneHeight >= LABEL_HEIGHT) {
      pen.fillText(`SIMD ${simd} slot ${slot}`, 0, top + layout.markHeight + layout.barHeight / 2);
    } else if (lanes[number - 1]?.simd !== simd || lanes[number - 1]?.cu !== cu) {
      pen.fillText(`SIMD ${simd}`, 0, top + LABEL_HEIGHT / 2);
    }
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Picture} picture
 */
function drawOccupancy(pen, { track: { engine }, layout, colour }) {
  const peak = engine.peakOccupancy;
  const bottom = AXIS_HEIGHT + layout.occupancyHeight;
  pen.fillStyle = colour("quiet");
  pen.fillText("waves, all CUs", 0, AXIS_HEIGHT + 5);
  pen.fillText(`peak ${grouped(peak)}`, 0, AXIS_HEIGHT + 16);
  pen.globalAlpha = 0.35;
  // A rectangle for each level takes the browser far less time than one long outline.
  const wavesAt = (/** @type {number} */ x) => engine.occupancyAt(layout.timeAt(x + 0.5));
  for (let left = LABEL_WIDTH; left < layout.width; ) {
    const waves = wavesAt(left);
    let right = left + 1;
    while (right < layout.width && wavesAt(right) === waves) right++;
    const height = (layout.occupancyHeight * waves) / Math.max(peak, 1);
    pen.fillRect(left, bottom - height, right - left, height);
    left = right;
  }
  pen.globalAlpha = 1;
}
