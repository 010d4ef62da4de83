//! What was traced, and how far it can be trusted.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use wavetap_capture::{Capture, RecordingError, Run, Shortfall, Status, StatusBuilder, Trace};
use wavetap_codeobj::{KernelId, short_name, shorten};

use crate::run::{Decoded, Process};
use crate::{Accesses, Coverage, Kernel, KernelKey, LaunchShape, Options, Titles, WaveCounts};

/// How many kernels and dispatches are named when a filter matches none.
const HINTS: usize = 8;
const LISTED_INCOMPLETE: usize = 20;

/// The traces that an [`Analyzer`](crate::Analyzer) has seen.
#[derive(Debug, Default)]
pub struct Overview {
    /// Some of the timings come from the simulator's model.
    pub simulated: bool,
    /// The processors of the inputs' GPUs, as far as the inputs name them.
    pub(crate) targets: BTreeSet<String>,
    /// The process of each capture, in the order in which they were added.
    pub inputs: Vec<Run>,
    /// With [`Options::sums_only`], just the first few that are not complete.
    pub traces: Vec<TraceReport>,
    /// How many there were, and how many of them are not complete.
    pub trace_count: u64,
    pub incomplete_count: u64,
    pub kernels: FxHashMap<Kernel, Coverage>,
    /// Empty unless [`Options::accesses`] is set.
    pub accesses: Accesses,
    /// What to call the kernels of all traces, samples and counters.
    pub titles: Titles,
    /// Those that decide [`Self::status`], the worst first.
    pub shortfalls: Vec<Shortfall>,
    /// How often the trace unit held the shaders back, which stretches their timings.
    pub trace_stalls: u64,
    /// Traced waves of the runtime's own kernels, which no result includes.
    runtime_waves: u64,
    /// Whether every trace was recorded without instructions, if there is any.
    has_only_waves: Option<bool>,
    /// Whether any selected samples or counts hold data.
    pub(crate) has_other_data: bool,
    pub(crate) deciding: StatusBuilder,
    /// By symbol, since demangling takes longer than decoding a small trace.
    names: FxHashMap<String, String>,
    /// Each kernel that has a [`TraceReport`].
    reported: FxHashMap<KernelKey, Reported>,
    /// Some input has samples, counts or times, and none has a trace.
    has_only_others: Option<bool>,
    /// The first few things that a filter could have matched, and how many there are.
    hints: Vec<String>,
    offered: usize,
}

#[derive(Debug)]
struct Reported {
    /// How many kernels were reported before it.
    order: usize,
    /// Each input that ran it.
    inputs: Vec<(usize, WaveCounts)>,
}

/// One trace of a dispatch, or one kernel of a device-wide trace.
#[derive(Clone, Debug)]
pub struct TraceReport {
    /// Which capture it came from, counted from 0.
    pub input: usize,
    pub trace: u64,
    pub gpu: u32,
    pub dispatch: Option<u64>,
    pub id: Option<KernelId>,
    /// The demangled name, if it is known.
    pub kernel: Option<String>,
    pub wave_counts: WaveCounts,
    /// As recorded, followed by what decoding found.
    pub shortfalls: Vec<Shortfall>,
    /// False for one that is only listed, such as a kernel too small to reach the traced unit.
    pub counts_toward_status: bool,
}

/// The input with the highest of some figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ranking {
    pub input: usize,
    pub highest: u64,
    /// The median among the other inputs.
    pub others: u64,
}

impl Ranking {
    /// `None` for fewer than two inputs.
    pub(crate) fn of(figures: impl Iterator<Item = (usize, u64)>) -> Option<Self> {
        let mut figures: Vec<_> = figures.collect();
        figures.sort_by_key(|&(_, figure)| figure);
        let (input, highest) = figures.pop()?;
        Some(Self { input, highest, others: figures.get(figures.len() / 2)?.1 })
    }
}

impl TraceReport {
    pub fn status(&self) -> Status {
        Status::of(&self.shortfalls)
    }
}

impl Overview {
    /// The worst of the results that count, and `Empty` if none holds data.
    pub fn status(&self) -> Status {
        Status::of(&self.shortfalls)
    }

