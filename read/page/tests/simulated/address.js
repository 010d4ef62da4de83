// The state, and its place in the address.

import assert from "node:assert/strict";
import { grouped } from "../../web/base/format.js";
import { assertHas, exported, pageTest, rows } from "../rig.js";

/**
 * Checks that the menu, the verdict, the listing and the timeline are all of one kernel.
 * @param {import("../rig.js").Reader} reader
 * @param {string} kernel
 */
async function assertShowsKernel(reader, kernel) {
  assert.equal(await reader.kernelInMenu(), kernel);
  if (await reader.page.locator("#code").isVisible()) {
    const instructions = rows("trace", "instructions.instructions", kernel);
    const hits = instructions.reduce((sum, row) => sum + row.hits, 0);
    assert.equal(await reader.text("#count"), `${instructions.length} instructions, ${grouped(hits)} hits`);
    assert.equal((await reader.timeline()).kernel, kernel);
  } else {
    assert.equal(await reader.text("#sheet h2"), kernel);
    assert.equal(await reader.text(".verdict"), rows("trace", "summary.kernels", kernel)[0].verdict);
  }
}

pageTest("after Back and Forward, the numbers are those of the kernel in the menu", async (reader) => {
  for (const tab of ["overview", "code"]) {
    await reader.open(exported("trace"), `tab=${tab}`);
    await assertShowsKernel(reader, "gram");
    await reader.page.focus("#kernels");
    await reader.press("ArrowDown");
    await assertShowsKernel(reader, "relax");
    await reader.travel(-1);
    await assertShowsKernel(reader, "gram");
    await reader.travel(1);
    await assertShowsKernel(reader, "relax");

    // On coming back from another page, a browser restores the menus by itself.
    await reader.page.goto("about:blank");
    await reader.travel(-1);
    await assertShowsKernel(reader, "relax");
    await reader.travel(-1);
    await assertShowsKernel(reader, "gram");
  }
});

pageTest("a link and a reload open at the same kernel, instruction and zoom", async (reader) => {
  const place = async () => ({
    kernel: await reader.kernelInMenu(),
    instruction: await reader.chosenInstruction(),
    line: await reader.chosenLine(),
    timeline: await reader.timeline(),
    marked: await reader.pixels("chosen"),
  });
  await reader.open(exported("trace"));
  await reader.chooseKernel("relax");
  await reader.openTab("Code");
  const atFirst = await place();
  await reader.click("#listing .row:has-text('v_fma')");
  await reader.click("#zoom-in");
  await reader.page.focus("#canvas");
  await reader.press("+", "Shift+ArrowRight");
  const chosen = await place();
  assert.notEqual(chosen.instruction, atFirst.instruction);
  assert.ok(chosen.timeline.cycles < atFirst.timeline.cycles / 3);

  const address = await reader.address();
  await reader.page.reload();
  await reader.settle();
  assert.deepEqual(await place(), chosen);
  await reader.visit(address);
  assert.deepEqual(await place(), chosen);
});

pageTest("a long drag is one step in the history, and its end is in the address", async (reader) => {
  await reader.open(exported("trace"), "tab=code");
  const whole = await reader.timeline();
  const { x, y, width, height } = await reader.box("#canvas");
  await reader.page.mouse.move(x + width / 2, y + height / 2);
  await reader.page.mouse.wheel(0, -600);
  await reader.page.mouse.down();
  // Chromium ignores a page that changes its address 200 times in 10 seconds.
  await reader.page.mouse.move(x + width / 2 - 440, y + height / 2, { steps: 220 });
  await reader.page.mouse.up();
  await reader.settle();
  const { from, to } = await reader.timeline();
  assert.ok(from > (whole.from + whole.to) / 2 - whole.cycles / 16);
  assertHas(await reader.address(), `zoom=${from}-${to}`);
  await reader.travel(-1);
  assert.deepEqual(await reader.timeline(), whole);
});

pageTest(
  "an address that names what the page lacks says so, and shows nothing in its place",
  async (reader) => {
    await reader.open(exported("trace"), "kernel=0123&tab=waits");
    assert.equal(await reader.text("#sheet"), "This page has no kernel 0123. Show the first.");
    await reader.open(
      exported("trace"),
      "tab=code&at=9:0x1&zoom=9-x&run=999:1&engine=77&sort=%3Cb%3E&file=no&line=x",
    );
    assert.equal(await reader.text("#details"), "This kernel has no instruction 9:0x1.");
    assert.equal(await reader.page.locator("#listing [aria-selected=true]").count(), 0);
    await assertShowsKernel(reader, "gram");
  },
);
