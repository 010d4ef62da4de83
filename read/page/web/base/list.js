// A scrolling list that has elements only for the rows in view, and works by keyboard.

import { element, fill } from "./dom.js";
import { clamp } from "./numbers.js";

/** The height of `.row` in style.css. */
const ROW_HEIGHT = 20;
const SPARE_ROWS = 10;
/** Rows are kept while text in them is selected, up to this many. */
const MOST_ROWS = 3000;

export class List {
  /** @type {ListRows | null} */
  rows = null;
  /** The index of the first row that has an element. */
  first = 0;

  /** @param {HTMLElement} box */
  constructor(box) {
    this.box = box;
    this.head = box.appendChild(element("div", "row head"));
    this.body = box.appendChild(element("div", ""));
    box.addEventListener("scroll", () => this.draw());
    box.addEventListener("keydown", (event) => this.moveByKey(event));
    new ResizeObserver(() => this.draw()).observe(box);
  }

  /**
   * Shows other rows, from the top.
   * @param {ListRows} rows
   */
  show(rows) {
    this.rows = rows;
    this.box.style.setProperty("--columns", rows.columns);
    this.box.style.setProperty("--row-width", rows.width);
    const focused = this.head.querySelector(":focus")?.getAttribute("data-focus");
    fill(this.head, rows.head);
    for (const anchor of this.head.querySelectorAll("a")) {
      if (anchor.dataset.focus === focused) anchor.focus();
    }
    this.body.replaceChildren();
    this.body.style.paddingTop = "0";
    this.body.style.height = `${rows.count * ROW_HEIGHT}px`;
    this.box.scrollTop = 0;
    this.draw();
  }

  /** Marks the rows anew, and scrolls to the current one unless it is in view. */
  showCurrent() {
    const index = this.rows?.current() ?? -1;
    const top = index * ROW_HEIGHT - this.box.scrollTop;
    const room = this.rowsInView * ROW_HEIGHT;
    if (index >= 0 && (top < -ROW_HEIGHT || top > room)) {
      this.box.scrollTop = (index - Math.floor(this.rowsInView / 2)) * ROW_HEIGHT;
    } else if (index >= 0) {
      this.box.scrollTop += top - clamp(top, 0, room - ROW_HEIGHT);
    }
    this.draw();
    for (const [offset, row] of [...this.body.children].entries()) {
      this.rows?.mark(/** @type {HTMLElement} */ (row), this.first + offset);
    }
    this.box.setAttribute("aria-activedescendant", `${this.box.id}-${index}`);
  }

  get rowsInView() {
    return Math.max(Math.floor(this.box.clientHeight / ROW_HEIGHT) - 1, 1);
  }

  /** Adds and removes rows only at the ends, so that selected text stays selected. */
  draw() {
    const { rows, body } = this;
    if (!rows) return;
    const top = Math.floor(this.box.scrollTop / ROW_HEIGHT);
    let first = Math.max(top - SPARE_ROWS, 0);
    let end = Math.min(top + this.rowsInView + SPARE_ROWS, rows.count);
    let oldEnd = this.first + body.childElementCount;
    if (this.hasSelection() && Math.max(end, oldEnd) - Math.min(first, this.first) <= MOST_ROWS) {
      first = Math.min(first, this.first);
      end = Math.max(end, oldEnd);
    }
    if (first >= oldEnd || end <= this.first || body.childElementCount === 0) {
      body.replaceChildren();
      this.first = first;
      oldEnd = first;
    }
    for (; this.first < first; this.first++) body.firstChild?.remove();
    for (; oldEnd > end; oldEnd--) body.lastChild?.remove();
    while (this.first > first) body.prepend(this.makeRow(rows, --this.first));
    while (oldEnd < end) body.append(this.makeRow(rows, oldEnd++));
    body.style.paddingTop = `${first * ROW_HEIGHT}px`;
  }

  /**
   * @param {ListRows} rows
   * @param {number} index
   */
  makeRow(rows, index) {
    const row = rows.make(index);
    row.id = `${this.box.id}-${index}`;
    row.role = "option";
    row.onclick = () => {
      if (!this.hasSelection()) rows.choose(index, 1, "");
    };
    rows.mark(row, index);
    return row;
  }

  hasSelection() {
    const selection = getSelection();
    return selection !== null && !selection.isCollapsed && this.body.contains(selection.anchorNode);
  }

  /** @param {KeyboardEvent} event */
  moveByKey(event) {
    const { rows } = this;
    if (!rows || rows.count === 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    /** @type {Record<string, number | undefined>} */
    const distances = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -this.rowsInView,
      PageDown: this.rowsInView,
      Home: -rows.count,
      End: rows.count,
    };
    const distance = distances[event.key];
    if (distance === undefined) return;
    event.preventDefault();
    const index = clamp(rows.current() + distance, 0, rows.count - 1);
    rows.choose(index, Math.sign(distance), `keys in ${this.box.id}`);
  }
}