    /// Each kernel of which there is a trace, whether or not that holds any instruction.
    pub fn reported_kernels(&self) -> impl Iterator<Item = &KernelKey> {
        self.reported.keys()
    }

    /// Sorts kernels in the order of their first traces.
    pub(crate) fn launch_order(&self, kernel: &KernelKey) -> Option<usize> {
        Some(self.reported.get(kernel)?.order)
    }

    /// The input whose waves of `kernel` took longest on average, if several ran it.
    pub fn slowest(&self, kernel: &KernelKey) -> Option<Ranking> {
        let inputs = &self.reported.get(kernel)?.inputs;
        let ran = inputs.iter().filter(|(_, wave_counts)| wave_counts.detailed_waves > 0);
        Ranking::of(
            ran.map(|&(input, wave_counts)| {
                (input, wave_counts.cycles / wave_counts.detailed_waves)
            }),
        )
    }

    /// What to call an input: its rank, or else its process id.
    pub fn label(&self, input: usize) -> String {
        self.inputs[input].label(input)
    }

    pub(crate) fn begin_input(&mut self, capture: &Capture, options: &Options) -> usize {
        self.simulated |= capture.run.simulated;
        let named = capture.gpus.values().filter(|gpu| !gpu.target.is_empty());
        self.targets.extend(named.map(|gpu| gpu.target.clone()));
        self.deciding.set_input(capture.name.as_deref());
        for shortfall in &capture.shortfalls {
            self.deciding.add(shortfall);
        }
        if options.kernel.is_some() || options.dispatch.is_some() {
            let traced = capture.current_traces().map(|trace| trace.dispatch);
            let counted = capture.counts.stream().map(|counts| counts.dispatch);
            let mut ids: Vec<_> = traced.chain(counted).collect();
            ids.sort_unstable();
            ids.dedup();
            for id in ids {
                let name = || Some(shorten(&short_name(capture.dispatches.find(id?)?.symbol()?)));
                self.offer(|| match (id, name()) {
                    (Some(id), Some(name)) => format!("dispatch {id} of {name}"),
                    (Some(id), None) => format!("dispatch {id}"),
                    (None, _) => "results for the whole GPU".into(),
                });
            }
        }
        if !capture.traces.is_empty() {
            self.has_only_others = Some(false);
        } else if !capture.samples.is_empty()
            || !capture.counts.is_empty()
            || !capture.times.is_empty()
            || capture.timed_kernels.values().any(|kernel| !kernel.totals.is_empty())
        {
            self.has_only_others.get_or_insert(true);
        }
        self.inputs.push(capture.run.clone());
        self.inputs.len() - 1
    }

    pub(crate) fn add_accesses(&mut self, process: &Process, options: &Options) {
        if options.accesses
            && process.capture.run.simulated
            && let Some(shortfall) = self.accesses.add(process, options)
        {
            self.deciding.add(&shortfall);
        }
    }

