// The timeline's pane: it draws what the state asks for, and turns requests into changes of state.

import { byId, element, fill, selectById, showFailure } from "../base/dom.js";
import { grouped, hex, plural, words } from "../base/format.js";
import { clamp, highest } from "../base/numbers.js";
import { amend, go } from "../base/state.js";
import { KINDS } from "../data/steps.js";
import { Layout } from "./layout.js";
import { drawTimeline } from "./picture.js";
import { Track } from "./track.js";

const FEWEST_CYCLES = 16;
const HINT = "Click an instruction, or use the arrow keys. Drag to pan; the wheel or a double click zooms.";

export class TimelinePane {
  canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
  /** @type {{ kernel: Kernel, state: State, choice: Choice } | null} */
  wanted = null;
  /** What is on the canvas. @type {Omit<Picture, "colour"> | null} */
  drawn = null;
  /** Counts the requests to draw, so that a slow one can tell that it was overtaken. */
  request = 0;

  constructor() {
    const legend = [...KINDS, "idle"].map((name) => legendEntry(name, words(name)));
    fill(byId("legend"), [legend, legendEntry("chosen", "chosen"), legendEntry("accent", "loop pass")]);
    const menu = selectById("engines");
    menu.onchange = () => go({ engine: menu.value, zoom: "", run: "" });
    new ResizeObserver(() => {
      const layout = this.drawn?.layout;
      const { clientWidth, clientHeight } = this.canvas;
      if (layout && (layout.width !== clientWidth || layout.height !== clientHeight)) this.redraw();
    }).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
  }

  /**
   * @param {Kernel} kernel
   * @param {State} state
   * @param {Choice} choice
   */
  show(kernel, state, choice) {
    this.wanted = { kernel, state, choice };
    this.redraw();
  }

  hide() {
    this.wanted = null;
    this.request++;
    byId("timeline").ariaBusy = "false";
  }

  redraw() {
    if (!this.wanted) return;
    const request = ++this.request;
    const isStale = () => request !== this.request;
    byId("timeline").ariaBusy = "true";
    this.draw(this.wanted, isStale)
      .catch(showFailure)
      .finally(() => {
        if (!isStale()) byId("timeline").ariaBusy = "false";
      });
  }

  /**
   * @param {{ kernel: Kernel, state: State, choice: Choice }} wanted
   * @param {() => boolean} isStale
   */
  async draw({ kernel, state, choice }, isStale) {
    const track = await this.trackFor(kernel, state);
    const run = await runOf(track, state.run);
    if (isStale()) return;
    if (state.zoom === "run") {
      const found = run ?? (await track.findRun(choice.related, null, 1, isStale));
      if (isStale()) return;
      amend(found ? { run: runName(found), zoom: zoomName(rangeRound(found, choice)) } : { zoom: "" });
      return;
    }

    const { engine } = track;
    const layout = new Layout(this.canvas, engine.lanes.length, rangeOf(track, state.zoom));
    const detail = track.detailFor(layout.range);
    // Until the wanted detail is unpacked, the picture is drawn from what there is.
    const content = {
      track,
      layout,
      choice,
      run,
      steps: null,
      slices: engine.slices.fine ?? engine.slices.coarse,
    };
    if ("size" in detail) {
      if (!engine.slices[detail.size]) this.paint(content);
      await engine.unpackSlices(detail.size);
      if (!isStale()) this.paint({ ...content, slices: engine.slices[detail.size] });
      return;
    }
    const { chunks } = detail;
    if (!chunks.every((chunk) => engine.chunks.has(chunk))) this.paint(content);
    const unpacked = await Promise.all(chunks.map((chunk) => engine.unpack(chunk)));
    if (!isStale())
      this.paint({ ...content, steps: new Map(chunks.map((chunk, index) => [chunk, unpacked[index]])) });
  }

  /**
   * Unless the state names one of the kernel's engines, it is the one with the most instructions.
   * @param {Kernel} kernel
   * @param {State} state
   */
  async trackFor(kernel, state) {
    const { engines } = kernel;
    const named = engines.find(({ number }) => `${number}` === state.engine);
    const { entry, number } = named ?? highest(engines, (engine) => engine.entry.steps) ?? engines[0];
    const menu = selectById("engines");
    const track = this.drawn?.track;
    if (track?.kernel === kernel && track.entry === entry) {
      menu.value = `${number}`;
      return track;
    }
    // The last picture must not stand under another kernel's name while this one is unpacked.
    this.drawn = null;
    this.canvas.width = 0;
    this.canvas.ariaLabel = "";
    this.showReadout("Reading the timeline...");
    fill(
      menu,
      engines.map((engine) => new Option(engineName(engine.entry), `${engine.number}`)),
    );
    menu.value = `${number}`;
    return new Track(await kernel.recording.engine(number), entry, kernel);
  }

  /** @param {Omit<Picture, "colour">} content */
  paint(content) {
    this.drawn = content;
    drawTimeline(this.canvas, content);
    const { track, layout } = content;
    const cycles = `cycles ${grouped(layout.range.from)} to ${grouped(layout.range.to)}`;
    this.canvas.ariaLabel = `Timeline of ${track.kernel.title}: ${plural(track.waves.length, "wave")}, ${cycles}`;
    this.showReadout();
  }

