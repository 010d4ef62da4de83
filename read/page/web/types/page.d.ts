// The script's own types.

/** All that the reader has chosen. An empty string leaves the choice to the page. */
interface State {
  /** On the page of a diff, `before` or nothing. */
  side: string;
  kernel: string;
  tab: string;
  /** The instruction, as `CODE_OBJECT:ADDRESS`. */
  at: string;
  file: string;
  line: string;
  filter: string;
  sort: string;
  /** The table that shows all its rows. */
  all: string;
  engine: string;
  /** The cycles in view, as `FROM-TO`; or `run`, which the timeline replaces by those round a run. */
  zoom: string;
  /** One execution of an instruction, as `WAVE:STEP`. */
  run: string;
}

type Changes = Partial<State>;
type Kernel = import("../data/kernel.js").Kernel;
type Recording = import("../data/recording.js").Recording;

/** The state, with what it names. */
interface Scene {
  state: State;
  recording: Recording;
  /** Undefined if the recording has none, or not the one that the state names. */
  kernel: Kernel | undefined;
  comparison: import("../data/comparison.js").Comparison | null;
}

/** The scene of a tab that shows one kernel. */
type KernelScene = Scene & { kernel: Kernel };

interface Tab {
  name: string;
  title: string;
  isOffered: (scene: Scene) => boolean;
  /** What its sheet holds. The Code tab has panes of its own instead. */
  draw: (scene: Scene) => Content;
}

/** What an element can hold. `false`, null and undefined stand for nothing. */
type Content = Node | string | false | null | undefined | Content[];

/** A number that may not be known. */
type Figure = number | null | undefined;

interface Frame {
  file: string;
  line: number;
}

interface Column<Row> {
  title: string;
  /** What the column is sorted by, if it can be. */
  value?: (row: Row) => Figure | string;
  cell: (row: Row) => Content;
  hint?: string;
  /** The classes of its cells. */
  style?: string;
}

interface TableOptions<Row> {
  name: string;
  rows: Row[];
  columns: Column<Row>[];
  limit?: number;
  className?: string;
  isCurrent?: (row: Row) => boolean;
}

interface ListRows {
  count: number;
  /** The CSS of a row's grid, and of its least width. */
  columns: string;
  width: string;
  head: Content;
  make: (index: number) => HTMLElement;
  /** Shows on a row whether it is chosen. */
  mark: (row: HTMLElement, index: number) => void;
  /** The index of the chosen row, or -1. */
  current: () => number;
  /** `direction` is the way in which the reader moves, in case the row cannot be chosen. */
  choose: (index: number, direction: number, gesture: string) => void;
}

/** A part of a meter. */
interface Stretch {
  fraction: number;
  /** A name in style.css. */
  colour: string;
  /** Other waves worked meanwhile. */
  isOverlapped?: boolean;
  title?: string;
}

/** A row of the listing. One that was only sampled has no hits or cycles. */
interface Instruction extends PlacedText {
  key: string;
  frames: Frame[];
  share: number;
  label?: string;
  hits?: number;
  latency?: number;
  stall?: number;
  idle?: number;
  samples?: number;
}

/** What the state chooses in the Code tab. */
interface Choice {
  instruction: Instruction | undefined;
  /** The chosen instruction, or all those of the chosen source line. */
  related: Set<Instruction>;
  file: string;
  line: number | undefined;
  /** The innermost loop that holds the instruction. */
  loop: Loop | undefined;
}

type SliceSize = "coarse" | "fine";

interface Cycles {
  from: number;
  to: number;
}

/** The waves that one slot held, in order. */
interface Lane {
  cu: number;
  simd: number;
  slot: number;
  waves: TimelineWave[];
}

/** One execution of an instruction. */
interface Step {
  wave: TimelineWave;
  index: number;
  time: number;
  stall: number;
  duration: number;
  site: number;
}

/** All that the timeline is drawn from. */
interface Picture {
  track: import("../timeline/track.js").Track;
  layout: import("../timeline/layout.js").Layout;
  choice: Choice;
  run: Step | null;
  /** The steps in view by chunk, or null while only their slices can be drawn. */
  steps: Map<number, import("../data/steps.js").Steps> | null;
  slices: import("../data/steps.js").Slices | null;
  colour: (name: string) => string;
}

/** A piece of a wave, in the lane that begins at `top`. */
interface LaneStretch {
  piece: Piece;
  steps: import("../data/steps.js").Steps;
  top: number;
}

/** What to mark, by the engine's site. */
interface SiteMarks {
  isChosen: boolean[];
  isInLoop: boolean[];
  startsPass: boolean[];
}
