//! Hardware counters and the figures derived from them, by dispatch and by kernel.

mod figures;
mod roofline;
mod workload;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use wavetap_capture::{Capture, CounterSet, Counts, Dispatch, RecordingError, Shortfall};
use wavetap_decode::{CounterSample, Sink};
use wavetap_hw::Topology;
use wavetap_hw::counters::{Figure, Reduction};

use self::figures::{Figures, plain_name, topology};
pub use self::roofline::{BusyUnits, Level, Operations, Prefixed, Roof, Roofline, TimedBy};
use self::workload::Workloads;
pub use self::workload::{SetDispatches, Source, Workload};
use crate::{
    ByLaunch, Engine, Kernel, KernelId, KernelKey, LaunchShape, Measure, Options, TraceReport,
};

/// Readings of counters, over any number of captures.
///
/// As a [`Measure`], it also sums the samples that gfx9 can put inside a thread trace.
#[derive(Debug, Default)]
pub struct Counters {
    /// With [`Options::sums_only`], just the latest.
    pub readings: Vec<Reading>,
    /// In the order of first appearance.
    pub kernels: Vec<CountedKernel>,
    /// The position in `kernels`. `None` stands for the whole GPU.
    positions: FxHashMap<Option<KernelKey>, usize>,
    /// A number for each counter's name, since thousands of kernels may each have hundreds.
    name_numbers: FxHashMap<String, u32>,
    /// By a kernel's position and launch shape, where each counter stands in that list of summaries.
    rows: FxHashMap<(usize, Option<LaunchShape>), Rows>,
    /// By input and trace that has not ended, the name and the sum of each slot.
    in_trace: BTreeMap<(usize, u64), Vec<(String, u64)>>,
    figures: Figures,
}

/// By the number of a counter's name and whether it is from a trace, the position of its summary.
type Rows = FxHashMap<(u32, bool), u32>;

/// One kernel's counters over its dispatches.
#[derive(Clone, Debug, Serialize)]
pub struct CountedKernel {
    pub id: Option<KernelId>,
    /// The demangled name. `None` stands for the whole GPU.
    pub kernel: Option<String>,
    pub counters: Vec<CounterSummary>,
    /// The same for each launch shape, since a mean over launches of different sizes says little.
    #[serde(serialize_with = "list_launches")]
    pub launches: ByLaunch<Vec<CounterSummary>>,
    workloads: Workloads,
}

impl CountedKernel {
    /// The mean of a counter or of a figure that is shown, over the dispatches that have it.
    pub fn mean(&self, name: &str) -> Option<f64> {
        let is_it = |it: &&CounterSummary| !it.in_trace && plain_name(&it.name) == name;
        Some(self.counters.iter().find(is_it)?.mean)
    }

    /// Its dispatches, joined where they did the same work. The work that took longest is first.
    pub fn workloads(&self) -> Vec<Workload> {
        self.workloads.finish()
    }

    /// `None` for the whole GPU.
    pub fn key(&self) -> Option<KernelKey> {
        Some(KernelKey { id: self.id, name: self.kernel.clone()? })
    }
}

fn list_launches<S: Serializer>(
    launches: &ByLaunch<Vec<CounterSummary>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Launch<'a> {
        #[serde(flatten)]
        shape: &'a LaunchShape,
        counters: &'a [CounterSummary],
    }
    serializer
        .collect_seq(launches.shapes.iter().map(|(shape, counters)| Launch { shape, counters }))
}

