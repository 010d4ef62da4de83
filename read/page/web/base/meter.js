// Bars and shades that show a fraction.

import { element } from "./dom.js";
import { percent } from "./format.js";
import { clamp } from "./numbers.js";

/**
 * A bar of coloured stretches, side by side.
 * @param {Stretch[]} stretches
 * @param {string} className
 */
export function meter(stretches, className = "") {
  const parts = stretches.map(({ fraction, colour, isOverlapped, title }) => {
    const stretch = element("span", isOverlapped ? "overlapped" : "");
    stretch.style.width = `${clamp(fraction, 0, 1) * 100}%`;
    stretch.style.background = `var(--${colour})`;
    if (title) stretch.title = title;
    return stretch;
  });
  return element("span", `meter ${className}`, parts);
}

/**
 * A percentage, and its bar.
 * @param {Figure} fraction
 * @param {string} colour
 */
export function shareMeter(fraction, colour = "accent") {
  if (typeof fraction !== "number") return null;
  return [percent(fraction), " ", meter([{ fraction, colour }])];
}

/**
 * A background for a cost, given as a fraction of the highest.
 * @param {number} fraction
 */
export function heat(fraction) {
  return fraction > 0 ? `rgb(235 90 40 / ${(0.5 * Math.sqrt(fraction)).toFixed(3)})` : "";
}
