// The tab that the page opens on: which kernel, what limits it, and what to change.

import { element, part, prose } from "../base/dom.js";
import { percent, plural } from "../base/format.js";
import { link } from "../base/state.js";
import { figureColumn, table, textColumn } from "../base/table.js";
import { instructionLink, linkedSentence, sourceLinks } from "../code/links.js";
import { accountPart, unitsPart } from "./account.js";
import { advicePart } from "./advice.js";
import { countersTable } from "./counters.js";
import { kernelsPart, launchesPart } from "./kernels.js";
import { linesTable } from "./lines.js";
import { rooflinePart } from "./roofline.js";
import { activitiesPart, sampledInstructionsTable } from "./samples.js";
import { statusNotices } from "./status.js";

const ROWS_IN_OVERVIEW = 8;

/** @param {Scene} scene */
export function overviewTab(scene) {
  const { recording, kernel } = scene;
  const { command } = recording.run;
  const stalls = recording.block("summary")?.trace_stalls ?? 0;
  const hasTimes = typeof recording.block("kernels")?.total_ns === "number";
  return [
    recording.has("fault") && element("p", "notice", "A GPU crashed. ", link({ tab: "fault" }, "See why.")),
    statusNotices(recording.run),
    stalls > 0 &&
      element(
        "p",
        "notice",
        `The trace unit held the shaders back ${plural(stalls, "time")}, which stretches timings.`,
      ),
    (recording.kernels.length > 1 || hasTimes) && kernelsPart(scene),
    kernel && kernelOverview({ ...scene, kernel }),
    command !== null && part("Command", element("code", "", command)),
  ];
}

/** @param {KernelScene} scene */
function kernelOverview(scene) {
  const { kernel } = scene;
  const { summary } = kernel;
  const [counted] = kernel.rows("counters.kernels");
  const roofline = counted?.workloads[0]?.roofline;
  const [verdict, ...sentences] = (summary ?? kernel.rows("summary.waves_only")[0])?.sentences ?? [];
  const headline = verdict ?? roofline?.sentence;
  const heading = element("h2", "", kernel.title);
  heading.title = kernel.name;

  const hotspots = summary
    ? hotspotsTable(scene, summary)
    : sampledInstructionsTable(scene, ROWS_IN_OVERVIEW);
  const counters =
    !summary && counted && countersTable(scene.state, "counters", counted.counters, 2 * ROWS_IN_OVERVIEW);
  const findings = sentences.map((sentence) => element("li", "", linkedSentence(kernel, sentence)));
  const left = [
    advicePart(kernel),
    part("Findings", findings.length > 0 && element("ul", "", findings)),
    activitiesPart(kernel),
    roofline && rooflinePart(roofline, headline !== roofline.sentence),
    part("Costliest lines", linesTable(scene, ROWS_IN_OVERVIEW)),
    launchesPart(scene),
  ];
  const right = [
    accountPart(kernel),
    unitsPart(summary?.units ?? roofline?.units, summary),
    part("Costliest instructions", hotspots),
    part("Counters", counters),
  ];
  return element("section", "part", [
    heading,
    headline && element("p", "verdict", prose(headline)),
    summary && limiterLinks(kernel, summary),
    element("div", "columns", element("div", "", left), element("div", "", right)),
    !summary &&
      element(
        "p",
        "quiet",
        "This kernel has no instruction trace, so it has no cycle account and no advice.",
      ),
  ]);
}

/**
 * @param {KernelScene} scene
 * @param {KernelSummary} summary
 */
function hotspotsTable({ state, kernel }, { hotspots }) {
  /** @type {Column<KernelSummary["hotspots"][number]>[]} */
  const columns = [
    figureColumn("share", (row) => row.share, percent),
    figureColumn("hits", (row) => row.hits),
    textColumn(
      "instruction",
      (row) => row.text,
      (row) => instructionLink(kernel, row),
      "wrap",
    ),
    textColumn(
      "source",
      (row) => row.source,
      (row) => sourceLinks(kernel, row.source, row),
    ),
  ];
  return table(state, { name: "hotspots", rows: hotspots, columns, limit: ROWS_IN_OVERVIEW });
}

/**
 * Leads to the cost that the verdict names, or else to the largest.
 * @param {Kernel} kernel
 * @param {KernelSummary} summary
 */
function limiterLinks(kernel, { costs, limiter }) {
  const cost = costs.find(({ kind }) => kind === limiter) ?? costs[0];
  if (cost?.text === undefined) return null;
  const place = [sourceLinks(kernel, cost.source, cost), " ", instructionLink(kernel, cost)];
  return element("p", "quiet limiter", `The costliest place for ${cost.name}: `, place);
}
