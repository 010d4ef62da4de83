// Reads the data of an exported page without a browser.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { inflateRawSync } from "node:zlib";
import { SLICE_NUMBERS, Slices, Steps } from "../web/data/steps.js";
import { exported, rows } from "./rig.js";

export class EmbeddedData {
  /** @param {string} path */
  constructor(path) {
    const matches = readFileSync(path, "utf8").matchAll(/<script type="[^"]+" id="([^"]+)">([^<]*)</g);
    this.blocks = new Map([...matches].map(([, id, text]) => [id, text]));
    /** @type {{ text: string }[]} */
    this.names = JSON.parse(this.blocks.get("names") ?? "");
  }

  /**
   * A block, with the kernels' names back in their places.
   * @param {string} id
   */
  json(id) {
    assert.ok(this.blocks.has(id), `the page has no block ${id}`);
    return JSON.parse(this.blocks.get(id) ?? "", (key, value) =>
      key === "kernel" && value !== null ? this.names[value].text : value,
    );
  }

  /** @param {string} id */
  bytes(id) {
    return inflateRawSync(Buffer.from(this.blocks.get(id) ?? "", "base64"));
  }
}

/**
 * Unpacks every step of every timeline with the page's own code, and checks that they add up to
 * the view of instructions.
 * @param {string} input
 */
export function assertTimelinesAddUp(input) {
  const data = new EmbeddedData(exported(input));
  /** @type {Blocks["timelines"]} */
  const { engines, sites } = data.json("only-timelines");
  /** @type {Record<string, { hits: number, latency: number, stall: number }>} */
  const sums = {};
  for (const [number, { kernels }] of engines.entries()) {
    /** @type {EngineBlock} */
    const engine = data.json(`only-engine-${number}`);
    const chunks = unpackedChunks(data, `only-engine-${number}`, engine);
    for (const { owner, pieces, begin, end } of engine.waves) {
      for (const { chunk, offset, steps } of pieces) {
        const { site, time, stall, duration } = chunks[chunk];
        for (let index = offset; index < offset + steps; index++) {
          assert.ok(begin <= time[index] && time[index] <= end);
          if (site[index] < 0) continue;
          const key = `${kernels[owner].id} ${sites[engine.sites[site[index]] ?? -1].join(" ")}`;
          sums[key] ??= { hits: 0, latency: 0, stall: 0 };
          sums[key].hits += 1;
          sums[key].latency += duration[index];
          sums[key].stall += stall[index];
        }
      }
    }
  }
  const listed = rows(input, "instructions.instructions").filter(({ hits }) => hits > 0);
  assert.ok(listed.length > 0);
  const expected = listed.map(({ id, code_object, vaddr, hits, latency, stall }) => [
    `${id} ${code_object} ${vaddr}`,
    { hits, latency, stall },
  ]);
  assert.deepEqual(sums, Object.fromEntries(expected));
}

/**
 * @param {EmbeddedData} data
 * @param {string} id
 * @param {EngineBlock} engine
 */
function unpackedChunks(data, id, { waves }) {
  /** @type {number[]} */
  const sizes = [];
  for (const { chunk, steps } of waves.flatMap(({ pieces }) => pieces))
    sizes[chunk] = (sizes[chunk] ?? 0) + steps;
  return sizes.map((size, chunk) => new Steps(data.bytes(`${id}-steps-${chunk}`), size));
}

/**
 * Checks that the slices of each size account for every cycle in which an instruction ran.
 * @param {string} input On gfx9, where a wave's instructions do not overlap.
 */
export function assertSlicesAddUp(input) {
  const data = new EmbeddedData(exported(input));
  /** @type {EngineBlock} */
  const engine = data.json("only-engine-0");
  const pieces = engine.waves.flatMap((wave) => wave.pieces);
  pieces.sort((a, b) => a.chunk - b.chunk || a.offset - b.offset);
  const chunks = unpackedChunks(data, "only-engine-0", engine);
  for (const size of /** @type {SliceSize[]} */ (["coarse", "fine"])) {
    const { numbers, ranges } = new Slices([data.bytes(`only-engine-0-${size}-0`)], pieces, size);
    for (const [{ chunk, offset, steps }, { from, to }] of ranges) {
      const cycles = numbers.slice(from, to).filter((_, index) => index % SLICE_NUMBERS >= 2);
      const durations = chunks[chunk].duration.slice(offset, offset + steps);
      assert.equal(
        cycles.reduce((a, b) => a + b),
        durations.reduce((a, b) => a + b),
      );
    }
  }
}
