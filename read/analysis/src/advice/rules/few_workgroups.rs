//! Launches that leave much of the GPU without work.

use wavetap_hw::chip::Chip;

use super::{Evidence, Finding, Fix, Kind};
use crate::{Percent, plural};

/// The share of the GPU's SIMDs up to which a launch counts as too small.
const MOST_USED: f64 = 0.6;
/// A kernel that is shorter than its own launch, about 2 microseconds, gains nothing from a split.
const LEAST_DURATION: f64 = 4000.0;
/// Nor does one whose waves only start, move a few values and end.
const LEAST_INSTRUCTIONS: f64 = 100.0;

const FIX: Fix = Fix {
    hip: "Launch several workgroups for each compute unit, and give each less to do: shorten the \
          loop of each work-item, use smaller tiles, or split a long reduction and combine the parts. \
          Or batch several such launches into one.",
    triton: "Use smaller blocks or split K, so that the grid has several programs for each compute \
             unit. Or batch several such launches into one.",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    let summary = evidence.summary;
    let executed: f64 = evidence.instructions.iter().map(|it| it.hits).sum();
    if summary.residency.duration_cycles()? < LEAST_DURATION
        || executed / evidence.waves() < LEAST_INSTRUCTIONS
    {
        return None;
    }
    let (used, text) = by_launch(evidence).or_else(|| by_traced_engines(evidence))?;
    if used > MOST_USED {
        return None;
    }
    // The work that keeps the busiest unit busy can be spread over all such units, and no further.
    let gain = 1.0 - used * summary.units.busiest().1;
    Some(Finding {
        kind: Kind::FewWorkgroups,
        at: evidence.costliest(&Vec::from_iter(0..evidence.instructions.len()))?,
        explains: Vec::new(),
        evidence: text,
        fix: FIX,
        settle: None,
        gain,
    })
}

/// The share of the GPU that the kernel's largest launch can use.
fn by_launch(evidence: &Evidence) -> Option<(f64, String)> {
    let coverage = &evidence.summary.coverage;
    let compute_units = evidence.machine.compute_units.filter(|_| coverage.launches.others == 0)?;
    let shape =
        coverage.launches.shapes.iter().map(|(shape, _)| shape).max_by_key(|it| it.workgroups())?;
    let threads: f64 = shape.workgroup.into_iter().map(f64::from).product();
    let waves_each = (threads / evidence.machine.wave_size).ceil();
    let simds = shape.workgroups() as f64 * waves_each.min(evidence.machine.simds);
    let used = simds / (f64::from(compute_units) * evidence.machine.simds);
    let text = format!(
        "The launch has {} of {}, and the GPU has {}. At least {} of its SIMDs get no wave.",
        plural(shape.workgroups(), "workgroup"),
        plural(waves_each as u64, "wave"),
        plural(compute_units.into(), "compute unit"),
        Percent(1.0 - used)
    );
    Some((used, text))
}

/// The same for another tool's trace, which has no record of the launch. Workgroups go to the
/// engines in turn, so if the traced ones stay mostly empty, so do the others.
fn by_traced_engines(evidence: &Evidence) -> Option<(f64, String)> {
    let residency = &evidence.summary.residency;
    let tail = residency.tail.as_ref()?;
    let chip = Chip::of(residency.target.as_ref()?.parse().ok()?);
    let on_the_chip = chip.compute_units() / evidence.machine.paired_units;
    let in_one_engine = on_the_chip / (chip.layout.xccs * chip.layout.engines_per_xcc);
    let (used, traced) = (tail.used_compute_units, tail.compute_units.unwrap_or(in_one_engine));
    if f64::from(used) > f64::from(traced) * MOST_USED {
        return None;
    }
    let text = format!(
        "Waves ran on only {} of the traced engines, which have at least {traced}.",
        plural(used.into(), "compute unit")
    );
    // For the bound, the engines that were not traced may have had no wave at all.
    Some((f64::from(used) / f64::from(on_the_chip), text))
}
