//! What a summary says beside its table of costs.

use super::{Summary, WavesOnly};
use crate::{
    Coverage, Grouped, Kernel, Loop, Occupancy, OccupancyCause, Overview, Percent, Residency,
    Spread, plural,
};

/// A cost with less of the wave time gets no sentence on being hidden.
const NOTABLE_SHARE: f64 = 0.1;
/// A stall is called hidden if other waves filled this much of it.
const MOSTLY: f64 = 0.5;
/// Compute units never end together, so a shorter tail is not worth telling.
const NOTABLE_TAIL: f64 = 0.05;
const FAR_LONGER: f64 = 2.0;

impl Summary {
    /// The verdict, and then [`Self::details`].
    pub fn sentences(&self, overview: &Overview) -> Vec<String> {
        let mut sentences = vec![self.verdict()];
        sentences.extend(self.details(overview));
        sentences
    }

    /// Hidden stalls, the units, occupancy, spills, the tail, the main loop, and what was traced.
    pub fn details(&self, overview: &Overview) -> Vec<String> {
        let (kernel, residency) = (&self.profile.kernel, &self.residency);
        let mut sentences = self.hidden_stalls();
        let units = self.units.all().map(|(unit, busy)| format!("{unit} {}", Percent(busy)));
        sentences.push(format!("How busy the units were: {}.", units.join(", ")));
        sentences.extend(occupancy(residency, &self.coverage, self.occupancy.as_ref()));
        sentences.extend(self.spills.sentence());
        sentences.extend(tail(residency));
        sentences.extend(self.main_loop().map(|found| self.describe_loop(found)));
        sentences.push(self.traced());
        sentences.extend(self.longer_waves());
        sentences.extend(launches(kernel, &self.coverage, residency, self.occupancy.is_some()));
        if let Some(slowest) = overview.slowest(&kernel.key()) {
            sentences.push(format!(
                "The slowest is {}, at {} cycles a wave against {} for the others.",
                overview.label(slowest.input),
                Grouped(slowest.highest),
                Grouped(slowest.others)
            ));
        }
        sentences
    }

    fn hidden_stalls(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        for cost in &self.account.costs {
            if self.profile.share(cost.cycles) >= NOTABLE_SHARE && cost.hidden_share() >= MOSTLY {
                sentences.push(format!(
                    "The time spent {} is mostly hidden: the SIMD worked for other waves during {} of it.",
                    cost.kind,
                    Percent(cost.hidden_share())
                ));
            }
        }
        sentences
    }

    fn describe_loop(&self, found: &Loop) -> String {
        let mut sentence = format!(
            "{} of the time is in the loop from {:#x} to {:#x}",
            Percent(self.profile.share(found.split.cycles())),
            found.start.vaddr,
            found.end
        );
        let place = found.place(&self.profile.kernel);
        if !place.is_empty() {
            sentence += &format!(" ({place})");
        }
        sentence += &format!(": {}", plural(found.iterations, "pass"));
        if let Some(spread) = found.pass_cycles {
            sentence += &format!(" of {} cycles (median)", Grouped::rounded(spread.median));
        }
        if !found.simds.is_empty() {
            sentence += &format!(", with the matrix units {} busy", Percent(found.matrix_use()));
        }
        sentence + "."
    }

    /// Says so if the waves that decide the duration are not like those whose costs are known.
    fn longer_waves(&self) -> Option<String> {
        let (traced, all) = (self.profile.wave_cycles?, self.residency.wave_cycles?);
        if all.max < traced.max * FAR_LONGER {
            return None;
        }
        Some(format!(
            "Waves on other compute units took up to {} cycles, and their costs may differ.",
            Grouped::rounded(all.max)
        ))
    }

    fn traced(&self) -> String {
        let Coverage { wave_counts, traces, launched, .. } = self.coverage;
        let whole = match launched {
            Some(launched) => plural(launched, "wave"),
            None if wave_counts.started < wave_counts.waves => {
                "an unknown number of waves".to_owned()
            }
            None => format!("the {} on the traced engines", plural(wave_counts.started, "wave")),
        };
        let traced = format!(
            "Traced {} of {whole}: {} in {}.",
            Grouped(wave_counts.detailed_waves),
            plural(wave_counts.instructions, "instruction"),
            plural(traces, "trace")
        );
        match &self.profile.wave_kinds[..] {
            [] => traced,
            [only] => {
                format!("{traced} The median wave took {} cycles.", Grouped::rounded(only.median))
            }
            several => format!("{traced} {}", kinds_of_wave(several)),
        }
    }
}