    /// Adds a trace to the sums, and gives its reports: none if it holds only other kernels.
    pub(crate) fn add_trace(
        &mut self,
        trace: &Trace,
        Decoded { dispatch, kernel: dispatched, testimonies, unplaced }: Decoded,
        options: &Options,
    ) -> Vec<TraceReport> {
        let (mut by_kernel, mut total) =
            (FxHashMap::<Kernel, WaveCounts>::default(), WaveCounts::default());
        let (mut shortfalls, mut traced_cu) = (trace.shortfalls.clone(), None);
        for testimony in testimonies {
            for (kernel, wave_counts) in testimony.kernels {
                *by_kernel.entry(kernel).or_default() += wave_counts;
                total += wave_counts;
            }
            shortfalls.extend(testimony.shortfalls.into_iter().filter(|s| !follows(s, trace)));
            traced_cu = traced_cu.or(testimony.traced_cu);
            self.trace_stalls += testimony.trace_stalls;
            self.runtime_waves += testimony.runtime_waves;
        }
        let dispatch = dispatch.as_ref();
        if options.kernel.is_some() && dispatched.is_none() && by_kernel.is_empty() {
            // Unless it is damaged, it is known to hold only other kernels.
            for shortfall in shortfalls.iter().filter(|s| s.status() != Status::Empty) {
                self.deciding.add(shortfall);
            }
            return Vec::new();
        }
        *self.has_only_waves.get_or_insert(true) &= trace.settings.waves_only;
        let mut kernels: Vec<_> = by_kernel.into_iter().collect();
        kernels.sort_by_cached_key(|(kernel, wave_counts)| {
            (std::cmp::Reverse((wave_counts.instructions, wave_counts.started)), kernel.sort_key())
        });
        let main = kernels.iter().position(|(kernel, _)| {
            dispatched.as_ref().is_none_or(|dispatched| dispatched.symbol == kernel.symbol)
        });
        for (index, (kernel, wave_counts)) in kernels.iter().enumerate() {
            let dispatch = dispatch.filter(|_| main == Some(index));
            self.kernels.entry(kernel.clone()).or_default().add(kernel, *wave_counts, dispatch);
            self.name(kernel, dispatch.and_then(LaunchShape::of));
        }

        let is_filtered = options.kernel.is_some() || options.dispatch.is_some();
        let asked_for = is_filtered && trace.dispatch.is_some();
        let mut report = |kernel: Option<&Kernel>, wave_counts: WaveCounts| {
            let mut shortfalls = shortfalls.clone();
            let is_whole = trace.settings.waves_only && wave_counts.started > 0;
            let only_empty = !is_whole && judge(&mut shortfalls, wave_counts, &unplaced, traced_cu);
            TraceReport {
                input: self.inputs.len() - 1,
                trace: trace.id,
                gpu: trace.gpu,
                dispatch: trace.dispatch,
                id: kernel.and_then(|kernel| kernel.id),
                kernel: kernel.map(|kernel| self.name(kernel, dispatch.and_then(LaunchShape::of))),
                wave_counts,
                counts_toward_status: Status::of(&shortfalls) != Status::Empty
                    || asked_for
                    || trace.counts_toward_status && (trace.kernel_named || !only_empty),
                shortfalls,
            }
        };
        if trace.dispatch.is_some() || kernels.is_empty() {
            // The waves show which code ran, where the dispatch may give only a name.
            vec![report(main.map(|index| &kernels[index].0).or(dispatched.as_ref()), total)]
        } else {
            kernels.iter().map(|(kernel, wave_counts)| report(Some(kernel), *wave_counts)).collect()
        }
    }

    /// Gives the kernel's demangled name, and notes it among the titles.
    fn name(&mut self, kernel: &Kernel, shape: Option<LaunchShape>) -> String {
        let name = self.names.entry(kernel.symbol.clone()).or_insert_with(|| kernel.name());
        self.titles.add(name, kernel, shape);
        name.clone()
    }

    pub(crate) fn list(&mut self, reports: Vec<TraceReport>, options: &Options) {
        for report in reports {
            self.deciding.add_result(report.counts_toward_status, &report.shortfalls);
            if let Some(name) = &report.kernel {
                let key = KernelKey { id: report.id, name: name.clone() };
                let new = Reported { order: self.reported.len(), inputs: Vec::new() };
                let inputs = &mut self.reported.entry(key).or_insert(new).inputs;
                match inputs.last_mut() {
                    Some((input, wave_counts)) if *input == report.input => {
                        *wave_counts += report.wave_counts
                    }
                    _ => inputs.push((report.input, report.wave_counts)),
                }
            }
            let is_incomplete = report.status() != Status::Complete;
            self.trace_count += 1;
            self.incomplete_count += u64::from(is_incomplete);
            if !options.sums_only || is_incomplete && self.traces.len() < LISTED_INCOMPLETE {
                self.traces.push(report);
            }
        }
    }

    pub(crate) fn offer(&mut self, describe: impl FnOnce() -> String) {
        self.hints.extend((self.offered < HINTS).then(describe));
        self.offered += 1;
    }

    pub(crate) fn add_other(&mut self, counts_toward_status: bool, shortfalls: &[Shortfall]) {
        if !shortfalls.is_empty() {
            self.deciding.add_result(counts_toward_status, shortfalls);
        }
    }

