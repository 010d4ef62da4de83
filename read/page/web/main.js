// Draws the page from its state.

import { byId, element, fill, showFailure } from "./base/dom.js";
import { amend, link, watchState } from "./base/state.js";
import { instructionDetails } from "./code/details.js";
import { ListingPane } from "./code/listing_pane.js";
import { SourcePane } from "./code/source_pane.js";
import { readBlock } from "./data/blocks.js";
import { Comparison } from "./data/comparison.js";
import { Recording } from "./data/recording.js";
import { Header } from "./header.js";
import { TABS } from "./tabs/all.js";
import { TimelineControls } from "./timeline/controls.js";
import { TimelinePane } from "./timeline/pane.js";

class Page {
  header = new Header();
  source = new SourcePane();
  listing = new ListingPane();
  timeline = new TimelinePane();
  controls = new TimelineControls(this.timeline);
  /** What the sheet and the details were last drawn for. */
  sheetFor = { place: "", order: "" };
  detailsFor = "";
  /** How far each sheet was scrolled, so that Back returns to the same row. @type {Map<string, number>} */
  scrolls = new Map();

  constructor() {
    /** @type {Diff | null} */
    const diff = readBlock("diff");
    this.comparison = diff && new Comparison(diff);
    this.recording = this.comparison?.after ?? new Recording("only");
  }

  /** @param {State} state */
  draw(state) {
    const { comparison } = this;
    const recording = comparison && state.side === "before" ? comparison.before : this.recording;
    if (state.kernel === "" && recording.kernels.length > 0) {
      const worstChange = comparison?.partnerIn(comparison.pairs[0]?.after, recording);
      amend({ kernel: (worstChange ?? recording.kernels[0]).address });
      return;
    }
    const kernel = recording.byAddress.get(state.kernel);
    const scene = { state, recording, kernel, comparison };
    const tabs = TABS.filter((tab) => tab.isOffered(scene));
    const tab = tabs.find(({ name }) => name === state.tab) ?? tabs[0];
    const focused = document.activeElement?.getAttribute("data-focus");
    this.header.draw(scene, tabs, tab);

    const showsCode = tab.name === "code" && kernel !== undefined && kernel.listing.instructions.length > 0;
    const showsTimeline =
      (showsCode || tab.name === "waves") && kernel !== undefined && kernel.engines.length > 0;
    if (!byId("sheet").hidden) this.scrolls.set(this.sheetFor.place, byId("sheet").scrollTop);
    byId("code").hidden = !showsCode;
    byId("sheet").hidden = showsCode;
    byId("timeline").hidden = !showsTimeline;
    byId("timeline").classList.toggle("tall", !showsCode);

    const choice = showsCode || showsTimeline ? kernel.listing.choose(state) : null;
    if (showsCode && choice) this.drawCode(kernel, state, choice);
    else this.drawSheet(scene, tab);
    if (showsTimeline && choice) this.timeline.show(kernel, state, choice);
    else this.timeline.hide();
    restoreFocus(focused);
  }

  /**
   * @param {Kernel} kernel
   * @param {State} state
   * @param {Choice} choice
   */
  drawCode(kernel, state, choice) {
    const wasHidden = this.sheetFor.place !== "";
    this.sheetFor = { place: "", order: "" };
    fill(byId("sheet"), null);
    this.source.show(kernel, choice, wasHidden);
    this.listing.show(kernel, state, choice, wasHidden);
    const detailsFor = JSON.stringify([state.side, state.kernel, state.at, choice.instruction?.key]);
    if (detailsFor !== this.detailsFor) fill(byId("details"), instructionDetails(kernel, state, choice));
    this.detailsFor = detailsFor;
  }

  /**
   * @param {Scene} scene
   * @param {Tab} tab
   */
  drawSheet(scene, tab) {
    const { state, kernel } = scene;
    const place = JSON.stringify([state.side, state.kernel, tab.name]);
    const order = JSON.stringify([state.sort, state.all]);
    if (place === this.sheetFor.place && order === this.sheetFor.order) return;
    const sheet = byId("sheet");
    // The sheet is emptied first, so that a failure cannot leave the last kernel's numbers in it.
    fill(sheet, null);
    this.sheetFor = { place, order };
    const isUnknown = !kernel && state.kernel !== "";
    const firstKernel = link({ kernel: "" }, "Show the first.");
    sheet.classList.toggle("filled", tab.name === "side-by-side");
    fill(sheet, [
      isUnknown && element("p", "notice", `This page has no kernel ${state.kernel}. `, firstKernel),
      tab.draw(scene),
    ]);
    sheet.scrollTop = this.scrolls.get(place) ?? 0;
  }
}

/**
 * A link that had the focus may have been drawn anew. The focus then goes to its successor.
 * @param {string | null | undefined} name
 */
function restoreFocus(name) {
  if (!name || document.activeElement !== document.body) return;
  const anchors = [...document.querySelectorAll("a")];
  anchors.find(({ dataset }) => dataset.focus === name)?.focus({ preventScroll: true });
}

function main() {
  addEventListener("error", ({ error }) => error && showFailure(error));
  const page = new Page();
  watchState((state) => page.draw(state));
}

main();
