// Elements and formatting. Text from the capture only ever becomes text nodes.

const ROW_HEIGHT = 20;

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
function selectById(id) {
  return /** @type {HTMLSelectElement} */ (byId(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * The text of each embedded block of one kind.
 * @param {string} kind
 */
function blocks(kind) {
  return Array.from(document.querySelectorAll(`script.${kind}`), (block) => block.textContent ?? "");
}

/** @param {number} count */
function grouped(count) {
  return Math.round(count).toLocaleString("en-US");
}

/** @param {number} fraction */
function percent(fraction) {
  return `${(fraction * 100).toFixed(1)}%`;
}

/** @param {number | null} address */
function hex(address) {
  return address === null ? "" : `0x${address.toString(16)}`;
}

/**
 * A background for a cost, given as a fraction of the highest.
 * @param {number} fraction
 */
function heat(fraction) {
  return fraction > 0 ? `rgba(235, 90, 40, ${(0.6 * Math.sqrt(fraction)).toFixed(3)})` : "";
}

/**
 * The first index below `count` that is not `isBefore`.
 * @param {number} count
 * @param {(index: number) => boolean} isBefore
 */
function partitionPoint(count, isBefore) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A scrolling list that makes elements only for the rows in view. */
class List {
  count = 0;

  /**
   * @param {HTMLElement} box
   * @param {(index: number) => HTMLElement} makeRow
   */
  constructor(box, makeRow) {
    this.box = box;
    this.makeRow = makeRow;
    this.rows = box.appendChild(element("div", ""));
    box.addEventListener("scroll", () => this.draw());
  }

  /** @param {number} count */
  reset(count) {
    this.count = count;
    this.rows.style.height = `${count * ROW_HEIGHT}px`;
    this.box.scrollTop = 0;
    this.draw();
  }

  /**
   * Scrolls to a row unless it is in view.
   * @param {number} index
   */
  reveal(index) {
    const top = index * ROW_HEIGHT - this.box.scrollTop;
    if (index >= 0 && (top < 0 || top + ROW_HEIGHT > this.box.clientHeight)) {
      this.box.scrollTop = (index - Math.floor(this.box.clientHeight / ROW_HEIGHT / 2)) * ROW_HEIGHT;
    }
    this.draw();
  }

  draw() {
    const first = Math.floor(this.box.scrollTop / ROW_HEIGHT);
    const end = Math.min(this.count, first + Math.ceil(this.box.clientHeight / ROW_HEIGHT) + 1);
    this.rows.replaceChildren();
    for (let index = first; index < end; index++) {
      this.rows.appendChild(this.makeRow(index)).style.top = `${index * ROW_HEIGHT}px`;
    }
  }
}
