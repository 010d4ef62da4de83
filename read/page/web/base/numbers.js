// Small sums and searches.

/**
 * The first index below `count` that is not `isBefore`.
 * @param {number} count
 * @param {(index: number) => boolean} isBefore
 */
export function partitionPoint(count, isBefore) {
  let low = 0;
  let high = count;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * @template T
 * @param {Iterable<T>} items
 * @param {(item: T) => Figure} figure
 */
export function sumOf(items, figure) {
  let sum = 0;
  for (const item of items) sum += figure(item) ?? 0;
  return sum;
}

/**
 * The highest figure, and at least 0.
 * @template T
 * @param {Iterable<T>} items
 * @param {(item: T) => Figure} figure
 */
export function mostOf(items, figure) {
  let most = 0;
  for (const item of items) most = Math.max(most, figure(item) ?? 0);
  return most;
}

/**
 * The first item with the highest figure.
 * @template T
 * @param {Iterable<T>} items
 * @param {(item: T) => number} figure
 */
export function highest(items, figure) {
  /** @type {T | undefined} */
  let best;
  for (const item of items) {
    if (best === undefined || figure(item) > figure(best)) best = item;
  }
  return best;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}
