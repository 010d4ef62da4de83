//! The part of a kernel's waves that was traced.

use wavetap_capture::Dispatch;

use crate::{ByLaunch, Kernel, LaunchShape, WaveCounts};

/// How much of a kernel's work the traces hold.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    pub wave_counts: WaveCounts,
    pub traces: u64,
    /// The waves that its traced dispatches launched, if the size of each is known.
    pub launched: Option<u64>,
    /// Those of its traces whose launches are known.
    pub launches: ByLaunch<Traced>,
}

/// The traces of one kernel with one launch shape.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traced {
    pub traces: u64,
    pub wave_counts: WaveCounts,
}

impl Traced {
    /// The mean, over the waves whose instructions were traced.
    pub fn cycles_per_wave(&self) -> Option<u64> {
        self.wave_counts.cycles.checked_div(self.wave_counts.detailed_waves)
    }
}

impl Coverage {
    pub(crate) fn add(
        &mut self,
        kernel: &Kernel,
        wave_counts: WaveCounts,
        dispatch: Option<&Dispatch>,
    ) {
        let launched = dispatch.and_then(|dispatch| waves_of(dispatch, kernel.wave_size()?));
        if let Some(shape) = dispatch.and_then(LaunchShape::of)
            && let Some(traced) = self.launches.entry(shape)
        {
            traced.traces += 1;
            traced.wave_counts += wave_counts;
        }
        let before = if self.traces == 0 { Some(0) } else { self.launched };
        self.launched = before.zip(launched).and_then(|(before, now)| before.checked_add(now));
        self.wave_counts += wave_counts;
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
