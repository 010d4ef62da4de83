// The page of a diff.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { grouped, hex } from "../../web/base/format.js";
import { assertHas, LARGE_WINDOW, pageTest, rows, wavetap } from "../rig.js";

/** @returns {KernelDiff} */
function writeDiff() {
  /** @type {Diff} */
  const diff = JSON.parse(wavetap(`diff ${process.cwd()}/trace padded --format json -o diff.html`));
  const change = diff.kernels.find(({ kernel }) => `${kernel}` === "gram");
  assert.ok(change && !readFileSync("diff.html", "utf8").includes(process.cwd()));
  return change;
}

pageTest("a diff opens on its verdict, with each build's own summary side by side", async (reader) => {
  const change = writeDiff();
  await reader.open("diff.html");
  await reader.chooseKernel("gram");
  const [before, after] = (change.duration_cycles ?? []).map(grouped);
  assertHas(await reader.text("table[data-name=kernels] tr.current"), before, after, "faster gram");
  assertHas(
    await reader.text("section[aria-label=Before]"),
    rows("trace", "summary.kernels", "gram")[0].verdict,
  );
  assertHas(
    await reader.text("section[aria-label=After]"),
    rows("padded", "summary.kernels", "gram")[0].verdict,
  );
  const [left, right] = [
    await reader.box("section[aria-label=Before]"),
    await reader.box("section[aria-label=After]"),
  ];
  assert.ok(left.y === right.y && left.x + left.width <= right.x);

  // Each build has its own text of the one source file.
  await reader.click("section[aria-label=Before] .advice a");
  assert.equal(await reader.text("#sides [aria-current]"), "Before");
  await reader.page.setViewportSize(LARGE_WINDOW);
  await reader.settle();
  assertHas(await reader.text("#source"), "PADDING = 0;");
  await reader.click("#sides a:text-is('After')");
  assert.equal(await reader.kernelInMenu(), "gram");
  assertHas(await reader.text("#source"), "PADDING = 4;");
});

pageTest("the two listings stand side by side, paired as the diff pairs them", async (reader) => {
  const change = writeDiff();
  await reader.page.setViewportSize({ width: 1280, height: 8000 });
  await reader.open("diff.html", `kernel=${change.id}&tab=side-by-side`);
  const shown = await reader.page.$$eval("#pairs [role=option]", (all) =>
    all.map(({ children }) => [children[2].textContent, children[7].textContent]),
  );
  for (const [side, input] of ["trace", "padded"].entries()) {
    const ran = rows(input, "instructions.instructions", "gram").filter(({ hits }) => hits > 0);
    const column = shown.map((pair) => pair[side]).filter((address) => address !== "");
    assert.deepEqual(
      column,
      ran.map(({ vaddr }) => hex(vaddr)),
    );
  }
  assert.ok(change.instructions.length > 0);
  const pairs = shown.map((pair) => pair.join());
  for (const { vaddr } of change.instructions) assert.ok(pairs.includes(vaddr.map(hex).join()), `${vaddr}`);
});
