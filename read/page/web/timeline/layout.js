// Where times and lanes lie on the timeline's canvas, in CSS pixels.

import { clamp } from "../base/numbers.js";

export const LABEL_WIDTH = 92;
export const AXIS_HEIGHT = 16;
const TALLEST_LANE = 44;

export class Layout {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} laneCount
   * @param {Cycles} range
   */
  constructor(canvas, laneCount, range) {
    this.range = range;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    this.plotWidth = Math.max(this.width - LABEL_WIDTH, 1);
    this.pixelsPerCycle = this.plotWidth / (range.to - range.from);
    this.occupancyHeight = Math.round(clamp(this.height / 8, 20, 70));
    this.lanesTop = AXIS_HEIGHT + this.occupancyHeight + 4;
    const room = this.height - this.lanesTop;
    this.laneHeight = clamp(Math.floor(room / Math.max(laneCount, 1)), 1, TALLEST_LANE);
    /** A tall lane has a strip at its top for marks, and a gap below. */
    this.markHeight = this.laneHeight >= 10 ? 3 : 1;
    this.barHeight = Math.max(this.laneHeight - this.markHeight - (this.laneHeight >= 6 ? 1 : 0), 1);
  }

  /** @param {number} time */
  xOf(time) {
    return LABEL_WIDTH + (time - this.range.from) * this.pixelsPerCycle;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.range.from + Math.max(x - LABEL_WIDTH, 0) / this.pixelsPerCycle;
  }

  /** @param {number} lane */
  topOf(lane) {
    return this.lanesTop + lane * this.laneHeight;
  }

  /** @param {number} y */
  laneAt(y) {
    return Math.floor((y - this.lanesTop) / this.laneHeight);
  }
}
