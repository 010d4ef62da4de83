// The list of tabs.

import { accessesTab } from "./accesses.js";
import { adviceTab } from "./advice.js";
import { changesTab } from "./changes.js";
import { countersTab } from "./counters.js";
import { faultTab } from "./fault.js";
import { linesTab } from "./lines.js";
import { loopsTab } from "./loops.js";
import { overviewTab } from "./overview.js";
import { samplesTab } from "./samples.js";
import { sideBySideTab } from "./side_by_side.js";
import { nothingOn } from "./status.js";
import { waitsTab } from "./waits.js";
import { wavesTab } from "./waves.js";

/** The page opens on the first that it offers. @type {Tab[]} */
export const TABS = [
  { name: "changes", title: "Changes", isOffered: ({ comparison }) => comparison !== null, draw: changesTab },
  {
    name: "side-by-side",
    title: "Side by side",
    isOffered: ({ comparison, recording }) => comparison !== null && recording.has("instructions"),
    draw: ofKernel(sideBySideTab),
  },
  { name: "fault", title: "Fault", isOffered: having("fault"), draw: faultTab },
  { name: "overview", title: "Overview", isOffered: () => true, draw: overviewTab },
  { name: "advice", title: "Advice", isOffered: having("advice"), draw: ofKernel(adviceTab) },
  {
    name: "code",
    title: "Code",
    isOffered: having("instructions", "samples"),
    draw: ofKernel(({ kernel }) => nothingOn(kernel, "traced or sampled instructions")),
  },
  { name: "lines", title: "Lines", isOffered: having("lines"), draw: ofKernel(linesTab) },
  { name: "loops", title: "Loops", isOffered: having("loops"), draw: ofKernel(loopsTab) },
  { name: "waits", title: "Waits", isOffered: having("waits"), draw: ofKernel(waitsTab) },
  { name: "waves", title: "Waves", isOffered: having("waves"), draw: ofKernel(wavesTab) },
  { name: "accesses", title: "Accesses", isOffered: having("accesses"), draw: ofKernel(accessesTab) },
  { name: "samples", title: "Samples", isOffered: having("samples"), draw: ofKernel(samplesTab) },
  { name: "counters", title: "Counters", isOffered: having("counters"), draw: ofKernel(countersTab) },
];

/**
 * Whether the recording has any of these views.
 * @param {...keyof Blocks} views
 * @returns {Tab["isOffered"]}
 */
function having(...views) {
  return ({ recording }) => views.some((view) => recording.has(view));
}

/**
 * @param {(scene: KernelScene) => Content} draw
 * @returns {Tab["draw"]}
 */
function ofKernel(draw) {
  return (scene) => scene.kernel && draw({ ...scene, kernel: scene.kernel });
}