/// What one GPU counted during one dispatch, one interval, or one thread trace.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// Which capture it came from, counted from 0.
    pub input: usize,
    pub gpu: u32,
    pub id: Option<KernelId>,
    /// The demangled name.
    pub kernel: Option<String>,
    pub dispatch: Option<u64>,
    pub pid: u32,
    /// Unless it is from inside a trace, the record of that dispatch.
    pub launch: Option<Dispatch>,
    pub span_ns: Option<[u64; 2]>,
    /// It covers only the shader engines that were traced.
    pub in_trace: bool,
    /// What was counted, and then the figures derived from it.
    pub values: Vec<Value>,
    /// How many of `values` the input gave.
    given: usize,
    pub duration_ns: Option<u64>,
    /// Set if sets of counters took turns.
    pub set: Option<CounterSet>,
    /// Counters that were asked for, and that the simulator does not model.
    not_modelled: Vec<String>,
    topology: Option<Topology>,
    is_simulated: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub name: String,
    pub amount: Amount,
    /// Such as `%` or `KiB`. It is empty for a count.
    pub unit: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Amount {
    Count(u64),
    Figure(f64),
}

/// One counter over the readings of one kernel.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CounterSummary {
    pub name: String,
    pub unit: &'static str,
    pub in_trace: bool,
    /// The set that it was counted with, if sets took turns and it was in only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set: Option<u32>,
    pub readings: u64,
    /// `None` for a figure such as a percentage, which cannot be added up.
    pub total: Option<Amount>,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

impl Counters {
    pub fn of(&self, key: &KernelKey) -> Option<&CountedKernel> {
        Some(&self.kernels[*self.positions.get(&Some(key.clone()))?])
    }

    /// The caller fills in the kernel and its launch.
    pub(crate) fn read(&mut self, input: usize, capture: &Capture, counts: &Counts) -> Reading {
        let mut values = Vec::new();
        for (name, count) in &counts.values {
            values.push(Value::new(name.clone(), Amount::Count(*count)));
        }
        for (name, figure) in &counts.figures {
            values.push(Value::new(name.clone(), Amount::Figure(*figure)));
        }
        let (given, topology) = (values.len(), topology(capture, counts.gpu));
        values.extend(self.figures.derive(topology.as_ref(), counts, &values));
        let mut not_modelled = Vec::new();
        for shortfall in &counts.shortfalls {
            if let Shortfall::Recorder(RecordingError::NotModelled { counters }) = shortfall {
                not_modelled.extend_from_slice(counters);
            }
        }
        Reading {
            input,
            gpu: counts.gpu,
            dispatch: counts.dispatch,
            pid: capture.run.pid,
            span_ns: counts.span_ns,
            values,
            given,
            duration_ns: counts.duration_ns,
            set: counts.set.clone(),
            not_modelled,
            topology,
            is_simulated: capture.run.simulated,
            ..Reading::default()
        }
    }

    /// `code` is the reading's kernel, if it has one.
    pub(crate) fn add(&mut self, reading: Reading, code: Option<&Kernel>, options: &Options) {
        let Reading { id, ref kernel, in_trace, .. } = reading;
        let key = kernel.clone().map(|name| KernelKey { id, name });
        let position = *self.positions.entry(key).or_insert_with(|| {
            let (counters, launches) = Default::default();
            let (kernel, workloads) = (kernel.clone(), Workloads::new(code));
            self.kernels.push(CountedKernel { id, kernel, counters, launches, workloads });
            self.kernels.len() - 1
        });
        let set = reading.set.as_ref().map(|set| set.number);
        let names: Vec<u32> = reading.values.iter().map(|it| self.name_number(&it.name)).collect();
        let mut add_to = |summaries: &mut Vec<CounterSummary>, shape| {
            let rows = self.rows.entry((position, shape)).or_default();
            for (value, &name) in reading.values.iter().zip(&names) {
                let row = *rows.entry((name, in_trace)).or_insert_with(|| {
                    summaries.push(CounterSummary::new(value, in_trace, set));
                    summaries.len() as u32 - 1
                });
                summaries[row as usize].add(value.amount, set);
            }
        };
        let counted = &mut self.kernels[position];
        add_to(&mut counted.counters, None);
        if let Some(shape) = reading.launch.as_ref().and_then(LaunchShape::of)
            && let Some(summaries) = counted.launches.entry(shape)
        {
            add_to(summaries, Some(shape));
        }
        if reading.dispatch.is_some() && !in_trace {
            counted.workloads.add(&reading);
        }
        if options.sums_only {
            self.readings.clear();
        }
        self.readings.push(reading);
    }

