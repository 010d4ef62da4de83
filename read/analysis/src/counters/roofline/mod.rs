//! A kernel's operations and bytes in a second, against the most that its GPU can do.

mod operations;
mod peaks;
mod sentence;

use std::fmt;

use serde::Serialize;
use wavetap_hw::Generation;
use wavetap_hw::counters::Figure;

pub use self::operations::Operations;
use self::peaks::Peaks;
pub use self::sentence::Prefixed;
use super::figures::known_figures;
use super::workload::Sums;
use crate::Kernel;

/// The figures of one dispatch. Whatever the counters do not give is `None` or absent.
#[derive(Clone, Debug, Serialize)]
pub struct Roofline {
    pub sentence: String,
    pub duration_ns: f64,
    pub duration_cycles: Option<f64>,
    pub timed_by: TimedBy,
    /// The GPU whose data sheet gave the rates of the peaks.
    pub product: Option<&'static str>,
    /// Floating-point operations, and matrix operations on integers.
    pub flops: Option<f64>,
    /// More than `flops` if packed instructions may be hidden in the counts.
    pub flops_at_most: Option<f64>,
    pub flops_per_second: Option<f64>,
    /// The most for this mixture of operations.
    pub peak_flops_per_second: Option<f64>,
    /// Those that it did.
    pub operations: Vec<Operations>,
    /// From the nearest to the compute units to the farthest.
    pub levels: Vec<Level>,
    pub units: BusyUnits,
    /// The roof to which it comes nearest, of those that were counted.
    pub bound: Option<Roof>,
    /// How much of that roof it reaches.
    pub share: Option<f64>,
    /// The roofs whose counters are missing, wholly or in part.
    pub uncounted: Vec<Roof>,
}

/// A rate that no kernel can exceed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Roof {
    Vector,
    Matrix,
    Lds,
    L1,
    L2,
    Memory,
}

/// Where the duration comes from, from the best source to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TimedBy {
    /// The GPU's time stamps of the dispatch.
    TimeStamps,
    /// The cycles in which it had waves, at the chip's highest clock.
    WaveCycles,
    /// The cycles in which the GPU had work, which include starting and stopping the counters.
    ActiveCycles,
}

/// The traffic at one level of memory.
#[derive(Clone, Debug, Serialize)]
pub struct Level {
    pub level: Roof,
    pub bytes: f64,
    pub bytes_per_second: f64,
    pub peak_bytes_per_second: Option<f64>,
    pub share: Option<f64>,
    pub flops_per_byte: Option<f64>,
}

/// The fraction of the kernel's duration for which the units of each kind were busy, over the whole GPU.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct BusyUnits {
    pub matrix: Option<f64>,
    pub vector: Option<f64>,
    pub scalar: Option<f64>,
    pub lds: Option<f64>,
    /// The address units, which also count as busy while L1 holds them up.
    pub memory: Option<f64>,
}

/// The means of a workload's counters, and the figures that follow from them.
struct Means<'a> {
    sums: &'a Sums,
    figures: Vec<Figure>,
}

impl Roofline {
    /// `None` unless the counts give a duration, and with it a rate or how busy a unit was.
    pub(super) fn new(sums: &Sums, kernel: Option<&Kernel>) -> Option<Self> {
        let figures = known_figures(sums.gpu().map(|gpu| gpu.target), &sums.names());
        let means = Means { sums, figures };
        let peaks = sums.gpu().map(|gpu| Peaks::new(gpu, sums.is_simulated()));
        let mut roofline = Self::timed(&means, peaks.as_ref())?;
        roofline.add_operations(&means, peaks.as_ref(), kernel);
        roofline.add_levels(&means, peaks.as_ref());
        let has_rates = roofline.flops.is_some() || !roofline.levels.is_empty();
        if !has_rates && means.value("KernelCycles").is_none() {
            return None;
        }
        if let Some(cycles) = roofline.duration_cycles {
            roofline.units = means.busy_units(cycles);
        }
        let nearest = roofline.shares().max_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((roof, share)) = nearest.filter(|&(_, share)| share > 0.0) {
            (roofline.bound, roofline.share) = (Some(roof), Some(share));
        }
        roofline.sentence = sentence::of(&roofline);
        Some(roofline)
    }

    pub fn level(&self, level: Roof) -> Option<&Level> {
        self.levels.iter().find(|other| other.level == level)
    }

    /// One that has only its duration.
    fn timed(means: &Means, peaks: Option<&Peaks>) -> Option<Self> {
        let positive = |name| means.value(name).filter(|&cycles| cycles > 0.0);
        let cycles_per_ns = peaks.map(|peaks| peaks.clock_hz / 1e9);
        let wave_cycles = positive("KernelCycles");
        let (timed_by, duration_ns) = match (means.sums.duration_ns(), wave_cycles) {
            (Some(ns), _) => (TimedBy::TimeStamps, ns),
            (None, Some(cycles)) => (TimedBy::WaveCycles, cycles / cycles_per_ns?),
            (None, None) => (TimedBy::ActiveCycles, positive("ActiveCycles")? / cycles_per_ns?),
        };
        Some(Self {
            sentence: String::new(),
            duration_ns,
            duration_cycles: wave_cycles.or(cycles_per_ns.map(|rate| rate * duration_ns)),
            timed_by,
            product: peaks.map(|peaks| peaks.product),
            flops: None,
            flops_at_most: None,
            flops_per_second: None,
            peak_flops_per_second: None,
            operations: Vec::new(),
            levels: Vec::new(),
            units: BusyUnits::default(),
            bound: None,
            share: None,
            uncounted: Vec::new(),
        })
    }

