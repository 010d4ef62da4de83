// The blocks of data that only the page has. The id of each begins with its recording's side.

type Side = "only" | "before" | "after";

/** A recording's blocks by name. Those of the views are absent if they have nothing to say. */
interface Blocks {
  run: Run;
  files: SourceFile[];
  timelines: { engines: EngineEntry[]; sites: [code_object: number, vaddr: number][] };
  kernels: { ranked_by: string; remarks: string[]; total_ns: number | null; kernels: RankedKernel[] };
  summary: { trace_stalls: number };
  advice: unknown;
  lines: unknown;
  instructions: unknown;
  loops: unknown;
  waits: unknown;
  waves: unknown;
  samples: { valid: number; invalid: number; lost: number };
  counters: unknown;
  accesses: unknown;
  fault: Verdict & { processes: FaultProcess[] };
}

/** From `src/recording.rs`. */
interface Run extends Verdict {
  command: string | null;
  /** What the timelines leave out. */
  timeline_note: string | null;
  kernels: KernelEntry[];
}

interface KernelEntry extends KernelKey {
  /** Short, with what tells it from other kernels of its name. */
  title: string;
  /** The source files of the instructions that it ran, with their positions in `files`. */
  files: { title: string; number: number }[];
}

interface SourceFile {
  text: string | null;
  remark: string | null;
}

/** From `src/timeline/mod.rs`. */
interface EngineEntry {
  /** Counted from 1, as `input` is in the view of waves. */
  process: number;
  rank: number | null;
  gpu: number;
  trace: number;
  dispatch: number | null;
  engine: number;
  steps: number;
  kernels: KernelKey[];
}

interface EngineBlock {
  waves: TimelineWave[];
  /** For each site of the engine, its position in the `sites` of `timelines`. */
  sites: (number | null)[];
  occupancy: [time: number, waves: number][];
  coarse_chunks: number;
  fine_chunks: number;
}

/** From `src/timeline/measure.rs`. */
interface TimelineWave {
  begin: number;
  end: number;
  cu: number;
  simd: number;
  slot: number;
  /** A position in its engine's `kernels`. */
  owner: number;
  is_cut: boolean;
  pieces: Piece[];
  /** Added by `Engine`: its position among the engine's waves. */
  number: number;
}

interface Piece {
  begin: number;
  steps: number;
  chunk: number;
  offset: number;
  /** These three are added by `Engine`. */
  wave: TimelineWave;
  firstStep: number;
  end: number;
}
