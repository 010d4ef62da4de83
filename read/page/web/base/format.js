// Numbers and places as people read them. A figure that is not known is shown as nothing.

/** @param {Figure} count */
export function grouped(count) {
  return typeof count === "number" ? withCommas(`${Math.round(count)}`) : "";
}

/** @param {number} value */
export function tenths(value) {
  return withCommas(value.toFixed(1));
}

/**
 * With two decimals at most.
 * @param {Figure} value
 */
export function decimal(value) {
  return typeof value === "number" ? withCommas(`${Number(value.toFixed(2))}`) : "";
}

/**
 * `Intl` would do this too, but loading it delays the first picture.
 * @param {string} number
 */
function withCommas(number) {
  return number.replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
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
  return `${Number((value / 1000 ** unit).toPrecision(3))} ${units[unit]}`;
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
