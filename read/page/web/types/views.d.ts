// The JSON of the views, as far as the page reads it. It is what `wavetap report --format json`
// gives, except that `kernel` is a number: see `src/json.rs`.

interface KernelKey {
  id: string | null;
  /** A position among the page's names. */
  kernel: number | null;
}

/** An instruction. One from rocprofv3's table of samples has no address. */
interface Place {
  code_object: number | null;
  vaddr: number | null;
}

interface PlacedText extends Place {
  text: string;
  source: string;
}

interface Verdict {
  status: "complete" | "truncated" | "empty" | "invalid";
  notes: string[];
  shortfalls: { input: string | null; status: string; reason: string; remedy: string }[];
  simulated: boolean;
}

interface Spread {
  min: number;
  p10: number;
  median: number;
  p90: number;
  max: number;
}

interface LaunchShape {
  grid?: number[] | null;
  workgroup?: number[] | null;
  lds_bytes?: number | null;
}

interface RankedKernel extends KernelKey {
  share: number | null;
  dispatches: number | null;
  total_ns: number | null;
  median_ns: number | null;
  min_ns: number | null;
  max_ns: number | null;
  traces: number | null;
  duration_cycles: number | null;
  samples: number | null;
  launches: (LaunchShape & { dispatches: number; median_ns: number | null })[];
}

type Units = Record<"matrix" | "vector" | "scalar" | "lds" | "memory", number | null>;

interface Cost extends Place {
  kind: string;
  name: string;
  cycles: number;
  share: number;
  /** The fraction of this cost in which the SIMD worked for another wave. */
  hidden: number;
  /** These are of its costliest instruction, and absent if it has none. */
  source?: string;
  text?: string;
}

interface KernelSummary extends KernelKey {
  verdict: string;
  /** A unit, a kind of cost, or something else that the verdict blames. */
  limiter: string;
  /** The first is the verdict. */
  sentences: string[];
  duration_cycles: number | null;
  costs: Cost[];
  units: Units;
  measured_waves_per_simd: number;
  mean_waves_per_simd: number;
  occupancy: { max_waves_per_simd: number } | null;
  traced_waves: number;
  hotspots: (PlacedText & { share: number; hits: number; stall: number })[];
}

interface Advice extends KernelKey, PlacedText {
  kind: string;
  title: string;
  certainty: "shown" | "suspected";
  related: PlacedText[];
  evidence: string;
  fix_hip: string;
  fix_triton: string;
  gain: number;
}

interface SourceLine extends KernelKey {
  source: string;
  function: string | null;
  label: string | null;
  text: string | null;
  share: number;
  hits: number | null;
  waited_for: number | null;
  samples?: number | null;
  costs: { kind: string; share: number }[];
}

interface TracedInstruction extends KernelKey, PlacedText {
  /** The function or the assembly label that begins here. */
  label?: string;
  share: number;
  hits: number;
  latency: number;
  stall: number;
  idle: number;
  samples?: number;
}

interface CycleSums {
  hits: number;
  issue: number;
  stall: number;
  idle: number;
}

interface CodePart extends CycleSums {
  share: number;
  classes: Record<string, CycleSums>;
}

interface Loop extends KernelKey, CodePart {
  code_object: number;
  start: number;
  end: number;
  /** Where a pass begins. */
  header: number;
  depth: number;
  source: string;
  entries: number;
  iterations: number;
  cycles_per_iteration: number | null;
  spread: Spread | null;
  matrix_use: number;
  matrix_use_by_simd: Record<string, number>;
}

interface Stall extends KernelKey, PlacedText {
  hits: number;
  stall: number;
  share: number;
  /** In cycles. */
  hidden: number;
}

interface Wait extends Stall {
  causes: (PlacedText & { stall: number })[];
}

interface Barrier extends Stall {
  releases: number;
  last: { engine: number; simd: number; slot: number; releases: number; held_up: number } | null;
}

interface WaveRow extends KernelKey {
  input: number;
  gpu: number;
  dispatch: number | null;
  engine: number;
  wave: number;
  cu: number;
  simd: number;
  slot: number;
  begin: number;
  end: number;
  instructions: number;
  unresolved: number;
  latency: number;
  stall: number;
  idle: number;
  cut: boolean;
}

