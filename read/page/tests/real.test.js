// The tests on real captures, in the folders `captures` and `samples` of the public test files.

import assert from "node:assert/strict";
import { test } from "node:test";
import { assertTimelinesAddUp } from "./embedded.js";
import { assertHas, exported, pageTest, rows } from "./rig.js";

const ATTENTION = "samples/ui_output_agent_32235_dispatch_44";

pageTest("the page has the known answers of an attention kernel", async (reader) => {
  await reader.open(exported(ATTENTION), "tab=loops");
  assertHas(await reader.text("table[data-name=loops] tbody"), " 20 ", " 8,526 ");
  await reader.open(exported(ATTENTION), "tab=waits&all=waits");
  assertHas(await reader.text("table[data-name=waits]"), "for 0x1700 s_load_dword");

  // The first wave waits at 0x170c from cycle 108,392 to 109,988.
  await reader.open(exported(ATTENTION), "tab=code&zoom=108400-109900");
  const { x, y, width } = await reader.box("#canvas");
  await reader.page.mouse.click(x + width / 2, y + 50);
  await reader.settle();
  assertHas(await reader.text("#readout"), "cycle 108,392 (1,596 cycles, 1,596 stalled): 0x170c s_waitcnt");
  assertHas(await reader.chosenInstruction(), "4 6,396 6,396 0 0x170c s_waitcnt lgkmcnt(0)");
});

pageTest("a barrier heads the waits where it is the largest cost", async (reader) => {
  await reader.open(exported("captures/gfx950/fp4-gemm-large"), "tab=waits");
  assertHas(await reader.text("table[data-name=waits] tbody tr"), "0x2054 s_barrier", "gemm_afp4wfp4.py:146");
  await reader.open(exported("captures/gfx1200/wave-sync"), "tab=waits");
  assertHas(await reader.text("table[data-name=waits] tbody tr"), "s_barrier_wait");
});

pageTest(
  "at 1280x720 the longest instruction is whole, and absent source takes little room",
  async (reader) => {
    const input = "captures/gfx950/fp4-gemm-large";
    const [longest] = rows(input, "instructions.instructions").sort((a, b) => b.text.length - a.text.length);
    await reader.open(exported(input), `tab=code&at=${longest.code_object}:0x${longest.vaddr?.toString(16)}`);
    assert.ok((await reader.box("#source-pane")).width < 250);
    const cell = reader.page.locator("#listing [aria-selected=true] > :last-child");
    assert.ok(longest.text.length > 80 && (await cell.evaluate((it) => it.scrollWidth <= it.clientWidth)));
    assertHas(await reader.text("#details"), longest.text);
  },
);

pageTest("rocprofv3's tables of samples and of counters have a page", async (reader) => {
  await reader.open(exported("samples/pc_sampling_stochastic_debug.csv"));
  assertHas(await reader.text("#sheet"), "97 samples", "s_waitcnt");
  await reader.openTab("Code");
  assertHas(await reader.text("#count"), "97 samples");
  await reader.open(exported("samples/counter_collection.csv"));
  assertHas(await reader.text("table[data-name=counters]"), "SQ_WAVES");
});

test("the timelines of each generation hold every instruction that the views count", () => {
  for (const name of ["gfx942/mla-decode", "gfx950/fp4-gemm", "gfx1100/gemm-three", "gfx1200/wmma"]) {
    assertTimelinesAddUp(`captures/${name}`);
  }
});
