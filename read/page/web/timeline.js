// The zoomable timeline: occupancy above, and a lane for each wave slot of the traced unit.

const COLOURS = {
  matrix: "#1b7f4b",
  vector: "#6cc070",
  scalar: "#7fb2e5",
  memory: "#7a4fc9",
  LDS: "#17a2b8",
  other: "#7d8794",
  waiting: "#f2c14e",
  stalled: "#e0583a",
  idle: "#8b95a340",
};
/** By AMD's category numbers. @type {(keyof COLOURS)[]} */
const KINDS = ["other", "memory", "scalar", "memory", "memory", "LDS", "vector", "scalar", "scalar"];
const IMMEDIATE = 9;
const MESSAGE = 11;
const LABEL_WIDTH = 120;
const AXIS_HEIGHT = 20;
const OCCUPANCY_HEIGHT = 44;
const LANES_TOP = AXIS_HEIGHT + OCCUPANCY_HEIGHT + 6;
const FEWEST_CYCLES = 16;

class TimelineView {
  canvas = /** @type {HTMLCanvasElement} */ (byId("canvas"));
  /** @type {Engine} */
  engine = { kernels: [], sites: [], waves: [], occupancy: [] };
  steps = new Steps(new Uint8Array(), this.engine);
  /** Each slot's name, and its waves in order. @type {[string, number[]][]} */
  lanes = [];
  laneHeight = 18;
  /** The cycles that the engine's waves span, and those in view. */
  whole = { begin: 0, span: 1 };
  view = this.whole;

  /**
   * @param {Site[]} sites
   * @param {(kernel: string, site: number) => void} onChoose
   */
  constructor(sites, onChoose) {
    this.sites = sites;
    this.isMatrix = sites.map(([, text]) => /^v_(mfma|smfmac|wmma|swmmac)_/.test(text));
    for (const [name, colour] of Object.entries(COLOURS)) {
      const swatch = element("i", "");
      swatch.style.background = colour;
      byId("legend").append(element("span", "", swatch, name));
    }
    this.listen(onChoose);
  }

  /**
   * @param {Engine} engine
   * @param {Steps} steps
   */
  show(engine, steps) {
    this.engine = engine;
    this.steps = steps;
    /** @type {Map<string, number[]>} */
    const lanes = new Map();
    let [begin, end] = [engine.occupancy[0]?.[0] ?? Infinity, engine.occupancy.at(-1)?.[0] ?? 0];
    engine.waves.forEach(([from, to, cu, simd, slot], index) => {
      const name = `CU${cu} SIMD${simd} slot ${slot}`;
      (lanes.get(name) ?? lanes.set(name, []).get(name))?.push(index);
      [begin, end] = [Math.min(begin, from), Math.max(end, to)];
    });
    this.lanes = [...lanes].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    this.laneHeight = this.lanes.length > 16 ? 13 : 20;
    this.whole = { begin, span: Math.max(end - begin, FEWEST_CYCLES) };
    this.look(begin, this.whole.span);
  }