    fn name_number(&mut self, name: &str) -> u32 {
        if let Some(&number) = self.name_numbers.get(name) {
            return number;
        }
        let number = self.name_numbers.len() as u32;
        self.name_numbers.insert(name.to_owned(), number);
        number
    }
}

impl Reading {
    fn given(&self) -> &[Value] {
        &self.values[..self.given]
    }
}

impl Value {
    fn new(name: String, amount: Amount) -> Self {
        Self { unit: Figure::unit_of(&name).unwrap_or_default(), name, amount }
    }
}

impl Amount {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Count(count) => count as f64,
            Self::Figure(figure) => figure,
        }
    }
}

impl CounterSummary {
    fn new(Value { name, unit, .. }: &Value, in_trace: bool, set: Option<u32>) -> Self {
        let is_sum = unit.is_empty() && Reduction::split(name).1 == Reduction::Sum;
        let total = (is_sum || Figure::adds_up(unit)).then_some(Amount::Count(0));
        Self {
            name: name.clone(),
            unit,
            in_trace,
            set,
            readings: 0,
            total,
            mean: 0.0,
            min: f64::MAX,
            max: 0.0,
        }
    }

    fn add(&mut self, amount: Amount, set: Option<u32>) {
        if self.set != set {
            self.set = None;
        }
        let number = amount.to_f64();
        self.readings += 1;
        self.mean += (number - self.mean) / self.readings as f64;
        (self.min, self.max) = (self.min.min(number), self.max.max(number));
        self.total = match (self.total, amount) {
            (Some(Amount::Count(sum)), Amount::Count(count)) => {
                sum.checked_add(count).map(Amount::Count)
            }
            (Some(sum), _) if !self.unit.is_empty() => Some(Amount::Figure(sum.to_f64() + number)),
            _ => None,
        };
    }
}

pub struct Probe<'a> {
    engine: &'a Engine<'a>,
    sums: Vec<u64>,
}

impl Measure for Counters {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        Probe { engine, sums: Vec::new() }
    }

    fn absorb(&mut self, Probe { engine, mut sums }: Probe) {
        let names = &engine.trace.counters;
        if !names.is_empty() {
            sums.resize(names.len(), 0);
        }
        for (slot, sum) in sums.into_iter().enumerate() {
            let slots = self.in_trace.entry((engine.input, engine.trace.id)).or_default();
            if slot == slots.len() {
                slots.push((names.get(slot).cloned().unwrap_or_else(|| format!("slot {slot}")), 0));
            }
            slots[slot].1 += sum;
        }
    }

    fn end_trace(&mut self, capture: &Capture, reports: &[TraceReport], options: &Options) {
        let TraceReport { input, trace, gpu, dispatch, id, ref kernel, .. } = reports[0];
        let Some(sums) = self.in_trace.remove(&(input, trace)) else { return };
        let values = sums.into_iter().map(|(name, sum)| Value::new(name, Amount::Count(sum)));
        let reading = Reading {
            input,
            gpu,
            id: id.filter(|_| dispatch.is_some()),
            kernel: kernel.clone().filter(|_| dispatch.is_some()),
            dispatch,
            pid: capture.run.pid,
            in_trace: true,
            values: values.collect(),
            ..Reading::default()
        };
        self.add(reading, None, options);
    }
}

impl Sink for Probe<'_> {
    type Wave = ();

    fn counters(&mut self, CounterSample { bank, values, .. }: CounterSample) {
        let first = usize::from(bank) * values.len();
        self.sums.resize(self.sums.len().max(first + values.len()), 0);
        self.sums[first..].iter_mut().zip(values).for_each(|(sum, value)| *sum += u64::from(value));
    }
}
