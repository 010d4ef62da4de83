// The bar at the top: the build, the kernel, the tabs and the status.

import { byId, element, fill, selectById } from "./base/dom.js";
import { go, link } from "./base/state.js";

export class Header {
  /** Whose kernels the menu lists. @type {Recording | null} */
  listed = null;
  /** What the links were last drawn for. */
  linksFor = "";

  constructor() {
    const menu = selectById("kernels");
    menu.onchange = () => go({ kernel: menu.value });
  }

  /**
   * @param {Scene} scene
   * @param {Tab[]} tabs
   * @param {Tab} current
   */
  draw(scene, tabs, current) {
    const { recording, kernel } = scene;
    const menu = selectById("kernels");
    if (this.listed !== recording) {
      this.listed = recording;
      fill(
        menu,
        recording.kernels.map(({ title, address }) => new Option(title, address)),
      );
      menu.hidden = recording.kernels.length === 0;
    }
    menu.value = kernel?.address ?? "";
    menu.title = kernel?.name ?? "";
    document.title = [kernel?.title, current.title, "wavetap"].filter(Boolean).join(" - ");

    const linksFor = `${recording.side} ${kernel?.address} ${current.name}`;
    if (linksFor === this.linksFor) return;
    this.linksFor = linksFor;
    const links = tabs.map((tab) => navigationLink({ tab: tab.name }, tab.title, tab === current));
    fill(byId("tabs"), links);
    drawSides(scene);
    drawBadges(scene, tabs[0]);
  }
}

/** @param {Scene} scene */
function drawSides({ comparison, recording, kernel }) {
  byId("sides").hidden = comparison === null;
  if (!comparison) return;
  const sideLink = (/** @type {Recording} */ target, /** @type {string} */ title) => {
    const side = target === comparison.before ? "before" : "";
    const changes = { side, kernel: comparison.partnerIn(kernel, target)?.address ?? "" };
    return navigationLink(target === recording ? {} : changes, title, target === recording);
  };
  fill(byId("sides"), [sideLink(comparison.before, "Before"), sideLink(comparison.after, "After")]);
}

/**
 * @param {Scene} scene
 * @param {Tab} firstTab It is the one that gives the reasons for the status.
 */
function drawBadges({ comparison, recording }, firstTab) {
  const { status, simulated } = comparison?.diff ?? recording.run;
  const statusBadge = link({ tab: firstTab.name === "fault" ? "overview" : firstTab.name }, status);
  statusBadge.className = status === "complete" ? "badge" : "badge warning";
  fill(byId("badges"), [statusBadge, simulated && element("span", "badge warning", "simulated timings")]);
}

/**
 * @param {Changes} changes
 * @param {string} title
 * @param {boolean} isCurrent
 */
function navigationLink(changes, title, isCurrent) {
  const anchor = link(changes, title);
  anchor.dataset.focus = `header ${title}`;
  if (isCurrent) anchor.ariaCurrent = "page";
  return anchor;
}