  /** @param {(kernel: string, site: number) => void} onChoose */
  listen(onChoose) {
    const { canvas } = this;
    const middle = () => (LABEL_WIDTH + canvas.clientWidth) / 2;
    byId("zoom-in").onclick = () => this.zoom(0.5, middle());
    byId("zoom-out").onclick = () => this.zoom(2, middle());
    byId("zoom-all").onclick = () => this.look(this.whole.begin, this.whole.span);
    canvas.ondblclick = (event) => this.zoom(event.shiftKey ? 4 : 0.25, event.offsetX);
    canvas.onwheel = (event) => {
      if (event.ctrlKey || event.metaKey) this.zoom(2 ** (event.deltaY / 200), event.offsetX);
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX);
      else return;
      event.preventDefault();
    };
    canvas.onkeydown = ({ key }) => {
      if (key === "ArrowLeft" || key === "ArrowRight") this.pan(key === "ArrowLeft" ? -80 : 80);
      if (key === "+" || key === "=" || key === "-") this.zoom(key === "-" ? 2 : 0.5, middle());
    };
    let [lastX, dragged] = [0, 0];
    canvas.onpointerdown = (event) => {
      [lastX, dragged] = [event.clientX, 0];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (canvas.hasPointerCapture(event.pointerId)) {
        this.pan(lastX - event.clientX);
        [lastX, dragged] = [event.clientX, dragged + Math.abs(lastX - event.clientX)];
      }
      byId("pointed").textContent = this.pointedAt(event).text;
    };
    canvas.onclick = (event) => {
      const { kernel, site } = this.pointedAt(event);
      if (dragged < 4 && site >= 0) onChoose(kernel, site);
    };
    addEventListener("resize", () => this.draw());
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  }

  get cyclesPerPixel() {
    return this.view.span / Math.max(this.canvas.clientWidth - LABEL_WIDTH, 1);
  }

  /** @param {number} x */
  timeAt(x) {
    return this.view.begin + (x - LABEL_WIDTH) * this.cyclesPerPixel;
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.look(this.view.begin + pixels * this.cyclesPerPixel, this.view.span);
  }

  /**
   * Scales the span in view, and keeps the time at `x` in its place.
   * @param {number} factor
   * @param {number} x
   */
  zoom(factor, x) {
    const span = Math.min(Math.max(this.view.span * factor, FEWEST_CYCLES), this.whole.span);
    const time = this.timeAt(Math.max(x, LABEL_WIDTH));
    this.look(time - ((time - this.view.begin) * span) / this.view.span, span);
  }

  /**
   * @param {number} begin
   * @param {number} span
   */
  look(begin, span) {
    const latest = this.whole.begin + this.whole.span - span;
    this.view = { begin: Math.max(this.whole.begin, Math.min(begin, latest)), span };
    this.draw();
  }

  /**
   * The wave that a lane holds at `time`, or -1, and until when that is so.
   * @param {number[]} lane
   * @param {number} time
   */
  waveAt(lane, time) {
    const { waves } = this.engine;
    const next = partitionPoint(lane.length, (index) => waves[lane[index]][0] <= time);
    if (next > 0 && time < waves[lane[next - 1]][1]) return { wave: lane[next - 1], until: waves[lane[next - 1]][1] };
    return { wave: -1, until: next < lane.length ? waves[lane[next]][0] : Infinity };
  }

  /** @param {number} time */
  wavesAt(time) {
    const { occupancy } = this.engine;
    return occupancy[partitionPoint(occupancy.length, (index) => occupancy[index][0] <= time) - 1]?.[1] ?? 0;
  }

  /** @param {MouseEvent} event */
  pointedAt({ offsetX, offsetY }) {
    const time = this.timeAt(Math.max(offsetX, LABEL_WIDTH));
    const lane = this.lanes[Math.floor((offsetY - LANES_TOP) / this.laneHeight)];
    const { wave } = this.waveAt(lane?.[1] ?? [], time);
    const cycle = `cycle ${grouped(Math.floor(time))}`;
    if (wave < 0) return { text: `${cycle}: ${this.wavesAt(time)} waves on the engine`, kernel: "", site: -1 };
    const kernel = this.engine.kernels[this.engine.waves[wave][5]];
    const { step } = this.steps.at(wave, time);
    if (step < 0) return { text: `${cycle}: between instructions of ${kernel}`, kernel, site: -1 };
    const site = this.steps.site[step];
    const what = site < 0 ? "(no known instruction)" : `${hex(this.sites[site][0])} ${this.sites[site][1]}`;
    const cost = `${grouped(this.steps.duration[step])} cycles, ${grouped(this.steps.stall[step])} stalled`;
    return { text: `${cycle}: ${what} (${cost})`, kernel, site };
  }

  draw() {
    const { canvas } = this;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const height = LANES_TOP + Math.max(this.lanes.length, 1) * this.laneHeight + 4;
    canvas.style.height = `${height + 2}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "10px system-ui, sans-serif";
    pen.textBaseline = "middle";
    pen.fillStyle = getComputedStyle(byId("command")).color;
    this.drawLabels(pen);
    this.drawOccupancy(pen);
    this.lanes.forEach(([, lane], index) => this.drawLane(pen, lane, LANES_TOP + index * this.laneHeight));
    const [from, to] = [this.view.begin, this.view.begin + this.view.span].map(grouped);
    canvas.ariaLabel = `${grouped(this.engine.waves.length)} waves, cycles ${from} to ${to}`;
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawLabels(pen) {
    const { view, cyclesPerPixel } = this;
    const least = Math.max(cyclesPerPixel * 90, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const tick = [1, 2, 5].map((digit) => digit * power).find((step) => step >= least) ?? 10 * power;
    for (let time = Math.ceil(view.begin / tick) * tick; time < view.begin + view.span; time += tick) {
      const x = Math.round(LABEL_WIDTH + (time - view.begin) / cyclesPerPixel);
      pen.fillRect(x, 4, 1, AXIS_HEIGHT - 6);
      pen.fillText(grouped(time), x + 4, AXIS_HEIGHT / 2);
    }
    pen.fillText("cycle", 6, AXIS_HEIGHT / 2);
    this.lanes.forEach(([name], index) => pen.fillText(name, 6, LANES_TOP + (index + 0.5) * this.laneHeight));
    if (this.lanes.length === 0) pen.fillText("No wave ran on this engine's traced unit.", 6, LANES_TOP + 10);
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawOccupancy(pen) {
    const most = this.engine.occupancy.reduce((peak, [, waves]) => Math.max(peak, waves), 1);
    pen.fillText("waves, all units", 6, AXIS_HEIGHT + 14);
    pen.fillText(`peak ${grouped(most)}`, 6, AXIS_HEIGHT + 28);
    pen.fillStyle = "#5b8fc780";
    for (let x = LABEL_WIDTH, width = this.canvas.clientWidth; x < width; x++) {
      pen.fillRect(x, AXIS_HEIGHT + OCCUPANCY_HEIGHT, 1, (-OCCUPANCY_HEIGHT * this.wavesAt(this.timeAt(x))) / most);
    }
  }

  /**
   * Each pixel shows what happens at its middle, so the work follows the width and not the trace.
   * @param {CanvasRenderingContext2D} pen
   * @param {number[]} lane
   * @param {number} top
   */
  drawLane(pen, lane, top) {
    const { view, cyclesPerPixel, steps } = this;
    for (let x = LABEL_WIDTH, width = this.canvas.clientWidth, end = 0; x < width; x = end) {
      const time = view.begin + (x + 0.5 - LABEL_WIDTH) * cyclesPerPixel;
      const { wave, until } = this.waveAt(lane, time);
      const doing = wave < 0 ? undefined : steps.at(wave, time);
      const edge = (Math.min(until, doing?.until ?? Infinity) - view.begin) / cyclesPerPixel;
      end = Math.min(Math.max(Math.round(LABEL_WIDTH + edge), x + 1), width);
      if (doing === undefined) continue;
      pen.fillStyle = COLOURS[this.kindOf(doing.step, doing.isStalled)];
      pen.fillRect(x, top, end - x - (end - x > 6 ? 1 : 0), this.laneHeight - 2);
      const name = end - x > 40 ? this.sites[steps.site[doing.step]]?.[1].split(" ")[0] : undefined;
      if (name !== undefined && pen.measureText(name).width < end - x - 6) {
        pen.fillStyle = ["matrix", "memory"].includes(this.kindOf(doing.step, doing.isStalled)) ? "#fff" : "#111";
        pen.fillText(name, x + 3, top + this.laneHeight / 2 - 1);
      }
    }
  }

  /**
   * @param {number} step
   * @param {boolean} isStalled
   * @returns {keyof COLOURS}
   */
  kindOf(step, isStalled) {
    if (step < 0) return "idle";
    const category = this.steps.category[step];
    if (isStalled) return category === IMMEDIATE || category === MESSAGE ? "waiting" : "stalled";
    return this.isMatrix[this.steps.site[step]] ? "matrix" : (KINDS[category] ?? "other");
  }
}
