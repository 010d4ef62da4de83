// Making and finding elements. Text from a capture only ever becomes text nodes.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function selectById(id) {
  return /** @type {HTMLSelectElement} */ (byId(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...Content} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className !== "") made.className = className;
  fill(made, children);
  return made;
}

/**
 * Replaces what `parent` holds.
 * @param {Element} parent
 * @param {Content} content
 */
export function fill(parent, content) {
  parent.replaceChildren();
  appendContent(parent, content);
}

/**
 * @param {Element} parent
 * @param {Content} content
 */
function appendContent(parent, content) {
  if (Array.isArray(content)) {
    for (const part of content) appendContent(parent, part);
  } else if (content) {
    parent.append(content);
  }
}

/**
 * A section under a heading, or nothing if it would be empty.
 * @param {string} heading
 * @param {Content} content
 * @param {Content} [remark] What helps to read it.
 */
export function part(heading, content, remark) {
  if (!content || (Array.isArray(content) && content.length === 0)) return null;
  const footnote = remark ? element("p", "quiet", remark) : null;
  const section = element("section", "part", element("h3", "", heading), content, footnote);
  section.ariaLabel = heading;
  return section;
}

/**
 * A sentence, with what it has between backticks shown as code.
 * @param {string} text
 */
export function prose(text) {
  return text.split("`").map((piece, index) => (index % 2 === 1 ? element("code", "", piece) : piece));
}

/** @param {string[]} sentences */
export function bullets(sentences) {
  if (sentences.length === 0) return null;
  return element(
    "ul",
    "",
    sentences.map((sentence) => element("li", "", prose(sentence))),
  );
}

/**
 * Shows that something went wrong, so that a half-drawn page is not taken for the truth.
 * @param {unknown} error
 */
export function showFailure(error) {
  byId("failure").textContent = `This page could not be drawn: ${error}`;
  byId("failure").hidden = false;
}
