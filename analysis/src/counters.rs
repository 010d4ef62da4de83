//! Hardware counters and the figures derived from them, by dispatch and by kernel.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use wavetap_capture::{Capture, Counts, Dispatch, Status};
use wavetap_codeobj::demangle;
use wavetap_decode::{CounterSample, Sink};
use wavetap_hw::counters::Figure;
use wavetap_hw::{Target, Topology};

use crate::{Engine, Measure, Options, Overview};

/// Readings of counters, over any number of captures.
///
/// As a [`Measure`], it also sums the samples that gfx9 can put inside a thread trace.
#[derive(Debug, Default)]
pub struct Counters {
    /// Those from outside traces.
    pub readings: Vec<Reading>,
    /// By input and trace, the name and the sum of each slot.
    in_trace: BTreeMap<(usize, u64), Vec<(String, u64)>>,
}

/// What one GPU counted during one dispatch, one interval, or one thread trace.
#[derive(Clone, Debug)]
pub struct Reading {
    /// Which capture it came from, counted from 0.
    pub input: usize,
    pub gpu: u32,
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
    pub(crate) fn add(&mut self, input: usize, capture: &Capture, options: &Options) {
        for counts in options.counts(capture) {
            // Its numbers are known to be wrong, and the overview says why.
            if Status::of(&counts.shortfalls) != Status::Invalid {
                let dispatch = counts.dispatch.and_then(|id| capture.dispatches.get(&id));
                self.readings.push(Reading {
                    input,
                    gpu: counts.gpu,
                    kernel: dispatch.and_then(Dispatch::symbol).map(demangle),
                    dispatch: counts.dispatch,
                    pid: capture.run.pid,
                    launch: dispatch.cloned(),
                    span_ns: counts.span_ns,
                    in_trace: false,
                    values: values(capture, counts),
                });
            }
        }
    }

    /// All readings. `overview` comes from the same analyzer.
    pub fn finish(mut self, overview: &Overview) -> Vec<Reading> {
        for trace in &overview.traces {
            let Some(sums) = self.in_trace.remove(&(trace.input, trace.trace)) else { continue };
            let values = sums.into_iter().map(|(name, sum)| Value::new(name, Amount::Count(sum)));
            self.readings.push(Reading {
                input: trace.input,
                gpu: trace.gpu,
                kernel: trace.kernel.clone().filter(|_| trace.dispatch.is_some()),
                dispatch: trace.dispatch,
                pid: overview.inputs[trace.input].pid,
                launch: None,
                span_ns: None,
                in_trace: true,
                values: values.collect(),
            });
        }
        self.readings
    }
}

impl Reading {
    /// Each kernel's counters, in the order of first appearance. `None` stands for the whole GPU.
    pub fn by_kernel(readings: &[Self]) -> Vec<(Option<&str>, Vec<CounterSummary>)> {
        let (mut kernels, mut positions) =
            (Vec::<(_, Vec<CounterSummary>)>::new(), FxHashMap::default());
        let mut rows = FxHashMap::default();
        for reading in readings {
            let kernel = reading.kernel.as_deref();
            let position = *positions.entry(kernel).or_insert_with(|| {
                kernels.push((kernel, Vec::new()));
                kernels.len() - 1
            });
            let summaries = &mut kernels[position].1;
            for value in &reading.values {
                let row =
                    *rows.entry((position, &value.name, reading.in_trace)).or_insert_with(|| {
                        summaries.push(CounterSummary::new(value, reading.in_trace));
                        summaries.len() - 1
                    });
                summaries[row].add(value.amount);
            }
        }
        kernels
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
}

impl Sink for Probe<'_> {
    type Wave = ();

    fn counters(&mut self, CounterSample { bank, values, .. }: CounterSample) {
        let first = usize::from(bank) * values.len();
        self.sums.resize(self.sums.len().max(first + values.len()), 0);
        self.sums[first..].iter_mut().zip(values).for_each(|(sum, value)| *sum += u64::from(value));
    }
}
