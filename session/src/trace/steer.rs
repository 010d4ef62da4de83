//! Makes sure that a small dispatch reaches the compute units that are traced.
//!
//! Each shader engine gives instructions from one unit only. Captures of real GPUs show that
//! workgroups go to the XCCs, the engines and an engine's units in turn, but that the turns go on
//! from wherever earlier dispatches left them. So no choice of unit is safe for a dispatch with
//! fewer workgroups than the GPU has units.
//!
//! We therefore trace every engine, and narrow the queue's CU mask for the time of the dispatch, so
//! that each engine keeps only its first few units. We keep as few as still give every workgroup a
//! unit of its own. The workgroups then run side by side as they would have, which matters if they
//! wait for each other. And they leave fewer units idle than there are engines, so in some engine
//! the first unit gets a workgroup. That is the unit which we trace.
//!
//! No XCC or engine loses all its units: we have no evidence of what a GPU does with such a mask.

use std::sync::Arc;

use wavetap_capture::Dispatch;
use wavetap_hw::MaskEntry;

use crate::Hardware;
use crate::pending_result::PendingResult;

/// The units on which the waves of a trace can run.
pub(super) enum Reach {
    /// Those that the queue's own CU mask allows, if it has one.
    Queue(Option<Arc<[u32]>>),
    /// Those of this mask, which the queue gets for the time of a small dispatch.
    Narrowed(Vec<u32>),
}

impl Reach {
    pub fn of(pending: &PendingResult, hardware: Hardware) -> Self {
        let cu_mask = pending.selected.as_ref().and_then(|selected| selected.cu_mask.clone());
        if let Some(selected) = pending.single_dispatch()
            && pending.options.trace.target_cu.is_none()
            && let Some(narrowed) = narrowed_mask(hardware, cu_mask.as_deref(), &selected.dispatch)
        {
            return Self::Narrowed(narrowed);
        }
        Self::Queue(cu_mask)
    }

    pub fn cu_mask(&self) -> Option<&[u32]> {
        match self {
            Self::Queue(mask) => mask.as_deref(),
            Self::Narrowed(mask) => Some(mask),
        }
    }
}

/// The CU mask for `dispatch`, within the queue's own `cu_mask`. It is `None` if the dispatch is
/// large enough to reach every unit anyway.
fn narrowed_mask(
    hardware: Hardware,
    cu_mask: Option<&[u32]>,
    dispatch: &Dispatch,
) -> Option<Vec<u32>> {
    let Hardware { topology, units } = hardware;
    let mut xccs: Vec<_> =
        (0..topology.xcc_count).map(|xcc| units.in_mask_order(xcc, cu_mask)).collect();
    xccs.retain(|allowed| !allowed.is_empty());
    let workgroups = workgroup_count(dispatch);
    // Where the fused-off units are not known, there are more entries than units.
    let entries: u64 = xccs.iter().map(|allowed| allowed.len() as u64).sum();
    if workgroups >= entries.min(topology.cu_count.into()) {
        return None;
    }

    let workgroups_per_xcc = (workgroups as usize).div_ceil(xccs.len());
    let mut mask = vec![0; topology.cu_count.div_ceil(32) as usize];
    for allowed in &xccs {
        for entry in fewest_units(allowed, workgroups_per_xcc) {
            for bit in entry.bits.clone().filter(|&bit| bit < topology.cu_count) {
                mask[bit as usize / 32] |= 1 << (bit % 32);
            }
        }
    }
    Some(mask)
}

/// Takes one unit of every engine, then another of every engine, until there are `wanted`.
fn fewest_units(allowed: &[MaskEntry], wanted: usize) -> Vec<&MaskEntry> {
    let mut kept: Vec<&MaskEntry> = Vec::new();
    for per_engine in 1..=allowed.len() {
        kept.clear();
        for entry in allowed {
            if kept.iter().filter(|other| other.se == entry.se).count() < per_engine {
                kept.push(entry);
            }
        }
        if kept.len() >= wanted {
            break;
        }
    }
    kept
}

fn workgroup_count(dispatch: &Dispatch) -> u64 {
    let mut count: u64 = 1;
    for (work_items, size) in dispatch.grid.into_iter().zip(dispatch.workgroup) {
        count = count.saturating_mul(work_items.div_ceil(size.max(1)).into());
    }
    count
}

#[cfg(test)]
mod tests {
    use wavetap_hw::{Target, Topology, Units};

    use super::*;

    /// An MI300X whose first XCC lacks unit 0 of engine 0, and unit 4 of engine 2.
    fn mi300x() -> Hardware {
        let topology = Topology {
            target: Target::GFX942,
            xcc_count: 8,
            se_count: 32,
            sa_per_se: 1,
            cu_count: 304,
            timestamp_hz: 0,
        };
        let bitmap = [[0x3fe, 0, 0, 0], [0x3ff, 0, 0, 0], [0x3ef, 0, 0, 0], [0x3ff, 0, 0, 0]];
        Hardware { topology, units: Units::new(topology, Some(bitmap)) }
    }

    fn mask_for(workgroups: u32, cu_mask: Option<&[u32]>) -> Option<Vec<u32>> {
        let dispatch = Dispatch {
            grid: [64 * workgroups, 1, 1],
            workgroup: [64, 1, 1],
            ..Dispatch::default()
        };
        narrowed_mask(mi300x(), cu_mask, &dispatch)
    }

    #[test]
    fn every_workgroup_keeps_a_unit_of_its_own_and_few_units_stay_idle() {
        for workgroups in 1..304 {
            let mask = mask_for(workgroups, None).unwrap();
            let busy = workgroups.div_ceil(8) as usize;
            for xcc in 0..8 {
                let kept = mi300x().units.in_mask_order(xcc, Some(&mask)).len();
                assert!((busy..busy + 4).contains(&kept), "{workgroups} workgroups: {kept} units");
            }
        }
        assert_eq!(mask_for(1, None).unwrap()[..2], [u32::MAX, 0]);
        assert_eq!(mask_for(304, None), None);
    }

    #[test]
    fn the_programs_own_mask_is_never_widened() {
        // Three units of the first XCC's engine 0, and one of its engine 1.
        let own = [1 << 8, 1, 1, 1];
        assert_eq!(mask_for(2, Some(&own)).unwrap()[..4], [1 << 8, 1, 0, 0]);
        assert_eq!(mask_for(3, Some(&own)).unwrap()[..4], [1 << 8, 1, 1, 0]);
        assert_eq!(mask_for(4, Some(&own)), None);
    }
}
