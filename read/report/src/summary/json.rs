//! The summary as JSON.

use serde::Serialize;
use wavetap_analysis::{
    Cost, CostKind, CountedKernel, Coverage, Kernel, KernelKey, LaunchShape, Limiter, Occupancy,
    OccupancyCause, Profile, Residency, Spills, Spread, Summary, Tail, Units, WavesOnly,
};

use super::Findings;
use crate::{InstructionJson, Sums, kernels, samples};

#[derive(Serialize)]
pub struct Body<'a> {
    trace_stalls: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    ranking: Option<kernels::Body<'a>>,
    kernels: Vec<TracedKernel<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waves_only: Vec<WavesOnlyKernel<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<samples::Body>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    counters: &'a [CountedKernel],
}

#[derive(Serialize)]
struct TracedKernel<'a> {
    #[serde(flatten)]
    kernel: KernelKey,
    verdict: String,
    limiter: Limiter,
    #[serde(flatten)]
    dispatches: Dispatches,
    wave_time: u64,
    costs: Vec<CostJson>,
    advice: Vec<crate::advice::Item>,
    units: Units,
    occupancy_cause: OccupancyCause,
    spills: Spills,
    traces: u64,
    traced_waves: u64,
    started_waves: u64,
    launched_waves: Option<u64>,
    #[serde(flatten)]
    sums: Sums,
    wave_cycles: Option<Spread>,
    wave_kinds: &'a [Spread],
    sentences: Vec<String>,
    hotspots: Vec<Hotspot>,
}

#[derive(Serialize)]
struct WavesOnlyKernel<'a> {
    #[serde(flatten)]
    kernel: KernelKey,
    #[serde(flatten)]
    dispatches: Dispatches,
    peak_waves_per_simd: u32,
    wave_cycles: Option<Spread>,
    wave_kinds: &'a [Spread],
    sentences: Vec<String>,
}

/// What the starts and ends of a kernel's waves say.
#[derive(Serialize)]
struct Dispatches {
    duration_cycles: Option<f64>,
    duration_spread: Option<Spread>,
    measured_waves_per_simd: u32,
    mean_waves_per_simd: f64,
    /// Null if it differs between the launches.
    occupancy: Option<Occupancy>,
    tail: Option<Tail>,
    launches: Vec<Launch>,
}

/// The traces of one kernel with one launch shape.
#[derive(Serialize)]
struct Launch {
    #[serde(flatten)]
    shape: LaunchShape,
    traces: u64,
    duration_cycles: Option<f64>,
    mean_wave_cycles: Option<u64>,
    occupancy: Option<Occupancy>,
}

#[derive(Serialize)]
struct CostJson {
    kind: CostKind,
    name: &'static str,
    cycles: u64,
    share: f64,
    /// As a fraction of this cost.
    hidden: f64,
    /// Where most of it arises, the share of wave time that it has there, and the costliest
    /// instruction there.
    place: Option<String>,
    place_share: Option<f64>,
    #[serde(flatten)]
    instruction: Option<InstructionJson>,
}

#[derive(Serialize)]
struct Hotspot {
    #[serde(flatten)]
    place: InstructionJson,
    #[serde(flatten)]
    sums: Sums,
    share: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<u64>,
}

impl<'a> Body<'a> {
    /// Each kernel gets its `top` costliest instructions.
    pub fn new(found: &'a Findings, top: usize) -> Self {
        let Findings { overview, ranking, summaries, waves_only, samples, counters } = found;
        Self {
            trace_stalls: overview.trace_stalls,
            ranking: kernels::heads_summary(ranking).then(|| kernels::Body::new(ranking, overview)),
            kernels: summaries.iter().map(|it| TracedKernel::new(it, found, top)).collect(),
            waves_only: waves_only.iter().map(WavesOnlyKernel::new).collect(),
            samples: samples.was_sampled.then(|| samples::Body::new(samples, overview)),
            counters: &counters.kernels,
        }
    }
}

impl<'a> TracedKernel<'a> {
    fn new(summary: &'a Summary, found: &Findings, top: usize) -> Self {
        let Summary { profile, account, residency, coverage, occupancy, .. } = summary;
        let hotspots = profile.costliest(top).into_iter().map(|row| Hotspot {
            place: InstructionJson::new(&row.location),
            sums: row.totals.into(),
            share: profile.share(row.cycles()),
            samples: found.samples.count_at(&row.location),
        });
        Self {
            kernel: profile.kernel.key(),
            verdict: summary.verdict(),
            limiter: summary.limiter(),
            dispatches: Dispatches::new(&profile.kernel, residency, coverage, *occupancy),
            wave_time: account.cycles,
            costs: account.costs.iter().map(|cost| CostJson::new(cost, profile)).collect(),
            advice: crate::advice::Item::first_of(summary, found),
            units: summary.units,
            occupancy_cause: summary.occupancy_cause(),
            spills: summary.spills,
            traces: coverage.traces,
            traced_waves: coverage.wave_counts.detailed_waves,
            started_waves: coverage.wave_counts.started,
            launched_waves: coverage.launched,
            sums: profile.total.into(),
            wave_cycles: profile.wave_cycles,
            wave_kinds: &profile.wave_kinds,
            sentences: summary.sentences(&found.overview),
            hotspots: hotspots.collect(),
        }
    }
}

impl<'a> WavesOnlyKernel<'a> {
    fn new(waves: &'a WavesOnly) -> Self {
        let WavesOnly { kernel, residency, coverage, occupancy } = waves;
        Self {
            kernel: kernel.key(),
            dispatches: Dispatches::new(kernel, residency, coverage, *occupancy),
            peak_waves_per_simd: residency.peak_waves_per_simd,
            wave_cycles: residency.wave_cycles,
            wave_kinds: &residency.wave_kinds,
            sentences: waves.sentences(),
        }
    }
}

impl Dispatches {
    fn new(
        kernel: &Kernel,
        residency: &Residency,
        coverage: &Coverage,
        occupancy: Option<Occupancy>,
    ) -> Self {
        let launches = coverage.launches.shapes.iter().map(|&(shape, traced)| Launch {
            shape,
            traces: traced.traces,
            duration_cycles: residency.duration_with(shape).map(|spread| spread.median),
            mean_wave_cycles: traced.cycles_per_wave(),
            occupancy: Occupancy::of(kernel, Some(shape)),
        });
        Self {
            duration_cycles: residency.duration_cycles(),
            duration_spread: residency.duration,
            measured_waves_per_simd: residency.peak_waves_per_simd,
            mean_waves_per_simd: residency.mean_waves_per_simd,
            occupancy,
            tail: residency.tail,
            launches: launches.collect(),
        }
    }
}

impl CostJson {
    fn new(cost: &Cost, profile: &Profile) -> Self {
        let place = cost.place(&profile.kernel);
        Self {
            kind: cost.kind,
            name: cost.kind.describe(),
            cycles: cost.cycles,
            share: profile.share(cost.cycles),
            hidden: cost.hidden_share(),
            place_share: place.as_ref().map(|place| profile.share(place.cycles)),
            instruction: place.as_ref().map(|place| InstructionJson::new(&place.location)),
            place: place.map(|place| place.text),
        }
    }
}
