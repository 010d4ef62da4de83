// Joins the parts of the page.

function showRun() {
  const run = /** @type {Run} */ (JSON.parse(blocks("run")[0]));
  byId("badges").append(element("span", run.status === "complete" ? "badge" : "badge warning", run.status));
  if (run.simulated) byId("badges").append(element("span", "badge warning", "simulated timings"));
  byId("command").textContent = run.command;
  for (const note of run.notes) byId("notes").append(element("li", "", note));
}

/**
 * Returns what shows the kernel with a given label, at a given instruction.
 * @param {Site[]} sites
 */
function showKernels(sites) {
  const kernels = blocks("kernel").map((block) => /** @type {Kernel} */ (JSON.parse(block)));
  const code = new CodeView(sites, JSON.parse(blocks("files")[0]));
  const choice = selectById("kernels");
  const total = kernels.reduce((sum, kernel) => sum + (kernel.sampled ? 0 : kernel.cost), 0);
  for (const { title, cost, sampled } of kernels) {
    const share = cost < total ? `${percent(cost / total)} ` : "";
    choice.add(new Option(sampled ? `${grouped(cost)} samples of ${title}` : `${share}${title}`));
  }
  const show = () => {
    const kernel = kernels[choice.selectedIndex];
    document.title = `${kernel.title} - wavetap`;
    choice.title = kernel.name;
    byId("sentences").replaceChildren(...kernel.sentences.map((sentence) => element("li", "", sentence)));
    code.show(kernel);
    byId("tables").hidden = kernel.sampled;
    showLoops(code);
    showWaits(code);
  };
  choice.onchange = show;
  for (const id of ["kernels", "code", "tables"]) byId(id).hidden = kernels.length === 0;
  if (kernels.length > 0) show();

  return (/** @type {string} */ label, /** @type {number} */ site) => {
    const index = kernels.findIndex((kernel) => kernel.label === label && kernel.lines.some((line) => line[0] === site));
    if (index >= 0 && index !== choice.selectedIndex) {
      choice.selectedIndex = index;
      show();
    }
    code.chooseSite(site);
  };
}

/**
 * Starts with the engine that has the most instructions.
 * @param {TimelineView} timeline
 */
async function showEngines(timeline) {
  const names = blocks("engine-name").map((block) => /** @type {EngineName} */ (JSON.parse(block)));
  const choice = selectById("engines");
  for (const [trace, engine, instructions] of names) {
    choice.add(new Option(`Engine ${engine}, ${grouped(instructions)} instructions; ${trace}`));
  }
  const show = async () => {
    const index = choice.selectedIndex;
    const block = (/** @type {string} */ kind) => document.querySelectorAll(`script.${kind}`)[index].textContent ?? "";
    const engine = /** @type {Engine} */ (JSON.parse(block("engine")));
    byId("pointed").textContent = "Unpacking...";
    const steps = await Steps.unpack(block("steps"), engine);
    if (index !== choice.selectedIndex) return;
    timeline.show(engine, steps);
    byId("pointed").textContent = "Point at a wave to see its instruction, and click to find it above.";
  };
  choice.selectedIndex = names.reduce((best, name, index) => (name[2] > names[best][2] ? index : best), 0);
  choice.onchange = show;
  byId("timeline").hidden = names.length === 0;
  if (names.length > 0) await show();
}

async function main() {
  showRun();
  for (const block of blocks("counters")) showCounters(JSON.parse(block));
  const sites = /** @type {Site[]} */ (JSON.parse(blocks("sites")[0]));
  await showEngines(new TimelineView(sites, showKernels(sites)));
}

main()
  .catch((error) => byId("notes").append(element("li", "", `This page could not be drawn: ${error}`)))
  .finally(() => document.body.setAttribute("aria-busy", "false"));
