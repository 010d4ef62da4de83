// The traced waves, each of which leads to its place in the timeline above.

import { element, part, prose } from "../base/dom.js";
import { grouped } from "../base/format.js";
import { link } from "../base/state.js";
import { figureColumn, table, textColumn } from "../base/table.js";
import { zoomName } from "../timeline/pane.js";

/** @param {KernelScene} scene */
export function wavesTab({ state, recording, kernel }) {
  const rows = kernel.rows("waves.waves");
  const { engines } = kernel;
  const plain = (/** @type {Figure} */ number) => `${number ?? ""}`;
  const hasSeveral = (/** @type {"input" | "gpu"} */ field) =>
    rows.some((row) => row[field] !== rows[0][field]);
  /** @type {Column<WaveRow>[]} */
  const columns = [
    figureColumn("input", hasSeveral("input") ? (row) => row.input : () => null, plain),
    figureColumn("GPU", hasSeveral("gpu") ? (row) => row.gpu : () => null, plain),
    figureColumn("dispatch", (row) => row.dispatch, plain),
    figureColumn("engine", (row) => row.engine, plain),
    { title: "wave", value: (row) => row.wave, cell: (row) => waveLink(engines, row) },
    figureColumn("CU", (row) => row.cu),
    figureColumn("SIMD", (row) => row.simd),
    figureColumn("slot", (row) => row.slot),
    figureColumn("begin", (row) => row.begin),
    figureColumn("cycles", (row) => row.end - row.begin),
    figureColumn("instructions", (row) => row.instructions),
    figureColumn("unresolved", (row) => row.unresolved || null),
    figureColumn("latency", (row) => row.latency),
    figureColumn("stall", (row) => row.stall),
    figureColumn("idle", (row) => row.idle),
    textColumn("cut", (row) => (row.cut ? "the trace ended first" : "")),
  ];
  const traced = kernel.summary?.traced_waves ?? 0;
  const { timeline_note } = recording.run;
  return [
    timeline_note !== null && element("p", "notice", prose(timeline_note)),
    rows.length < traced &&
      element(
        "p",
        "notice",
        `The table has the first ${grouped(rows.length)} of ${grouped(traced)} traced waves.`,
      ),
    part(
      "Traced waves",
      table(state, { name: "waves", rows, columns }) ?? element("p", "quiet", "None was traced."),
    ),
  ];
}

/**
 * @param {Kernel["engines"]} engines
 * @param {WaveRow} row
 */
function waveLink(engines, { input, gpu, dispatch, engine, wave, begin, end }) {
  const matches = engines.filter(
    ({ entry }) =>
      entry.process === input && entry.gpu === gpu && entry.dispatch === dispatch && entry.engine === engine,
  );
  // A row does not say which trace of the whole GPU it is from.
  if (matches.length !== 1) return `${wave}`;
  const changes = {
    engine: `${matches[0].number}`,
    zoom: zoomName({ from: begin, to: end }),
    run: `${wave}:0`,
  };
  return link(changes, `${wave}`);
}
