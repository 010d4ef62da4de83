// Runs `wavetap`, and opens its pages in one Chromium. `cli/tests/recording/page.rs` starts these
// tests in a folder of captures, and names the program in WAVETAP.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launchChromium } from "./browser.js";

/** @typedef {import("playwright-core").Page} BrowserPage */

export const SMALL_WINDOW = { width: 1280, height: 720 };
export const LARGE_WINDOW = { width: 2560, height: 1440 };
/** The machine may be very busy. */
const DEADLINE_MS = 60_000;
/** `wavetap` exits with this if its result is not complete. */
const NOT_COMPLETE = 3;

const browser = await launchChromium();
const context = await browser.newContext();
context.setDefaultTimeout(DEADLINE_MS);
after(() => browser.close());

/** @type {Map<string, string>} */
const outputs = new Map();

/**
 * Runs `wavetap` with the words of `line`, once, and gives its standard output.
 * @param {string} line
 */
export function wavetap(line) {
  if (!outputs.has(line)) {
    const options = { encoding: /** @type {const} */ ("utf8"), maxBuffer: 1 << 30 };
    const { status, stdout, stderr } = spawnSync(process.env.WAVETAP ?? "wavetap", line.split(" "), options);
    assert.ok(status === 0 || status === NOT_COMPLETE, `wavetap ${line}: ${stderr}`);
    outputs.set(line, stdout);
  }
  return outputs.get(line) ?? "";
}

/**
 * The JSON of a view, as the command line gives it.
 * @param {string} inputs
 * @param {string} name
 */
export function view(inputs, name) {
  return JSON.parse(wavetap(`report ${inputs} --view ${name} --format json`));
}

/**
 * The rows of one kernel in a list of a view.
 * @template {keyof Lists} Name
 * @param {string} inputs
 * @param {Name} name
 * @param {string} [kernel] All kernels, if left out.
 * @returns {Lists[Name][]}
 */
export function rows(inputs, name, kernel) {
  const [viewName, list] = name.split(".");
  /** @type {(Lists[Name] & { kernel: string })[]} */
  const all = view(inputs, viewName)[list];
  return all.filter((row) => kernel === undefined || row.kernel === kernel);
}

/**
 * Exports a page, and gives its path.
 * @param {string} inputs With any options.
 */
export function exported(inputs) {
  const path = `page-${inputs.replace(/\W+/g, "-")}.html`;
  wavetap(`export ${inputs} -o ${path}`);
  return path;
}

/**
 * A test with a browser tab of its own. It fails if the page reports an error or loads anything.
 * @param {string} claim
 * @param {(reader: Reader) => Promise<void>} body
 */
export function pageTest(claim, body) {
  test(claim, async () => {
    const page = await context.newPage();
    /** @type {string[]} */
    const problems = [];
    page.on("pageerror", (error) => problems.push(`${error.stack}`));
    page.on("console", (message) => problems.push(message.text()));
    page.on("request", (request) => request.isNavigationRequest() || problems.push(request.url()));
    await page.setViewportSize(SMALL_WINDOW);
    try {
      await body(new Reader(page));
      assert.equal(await page.locator("#failure").textContent(), "");
    } finally {
      await page.close();
      assert.deepEqual(problems, []);
    }
  });
}

/** What a person does with a page, and sees on it. */
export class Reader {
  /** @param {BrowserPage} page */
  constructor(page) {
    this.page = page;
  }

  /**
   * @param {string} path
   * @param {string} state What follows the `#`.
   */
  async open(path, state = "") {
    await this.visit(`${pathToFileURL(resolve(path))}${state && `#${state}`}`);
  }

  /**
   * Loads the page afresh, as someone does who was sent the link.
   * @param {string} address
   */
  async visit(address) {
    await this.page.goto("about:blank");
    await this.page.goto(address);
    await this.settle();
  }

  /** Waits until the timeline is drawn and a frame has been shown. */
  async settle() {
    await this.page.evaluate(async () => {
      do await new Promise(requestAnimationFrame);
      while (document.querySelector("[aria-busy=true]"));
    });
  }

  /** The address, once the page has had its moment to write the last change there. */
  async address() {
    await this.page.evaluate(() => new Promise((resume) => setTimeout(resume, 200)));
    return this.page.evaluate(() => location.href);
  }

  /** @param {string} selector */
  async click(selector) {
    await this.page.locator(selector).first().click();
    await this.settle();
  }

  /** @param {...string} keys */
  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.settle();
    }
  }

  /** @param {string} title */
  openTab(title) {
    return this.click(`#tabs a:text-is("${title}")`);
  }

  /** @param {string} label */
  async chooseKernel(label) {
    await this.page.selectOption("#kernels", { label });
    await this.settle();
  }

  /** @param {number} steps -1 for Back, and 1 for Forward. */
  async travel(steps) {
    await (steps < 0 ? this.page.goBack() : this.page.goForward());
    await this.settle();
  }

  /**
   * The visible text of the first match, with single spaces.
   * @param {string} selector
   */
  async text(selector) {
    return (await this.page.locator(selector).first().innerText()).replace(/\s+/g, " ").trim();
  }

  /** @param {string} selector */
  async texts(selector) {
    return (await this.page.locator(selector).allInnerTexts()).map((text) =>
      text.replace(/\s+/g, " ").trim(),
    );
  }

  kernelInMenu() {
    return this.page.locator("#kernels option:checked").textContent();
  }

  chosenInstruction() {
    return this.text("#listing [aria-selected=true]");
  }

  chosenLine() {
    return this.text("#source [aria-selected=true]");
  }

  /** What the timeline says that it shows. */
  async timeline() {
    const label = (await this.page.locator("#canvas").getAttribute("aria-label")) ?? "";
    const [, kernel, from, to] =
      /^Timeline of (.*): .* cycles (\d+) to (\d+)$/.exec(label.replaceAll(",", "")) ?? [];
    assert.ok(kernel, label);
    return { kernel, from: Number(from), to: Number(to), cycles: Number(to) - Number(from) };
  }

  /** @param {string} selector */
  async box(selector) {
    const box = await this.page.locator(selector).first().boundingBox();
    assert.ok(box, `${selector} is not shown`);
    return box;
  }

  /**
   * For each column of the timeline's pixels, how many have a colour of the style sheet.
   * @param {string} colour
   */
  pixels(colour) {
    return this.page.evaluate((name) => {
      const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById("canvas"));
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
      copy?.drawImage(canvas, 0, 0);
      const bytes = copy?.getImageData(0, 0, canvas.width, canvas.height).data ?? [];
      const wanted = Number.parseInt(
        getComputedStyle(canvas).getPropertyValue(`--${name}`).trim().slice(1),
        16,
      );
      const counts = Array.from({ length: canvas.width }, () => 0);
      for (let at = 0; at < bytes.length; at += 4) {
        const found = (bytes[at] << 16) | (bytes[at + 1] << 8) | bytes[at + 2];
        if (found === wanted && bytes[at + 3] === 255) counts[(at / 4) % canvas.width]++;
      }
      return counts;
    }, colour);
  }

  /** @param {string} colour */
  async area(colour) {
    return (await this.pixels(colour)).reduce((sum, count) => sum + count);
  }
}

/**
 * @param {string} text
 * @param {...string} parts
 */
export function assertHas(text, ...parts) {
  for (const part of parts) assert.ok(part !== "" && text.includes(part), `no "${part}" in: ${text}`);
}
