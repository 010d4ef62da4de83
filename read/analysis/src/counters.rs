//! Hardware counters and the figures derived from them, by dispatch and by kernel.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use wavetap_capture::{Capture, Counts, Dispatch};
use wavetap_decode::{CounterSample, Sink};
use wavetap_hw::counters::Figure;
use wavetap_hw::{Target, Topology};

use crate::{ByLaunch, Engine, KernelId, KernelKey, LaunchShape, Measure, Options, TraceReport};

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
    /// By kernel's position, launch shape, counter and whether it is from a trace, the position of
    /// the counter's summary.
    rows: FxHashMap<(usize, Option<LaunchShape>, String, bool), usize>,
    /// By input and trace that has not ended, the name and the sum of each slot.
    in_trace: BTreeMap<(usize, u64), Vec<(String, u64)>>,
}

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
}

impl CountedKernel {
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
#[derive(Clone, Debug)]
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
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub name: String,
    pub amount: Amount,
    /// `%`, `KiB`, or empty.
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

    pub(crate) fn add(&mut self, reading: Reading, options: &Options) {
        let Reading { id, ref kernel, in_trace, .. } = reading;
        let key = kernel.clone().map(|name| KernelKey { id, name });
        let position = *self.positions.entry(key).or_insert_with(|| {
            let (counters, launches) = Default::default();
            self.kernels.push(CountedKernel { id, kernel: kernel.clone(), counters, launches });
            self.kernels.len() - 1
        });
        let mut add_to = |summaries: &mut Vec<CounterSummary>, shape| {
            for value in &reading.values {
                let key = (position, shape, value.name.clone(), in_trace);
                let row = *self.rows.entry(key).or_insert_with(|| {
                    summaries.push(CounterSummary::new(value, in_trace));
                    summaries.len() - 1
                });
                summaries[row].add(value.amount);
            }
        };
        let counted = &mut self.kernels[position];
        add_to(&mut counted.counters, None);
        if let Some(shape) = reading.launch.as_ref().and_then(LaunchShape::of)
            && let Some(summaries) = counted.launches.entry(shape)
        {
            add_to(summaries, Some(shape));
        }
        if options.sums_only {
            self.readings.clear();
        }
        self.readings.push(reading);
    }
}

impl Reading {
    /// The caller fills in the kernel and its launch.
    pub(crate) fn new(input: usize, capture: &Capture, counts: &Counts) -> Self {
        let Counts { gpu, dispatch, span_ns, .. } = *counts;
        let (pid, values) = (capture.run.pid, values(capture, counts));
        let (id, kernel, launch) = (None, None, None);
        Self { input, gpu, id, kernel, dispatch, pid, launch, span_ns, in_trace: false, values }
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
    fn new(Value { name, unit, .. }: &Value, in_trace: bool) -> Self {
        let total = (*unit != "%").then_some(Amount::Count(0));
        Self {
            name: name.clone(),
            unit,
            in_trace,
            readings: 0,
            total,
            mean: 0.0,
            min: f64::MAX,
            max: 0.0,
        }
    }

    fn add(&mut self, amount: Amount) {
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

/// The counts, then each figure that they are enough for.
fn values(capture: &Capture, counts: &Counts) -> Vec<Value> {
    let counted = counts.values.iter().map(|(name, count)| (name, Amount::Count(*count)));
    let given = counted.chain(counts.figures.iter().map(|(name, x)| (name, Amount::Figure(*x))));
    let mut values: Vec<_> = given.map(|(name, amount)| Value::new(name.clone(), amount)).collect();
    let Some(gpu) = topology(capture, counts.gpu) else { return values };
    for figure in Figure::all(gpu.target) {
        let total =
            |name: &str| Some(values.iter().find(|value| value.name == name)?.amount.to_f64());
        let derived = figure.value(&gpu, total).filter(|_| total(figure.name).is_none());
        values.extend(derived.map(|number| Value::new(figure.name.into(), Amount::Figure(number))));
    }
    values
}

fn topology(capture: &Capture, index: u32) -> Option<Topology> {
    let gpu = capture.gpus.get(&index)?;
    Some(Topology {
        target: gpu.target.parse::<Target>().ok()?,
        xcc_count: gpu.xccs,
        se_count: gpu.shader_engines,
        cu_count: gpu.compute_units,
        // No figure depends on these.
        sa_per_se: 0,
        timestamp_hz: 0,
    })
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
            launch: None,
            span_ns: None,
            in_trace: true,
            values: values.collect(),
        };
        self.add(reading, options);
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