interface Samples extends KernelKey {
  samples: number;
  active_lanes: number | null;
  issued?: Record<string, number>;
  stalled?: Record<string, number>;
}

interface CounterSummary {
  name: string;
  unit: string;
  in_trace: boolean;
  readings: number;
  total: number | null;
  mean: number;
  min: number;
  max: number;
}

interface RoofLevel {
  level: string;
  bytes: number | null;
  bytes_per_second: number | null;
  peak_bytes_per_second: number | null;
  share: number | null;
  flops_per_byte: number | null;
}

interface Roofline {
  sentence: string;
  flops_per_second: number | null;
  peak_flops_per_second: number | null;
  operations: {
    unit: string;
    format: string;
    count: number;
    per_second: number;
    peak_per_second: number | null;
  }[];
  levels: RoofLevel[];
  units: Units;
}

interface Workload extends LaunchShape {
  dispatches: number;
  notes: string[];
  roofline: Roofline | null;
}

interface CountedKernel extends KernelKey {
  counters: CounterSummary[];
  launches: (LaunchShape & { counters: CounterSummary[] })[];
  workloads: Workload[];
}

interface Access extends KernelKey, PlacedText {
  space: string;
  actual: number;
  ideal: number;
  active_lanes: number;
  collisions: number;
  l1_hit_rate: number | null;
  l2_hit_rate: number | null;
  cost: { share: number } | null;
}

interface FaultLine {
  vaddr: number;
  text: string;
  source: string;
}

interface FaultSite extends KernelKey {
  stop: string;
  access: string | null;
  vaddr: number | null;
  stack_overflow: { used_bytes: number; size_bytes: number } | null;
  causes: FaultLine[];
  callers: FaultLine[];
  disassembly: FaultLine[];
  waves: {
    gpu: number;
    dispatch: number | null;
    workgroup: number[] | null;
    wave_in_group: number | null;

    exec: string;
  }[];
}

interface FaultLaunch extends KernelKey, LaunchShape {
  dispatch: number | null;
}

interface FaultProcess {
  rank: number | null;
  faults: {
    gpu: number;
    reason: string;
    allocation: { text: string } | null;
    refused: FaultLaunch | null;
    candidates: FaultLaunch[];
  }[];
  sites: FaultSite[];
  innocent_waves: number;
  missing: string[];
}

/** A figure before, and the same after. */
type Pair = [before: number | null, after: number | null];

interface InstructionChange {
  vaddr: Pair;
  text: string;
  source: string;
  duration_cycles: Pair;
}

interface KernelDiff extends KernelKey {
  id_before: string | null;
  duration_cycles: Pair | null;
  duration_ns: Pair | null;
  change: number | null;
  noise: number | null;
  verdict: "faster" | "slower" | "no_clear_change" | null;
  sentences: string[];
  notes: string[];
  costs: { kind: string; name: string; share: Pair; duration_cycles: Pair }[];
  loops: {
    start: Pair;
    source: string;
    iterations_per_wave: Pair;
    cycles_per_iteration: Pair;
    duration_cycles: Pair;
  }[];
  lines: { source: string; duration_cycles: Pair }[];
  instructions: InstructionChange[];
  counters: { name: string; unit: string; mean: Pair }[];
}

interface Diff extends Verdict {
  obstacles: string[];
  kernels: KernelDiff[];
  unchanged: number;
  not_compared: (KernelKey & { why: string })[];
}

/** The rows of each list that holds kernels' numbers, by view and list. */
interface Lists {
  "kernels.kernels": RankedKernel;
  "summary.kernels": KernelSummary;
  "summary.waves_only": KernelKey & { sentences: string[] };
  "advice.advice": Advice;
  "lines.lines": SourceLine;
  "instructions.instructions": TracedInstruction;
  "loops.loops": Loop;
  "loops.kernels": KernelKey & Record<"prologue" | "epilogue" | "called", CodePart>;
  "waits.waits": Wait;
  "waits.barriers": Barrier;
  "waves.waves": WaveRow;
  "samples.kernels": Samples;
  "samples.lines": Samples & { source: string };
  "samples.instructions": Samples & PlacedText;
  "counters.kernels": CountedKernel;
  "accesses.accesses": Access;
}
