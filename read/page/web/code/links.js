// Links that lead to a place in the source, the listing and the timeline.

import { element, prose } from "../base/dom.js";
import { frameName, framesOf, hex } from "../base/format.js";
import { link } from "../base/state.js";
import { placeKey } from "../data/listing.js";

/**
 * The changes that open the Code tab with the timeline on a run of what is chosen.
 * @param {Kernel} kernel
 * @param {Changes} choice
 * @returns {Changes}
 */
export function codeChanges(kernel, choice) {
  const cleared = { at: "", file: "", line: "", run: "", filter: "" };
  return { ...kernel.choice, tab: "code", zoom: "run", ...cleared, ...choice };
}

/**
 * An instruction's address and text.
 * @param {Kernel} kernel
 * @param {Place & { text?: string | null }} place
 */
export function instructionLink(kernel, place) {
  const text = element("code", "", `${hex(place.vaddr)} ${place.text ?? ""}`.trim());
  if (typeof place.vaddr !== "number") return text;
  return link(codeChanges(kernel, { at: placeKey(place) }), text);
}

/**
 * The innermost and the outermost frame of a source location.
 * @param {Kernel} kernel
 * @param {string | null | undefined} source
 * @param {Place} [place] The instruction to choose there, in place of the line's costliest.
 * @returns {Content}
 */
export function sourceLinks(kernel, source, place) {
  const frames = framesOf(source);
  const at = typeof place?.vaddr === "number" ? placeKey(place) : "";
  const ends = frames.filter((_, index) => index === 0 || index === frames.length - 1);
  return ends.map((frame, index) => {
    const anchor = link(
      codeChanges(kernel, { at, file: frame.file, line: `${frame.line}` }),
      frameName(frame),
    );
    anchor.title = source ?? "";
    return [index > 0 && " in ", anchor];
  });
}

/**
 * A sentence about a kernel, with each address in it as a link.
 * @param {Kernel} kernel
 * @param {string} sentence
 */
export function linkedSentence(kernel, sentence) {
  const pieces = sentence.split(/\b(0x[0-9a-f]+)\b/);
  return pieces.map((piece, index) =>
    index % 2 === 1 ? link(codeChanges(kernel, { at: piece }), piece) : prose(piece),
  );
}
