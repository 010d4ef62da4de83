// What the mouse, the keys and the buttons do in the timeline.

import { byId, showFailure } from "../base/dom.js";
import { grouped, plural } from "../base/format.js";
import { clamp } from "../base/numbers.js";
import { go } from "../base/state.js";
import { kernelName } from "../data/recording.js";
import { LABEL_WIDTH } from "./layout.js";
import { describeStep } from "./pane.js";

/** A press that moves further than this many pixels is a drag, and not a click. */
const DRAG_DISTANCE = 4;

export class TimelineControls {
  /** @type {{ x: number, range: Cycles, isDrag: boolean } | null} */
  press = null;
  /** Counts the pointer's moves, so that a slow answer does not replace a later one. */
  moves = 0;
  /** Keys act one after another, since each starts from the step that the last one chose. */
  keyQueue = Promise.resolve();

  /** @param {import("./pane.js").TimelinePane} pane */
  constructor(pane) {
    this.pane = pane;
    const { canvas } = pane;
    byId("zoom-in").onclick = () => this.zoom(0.5);
    byId("zoom-out").onclick = () => this.zoom(2);
    byId("zoom-all").onclick = () => this.showAll();
    byId("next-run").onclick = () => this.enqueue(() => pane.goToRun(1));
    byId("previous-run").onclick = () => this.enqueue(() => pane.goToRun(-1));
    canvas.onkeydown = (event) => this.onKey(event);
    canvas.onwheel = (event) => this.onWheel(event);
    canvas.ondblclick = (event) => this.zoom(event.shiftKey ? 4 : 0.25, event.offsetX);
    canvas.onpointerdown = (event) => {
      this.press = pane.range && { x: event.clientX, range: pane.range, isDrag: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => this.onMove(event).catch(showFailure);
    canvas.onpointerleave = () => {
      this.moves++;
      pane.showReadout();
    };
    canvas.onclick = (event) => {
      if (event.detail === 1 && !this.press?.isDrag) this.enqueue(() => this.onClick(event));
    };
  }

  /** @param {() => Promise<void> | void} action */
  enqueue(action) {
    this.keyQueue = this.keyQueue.then(action).catch(showFailure);
  }

  /**
   * Scales the cycles in view. The time under `x` keeps its place, or else the chosen run does.
   * @param {number} factor
   * @param {number} [x]
   */
  zoom(factor, x) {
    const { range, drawn } = this.pane;
    if (!range || !drawn) return;
    const span = range.to - range.from;
    let place = 0.5;
    if (x !== undefined) place = clamp((x - LABEL_WIDTH) / drawn.layout.plotWidth, 0, 1);
    else if (drawn.run && drawn.run.time >= range.from && drawn.run.time < range.to) {
      place = (drawn.run.time - range.from) / span;
    }
    const from = range.from + place * span * (1 - factor);
    this.pane.lookAt({ from, to: from + span * factor });
  }

  /**
   * @param {number} pixels
   * @param {Cycles | null} range Where the move started.
   */
  pan(pixels, range = this.pane.range) {
    if (!range || !this.pane.drawn) return;
    const cycles = (pixels * (range.to - range.from)) / this.pane.drawn.layout.plotWidth;
    this.pane.lookAt({ from: range.from + cycles, to: range.to + cycles });
  }

  showAll() {
    if (this.pane.drawn) this.pane.lookAt(this.pane.drawn.track.engine.extent);
  }

  /** @param {WheelEvent} event */
  onWheel(event) {
    event.preventDefault();
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX);
    else this.zoom(2 ** (event.deltaY / 200), event.offsetX);
  }

  /** @param {PointerEvent} event */
  async onMove(event) {
    const { press, pane } = this;
    if (press && pane.canvas.hasPointerCapture(event.pointerId)) {
      press.isDrag ||= Math.abs(press.x - event.clientX) > DRAG_DISTANCE;
      if (press.isDrag) this.pan(press.x - event.clientX, press.range);
      return;
    }
    const move = ++this.moves;
    const pointed = await this.pointedAt(event);
    if (pointed && move === this.moves && pointed.track === pane.drawn?.track) pane.showReadout(pointed.text);
  }

  /** @param {MouseEvent} event */
  async onClick(event) {
    const pointed = await this.pointedAt(event);
    if (pointed?.otherKernel) go({ ...pointed.otherKernel.choice, engine: this.pane.wanted?.state.engine });
    else this.pane.chooseStep(pointed?.step ?? null, "");
  }

  /** @param {MouseEvent} event */
  async pointedAt({ offsetX, offsetY }) {
    if (!this.pane.drawn) return null;
    const { track, layout } = this.pane.drawn;
    const time = layout.timeAt(offsetX);
    const cycle = `Cycle ${grouped(Math.floor(time))}`;
    const lane = track.engine.lanes[layout.laneAt(offsetY)];
    const wave = lane && track.engine.waveAt(lane, time);
    if (!wave)
      return { track, text: `${cycle}: ${plural(track.engine.occupancyAt(time), "wave")} on the engine` };
    if (!track.isOwner[wave.owner]) {
      const owner = track.entry.kernels[wave.owner];
      const otherKernel = track.kernel.recording.kernelOf(owner);
      return {
        track,
        otherKernel,
        text: `${cycle}: a wave of ${otherKernel?.title ?? kernelName(owner.kernel)}`,
      };
    }
    const step = await track.engine.stepAt(wave, time);
    if (step && step.time <= time && time < step.time + step.duration) {
      return { track, step, text: describeStep(track, step) };
    }
    const isPastEnd = wave.is_cut && step && time > step.time;
    return { track, step, text: `${cycle}: ${isPastEnd ? "idle, or past the end of the timeline" : "idle"}` };
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    /** @type {Record<string, (() => Promise<void> | void) | undefined>} */
    const actions = {
      ArrowLeft: () => (event.shiftKey ? this.pan(-80) : this.moveAlongWave(-1)),
      ArrowRight: () => (event.shiftKey ? this.pan(80) : this.moveAlongWave(1)),
      ArrowUp: () => this.moveAcrossLanes(-1),
      ArrowDown: () => this.moveAcrossLanes(1),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      0: () => this.showAll(),
      n: () => this.pane.goToRun(1),
      p: () => this.pane.goToRun(-1),
    };
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    this.enqueue(action);
  }

  /** @param {number} direction */
  async moveAlongWave(direction) {
    const run = await this.pane.currentRun();
    const engine = this.pane.drawn?.track.engine;
    if (run && engine)
      this.pane.chooseStep(await engine.step(run.wave, run.index + direction), "timeline keys");
    else await this.pane.goToRun(1);
  }

  /**
   * Goes to the nearest lane that has a wave of this kernel at the same time.
   * @param {number} direction
   */
  async moveAcrossLanes(direction) {
    const run = await this.pane.currentRun();
    const track = this.pane.drawn?.track;
    if (!run || !track) {
      await this.pane.goToRun(1);
      return;
    }
    const { lanes } = track.engine;
    const own = lanes.findIndex(({ waves }) => waves.includes(run.wave));
    for (let number = own + direction; number >= 0 && number < lanes.length; number += direction) {
      const wave = track.engine.waveAt(lanes[number], run.time);
      if (wave && track.isOwner[wave.owner]) {
        this.pane.chooseStep(await track.engine.stepAt(wave, run.time), "timeline keys");
        return;
      }
    }
  }
}
