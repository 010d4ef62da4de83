// How far the numbers can be trusted.

import { element, prose } from "../base/dom.js";

/**
 * Each reason why the result is not complete, with its remedy, and each note on the timings.
 * @param {Verdict} verdict
 */
export function statusNotices({ shortfalls, notes }) {
  const faults = shortfalls.map(({ input, status, reason, remedy }) => {
    const whose = input === null ? "" : `${input}: `;
    const advice = remedy !== "" && [element("br", ""), element("b", "", "Remedy: "), prose(remedy)];
    return element("p", "notice", element("b", "", `${status}: `), whose, prose(reason), advice);
  });
  return [faults, notes.map((note) => element("p", "notice", prose(note)))];
}

/**
 * What a tab says when it has nothing on the chosen kernel.
 * @param {Kernel} kernel
 * @param {string} what
 */
export function nothingOn(kernel, what) {
  return element("p", "quiet", `The recording has no ${what} of ${kernel.title}.`);
}
