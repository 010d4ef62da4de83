// What to change, the largest gain first.

import { element, part, prose } from "../base/dom.js";
import { grouped } from "../base/format.js";
import { link } from "../base/state.js";
import { instructionLink, sourceLinks } from "../code/links.js";
import { placeKey } from "../data/listing.js";
import { nothingOn } from "./status.js";

const ADVICE_IN_OVERVIEW = 3;
const RELATED_SHOWN = 12;

/** @param {KernelScene} scene */
export function adviceTab({ kernel }) {
  if (!kernel.summary) return nothingOn(kernel, "instruction trace");
  const cards = kernel.rows("advice.advice").map((advice) => adviceCard(kernel, advice, true));
  return part("What to change", cards.length > 0 ? cards : noAdvice());
}

/**
 * The first few, without the other instructions that each is about.
 * @param {Kernel} kernel
 */
export function advicePart(kernel) {
  if (!kernel.summary) return null;
  const all = kernel.rows("advice.advice");
  if (all.length === 0) return part("What to change", noAdvice());
  const cards = all.slice(0, ADVICE_IN_OVERVIEW).map((advice) => adviceCard(kernel, advice, false));
  const more =
    all.length > cards.length && link({ ...kernel.choice, tab: "advice" }, `See all ${all.length}`);
  return part("What to change", cards, more);
}

/**
 * The advice that is about an instruction.
 * @param {Kernel} kernel
 * @param {Place} place
 */
export function adviceAt(kernel, place) {
  const isHere = (/** @type {Place} */ other) => placeKey(other) === placeKey(place);
  return kernel.rows("advice.advice").filter((advice) => isHere(advice) || advice.related.some(isHere));
}

/**
 * A bound is rounded up, as the text view rounds it.
 * @param {Advice} advice
 */
export function gainBound({ gain }) {
  return `at most ${Math.min(Math.ceil(gain * 100), 99)}% to gain`;
}

function noAdvice() {
  return element("p", "quiet", "No known mistake was found.");
}

/**
 * @param {Kernel} kernel
 * @param {Advice} advice
 * @param {boolean} withRelated
 */
function adviceCard(kernel, advice, withRelated) {
  const { title, certainty, evidence, fix_hip, fix_triton, related } = advice;
  const paragraph = (/** @type {string} */ label, /** @type {Content} */ content) =>
    element("p", "", element("b", "", `${label}: `), content);
  const others = related
    .slice(0, RELATED_SHOWN)
    .map((place, index) => [
      index > 0 && ", ",
      instructionLink(kernel, { ...place, text: place.text.split(" ")[0] }),
    ]);
  const left = related.length - others.length;
  return element("article", "advice", [
    element("h4", "", [
      title,
      certainty === "suspected" && element("span", "badge warning", "suspected"),
      element("span", "gain", gainBound(advice)),
    ]),
    element("p", "", sourceLinks(kernel, advice.source, advice), " ", instructionLink(kernel, advice)),
    element("p", "", prose(evidence)),
    paragraph("In HIP", prose(fix_hip)),
    paragraph("In Triton", prose(fix_triton)),
    withRelated &&
      others.length > 0 &&
      paragraph("Also at", [others, left > 0 && ` and ${grouped(left)} more`]),
  ]);
}
