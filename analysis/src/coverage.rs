//! The part of a kernel's waves that was traced.

use wavetap_capture::Dispatch;

use crate::{Kernel, Tally};

/// How much of a kernel's work the traces hold.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    pub tally: Tally,
    pub traces: u64,
    /// The waves that its traced dispatches launched, if the size of each is known.
    pub launched: Option<u64>,
    /// The first of those dispatches whose size is known.
    pub dispatch: Option<Dispatch>,
}

impl Coverage {
    pub(crate) fn add(&mut self, kernel: &Kernel, tally: Tally, dispatch: Option<&Dispatch>) {
        let launched = dispatch.and_then(|dispatch| waves_of(dispatch, kernel.wave_size()?));
        if launched.is_some() && self.dispatch.is_none() {
            self.dispatch = dispatch.cloned();
        }
        let before = if self.traces == 0 { Some(0) } else { self.launched };
        self.launched = before.zip(launched).and_then(|(before, now)| before.checked_add(now));
        self.tally += tally;
        self.traces += 1;
    }
}

/// Workgroups at the grid's edges are smaller than the rest.
fn waves_of(dispatch: &Dispatch, wave_size: u32) -> Option<u64> {
    // Each shape of workgroup, as its size and how many have it.
    let mut shapes = vec![(1u64, 1u64)];
    for (grid, workgroup) in dispatch.grid.into_iter().zip(dispatch.workgroup) {
        let whole = (workgroup.into(), grid.checked_div(workgroup)?.into());
        let sides: [(u64, u64); 2] = [whole, ((grid % workgroup).into(), 1)];
        let grown = shapes.iter().flat_map(|&(size, count)| {
            sides.map(|(side, times)| size.checked_mul(side).zip(count.checked_mul(times)))
        });
        shapes = grown.collect::<Option<_>>()?;
    }
    let add = |sum: u64, (size, count): (u64, u64)| {
        sum.checked_add(size.div_ceil(wave_size.into()).checked_mul(count)?)
    };
    shapes.into_iter().try_fold(0, add).filter(|&waves| waves > 0)
}
