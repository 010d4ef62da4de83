//! How long each dispatch took, and how full it kept the GPU.
//!
//! A trace has the start and the end of every wave of its shader engines, on all their compute
//! units. So these figures rest on far more waves than those on instructions do, and a trace
//! without instructions has them too.

mod probe;

use rustc_hash::FxHashMap;
use serde::Serialize;
use wavetap_capture::{Capture, Trace};
use wavetap_decode::Generation;

use self::probe::{EngineDispatch, Probe, WaveSums};
use crate::{
    ByLaunch, Engine, Histogram, Kernel, LaunchShape, Measure, Options, Resources, Spread,
    TraceReport,
};

/// The [`Measure`] that gives each kernel's [`Residency`].
#[derive(Debug, Default)]
pub struct Residencies {
    kernels: FxHashMap<Kernel, Sums>,
    /// By input and trace. A dispatch's duration is known once all of its engines are.
    open_traces: FxHashMap<(usize, u64), OpenTrace>,
}

/// One kernel's waves, on all compute units of the traced engines.
#[derive(Clone, Debug, Default)]
pub struct Residency {
    /// From the first wave's start to the last wave's end on the slowest engine, over the
    /// dispatches that were traced from start to end.
    pub duration: Option<Spread>,
    /// The same for each launch shape.
    pub durations_by_launch: Vec<(LaunchShape, Spread)>,
    /// From begin to end, over the waves that were traced whole.
    pub wave_cycles: Option<Spread>,
    /// The same for each kind of wave, the shortest first.
    pub wave_kinds: Vec<Spread>,
    /// The most of its waves that one SIMD held at a time.
    pub peak_waves_per_simd: u32,
    /// The mean, over the time in which a SIMD held any.
    pub mean_waves_per_simd: f64,
    /// The most waves that one SIMD ran in one dispatch, together or in turn.
    pub most_waves_given_to_a_simd: u32,
    /// The mean, over the dispatches that were traced from start to end.
    pub waves_per_dispatch: f64,
    pub tail: Option<Tail>,
    /// What the trace's own tokens say of its launches, if they all say the same.
    pub resources: Option<Resources>,
    /// The processor that it ran on, such as `gfx942`.
    pub target: Option<String>,
    /// The compute units of the whole GPU, if the input says.
    pub gpu_compute_units: Option<u32>,
    /// Whether any of its traces was recorded without instructions.
    pub has_waves_only_trace: bool,
    /// For how long each SIMD held a wave whose instructions were traced, summed over the SIMDs.
    pub(crate) traced_simd_cycles: u64,
    /// The same for whole compute units.
    pub(crate) traced_unit_cycles: u64,
}

/// The end of a dispatch, in which some compute units have run out of work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Tail {
    /// The fraction of the duration after which the first compute unit was done.
    pub start: f64,
    /// The fraction of the duration for which the mean compute unit stood empty at the end.
    pub empty_share: f64,
    /// The most compute units of the traced engines that one dispatch ran on. From gfx10 on, these
    /// are workgroup processors.
    pub used_compute_units: u32,
    /// How many the traced engines have, if the input says.
    pub compute_units: Option<u32>,
}

#[derive(Debug, Default)]
struct Sums {
    waves: WaveSums,
    durations: Histogram,
    durations_by_launch: ByLaunch<Histogram>,
    /// These four are summed over the whole dispatches, so that long ones weigh more in the tail.
    duration_cycles: f64,
    tail_start_cycles: f64,
    empty_cycles: f64,
    dispatched_waves: u64,
    used_compute_units: u32,
    compute_units: Option<u32>,
    target: Option<String>,
    gpu_compute_units: Option<u32>,
    has_waves_only_trace: bool,
}

#[derive(Debug, Default)]
struct OpenTrace {
    /// For each kernel, each engine's dispatches in order.
    kernels: FxHashMap<Kernel, Vec<Vec<EngineDispatch>>>,
    compute_units: Option<u32>,
}

impl Residencies {
    pub fn of(&self, kernel: &Kernel) -> Option<Residency> {
        self.kernels.get(kernel).map(Sums::residency)
    }

    /// Each kernel of which a wave started, by name.
    pub fn all(&self) -> Vec<(Kernel, Residency)> {
        let mut all: Vec<_> =
            self.kernels.iter().map(|(kernel, sums)| (kernel.clone(), sums.residency())).collect();
        all.sort_by_cached_key(|(kernel, _)| kernel.sort_key());
        all
    }

    /// The kernels that were traced without instructions.
    pub(crate) fn waves_only(&self) -> impl Iterator<Item = (&Kernel, Residency)> {
        let kernels = self.kernels.iter().filter(|(_, sums)| sums.has_waves_only_trace);
        kernels.map(|(kernel, sums)| (kernel, sums.residency()))
    }
}

impl Residency {
    /// The median of [`Self::duration`].
    pub fn duration_cycles(&self) -> Option<f64> {
        self.duration.map(|spread| spread.median)
    }

    /// The durations of the dispatches that were launched in `shape`.
    pub fn duration_with(&self, shape: LaunchShape) -> Option<Spread> {
        self.durations_by_launch.iter().find(|(own, _)| *own == shape).map(|&(_, spread)| spread)
    }
}

