// What the page holds.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { assertSlicesAddUp, assertTimelinesAddUp, EmbeddedData } from "../embedded.js";
import { exported, view } from "../rig.js";

/** The lists of these views that the page leaves out, because they grow with the dispatches. */
const LEFT_OUT = { summary: "traces", counters: "counters" };

/**
 * The page's JSON spells settings as flags, so what stands between backticks is not compared.
 * @param {unknown} json
 */
function withoutSettings(json) {
  return JSON.parse(JSON.stringify(json).replace(/`[^`"]*`/g, ""));
}

test("the page holds the very JSON of each view", () => {
  const inputs = "trace counters samples";
  const data = new EmbeddedData(exported(`${inputs} --with-paths`));
  const names = "kernels summary advice lines instructions loops waits waves accesses samples counters";
  for (const name of names.split(" ")) {
    const { status, reason, remedy, notes, shortfalls, simulated, ...body } = view(inputs, name);
    delete body[LEFT_OUT[/** @type {keyof LEFT_OUT} */ (name)]];
    assert.deepEqual(withoutSettings(data.json(`only-${name}`)), withoutSettings(body), name);
    const run = data.json("only-run");
    assert.deepEqual([run.status, run.simulated], [status, simulated], name);
  }
});

test("no view brings a folder into the page, and a crash brings no register", () => {
  const source = view("trace", "lines").lines[0].source;
  const folder = source.slice(0, source.indexOf("/tests/programs/"));
  assert.ok(folder.startsWith("/"));
  for (const inputs of ["trace counters samples", "crash", `${process.cwd()}/cut ${process.cwd()}/times`]) {
    const page = readFileSync(exported(inputs), "utf8");
    assert.ok(!page.includes(folder) && !page.includes(process.cwd()), inputs);
  }
  const [wave] = new EmbeddedData(exported("crash")).json("only-fault").processes[0].sites[0].waves;
  assert.deepEqual(Object.keys(wave).sort(), ["dispatch", "exec", "gpu", "wave_in_group", "workgroup"]);
});

test("the timelines hold every instruction that the views count", () => {
  for (const input of ["trace", "whole", "long"]) assertTimelinesAddUp(input);
  assertSlicesAddUp("long");
});
