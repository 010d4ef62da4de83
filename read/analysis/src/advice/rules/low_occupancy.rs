//! Waves that wait with no other wave to fill the time, because registers or LDS keep others out.

use super::{Evidence, Executed, Finding, Fix, Kind, load_used_early};
use crate::{Class, Grouped, Limit, OccupancyCause, Percent};

/// The share of a SIMD's wave slots up to which occupancy counts as low.
const MOST_SLOTS: f64 = 0.3;
/// Tuned kernels often choose one or two large waves, and keep their units busy all the same.
const MOST_BUSY: f64 = 0.5;
const LEAST_EXPOSED: f64 = 0.3;

const LDS: Fix = Fix {
    hip: "Use less __shared__ memory for each workgroup, or more threads for the same amount.",
    triton: "Use smaller blocks or fewer num_stages, or more num_warps for the same block.",
};

const REGISTERS: Fix = Fix {
    hip: "Keep fewer values alive at once, with a smaller tile for each thread or less unrolling, \
          or ask for more waves with the second argument of __launch_bounds__.",
    triton: "Use smaller blocks or more num_warps, or raise waves_per_eu.",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    let summary = evidence.summary;
    let (residency, slots) = (&summary.residency, evidence.machine.wave_slots);
    let peak = residency.peak_waves_per_simd;
    let (unit, busy) = summary.units.busiest();
    let is_waited_for =
        |it: &Executed| it.waited > 0.0 || it.drained > 0.0 || it.class == Class::Barrier;
    let waited_for = evidence.select(is_waited_for);
    let exposed =
        waited_for.iter().map(|&it| evidence[it].exposed_wait()).sum::<f64>() / evidence.cycles();
    if f64::from(peak) > slots * MOST_SLOTS || busy > MOST_BUSY || exposed < LEAST_EXPOSED {
        return None;
    }

    let (cause, fix) = match (summary.occupancy_cause(), summary.occupancy) {
        (OccupancyCause::Resource(Limit::Lds), Some(occupancy)) => {
            (format!("a workgroup takes {} bytes of LDS", Grouped(occupancy.lds_bytes.into())), LDS)
        }
        (OccupancyCause::Resource(Limit::Vgprs), Some(occupancy)) => {
            (format!("a wave takes {} vector registers", occupancy.vgprs), REGISTERS)
        }
        _ => return None,
    };
    // More room helps only if the launch has waves that now wait for their turn.
    let given = f64::from(residency.most_waves_given_to_a_simd);
    if given <= f64::from(peak) {
        return None;
    }
    let by_slots = 1.0 - residency.mean_waves_per_simd.min(peak.into()) / slots;
    let shortest_wave = summary.profile.wave_cycles.map_or(0.0, |cycles| cycles.min);
    let by_launch = 1.0 - shortest_wave / residency.duration_cycles().unwrap_or(f64::INFINITY);

    let text = format!(
        "A SIMD held at most {peak} of {slots} waves, because {cause}. For {} of its time a wave \
         waits with no other wave working, and the busiest unit ({unit}) is only {} busy.",
        Percent(exposed),
        Percent(busy)
    );
    Some(Finding {
        kind: Kind::LowOccupancy,
        at: evidence.costliest(&waited_for)?,
        // A load that is used at once is sound where other waves cover it.
        explains: load_used_early::loads_used_at_once(evidence),
        evidence: text,
        fix,
        settle: None,
        gain: by_slots.min(by_launch).min(1.0 - busy),
    })
}