impl Sums {
    fn residency(&self) -> Residency {
        let (waves, duration) = (&self.waves, self.durations.spread());
        let by_launch = self.durations_by_launch.shapes.iter();
        Residency {
            duration,
            durations_by_launch: by_launch
                .filter_map(|(shape, durations)| Some((*shape, durations.spread()?)))
                .collect(),
            wave_cycles: waves.cycles.spread(),
            wave_kinds: waves.cycles.kinds(),
            peak_waves_per_simd: waves.peak_per_simd,
            mean_waves_per_simd: waves.resident_cycles as f64 / waves.occupied_cycles.max(1) as f64,
            most_waves_given_to_a_simd: waves.most_given_to_a_simd,
            waves_per_dispatch: self.dispatched_waves as f64
                / duration.map_or(1, |spread| spread.samples) as f64,
            tail: duration.map(|_| Tail {
                start: self.tail_start_cycles / self.duration_cycles.max(1.0),
                empty_share: self.empty_cycles / self.duration_cycles.max(1.0),
                used_compute_units: self.used_compute_units,
                compute_units: self.compute_units,
            }),
            resources: if let [only] = waves.resources[..] { Some(only) } else { None },
            target: self.target.clone(),
            gpu_compute_units: self.gpu_compute_units,
            has_waves_only_trace: self.has_waves_only_trace,
            traced_simd_cycles: waves.traced_simd_cycles,
            traced_unit_cycles: waves.traced_unit_cycles,
        }
    }

    /// Adds one dispatch, as each of its `engines` saw it.
    ///
    /// The engines' clocks do not share an origin, so each is taken to begin with its first wave.
    fn add_dispatch(&mut self, engines: &[EngineDispatch], shape: Option<LaunchShape>) {
        if !engines.iter().all(|engine| engine.is_whole) {
            return;
        }
        let Some(duration) = engines.iter().map(|engine| engine.cycles).max() else { return };
        self.durations.add(duration);
        if let Some(durations) = shape.and_then(|shape| self.durations_by_launch.entry(shape)) {
            durations.add(duration);
        }
        let units: u32 = engines.iter().map(|engine| engine.units).sum();
        let unit_ends: f64 = engines.iter().map(|engine| engine.unit_ends as f64).sum();
        let first_end = engines.iter().map(|engine| engine.first_unit_end).min().unwrap_or(0);
        self.duration_cycles += duration as f64;
        self.tail_start_cycles += first_end as f64;
        self.empty_cycles += duration as f64 - unit_ends / f64::from(units.max(1));
        self.dispatched_waves += engines.iter().map(|engine| engine.waves).sum::<u64>();
        self.used_compute_units = self.used_compute_units.max(units);
    }
}

impl Measure for Residencies {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        Probe::new(engine)
    }

    fn absorb(&mut self, probe: Probe) {
        let engine = probe.engine;
        for (kernel, waves, dispatches) in probe.into_kernels() {
            let sums = self.kernels.entry(kernel.clone()).or_default();
            sums.waves.merge(waves);
            sums.has_waves_only_trace |= engine.trace.settings.waves_only;
            if sums.target.is_none() {
                sums.target = target_of(&kernel, engine);
            }
            let gpu = engine.capture.gpus.get(&engine.trace.gpu);
            let compute_units = gpu.map(|gpu| gpu.compute_units).filter(|&units| units > 0);
            sums.gpu_compute_units = sums.gpu_compute_units.max(compute_units);
            let trace = self.open_traces.entry((engine.input, engine.trace.id)).or_default();
            trace.compute_units =
                traced_compute_units(engine.capture, engine.trace, engine.generation);
            if !dispatches.is_empty() {
                trace.kernels.entry(kernel).or_default().push(dispatches);
            }
        }
    }

    fn end_trace(&mut self, capture: &Capture, reports: &[TraceReport], _: &Options) {
        let report = &reports[0];
        let Some(trace) = self.open_traces.remove(&(report.input, report.trace)) else { return };
        let dispatch = report.dispatch.and_then(|id| capture.dispatches.find(id));
        let shape = dispatch.as_deref().and_then(LaunchShape::of);
        for (kernel, engines) in trace.kernels {
            let shape = if kernel.id == report.id { shape } else { None };
            let sums = self.kernels.entry(kernel).or_default();
            sums.compute_units = sums.compute_units.max(trace.compute_units);
            let count = engines[0].len();
            if engines.iter().all(|dispatches| dispatches.len() == count) {
                for index in 0..count {
                    let parts: Vec<_> = engines.iter().map(|all| all[index]).collect();
                    sums.add_dispatch(&parts, shape);
                }
            } else {
                // Small dispatches reach only some engines, and nothing says which belong together.
                for part in engines.into_iter().flatten() {
                    sums.add_dispatch(&[part], shape);
                }
            }
        }
    }
}

fn target_of(kernel: &Kernel, engine: &Engine) -> Option<String> {
    let of_gpu = engine.capture.gpus.get(&engine.trace.gpu).map(|gpu| gpu.target.as_str());
    let of_code = kernel.start.as_ref().and_then(|start| start.image.target());
    of_gpu.filter(|target| !target.is_empty()).or(of_code).map(str::to_owned)
}

/// A lower bound, since the engines of one GPU can differ by a compute unit.
fn traced_compute_units(capture: &Capture, trace: &Trace, generation: Generation) -> Option<u32> {
    let gpu = capture.gpus.get(&trace.gpu)?;
    let mut per_engine = gpu.compute_units.checked_div(gpu.shader_engines)?;
    if generation != Generation::Gfx9 {
        per_engine /= 2;
    }
    per_engine.checked_mul(trace.engines.len() as u32).filter(|&units| units > 0)
}
