// Source beside ISA, both coloured by cost.

/** @param {InstructionLine | string} line */
function costOf(line) {
  return typeof line === "string" ? 0 : line[1];
}

/** @param {InstructionLine | string | undefined} line */
function framesOf(line) {
  return line === undefined || typeof line === "string" ? [] : line[3];
}

class CodeView {
  /** @type {Kernel} */
  kernel = { title: "", name: "", label: "", cost: 0, sampled: false, columns: [], sentences: [], lines: [], loops: [], waits: [] };
  /** The positions of the kernel's lines, the costliest first. @type {number[]} */
  byCost = [];
  /** Cost by file and line, those of inlined code included. @type {Map<number, Map<number, number>>} */
  sourceCosts = new Map();
  /** The number and text of each row of the source pane. @type {[number, string][]} */
  sourceRows = [];
  mostSourceCost = 1;
  file = -1;
  /** The positions of the chosen lines of ISA. @type {Set<number>} */
  chosen = new Set();
  chosenSourceLine = -1;

  /**
   * @param {Site[]} sites
   * @param {SourceFile[]} files
   */
  constructor(sites, files) {
    this.sites = sites;
    this.files = files;
    this.isa = new List(byId("isa"), (index) => this.instructionRow(index));
    this.source = new List(byId("source"), (index) => this.sourceRow(index));
    selectById("files").onchange = () => this.showFile(Number(selectById("files").value));
    byId("costliest").onclick = () => {
      const rank = this.byCost.indexOf([...this.chosen][0]);
      this.choose(this.byCost[(rank + 1) % this.byCost.length]);
    };
    const search = /** @type {HTMLInputElement} */ (byId("search"));
    search.oninput = () => search.setCustomValidity("");
    search.onkeydown = ({ key }) => {
      if (key !== "Enter") return;
      search.setCustomValidity(this.find(search.value.trim().toLowerCase()) ? "" : "No instruction matches");
      search.reportValidity();
    };
  }

  /** @param {Kernel} kernel */
  show(kernel) {
    this.kernel = kernel;
    const { lines } = kernel;
    const head = ["share", "address", "instruction", ...kernel.columns];
    byId("isa-head").replaceChildren(...head.map((name) => element("span", name === "instruction" ? "text" : "", name)));
    this.byCost = [...lines.keys()].sort((a, b) => costOf(lines[b]) - costOf(lines[a]));
    this.sourceCosts = new Map();
    for (const line of lines) {
      const distinct = new Map(framesOf(line).map((frame) => [frame.join(), frame]));
      for (const [file, number] of distinct.values()) {
        const costs = this.sourceCosts.get(file) ?? new Map();
        this.sourceCosts.set(file, costs.set(number, (costs.get(number) ?? 0) + costOf(line)));
      }
    }
    const options = [...this.sourceCosts.keys()].map((file) => {
      const [path] = this.files[file];
      return Object.assign(new Option(path.split("/").slice(-2).join("/"), `${file}`), { title: path });
    });
    selectById("files").replaceChildren(...options);
    byId("source-pane").hidden = options.length === 0;
    this.file = -1;
    if (options.length > 0) this.showFile(Number(options[0].value));
    this.isa.reset(lines.length);
    this.choose(this.byCost[0]);
  }

  /** @param {number} site */
  chooseSite(site) {
    this.choose(this.kernel.lines.findIndex((line) => typeof line !== "string" && line[0] === site));
    byId("code").scrollIntoView({ block: "nearest" });
  }

  /**
   * Chooses an instruction, and its source line: in the file on show if it has one there.
   * @param {number} index
   */
  choose(index) {
    const frames = framesOf(this.kernel.lines[index]);
    const frame = frames.find(([file]) => file === this.file) ?? frames.at(-1);
    if (frame && frame[0] !== this.file) this.showFile(frame[0]);
    this.chosen = new Set([index]);
    this.chosenSourceLine = frame?.[1] ?? -1;
    this.isa.reveal(index);
    this.source.reveal(this.sourceRows.findIndex(([number]) => number === this.chosenSourceLine));
  }

  /**
   * Chooses all the instructions of a source line, and goes to the costliest.
   * @param {number} number
   */
  chooseSource(number) {
    const isHere = (/** @type {Frame} */ [file, line]) => file === this.file && line === number;
    const found = this.byCost.filter((index) => framesOf(this.kernel.lines[index]).some(isHere));
    this.chosen = new Set(found);
    this.chosenSourceLine = number;
    this.isa.reveal(found[0] ?? -1);
    this.source.draw();
  }

  /**
   * Chooses the next instruction with `wanted` in its address or text, if there is one.
   * @param {string} wanted
   */
  find(wanted) {
    const { lines } = this.kernel;
    const from = [...this.chosen][0] ?? -1;
    for (let step = 1; step <= lines.length; step++) {
      const index = (from + step) % lines.length;
      const line = lines[index];
      const text = typeof line === "string" ? line : `${hex(this.sites[line[0]][0])} ${this.sites[line[0]][1]}`;
      if (text.toLowerCase().includes(wanted)) {
        this.choose(index);
        return true;
      }
    }
    return false;
  }

  /** @param {number} file */
  showFile(file) {
    const [, text, remark] = this.files[file];
    const costs = this.sourceCosts.get(file) ?? new Map();
    const written = text?.replace(/^\uFEFF/, "").split(/\r\n|\r|\n/) ?? [];
    const others = [...costs.keys()].filter((number) => written[number - 1] === undefined);
    const numbers = [...written.keys()].map((index) => index + 1).concat(others);
    const textOf = (/** @type {number} */ number) => (number === 0 ? "(tied to no line)" : (written[number - 1] ?? ""));
    this.sourceRows = numbers.sort((a, b) => a - b).map((number) => [number, textOf(number)]);
    this.mostSourceCost = [...costs.values()].reduce((a, b) => Math.max(a, b), 1);
    this.file = file;
    this.chosenSourceLine = -1;
    selectById("files").value = `${file}`;
    byId("source-note").textContent = remark;
    this.source.reset(this.sourceRows.length);
  }

  /** @param {number} index */
  instructionRow(index) {
    const line = this.kernel.lines[index];
    if (typeof line === "string") return element("div", "row label", element("span", "text", line));
    const [site, , counts] = line;
    const [address, text] = this.sites[site];
    const most = costOf(this.kernel.lines[this.byCost[0]]);
    const row = this.costRow(costOf(line), most, hex(address), text, this.chosen.has(index));
    row.append(...counts.map((count) => element("span", "", grouped(count))));
    row.title = [text, ...framesOf(line).map(([file, number]) => `${this.files[file][0]}:${number}`)].join("\n");
    row.onclick = () => this.choose(index);
    return row;
  }

  /** @param {number} index */
  sourceRow(index) {
    const [number, text] = this.sourceRows[index];
    const cost = this.sourceCosts.get(this.file)?.get(number) ?? 0;
    const row = this.costRow(cost, this.mostSourceCost, `${number}`, text, number === this.chosenSourceLine);
    row.title = text;
    row.onclick = () => this.chooseSource(number);
    return row;
  }

  /**
   * @param {number} cost
   * @param {number} most
   * @param {string} place
   * @param {string} text
   * @param {boolean} isChosen
   */
  costRow(cost, most, place, text, isChosen) {
    const share = element("span", "", cost > 0 ? percent(cost / this.kernel.cost) : "");
    const row = element("div", "row", share, element("span", "", place), element("span", "text", text));
    row.classList.toggle("unused", cost === 0);
    row.classList.toggle("chosen", isChosen);
    row.style.background = heat(cost / most);
    return row;
  }
}
