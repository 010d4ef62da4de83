// The page's one state, which lives in its address. Everything is drawn from it, and every control
// only asks for a change to it. So a link, a reload, Back and Forward all give the same page.

import { element } from "./dom.js";

/** @type {State} */
const BLANK_STATE = {
  side: "",
  kernel: "",
  tab: "",
  at: "",
  file: "",
  line: "",
  filter: "",
  sort: "",
  all: "",
  engine: "",
  zoom: "",
  run: "",
};
const STATE_KEYS = /** @type {(keyof State)[]} */ (Object.keys(BLANK_STATE));

/** Browsers ignore a page that rewrites its address much more often than this. */
const ADDRESS_DELAY_MS = 120;

let currentState = stateOfAddress();
let latestGesture = "";
let addressTimer = 0;
/** @type {(state: State) => void} */
let drawState = () => {};

/**
 * Calls `draw` now, and whenever the state changes.
 * @param {(state: State) => void} draw
 */
export function watchState(draw) {
  drawState = draw;
  addEventListener("popstate", () => {
    clearTimeout(addressTimer);
    addressTimer = 0;
    latestGesture = "";
    currentState = stateOfAddress();
    draw(currentState);
  });
  draw(currentState);
}

/**
 * Changes the state, so that Back undoes the change.
 * @param {Changes} changes
 * @param {string} gesture Changes of one gesture in a row, such as "typing", are undone together.
 */
export function go(changes, gesture = "") {
  const next = changedState(changes);
  if (addressOf(next) === addressOf(currentState)) return;
  if (gesture !== "" && gesture === latestGesture) {
    addressTimer ||= window.setTimeout(writeAddress, ADDRESS_DELAY_MS);
  } else {
    if (addressTimer !== 0) writeAddress();
    history.pushState(null, "", addressOf(next));
  }
  latestGesture = gesture;
  currentState = next;
  drawState(next);
}

/**
 * Fills in what the state left open, with no step in the history.
 * @param {Changes} changes
 */
export function amend(changes) {
  currentState = { ...currentState, ...changes };
  writeAddress();
  drawState(currentState);
}

/**
 * A link that makes `changes`. It can be copied, or opened in another tab.
 * @param {Changes} changes
 * @param {...Content} children
 */
export function link(changes, ...children) {
  const anchor = /** @type {HTMLAnchorElement} */ (element("a", "", children));
  const updateAddress = () => anchor.setAttribute("href", addressOf(changedState(changes)));
  updateAddress();
  // The state may have moved on since the link was drawn.
  anchor.onpointerdown = updateAddress;
  anchor.onclick = (event) => {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(changes);
  };
  return anchor;
}

/**
 * Nothing that was chosen in one kernel carries over to another, and no order to another tab.
 * @param {Changes} changes
 * @returns {State}
 */
function changedState(changes) {
  const { side, kernel, tab } = { ...currentState, ...changes };
  if (side !== currentState.side || kernel !== currentState.kernel) {
    return { ...BLANK_STATE, side, tab, all: currentState.all, ...changes };
  }
  if (tab !== currentState.tab) return { ...currentState, filter: "", sort: "", all: "", ...changes };
  return { ...currentState, ...changes };
}

function writeAddress() {
  clearTimeout(addressTimer);
  addressTimer = 0;
  history.replaceState(null, "", addressOf(currentState));
}

/** @param {State} state */
function addressOf(state) {
  const given = STATE_KEYS.filter((key) => state[key] !== "");
  const parameters = new URLSearchParams(given.map((key) => [key, state[key]]));
  return `#${parameters.toString().replaceAll("%3A", ":")}`;
}

function stateOfAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const state = { ...BLANK_STATE };
  for (const key of STATE_KEYS) state[key] = parameters.get(key) ?? "";
  return state;
}
