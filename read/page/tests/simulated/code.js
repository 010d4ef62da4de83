// The source and the listing.

import assert from "node:assert/strict";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { framesOf, grouped, hex, percent } from "../../web/base/format.js";
import { assertHas, exported, LARGE_WINDOW, pageTest, rows, wavetap } from "../rig.js";

const instructions = () => rows("trace", "instructions.instructions", "gram");

pageTest("instructions can be sorted, filtered and counted", async (reader) => {
  await reader.open(exported("trace"), "tab=code");
  await reader.click("#listing .head a:text-is('stall')");
  const byStall = instructions().toSorted((a, b) => b.stall - a.stall);
  const shown = await reader.texts("#listing [role=option]");
  for (const [index, { vaddr }] of byStall.slice(0, 10).entries()) assertHas(shown[index], hex(vaddr));
  await reader.press("Enter");
  assertHas(await reader.text("#listing .head"), "stall▴");

  await reader.click("#filter");
  await reader.page.keyboard.type("DS_read|s_barrier");
  const matching = instructions().filter(({ text }) => /ds_read|s_barrier/.test(text));
  const hits = matching.reduce((sum, row) => sum + row.hits, 0);
  const share = matching.reduce((sum, row) => sum + row.share, 0);
  const count = `${matching.length} of ${instructions().length} instructions`;
  assert.equal(await reader.text("#count"), `${count}, ${grouped(hits)} hits, ${percent(share)} of the time`);
  const left = await reader.texts("#listing [role=option]");
  assert.ok(left.length > 15 && left.every((row) => /ds_read|s_barrier/.test(row)));
  await reader.travel(-1);
  assert.equal(await reader.page.inputValue("#filter"), "");
});

pageTest(
  "the text of instructions can be selected with the mouse, and stays so when scrolled",
  async (reader) => {
    await reader.open(exported("trace"), `tab=code&at=${hex(instructions()[0].vaddr)}`);
    const wanted = instructions().slice(1, 4);
    const first = await reader.box(`#listing .text:text-is("${hex(wanted[0].vaddr)}")`);
    const last = await reader.box(`#listing .text:text-is("${hex(wanted[2].vaddr)}") + .text`);
    await reader.page.mouse.move(first.x + 1, first.y + 10);
    await reader.page.mouse.down();
    await reader.page.mouse.move(last.x + Math.min(last.width - 2, 350), last.y + 10, { steps: 5 });
    await reader.page.mouse.up();
    await reader.page.mouse.wheel(0, 1000);
    await reader.page.waitForFunction(() => (document.getElementById("listing")?.scrollTop ?? 0) > 600);
    await reader.settle();
    const selected = await reader.page.evaluate(() => `${getSelection()}`);
    const lines = wanted.map(({ vaddr, text }) => `${hex(vaddr)} ${text}`);
    assert.equal(selected.trim().replace(/\s+/g, " "), lines.join(" "));
  },
);

pageTest("a source line and an instruction can be chosen with the keyboard alone", async (reader) => {
  await reader.open(exported("trace"), "tab=code");
  const focused = () => reader.page.evaluate(() => document.activeElement?.id);
  for (let presses = 0; (await focused()) !== "source"; presses++) {
    assert.ok(presses < 30);
    await reader.press("Tab");
  }
  await reader.press("Home", "PageDown");
  for (let presses = 0; !(await reader.chosenLine()).includes("tile[lane][k]"); presses++) {
    assert.ok(presses < 30);
    await reader.press("ArrowDown");
  }
  const line = Number((await reader.chosenLine()).split(" ")[1]);
  const ofLine = instructions().filter(({ source }) => framesOf(source).at(-1)?.line === line);
  const [costliest] = ofLine.toSorted((a, b) => b.share - a.share);
  assertHas(await reader.chosenInstruction(), hex(costliest.vaddr));
  assertHas(await reader.chosenLine(), percent(ofLine.reduce((sum, row) => sum + row.share, 0)));

  await reader.press("Tab", "Tab", "ArrowDown");
  assert.equal(await focused(), "listing");
  const next = instructions().find(({ vaddr }) => (vaddr ?? 0) > (costliest.vaddr ?? 0));
  assertHas(await reader.chosenInstruction(), hex(next?.vaddr));
});

pageTest("the panes fit a small window and fill a large one", async (reader) => {
  await reader.open(exported("trace"), "tab=code");
  const readout = await reader.box("#readout");
  assert.ok(readout.y + readout.height <= 720);
  const cut = await reader.page.$$eval("#listing .text", (cells) =>
    cells.filter((it) => it.scrollWidth > it.clientWidth),
  );
  assert.equal(cut.length, 0);
  const rowsInView = async () => Math.floor((await reader.box("#listing")).height / 20) - 1;
  assert.ok((await rowsInView()) >= 15);

  await reader.page.setViewportSize(LARGE_WINDOW);
  await reader.settle();
  assert.ok((await rowsInView()) >= 38);
  assert.ok((await reader.texts("#listing [role=option]")).length >= (await rowsInView()));
  assert.ok((await reader.pixels("idle")).length > 2400);
});

pageTest(
  "the listing marks the extent of the chosen instruction's loop, and gives its passes",
  async (reader) => {
    await reader.open(exported("trace"));
    await reader.chooseKernel("relax");
    await reader.openTab("Loops");
    await reader.click("table[data-name=loops] code a");
    const [loop] = rows("trace", "loops.loops", "relax");
    assertHas(await reader.chosenInstruction(), hex(loop.header));
    const [label, ...marked] = await reader.texts("#listing .row:has(.gutter .current)");
    assertHas(label, `${hex(loop.start)} to ${hex(loop.end)}: ${grouped(loop.iterations)} passes`);
    const all = rows("trace", "instructions.instructions", "relax");
    const inLoop = all.filter(({ vaddr }) => loop.start <= (vaddr ?? 0) && (vaddr ?? 0) <= loop.end);
    assert.ok(inLoop.length < all.length);
    assert.deepEqual(
      marked.map((row) => /0x\w+/.exec(row)?.[0]),
      inLoop.map(({ vaddr }) => hex(vaddr)),
    );
  },
);

pageTest("the sources inside a viewer folder are shown, and they and the names stay text", async (reader) => {
  const markup = "</script><!--<script><img src=x onerror=console.log(1)>";
  wavetap("export trace --kernel gram --to viewer -o viewer");
  cpSync("viewer", "odd", { recursive: true });
  for (const name of readdirSync("odd")) {
    const text = readFileSync(`odd/${name}`, "utf8");
    const changed = name.startsWith("source_")
      ? text.replace(/$/gm, markup)
      : text.replace(/\bgram(?![.\w])/g, markup);
    writeFileSync(`odd/${name}`, changed);
  }
  await reader.open(exported("odd"));
  assertHas(await reader.text("#sheet h2"), "<img src=x");
  for (const title of await reader.texts("#tabs a")) {
    await reader.openTab(title);
    assert.equal(await reader.page.locator("img").count(), 0);
  }
  await reader.openTab("Code");
  assertHas(await reader.chosenLine(), markup);
  assertHas(await reader.text("#source"), "SYNC_THREADS();");
});
