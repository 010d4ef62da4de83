// Draws over the lanes: the names of instructions, the chosen instruction, and its loop's passes.

import { KINDS, STALLED } from "../data/steps.js";
import { stepEnd } from "./lanes.js";
import { LABEL_WIDTH } from "./layout.js";

/** A step narrower than this many pixels gets no edge, and one narrower than the next no name. */
const NARROWEST_BOX = 5;
const NARROWEST_NAME = 36;
/** The starts of passes are marked only if they are this far apart. */
const NARROWEST_PASS = 5;
const DARK_KINDS = [KINDS.indexOf("matrix"), KINDS.indexOf("memory")];

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Picture} picture
 */
export function drawMarks(pen, picture) {
  const { track, layout, steps, choice, run } = picture;
  if (!steps) return;
  const { loop, related } = choice;
  const isInLoop = track.instructions.map(
    (it) => !!it && !!loop && track.kernel.listing.loopsAt(it).includes(loop),
  );
  /** @type {SiteMarks} */
  const marks = {
    isChosen: track.instructions.map((it) => !!it && related.has(it)),
    isInLoop,
    startsPass: track.instructions.map((it, site) => isInLoop[site] && it?.vaddr === loop?.header),
  };
  pen.save();
  pen.beginPath();
  pen.rect(LABEL_WIDTH, 0, layout.plotWidth, layout.height);
  pen.clip();
  for (const [number, lane] of track.engine.lanes.entries()) {
    const top = layout.topOf(number);
    for (const wave of lane.waves) {
      if (!track.isOwner[wave.owner]) continue;
      for (const piece of wave.pieces) {
        const unpacked = steps.get(piece.chunk);
        if (!unpacked || piece.begin >= layout.range.to || piece.end < layout.range.from) continue;
        const stretch = { piece, steps: unpacked, top };
        drawBoxes(pen, picture, stretch);
        drawLoop(pen, picture, stretch, marks);
        drawChosen(pen, picture, stretch, marks);
      }
    }
    if (run && lane.waves.includes(run.wave)) drawRun(pen, picture, run, top);
  }
  pen.restore();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Picture} picture
 * @param {LaneStretch} stretch
 */
function drawBoxes(pen, { track, layout, colour }, { piece, steps, top }) {
  const barTop = top + layout.markHeight;
  for (let index = piece.offset; index < piece.offset + piece.steps; index++) {
    const left = Math.max(layout.xOf(steps.time[index]), LABEL_WIDTH);
    const right = Math.min(layout.xOf(stepEnd(piece, steps, index)), layout.width);
    if (right - left < NARROWEST_BOX) continue;
    pen.fillStyle = colour("paper");
    pen.fillRect(Math.round(right) - 1, barTop, 1, layout.barHeight);
    const name = track.instructions[steps.site[index]]?.text.split(" ")[0];
    if (!name || right - left < NARROWEST_NAME || layout.barHeight < 9) continue;
    if (pen.measureText(name).width > right - left - 6) continue;
    const isMostlyStalled = steps.stall[index] * 2 > steps.duration[index];
    pen.fillStyle = DARK_KINDS.includes(isMostlyStalled ? STALLED : steps.kind[index])
      ? "#ffffff"
      : "#111111";
    pen.fillText(name, left + 3, barTop + layout.barHeight / 2 + 0.5);
  }
}

/**
 * A line above the lane while the wave is in the loop, and a stroke across it where a pass begins.
 * @param {CanvasRenderingContext2D} pen
 * @param {Picture} picture
 * @param {LaneStretch} stretch
 * @param {SiteMarks} marks
 */
function drawLoop(pen, { layout, choice, colour }, { piece, steps, top }, { isInLoop, startsPass }) {
  if (!choice.loop) return;
  const showsPasses =
    (choice.loop.cycles_per_iteration ?? Infinity) * layout.pixelsPerCycle >= NARROWEST_PASS;
  const end = piece.offset + piece.steps;
  pen.fillStyle = colour("accent");
  let entered = -1;
  for (let index = piece.offset; index <= end; index++) {
    const isInside = index < end && isInLoop[steps.site[index]];
    const x = Math.round(layout.xOf(index < end ? steps.time[index] : piece.end));
    if (isInside && entered < 0) entered = Math.max(x, 0);
    if (!isInside && entered >= 0) {
      pen.fillRect(entered, top + layout.markHeight - 1, Math.min(x, layout.width) - entered, 1);
      entered = -1;
    }
    if (isInside && showsPasses && startsPass[steps.site[index]]) {
      pen.fillRect(x - 1, top, 2, layout.markHeight + layout.barHeight);
    }
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Picture} picture
 * @param {LaneStretch} stretch
 * @param {SiteMarks} marks
 */
function drawChosen(pen, { layout, colour }, { piece, steps, top }, { isChosen }) {
  pen.fillStyle = colour("chosen");
  let drawnUntil = 0;
  for (let index = piece.offset; index < piece.offset + piece.steps; index++) {
    if (!isChosen[steps.site[index]]) continue;
    const left = Math.max(Math.round(layout.xOf(steps.time[index])), 0);
    const right = Math.min(
      Math.max(Math.round(layout.xOf(stepEnd(piece, steps, index))), left + 2),
      layout.width,
    );
    if (right <= drawnUntil || left >= right) continue;
    pen.fillRect(left, top, right - left, Math.max(layout.markHeight, 2));
    drawnUntil = right;
  }
}

/**
 * A frame round the one run that the state names.
 * @param {CanvasRenderingContext2D} pen
 * @param {Picture} picture
 * @param {Step} run
 * @param {number} top
 */
function drawRun(pen, { layout, colour }, run, top) {
  const left = Math.max(Math.round(layout.xOf(run.time)), 0);
  const right = Math.min(Math.round(layout.xOf(run.time + run.duration)), layout.width + 4);
  pen.strokeStyle = colour("chosen");
  pen.lineWidth = 2;
  pen.strokeRect(left - 1, top, Math.max(right - left, 2) + 2, layout.markHeight + layout.barHeight);
}
