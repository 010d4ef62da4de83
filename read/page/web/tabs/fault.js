// Why a GPU crashed.

import { bullets, element, part } from "../base/dom.js";
import { frameName, framesOf, grouped, hex, launchShape, plural, words } from "../base/format.js";
import { figureColumn, table, textColumn } from "../base/table.js";
import { kernelName } from "../data/recording.js";
import { statusNotices } from "./status.js";

/** @param {Scene} scene */
export function faultTab({ state, recording }) {
  const view = recording.block("fault");
  if (!view) return null;
  return [
    statusNotices(view),
    view.processes.map(({ rank, faults, sites, innocent_waves }, process) => [
      faults.map((fault) => faultPart(fault, rank)),
      sites.map((site, index) => sitePart(state, site, `${process + 1}-${index + 1}`)),
      innocent_waves > 0 &&
        element("p", "quiet", `${plural(innocent_waves, "other wave")} did nothing wrong.`),
    ]),
    element(
      "p",
      "quiet",
      "Registers and LDS hold the program's data, so only the report's fault view has them.",
    ),
  ];
}

/**
 * @param {FaultProcess["faults"][number]} fault
 * @param {number | null} rank
 */
function faultPart({ gpu, reason, allocation, refused, candidates }, rank) {
  const describe = (/** @type {FaultLaunch} */ launch) =>
    `dispatch ${launch.dispatch ?? "(unnumbered)"} of ${kernelName(launch.kernel)}, with ${launchShape(launch)}`;
  const launches = candidates.map((launch) => `It may have been ${describe(launch)}.`);
  if (refused) launches.unshift(`The GPU refused ${describe(refused)}.`);
  return element("section", "part", [
    element("h2", "", `GPU ${gpu}${rank === null ? "" : ` of rank ${rank}`}: ${reason}`),
    allocation && element("p", "verdict", `The address is ${allocation.text}.`),
    bullets(launches),
  ]);
}

/**
 * @param {State} state
 * @param {FaultSite} site
 * @param {string} name
 */
function sitePart(state, site, name) {
  const { stop, access, vaddr, stack_overflow, causes, callers, disassembly, waves } = site;
  const where = (/** @type {FaultLine} */ line) => framesOf(line.source).map(frameName).join(" in ");
  const isCause = (/** @type {FaultLine} */ line) => causes.some((cause) => cause.vaddr === line.vaddr);
  const role = (/** @type {FaultLine} */ line) =>
    [isCause(line) && "cause", line.vaddr === vaddr && "stopped here"].filter(Boolean).join(", ");
  /** @type {Column<FaultLine>[]} */
  const lineColumns = [
    { title: "", cell: role, style: "text worse" },
    { title: "instruction", cell: (line) => `${hex(line.vaddr)} ${line.text}`, style: "text code" },
    { title: "source", cell: where, style: "text" },
  ];
  /** @type {Column<FaultSite["waves"][number]>[]} */
  const waveColumns = [
    figureColumn("GPU", (wave) => wave.gpu),
    figureColumn("dispatch", (wave) => wave.dispatch),
    textColumn("workgroup", (wave) => wave.workgroup?.join(", ")),
    figureColumn("wave", (wave) => wave.wave_in_group),
    textColumn("active lanes", (wave) => wave.exec, undefined, "code"),
  ];
  const farCauses = causes.filter((cause) => !disassembly.some((line) => line.vaddr === cause.vaddr));
  const lines = [...farCauses, ...disassembly];
  const kernel = kernelName(site.kernel) || "an unknown kernel";
  return element("section", "part", [
    element("h2", "", `${plural(waves.length, "wave")} of ${kernel} stopped (${words(access ?? stop)})`),
    stack_overflow && element("p", "verdict", describeOverflow(stack_overflow)),
    bullets(callers.map((line) => `Called from ${hex(line.vaddr)} ${where(line)}`)),
    element("div", "columns", [
      part(
        "Code",
        table(state, { name: `code ${name}`, rows: lines, columns: lineColumns, isCurrent: isCause }),
      ),
      part("Waves", table(state, { name: `waves ${name}`, rows: waves, columns: waveColumns, limit: 12 })),
    ]),
  ]);
}

/** @param {NonNullable<FaultSite["stack_overflow"]>} overflow */
function describeOverflow({ used_bytes, size_bytes }) {
  return `The stack overflowed: each work-item used ${grouped(used_bytes)} bytes, and had ${grouped(size_bytes)}.`;
}