  /**
   * Shows `text`, or else the run that the state names.
   * @param {string} [text]
   */
  showReadout(text) {
    const { drawn } = this;
    const isSummed = drawn?.slices && !drawn.steps;
    const hint = isSummed ? `Zoom in to see the chosen instruction and its loop. ${HINT}` : HINT;
    const described = text ?? (drawn?.run && describeStep(drawn.track, drawn.run));
    byId("readout").textContent = described ?? hint;
    byId("readout").classList.toggle("quiet", !described);
  }

  /**
   * The cycles that the state asks for. The canvas may still show earlier ones.
   * @returns {Cycles | null}
   */
  get range() {
    return this.drawn && this.wanted && rangeOf(this.drawn.track, this.wanted.state.zoom);
  }

  /** @param {Cycles} range */
  lookAt(range) {
    if (this.drawn) go({ zoom: zoomName(within(range, this.drawn.track.engine.extent)) }, "zooming");
  }

  /**
   * Chooses a step's instruction, and pans to the step if it is out of view.
   * @param {Step | null} step
   * @param {string} gesture
   */
  chooseStep(step, gesture) {
    const { drawn, range } = this;
    if (!step || !drawn || !range) return;
    /** @type {Changes} */
    const changes = { run: runName(step), line: "", at: drawn.track.instructions[step.site]?.key ?? "" };
    if (step.time + step.duration <= range.from || step.time >= range.to) {
      const half = (range.to - range.from) / 2;
      changes.zoom = zoomName(
        within({ from: step.time - half, to: step.time + half }, drawn.track.engine.extent),
      );
    }
    go(changes, gesture);
  }

  /** The run that the state names, or null. */
  async currentRun() {
    return this.drawn && this.wanted && runOf(this.drawn.track, this.wanted.state.run);
  }

  /** @param {number} direction */
  async goToRun(direction) {
    const { drawn, wanted } = this;
    if (!drawn || !wanted) return;
    const isStale = () => wanted !== this.wanted;
    const current = await this.currentRun();
    const found = await drawn.track.findRun(wanted.choice.related, current, direction, isStale);
    if (isStale()) return;
    if (!found) this.showReadout("The chosen instruction did not run on this engine.");
    else if (current) this.chooseStep(found, "runs");
    else go({ run: runName(found), zoom: zoomName(rangeRound(found, wanted.choice)) }, "runs");
  }
}

/**
 * @param {Track} track
 * @param {Step} step
 */
export function describeStep(track, { wave, time, stall, duration, site }) {
  const instruction = track.instructions[site];
  const what = instruction ? `${hex(instruction.vaddr)} ${instruction.text}` : "no known instruction";
  const cost = `${plural(duration, "cycle")}, ${grouped(stall)} stalled`;
  return `CU ${wave.cu} SIMD ${wave.simd} slot ${wave.slot}, cycle ${grouped(time)} (${cost}): ${what}`;
}

/** @param {Cycles} range */
export function zoomName({ from, to }) {
  return `${Math.max(Math.round(from), 0)}-${Math.round(to)}`;
}

/**
 * @param {Track} track
 * @param {string} zoom
 */
function rangeOf(track, zoom) {
  const match = /^(\d{1,15})-(\d{1,15})$/.exec(zoom);
  return within(match ? { from: Number(match[1]), to: Number(match[2]) } : track.extent, track.engine.extent);
}

/**
 * Moves and shortens `range` until it lies in `extent`.
 * @param {Cycles} range
 * @param {Cycles} extent
 * @returns {Cycles}
 */
function within(range, extent) {
  const span = clamp(range.to - range.from, FEWEST_CYCLES, extent.to - extent.from);
  const from = clamp(range.from, extent.from, extent.to - span);
  return { from, to: from + span };
}

/**
 * A few passes of the chosen loop, or else the step with some room on each side.
 * @param {Step} step
 * @param {Choice} choice
 * @returns {Cycles}
 */
function rangeRound({ time, duration }, { loop }) {
  const margin = Math.max(1.5 * (loop?.cycles_per_iteration ?? 0), 1.5 * duration, 200);
  return { from: time - margin, to: time + duration + margin };
}

/** @param {Step} step */
function runName({ wave, index }) {
  return `${wave.number}:${index}`;
}

/**
 * @param {Track} track
 * @param {string} name
 */
async function runOf(track, name) {
  const match = /^(\d+):(\d+)$/.exec(name);
  const wave = match && track.engine.waves[Number(match[1])];
  return wave && track.isOwner[wave.owner] ? track.engine.step(wave, Number(match[2])) : null;
}

/** @param {EngineEntry} entry */
function engineName({ process, rank, gpu, trace, dispatch, engine, steps }) {
  const what = dispatch === null ? `Trace ${trace}` : `Dispatch ${dispatch}`;
  const whose = rank === null ? `input ${process}` : `rank ${rank}`;
  return `${what}, engine ${engine} (${plural(steps, "instruction")}; GPU ${gpu}, ${whose})`;
}

/**
 * @param {string} colour
 * @param {string} name
 */
function legendEntry(colour, name) {
  const swatch = element("i", "");
  swatch.style.background = `var(--${colour})`;
  return element("span", "", swatch, name);
}