    pub(crate) fn finish(mut self, options: &Options) -> Self {
        let joined: FxHashSet<_> =
            self.kernels.keys().filter_map(|traced| self.accesses.simulated_as(traced)).collect();
        for kernel in self.accesses.kernels() {
            // Beside a real listing of the same code, it would pass for another variant.
            if !joined.contains(kernel) {
                self.titles.add(&kernel.name(), kernel, None);
            }
        }
        self.titles.finish();
        let mut deciding = std::mem::take(&mut self.deciding);
        deciding.set_input(None);
        if self.runtime_waves > 0 && options.kernel.is_none() {
            deciding.add(&Shortfall::RuntimeWaves { waves: self.runtime_waves });
        }
        if self.has_other_data {
            deciding.add_result(true, &[]);
        }
        let absence = if self.trace_count == 0 && self.offered > 0 {
            self.no_match(options)
        } else if self.has_only_others == Some(true) {
            Shortfall::NotRecorded { what: "thread trace".into(), option: "`trace`".into() }
        } else {
            Shortfall::NoData
        };
        self.shortfalls = deciding.finish_or(absence);
        self
    }

    /// Says that the inputs hold none of `what`, unless a better reason is already known.
    pub fn explain_absence(&mut self, what: &str, option: &str) {
        let mut deciding = StatusBuilder::default();
        for shortfall in &self.shortfalls {
            if !matches!(shortfall, Shortfall::NoData | Shortfall::NotRecorded { .. }) {
                deciding.add(shortfall);
            }
        }
        let absence = Shortfall::NotRecorded { what: what.into(), option: option.into() };
        self.shortfalls = deciding.finish_or(absence);
    }

    /// Adds what one view finds lacking, and keeps the worst first.
    pub fn add_shortfall(&mut self, shortfall: Shortfall) {
        let place = self.shortfalls.partition_point(|other| other.status() >= shortfall.status());
        self.shortfalls.insert(place, shortfall);
    }

    /// For a result that is made of instructions: says so if no trace recorded them.
    pub fn require_instructions(&mut self) {
        if self.has_only_waves == Some(true) {
            self.explain_absence("instructions, only waves", "`trace` and without `waves_only`");
        }
    }

    fn no_match(&self, options: &Options) -> Shortfall {
        let kernel = options.kernel.iter().map(|it| format!("`kernel={}`", shorten(it.as_str())));
        let dispatch = options.dispatch.iter().map(|id| format!("`dispatch_id={id}`"));
        let filter = kernel.chain(dispatch).collect::<Vec<_>>().join(" ");
        let more = self.offered.checked_sub(HINTS).filter(|&more| more > 0);
        let more = more.map_or(String::new(), |more| format!(", and {more} more"));
        Shortfall::NoMatch { filter, available: self.hints.join(", ") + &more }
    }
}

/// Whether the recorder has already given the cause of what decoding found.
fn follows(found: &Shortfall, trace: &Trace) -> bool {
    let (Shortfall::WavesCut { engine } | Shortfall::BadTokens { engine, .. }) = found else {
        return false;
    };
    trace.shortfalls.iter().any(|recorded| {
        matches!(recorded, Shortfall::BufferFull { engine: at, .. }
            | Shortfall::EngineCut { engine: at } if at == engine)
    })
}

/// Adds what `wave_counts` shows to be lacking, and says whether the only fault is that it is empty.
fn judge(
    shortfalls: &mut Vec<Shortfall>,
    wave_counts: WaveCounts,
    unplaced: &[Shortfall],
    traced_cu: Option<u8>,
) -> bool {
    let WaveCounts { started, waves, instructions, unresolved, .. } = wave_counts;
    if instructions == 0 && Status::of(&*shortfalls) == Status::Complete {
        shortfalls.push(match (started, waves, traced_cu) {
            (_, 1.., _) => Shortfall::NoInstructions,
            (1.., _, Some(unit)) => {
                RecordingError::MissedUnit { unit: unit.into(), busy: Vec::new() }.into()
            }
            _ => Shortfall::NoWaves,
        });
        return true;
    }
    if unresolved > 0 {
        shortfalls.extend_from_slice(&unplaced[..unplaced.len().min(HINTS)]);
        if Status::of(&*shortfalls) == Status::Complete {
            shortfalls.push(Shortfall::Unresolved { unresolved, instructions });
        }
    }
    false
}