    fn per_second(&self, amount: f64) -> f64 {
        amount * 1e9 / self.duration_ns
    }

    fn add_levels(&mut self, means: &Means, peaks: Option<&Peaks>) {
        let memory = || Some(1024.0 * (means.value("FETCH_SIZE")? + means.value("WRITE_SIZE")?));
        for (level, bytes) in [
            (Roof::Lds, means.value("LdsBytes")),
            (Roof::L1, means.value("L1Bytes")),
            (Roof::L2, means.value("L2Bytes")),
            (Roof::Memory, memory()),
        ] {
            let Some(bytes) = bytes else {
                self.uncounted.push(level);
                continue;
            };
            let mut bytes_per_second = self.per_second(bytes);
            if level == Roof::Memory {
                bytes_per_second = means.memory_bytes_per_second().unwrap_or(bytes_per_second);
            }
            let peak = peaks.and_then(|peaks| peaks.bytes_per_second(level));
            self.levels.push(Level {
                level,
                bytes,
                bytes_per_second,
                peak_bytes_per_second: peak,
                share: peak.map(|peak| bytes_per_second / peak),
                flops_per_byte: self.flops.filter(|_| bytes > 0.0).map(|flops| flops / bytes),
            });
        }
    }

    /// How much of each roof it reaches.
    fn shares(&self) -> impl Iterator<Item = (Roof, f64)> {
        let of_units = [Roof::Vector, Roof::Matrix].map(|unit| (unit, self.share_of_unit(unit)));
        let of_levels = self.levels.iter().filter_map(|level| Some((level.level, level.share?)));
        of_units.into_iter().chain(of_levels)
    }
}

impl Means<'_> {
    /// Of a counter or a figure.
    fn value(&self, name: &str) -> Option<f64> {
        let given = |name: &str| self.sums.mean(name);
        given(name).or_else(|| self.figure(name)?.value(self.sums.gpu(), &given))
    }

    /// A dispatch that finds its data in L2 moves less and ends sooner than one that does not. So
    /// the traffic of memory is held against the duration of the very dispatches that counted it.
    fn memory_bytes_per_second(&self) -> Option<f64> {
        let given = |name: &str| self.sums.per_nanosecond(name);
        let kib = |name| given(name).or_else(|| self.figure(name)?.value(self.sums.gpu(), &given));
        Some(1024.0 * 1e9 * (kib("FETCH_SIZE")? + kib("WRITE_SIZE")?))
    }

    fn figure(&self, name: &str) -> Option<Figure> {
        self.figures.iter().copied().find(|figure| figure.name == name)
    }

    /// AMD's figures are shares of the time for which the counters ran. For a short kernel that is
    /// mostly not the kernel's time, so the same formulas are given the kernel's `cycles` instead.
    fn busy_units(&self, cycles: f64) -> BusyUnits {
        let Some(gpu) = self.sums.gpu() else { return BusyUnits::default() };
        let given = |name: &str| match name {
            "ActiveCycles" => Some(cycles),
            // That of the busiest unit would say little of a GPU that is partly empty.
            "TA_TA_BUSY_max" if gpu.target.generation == Generation::Gfx9 => {
                Some(self.sums.mean("TA_TA_BUSY")? / f64::from(gpu.cu_count))
            }
            _ => self.sums.mean(name),
        };
        let busy = |name| Some((self.figure(name)?.value(Some(gpu), &given)? / 100.0).min(1.0));
        BusyUnits {
            matrix: busy("MfmaUtil"),
            // RDNA's formula counts four SIMDs as one, so it is no fraction.
            vector: busy("VALUBusy").filter(|_| gpu.target.generation == Generation::Gfx9),
            scalar: busy("SALUBusy"),
            lds: busy("LdsUtil"),
            memory: busy("MemUnitBusy"),
        }
    }
}

impl BusyUnits {
    /// Those that are known, each with its name.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        let all = [
            ("matrix", self.matrix),
            ("vector", self.vector),
            ("scalar", self.scalar),
            ("LDS", self.lds),
            ("memory", self.memory),
        ];
        all.into_iter().filter_map(|(name, busy)| Some((name, busy?)))
    }
}

impl fmt::Display for Roof {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Vector => "vector",
            Self::Matrix => "matrix",
            Self::Lds => "LDS",
            Self::L1 => "L1",
            Self::L2 => "L2",
            Self::Memory => "memory",
        })
    }
}
