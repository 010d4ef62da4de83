// The blocks of data that the exporter embeds in the page.

/** An instruction's address and text. Everything else names one by its position among these. */
type Site = [address: number | null, text: string];

type Frame = [file: number, line: number];

type InstructionLine = [site: number, cost: number, counts: number[], frames: Frame[]];

type SourceFile = [path: string, text: string | null, remark: string];

interface Kernel {
  /** Short, with what tells it from other kernels of its name. */
  title: string;
  /** Whole. */
  name: string;
  /** What the timelines call it. */
  label: string;
  /** Its cycles, or its samples. */
  cost: number;
  sampled: boolean;
  columns: string[];
  sentences: string[];
  /** A string is the label of a function. */
  lines: (InstructionLine | string)[];
  loops: Loop[];
  waits: Wait[];
}

interface Loop {
  site: number;
  end: number;
  depth: number;
  source: string;
  iterations: number;
  median: number | null;
  cycles: number;
  stall: number;
  matrix: number | null;
}

interface Wait {
  site: number;
  hits: number;
  stall: number;
  causes: [site: number, stall: number][];
}

type Counter = [name: string, unit: string, inTrace: boolean, readings: number, total: number | null, mean: number, min: number, max: number];

/** The counters of one kernel, or of the whole GPU. */
type Counters = [title: string, counters: Counter[]];

type EngineName = [trace: string, engine: number, instructions: number];

interface Engine {
  /** Their labels. */
  kernels: string[];
  /** The page's site for each of the engine's own. */
  sites: (number | null)[];
  waves: [begin: number, end: number, cu: number, simd: number, slot: number, kernel: number, instructions: number][];
  occupancy: [time: number, waves: number][];
}

interface Run {
  command: string | null;
  status: string;
  simulated: boolean;
  notes: string[];
}
