// The timeline.

import assert from "node:assert/strict";
import { grouped, hex } from "../../web/base/format.js";
import { assertHas, exported, pageTest, rows } from "../rig.js";

/**
 * How many separate stretches of columns have at least `least` pixels.
 * @param {number[]} columns
 * @param {number} least
 */
function stretches(columns, least) {
  return columns.filter((count, x) => count >= least && !(columns[x - 1] >= least)).length;
}

pageTest("the timeline and the counters follow the kernel menu", async (reader) => {
  await reader.open(exported("trace counters"), "tab=code");
  for (const kernel of ["relax", "gram"]) {
    await reader.openTab("Code");
    await reader.chooseKernel(kernel);
    assert.equal((await reader.timeline()).kernel, kernel);
    const dispatches = rows("trace", "waves.waves", kernel).map(({ dispatch }) => `Dispatch ${dispatch},`);
    for (const option of await reader.page.locator("#engines option").allTextContents()) {
      assert.ok(
        dispatches.some((dispatch) => option.startsWith(dispatch)),
        option,
      );
    }
    // Only `gram` has barriers and uses LDS.
    assert.equal((await reader.area("barrier")) > 0, kernel === "gram");

    await reader.openTab("Counters");
    const [{ counters }] = rows("counters", "counters.kernels", kernel);
    const counter = counters.find(({ name }) => name === "SQ_LDS_IDX_ACTIVE");
    const row = await reader.text("table[data-name=counters] tr:has(td:text-is('SQ_LDS_IDX_ACTIVE'))");
    assert.equal(row.split(" ")[1], grouped(counter?.mean));
    assert.equal(counter?.mean === 0, kernel === "relax");
  }
});

pageTest("a double click zooms in on its place, also in a window so low that it scrolls", async (reader) => {
  await reader.page.setViewportSize({ width: 1280, height: 300 });
  await reader.open(exported("trace"), "tab=code");
  await reader.page.evaluate(() => scrollTo(0, 1000));
  assert.ok((await reader.page.evaluate(() => scrollY)) > 0);
  const before = await reader.timeline();
  const { x, y, width, height } = await reader.box("#canvas");
  await reader.page.mouse.dblclick(x + width - 20, y + height - 20, { delay: 40 });
  await reader.settle();
  const after = await reader.timeline();
  assert.ok(Math.abs(after.cycles - before.cycles / 4) <= 1);
  assert.ok(before.to - after.to < before.cycles / 50);
});

pageTest("an instruction in the timeline can be chosen by a click and by keys", async (reader) => {
  await reader.open(exported("trace"), "tab=code");
  const agreed = async () => {
    const [, slot, cycle, address] =
      /(SIMD \d+ slot \d+), cycle ([\d,]+) .*: (0x\w+)/.exec(await reader.text("#readout")) ?? [];
    assertHas(await reader.chosenInstruction(), address);
    return { slot, cycle: Number(cycle.replaceAll(",", "")), address: Number(address) };
  };
  await reader.page.focus("#canvas");
  await reader.press("ArrowRight");
  const first = await agreed();
  await reader.press("ArrowRight");
  const second = await agreed();
  const listed = rows("trace", "instructions.instructions", "gram");
  assert.equal(second.address, listed.find(({ vaddr }) => (vaddr ?? 0) > first.address)?.vaddr);
  await reader.press("n");
  const nextRun = await agreed();
  assert.ok(nextRun.address === second.address && nextRun.cycle > second.cycle);
  await reader.press("p", "ArrowLeft");
  assert.deepEqual(await agreed(), first);
  await reader.press("ArrowUp");
  assert.notEqual((await agreed()).slot, first.slot);

  await reader.press("0");
  const barriers = await reader.pixels("barrier");
  const { x, y, height } = await reader.box("#canvas");
  const column = barriers.indexOf(Math.max(...barriers));
  for (let down = height - 5; !(await reader.text("#readout")).includes("s_barrier"); down -= 10) {
    assert.ok(down > 0);
    await reader.page.mouse.move(x + column + 1, y + down);
    await reader.settle();
  }
  await reader.page.mouse.down();
  await reader.page.mouse.up();
  await reader.settle();
  assertHas(await reader.chosenInstruction(), "s_barrier");
});

pageTest(
  "the timeline marks each run of the chosen instruction and each pass of its loop",
  async (reader) => {
    const listed = rows("trace", "instructions.instructions", "gram");
    const [loop] = rows("trace", "loops.loops", "gram");
    const passes = loop.iterations / loop.entries;
    const barrier = listed.find(({ text }) => text === "s_barrier");
    await reader.open(exported("trace"), `tab=code&at=${hex(barrier?.vaddr)}`);
    assert.ok(stretches(await reader.pixels("chosen"), 1) >= passes);
    const accent = await reader.pixels("accent");
    // A stroke across a lane starts a pass, and a thin line runs along the whole loop.
    const lines = accent.toSorted((a, b) => a - b)[accent.length >> 1];
    assert.ok(stretches(accent, lines + 3) >= passes);
    assert.ok(stretches(accent, lines + 3) <= loop.iterations);
    assert.ok(accent.filter((count) => count > 0).length > accent.length / 2);

    await reader.open(exported("trace"), `tab=code&at=${hex(listed[0].vaddr)}`);
    assert.equal(await reader.area("accent"), 0);
    const chosen = await reader.pixels("chosen");
    assert.ok(
      chosen.some((count) => count > 0) && chosen.findLastIndex((count) => count > 0) < chosen.length / 4,
    );
  },
);

pageTest("a long timeline is drawn from sums, which give the picture that its steps give", async (reader) => {
  await reader.open(exported("long"), "tab=code");
  const vectorShare = async () => {
    const [vector, scalar] = [await reader.area("vector"), await reader.area("scalar")];
    assert.ok(vector > 0 && scalar > 0);
    return vector / (vector + scalar);
  };
  assertHas(await reader.text("#readout"), "Zoom in to see");
  const summed = await vectorShare();
  await reader.click("#zoom-in");
  await reader.click("#zoom-in");
  assert.ok((await reader.area("chosen")) > 0);
  assert.ok(Math.abs((await vectorShare()) - summed) < 0.03);
  await reader.click("#next-run");
  assertHas(await reader.text("#readout"), /0x\w+/.exec(await reader.chosenInstruction())?.[0] ?? "");
});

pageTest(
  "in a trace of the whole GPU, another kernel's waves have no colours of this one's",
  async (reader) => {
    await reader.open(exported("whole"), "tab=code");
    await reader.chooseKernel("relax");
    const own = await reader.timeline();
    await reader.click("#zoom-all");
    assert.ok((await reader.timeline()).cycles > 2 * own.cycles);
    assert.equal(await reader.area("barrier"), 0);
    await reader.chooseKernel("gram");
    assert.ok((await reader.area("barrier")) > 0);
  },
);

pageTest("a row of the table of waves leads to its wave", async (reader) => {
  await reader.open(exported("trace"), "tab=waves");
  const waves = rows("trace", "waves.waves", "gram");
  assert.equal((await reader.texts("table[data-name=waves] tbody tr")).length, waves.length);
  await reader.click("table[data-name=waves] tbody tr:last-child a");
  const { begin, end, simd, slot } = waves[waves.length - 1];
  assert.deepEqual(await reader.timeline(), {
    kernel: "gram",
    from: begin,
    to: end,
    cycles: end - begin,
  });
  assertHas(await reader.text("#readout"), `SIMD ${simd} slot ${slot}`);
});
