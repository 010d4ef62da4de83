// Numbers and places as people read them. A figure that is not known is shown as nothing.

const WHOLE_NUMBERS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const TWO_DECIMALS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @param {Figure} count */
export function grouped(count) {
  return typeof count === "number" ? WHOLE_NUMBERS.format(count) : "";
}

/** @param {Figure} value */
export function decimal(value) {
  return typeof value === "number" ? TWO_DECIMALS.format(value) : "";
}

/** @param {Figure} fraction */
export function percent(fraction) {
  return typeof fraction === "number" ? `${(fraction * 100).toFixed(1)}%` : "";
}

/** @param {Figure} address */
export function hex(address) {
  return typeof address === "number" ? `0x${address.toString(16)}` : "";
}

/** @param {Figure} time */
export function nanoseconds(time) {
  return scaled(time, ["ns", "µs", "ms", "s"]);
}

/**
 * @param {Figure} value
 * @param {string} unit Such as `B/s`.
 */
export function withPrefix(value, unit) {
  const units = ["", "k", "M", "G", "T", "P"].map((prefix) => prefix + unit);
  return scaled(value, units);
}

/**
 * @param {Figure} value
 * @param {string[]} units Each a thousand times the one before.
 */
function scaled(value, units) {
  if (typeof value !== "number") return "";
  let unit = 0;
  while (unit + 1 < units.length && value >= 999.5 * 1000 ** unit) unit++;
  return `${THREE_DIGITS.format(value / 1000 ** unit)} ${units[unit]}`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  if (count === 1) return `1 ${noun}`;
  return `${grouped(count)} ${noun}${/(s|ch)$/.test(noun) ? "es" : "s"}`;
}

/**
 * A name from JSON, such as `vector_memory`, as words.
 * @param {string} name
 */
export function words(name) {
  return name.replaceAll("_", " ").replace(/\b(lds|l1|l2)\b/, (short) => short.toUpperCase());
}

/** @param {LaunchShape} shape */
export function launchShape({ grid, workgroup }) {
  if (!grid || !workgroup) return "";
  return `grid ${grid.join("x")}, workgroup ${workgroup.join("x")}`;
}

/**
 * The frames of a source location such as `inner.h:3 -> outer.hip:40`, the innermost first.
 * @param {string | null | undefined} source
 */
export function framesOf(source) {
  /** @type {Frame[]} */
  const frames = [];
  for (const frame of source?.split(" -> ") ?? []) {
    const match = /^(.*):(\d+)$/s.exec(frame);
    if (match) frames.push({ file: match[1], line: Number(match[2]) });
  }
  return frames;
}

/**
 * Without the folders, and without line 0, which stands for no line in particular.
 * @param {Frame} frame
 */
export function frameName({ file, line }) {
  const name = file.slice(file.lastIndexOf("/") + 1);
  return line === 0 ? name : `${name}:${line}`;
}
