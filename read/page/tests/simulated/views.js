// The tabs that show the views.

import assert from "node:assert/strict";
import { frameName, framesOf, grouped, hex, nanoseconds, percent } from "../../web/base/format.js";
import { assertHas, exported, pageTest, rows, view } from "../rig.js";

pageTest("the page opens on the kernels by time, the verdict and the advice", async (reader) => {
  await reader.open(exported("trace"));
  const ranked = rows("trace", "kernels.kernels");
  const shown = await reader.texts("table[data-name=kernels] tbody tr");
  assert.equal(shown.length, 2);
  for (const [index, row] of ranked.entries())
    assertHas(shown[index], nanoseconds(row.total_ns), `${row.kernel}`);
  const [summary] = rows("trace", "summary.kernels", "gram");
  const [advice] = rows("trace", "advice.advice", "gram");
  assertHas(await reader.text(".advice"), advice.title, `at most ${Math.ceil(advice.gain * 100)}%`);
  assertHas(
    await reader.text("[aria-label^='Where'] tr"),
    percent(summary.costs[0].share),
    summary.costs[0].name,
  );
  assertHas(await reader.text("[aria-label^='How busy']"), `${percent(summary.units.lds)} LDS`);
  for (const selector of [".verdict", ".advice h4", "[aria-label^='Where'] tr"]) {
    assert.ok((await reader.box(selector)).y < 400, selector);
  }
  assert.equal(await reader.text("#badges .warning"), "simulated timings");
});

pageTest(
  "the verdict, the advice and the costs lead to their place in the source, the listing and the timeline",
  async (reader) => {
    const [advice] = rows("trace", "advice.advice", "gram");
    const [cost] = rows("trace", "summary.kernels", "gram")[0].costs;
    await reader.open(exported("trace"));
    for (const { selector, place } of [
      { selector: ".limiter a", place: cost },
      { selector: ".advice a", place: advice },
      { selector: "[aria-label^='Where'] a", place: cost },
    ]) {
      await reader.click(selector);
      assertHas(await reader.chosenInstruction(), hex(place.vaddr));
      const line = Number((await reader.chosenLine()).split(" ")[1]);
      assert.ok(framesOf(place.source).some((frame) => frame.line === line));
      assertHas(await reader.text("#readout"), hex(place.vaddr));
      assert.ok(
        (await reader.timeline()).cycles < (rows("trace", "summary.kernels")[0].duration_cycles ?? 0),
      );
      await reader.travel(-1);
    }
  },
);

pageTest("the table of waits has barriers, source, hidden stalls and remedies", async (reader) => {
  await reader.open(exported("trace"), "tab=waits&all=waits");
  const shown = await reader.texts("table[data-name=waits] tbody tr");
  const barriers = rows("trace", "waits.barriers", "gram");
  const all = [...rows("trace", "waits.waits", "gram"), ...barriers].sort((a, b) => b.stall - a.stall);
  assert.ok(barriers.length > 0 && shown.length === all.length);
  for (const [index, { share, stall, hidden, vaddr, text, source }] of all.entries()) {
    const figures = [percent(share), grouped(stall), stall > 0 ? percent(hidden / stall) : ""]
      .join(" ")
      .trim();
    assertHas(shown[index], figures, `${hex(vaddr)} ${text}`, frameName(framesOf(source)[0]));
  }
  assertHas(shown.join("\n"), "the last to arrive", rows("trace", "advice.advice", "gram")[0].title);
});

pageTest(
  "a result that is not complete says why, and what to do in the command line's terms",
  async (reader) => {
    await reader.open(exported("cut"), "tab=code");
    await reader.click("#badges a:text-is('truncated')");
    assertHas(await reader.text(".notice"), view("cut", "summary").shortfalls[0].reason, "--buffer-size");
  },
);

pageTest("every tab can be drawn for every kernel, and has no broken figure", async (reader) => {
  await reader.open(exported("trace counters samples"));
  const titles = await reader.texts("#tabs a");
  assert.equal(titles.join(" "), "Overview Advice Code Lines Loops Waits Waves Accesses Samples Counters");
  for (const kernel of ["relax", "gram"]) {
    await reader.chooseKernel(kernel);
    for (const title of titles) {
      await reader.openTab(title);
      assert.doesNotMatch(await reader.text("main"), /NaN|undefined|\bnull\b|Infinity|\[object/, title);
    }
  }
  await reader.openTab("Lines");
  const [line] = rows("trace", "lines.lines", "gram");
  assertHas(
    await reader.text("table[data-name=lines] tbody tr"),
    percent(line.share),
    line.text?.trim() ?? "",
  );
  await reader.openTab("Accesses");
  assertHas(await reader.text("table[data-name=accesses] tbody tr"), "x ", "ds_read");
});

pageTest("a capture of only times shows the kernels and their launches", async (reader) => {
  await reader.open(exported("times"));
  assert.deepEqual(await reader.texts("#tabs a"), ["Overview"]);
  await reader.click("table[data-name=kernels] a:text-is('relax')");
  const [{ dispatches, median_ns }] = rows("times", "kernels.kernels", "relax");
  assertHas(await reader.text("table[data-name=launches] tbody"), `${dispatches} ${nanoseconds(median_ns)}`);
});

pageTest("a capture of only samples leads from an instruction to its source", async (reader) => {
  await reader.open(exported("samples"));
  const kernel = (await reader.kernelInMenu()) ?? "";
  const [top] = rows("samples", "samples.instructions", kernel);
  assertHas(await reader.text("table[data-name=samples] tbody tr"), grouped(top.samples), top.text);
  await reader.click("table[data-name=samples] tbody a");
  assertHas(await reader.chosenInstruction(), `${grouped(top.samples)} ${hex(top.vaddr)}`);
  assert.ok((await reader.chosenLine()).length > 12);
});

pageTest("a capture of only counters shows the kernel under its roofline", async (reader) => {
  await reader.open(exported("counters"));
  await reader.chooseKernel("relax");
  const { roofline } = rows("counters", "counters.kernels", "relax")[0].workloads[0];
  assert.equal(await reader.text(".verdict"), roofline?.sentence);
  const points = await reader.page.locator("svg circle").count();
  assert.ok(points > 0 && points === roofline?.levels.filter((level) => level.flops_per_byte).length);
  const [point, roof] = [await reader.box("svg circle"), await reader.box("svg text:has-text('peak')")];
  assert.ok(point.y > roof.y);
});

pageTest("a crash opens on its cause", async (reader) => {
  await reader.open(exported("crash"));
  /** @type {FaultProcess} */
  const { faults, sites } = view("crash", "fault").processes[0];
  assertHas(await reader.text("#sheet"), faults[0].reason, "of relax stopped");
  assertHas(await reader.text("tr.current"), `${hex(sites[0].causes[0].vaddr)} global_load`, "gram.hip:");
});
