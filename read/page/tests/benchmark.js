// Times how long pages take to become usable. `cargo xtask bench-page` runs it.
//
// Usage: node benchmark.js ROUNDS PAGE... For each page it prints, as JSON, the median time on the
// clock and the median CPU time of the tab's process. The second says more on a busy machine.

import { pathToFileURL } from "node:url";
import { launchChromium } from "./browser.js";

/**
 * Runs in the page before its own script. A page is usable once a frame shows its timeline, which
 * then has a label, and a click on the zoom button has been answered with another.
 */
function watchPage() {
  const frame = () => new Promise(requestAnimationFrame);
  const label = () => document.querySelector("canvas")?.ariaLabel ?? "";
  const measure = async () => {
    while (!/cycles \d/.test(label())) await frame();
    const whole = label();
    document.getElementById("zoom-in")?.click();
    do await frame();
    while (label() === whole);
    await frame();
    return performance.now();
  };
  Object.assign(window, { usableAfter: measure() });
}

/**
 * @param {import("playwright-core").BrowserContext} context
 * @param {string} path
 */
async function timePage(context, path) {
  const page = await context.newPage();
  const session = await context.newCDPSession(page);
  await session.send("Performance.enable");
  const cpuMs = async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * (metrics.find(({ name }) => name === "ProcessTime")?.value ?? Number.NaN);
  };
  // Starting the tab's process is the browser's cost, and not the page's.
  await page.goto(import.meta.url);
  const cpuBefore = await cpuMs();
  await page.addInitScript(watchPage);
  await page.goto(`${pathToFileURL(path)}#tab=code`, { waitUntil: "commit", timeout: 300_000 });
  const clock = Number(await page.evaluate("window.usableAfter"));
  const cpu = (await cpuMs()) - cpuBefore;
  await page.close();
  return { clock, cpu };
}

/** @param {number[]} values */
function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

const [rounds, ...paths] = process.argv.slice(2);
const browser = await launchChromium();
const context = await browser.newContext({ viewport: { width: 1920, height: 1080 } });
/** @type {{ clock: number, cpu: number }[][]} */
const times = paths.map(() => []);
// The pages take turns, so that a change in the machine's load meets them all.
for (let round = 0; round < Number(rounds); round++) {
  for (const [index, path] of paths.entries()) times[index].push(await timePage(context, path));
}
await browser.close();
const medians = times.map((all) => ({
  clock_ms: median(all.map(({ clock }) => clock)),
  cpu_ms: median(all.map(({ cpu }) => cpu)),
}));
console.log(JSON.stringify(medians));
