// What the views say of the chosen instruction, in two lines under the listing.

import { element } from "../base/dom.js";
import { decimal, frameName, grouped, hex, percent } from "../base/format.js";
import { link } from "../base/state.js";
import { placeKey } from "../data/listing.js";
import { adviceAt, gainBound } from "../tabs/advice.js";
import { describeLastWave } from "../tabs/waits.js";
import { describeLoop } from "./listing_pane.js";

/**
 * @param {Kernel} kernel
 * @param {State} state
 * @param {Choice} choice
 * @returns {Content}
 */
export function instructionDetails(kernel, state, { instruction, loop }) {
  if (!instruction) {
    const problem =
      state.at === ""
        ? "No instruction comes from this line."
        : `This kernel has no instruction ${state.at}.`;
    return element("span", "quiet", problem);
  }
  const frames = instruction.frames.map((frame, index) => [
    index === 0 ? " from " : " in ",
    link({ at: instruction.key, file: frame.file, line: `${frame.line}` }, frameName(frame)),
  ]);
  const heading = element("code", "", element("b", "", `${hex(instruction.vaddr)} ${instruction.text}`));
  const where = loop && element("span", "quiet", `, in the ${describeLoop(loop)}`);
  const findings = instructionFindings(kernel, instruction).map((finding) => [finding, " "]);
  return [element("div", "", heading, frames, where), element("div", "", findings)];
}

/**
 * @param {Kernel} kernel
 * @param {Instruction} instruction
 */
function instructionFindings(kernel, instruction) {
  const isHere = (/** @type {Place} */ place) => placeKey(place) === instruction.key;
  /** @type {Content[]} */
  const findings = [];
  for (const advice of adviceAt(kernel, instruction)) {
    findings.push([link({ tab: "advice" }, advice.title), `: ${gainBound(advice)}.`]);
  }
  if (instruction.hits) {
    const each = (/** @type {Figure} */ cycles) => grouped((cycles ?? 0) / (instruction.hits ?? 1));
    findings.push(
      `A run takes ${each(instruction.latency)} cycles on average, ${each(instruction.stall)} of them stalled.`,
    );
  }
  const wait = kernel.rows("waits.waits").find(isHere);
  const cause = wait?.causes.find((place) => !isHere(place));
  if (wait && cause && cause.stall > 0) {
    const name = element("code", "", `${hex(cause.vaddr)} ${cause.text.split(" ")[0]}`);
    const anchor = link({ at: placeKey(cause), line: "", run: "" }, name);
    findings.push(["It waits most for ", anchor, ` (${percent(cause.stall / wait.stall)} of its stall).`]);
  }
  const barrier = kernel.rows("waits.barriers").find(isHere);
  if (barrier?.last) findings.push(`It waits for ${describeLastWave(barrier)}.`);
  const access = kernel.rows("accesses.accesses").find(isHere);
  if (access && access.ideal > 0) {
    const unit = access.space === "lds" ? "LDS passes" : "cache lines";
    findings.push(
      `In the simulator it takes ${decimal(access.actual / access.ideal)} times the fewest ${unit}.`,
    );
  }
  return findings;
}