impl WavesOnly {
    pub fn sentences(&self) -> Vec<String> {
        let residency = &self.residency;
        let mut sentences = vec![duration(residency)];
        sentences.extend(occupancy(residency, &self.coverage, self.occupancy.as_ref()));
        sentences.extend(tail(residency));
        sentences.push(format!(
            "{} ran on the traced engines; instructions were not recorded.",
            plural(residency.wave_cycles.map_or(0, |spread| spread.samples), "wave")
        ));
        match &residency.wave_kinds[..] {
            [] => {}
            [only] => {
                let [min, median, max] = [only.min, only.median, only.max].map(Grouped::rounded);
                sentences.push(format!(
                    "The median wave took {median} cycles, the shortest {min} and the longest {max}."
                ));
            }
            several => sentences.push(kinds_of_wave(several)),
        }
        sentences.extend(launches(
            &self.kernel,
            &self.coverage,
            residency,
            self.occupancy.is_some(),
        ));
        sentences
    }
}

pub(super) fn duration(residency: &Residency) -> String {
    let Some(Spread { samples, min, median, max, .. }) = residency.duration else {
        return "Its duration is not known, since no dispatch was traced from start to end."
            .to_owned();
    };
    let [min, median, max] = [min, median, max].map(Grouped::rounded);
    if samples == 1 {
        return format!("It took {median} cycles.");
    }
    format!(
        "It took {median} cycles (the median of {}, from {min} to {max}).",
        plural(samples, "dispatch")
    )
}

fn kinds_of_wave(kinds: &[Spread]) -> String {
    let each = kinds.iter().map(|kind| {
        format!("{} of {} cycles", plural(kind.samples, "wave"), Grouped::rounded(kind.median))
    });
    let each: Vec<_> = each.collect();
    format!("They are of {} kinds: {} (medians).", kinds.len(), each.join(", and "))
}

/// The occupancy that was measured, and what explains it.
fn occupancy(
    residency: &Residency,
    coverage: &Coverage,
    allowed: Option<&Occupancy>,
) -> Option<String> {
    let peak = residency.peak_waves_per_simd;
    let of_resources = allowed.map(Occupancy::sentence);
    if peak == 0 {
        return of_resources;
    }
    let mut sentence = format!("A SIMD held at most {}", plural(peak.into(), "wave"));
    if peak > 1 {
        sentence += &format!(" ({:.1} on average)", residency.mean_waves_per_simd);
    }
    sentence += match OccupancyCause::of(residency, allowed) {
        OccupancyCause::Resource(_) => ".",
        OccupancyCause::SmallLaunch => ", since the launch gave it no more.",
        OccupancyCause::ShortWaves => ", since waves ended before more had started.",
        OccupancyCause::Unknown if allowed.is_some() => ", which is fewer than its code allows.",
        // Each launch shape gets a sentence of its own.
        OccupancyCause::Unknown if coverage.launches.shapes.len() > 1 => ".",
        OccupancyCause::Unknown => {
            ". The input does not say whether registers or LDS kept out more."
        }
    };
    if let Some(of_resources) = of_resources {
        sentence += &format!(" {of_resources}");
    }
    Some(sentence)
}

fn tail(residency: &Residency) -> Vec<String> {
    let mut sentences = Vec::new();
    let Some(tail) = residency.tail else { return sentences };
    if let Some(all) = tail.compute_units
        && tail.used_compute_units < all
    {
        sentences.push(format!(
            "It ran on {} of the {} of the traced engines.",
            tail.used_compute_units,
            plural(all.into(), "compute unit")
        ));
    }
    if tail.empty_share >= NOTABLE_TAIL {
        sentences.push(format!(
            "The tail began at {} of the duration, when the first compute unit was done. The mean one stood empty for {}.",
            Percent(tail.start),
            Percent(tail.empty_share)
        ));
    }
    sentences
}

/// If the kernel was launched in several shapes, how each fared.
fn launches(
    kernel: &Kernel,
    coverage: &Coverage,
    residency: &Residency,
    has_common_occupancy: bool,
) -> Vec<String> {
    let mut sentences = Vec::new();
    if coverage.launches.shapes.len() < 2 {
        return sentences;
    }
    for &(shape, traced) in &coverage.launches.shapes {
        let mut sentence = format!("With {shape}: {}", plural(traced.traces, "trace"));
        if let Some(duration) = residency.duration_with(shape) {
            sentence += &format!(", {} cycles a dispatch", Grouped::rounded(duration.median));
        }
        if let Some(cycles) = traced.cycles_per_wave() {
            sentence += &format!(", {} cycles a wave on average", Grouped(cycles));
        }
        sentence += ".";
        if !has_common_occupancy && let Some(own) = Occupancy::of(kernel, Some(shape)) {
            sentence += &format!(" {}", own.sentence());
        }
        sentences.push(sentence);
    }
    if coverage.launches.others > 0 {
        sentences
            .push(format!("With other shapes: {}.", plural(coverage.launches.others, "trace")));
    }
    sentences
}
