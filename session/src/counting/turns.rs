//! Whose turn it is, when the counters that were asked for make several sets.

use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;
use wavetap_capture::{CounterSet, Counts};
use wavetap_core::GpuId;
use wavetap_hw::Target;
use wavetap_hw::counters::{CounterSets, Refusal, Selection};
use wavetap_schedule::KernelSerial;

use super::CounterOptions;
use crate::Options;
use crate::pending_result::PendingResult;

/// Past this many kernels and launch shapes, all begin again with the first set.
const MOST_LAUNCHES: usize = 1 << 16;

#[derive(Default)]
pub(crate) struct Turns(Vec<Rotation>);

/// The sets of one context on one GPU.
struct Rotation {
    /// The context's options stand for the context, and are dropped with its last result.
    options: Weak<Options>,
    gpu: GpuId,
    sets: CounterSets,
    /// How many dispatches have been counted.
    dispatches: FxHashMap<Launch, u64>,
}

/// Only dispatches that agree in all this can have done the same work.
#[derive(PartialEq, Eq, Hash)]
struct Launch {
    kernel: KernelSerial,
    grid: [u32; 3],
    workgroup: [u32; 3],
    lds_bytes: u32,
}

impl Turns {
    /// The counters to count for `pending`, and a record of them that lacks only their values.
    pub fn next(
        &mut self,
        target: Target,
        options: &CounterOptions,
        pending: &PendingResult,
    ) -> Result<(Selection, Counts), Refusal> {
        let rotation = self.rotation(target, options, pending)?;
        let turn = rotation.take_turn(pending);
        let CounterSets { sets, wanted } = &rotation.sets;
        let mut counts = Counts { gpu: pending.gpu.0.into(), ..Counts::default() };
        counts.wanted = wanted.iter().map(|name| name.to_string()).collect();
        if sets.len() > 1 {
            let planned = if turn == 0 { rotation.sets.counter_names() } else { Vec::new() };
            counts.set =
                Some(CounterSet { number: turn as u32 + 1, of: sets.len() as u32, planned });
        }
        Ok((sets[turn].clone(), counts))
    }

    fn rotation(
        &mut self,
        target: Target,
        options: &CounterOptions,
        pending: &PendingResult,
    ) -> Result<&mut Rotation, Refusal> {
        self.0.retain(|rotation| rotation.options.strong_count() > 0);
        let context = Arc::downgrade(&pending.options);
        let is_own = |it: &Rotation| it.gpu == pending.gpu && it.options.ptr_eq(&context);
        if let Some(position) = self.0.iter().position(is_own) {
            return Ok(&mut self.0[position]);
        }
        let sets = match pending.selected {
            Some(_) => CounterSets::new(target, &options.names)?,
            None => CounterSets::in_one_pass(target, &options.names)?,
        };
        let dispatches = FxHashMap::default();
        Ok(self.0.push_mut(Rotation { options: context, gpu: pending.gpu, sets, dispatches }))
    }
}

impl Rotation {
    fn take_turn(&mut self, pending: &PendingResult) -> usize {
        let Some(selected) = pending.selected.as_ref().filter(|_| self.sets.sets.len() > 1) else {
            return 0;
        };
        if self.dispatches.len() >= MOST_LAUNCHES {
            self.dispatches.clear();
        }
        let launch = Launch {
            kernel: selected.kernel.serial,
            grid: selected.dispatch.grid,
            workgroup: selected.dispatch.workgroup,
            lds_bytes: selected.dispatch.lds_bytes,
        };
        let earlier = self.dispatches.entry(launch).or_default();
        *earlier += 1;
        self.sets.turn(*earlier - 1)
    }
}
