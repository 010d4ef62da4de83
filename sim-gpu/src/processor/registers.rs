//! Routes register accesses to the units that `GRBM_GFX_INDEX` selects.

use std::ops::Range;

use wavetap_hw::reg::{COMPUTE_PERFCOUNT_ENABLE, GRBM_GFX_INDEX, gfx_index};

use crate::gpu::Hardware;
use crate::trace::Switch;
use crate::{Host, Shape};

/// The command processor's own state.
#[derive(Debug)]
pub(crate) struct Registers {
    /// `GRBM_GFX_INDEX` of each XCC.
    steering: Vec<u32>,
    /// What the last `ATOMIC_MEM` returned.
    pub(super) atomic_result: u64,
}

/// What the register accesses of one stream add up to.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Effects {
    pub programmed: bool,
    /// A bit for each shader engine.
    pub started: u64,
    pub stopped: u64,
    /// A running trace was switched on again.
    pub restarted: bool,
    /// A trace's write pointer was read.
    pub read_pointer: bool,
    pub read_unmodelled: bool,
    /// Whether counters ran before the stream's first write.
    pub was_counting: Option<bool>,
    /// What was written to the queue's own `COMPUTE_PERFCOUNT_ENABLE`.
    pub count_waves: Option<bool>,
}

impl Registers {
    pub fn new(shape: &Shape) -> Self {
        let steering = vec![gfx_index::BROADCAST; shape.topology.xcc_count as usize];
        Self { steering, atomic_result: 0 }
    }

    pub(super) fn is_steered(&self) -> bool {
        self.steering.iter().any(|&index| index != gfx_index::BROADCAST)
    }
}

impl Hardware {
    pub(super) fn write_register(
        &mut self,
        host: &mut dyn Host,
        xcc: u32,
        register: u32,
        value: u32,
        effects: &mut Effects,
    ) {
        // This one belongs to the queue, and does nothing while no counters run.
        if register == COMPUTE_PERFCOUNT_ENABLE {
            effects.count_waves = Some(value & 1 == 1);
            return;
        }
        effects.programmed = true;
        if register == GRBM_GFX_INDEX {
            self.registers.steering[xcc as usize] = value;
            return;
        }
        effects.was_counting.get_or_insert(self.instruments.is_counting());
        let steering = self.registers.steering[xcc as usize];
        self.instruments.counters[xcc as usize].write(steering, register, value);
        for engine in self.selected_engines(xcc) {
            let (tracer, cycle) = (&mut self.instruments.tracer, self.clock.cycle);
            let take_accesses = || self.compute.take_accesses();
            match tracer.write(host, engine, register, value, cycle, take_accesses) {
                Some(Switch::On) => {
                    effects.started |= 1 << engine;
                    if tracer.session(engine).is_some_and(|it| it.selection.takes_instructions()) {
                        self.compute.log_accesses();
                    }
                }
                Some(Switch::OnAgain) => effects.restarted = true,
                Some(Switch::Off) => effects.stopped |= 1 << engine,
                None => {}
            }
        }
    }

    /// A broadcast read gives the first unit's value, and a register that is not modelled gives 0.
    pub(super) fn read_register(&self, xcc: u32, register: u32, effects: &mut Effects) -> u32 {
        let (tracer, steering) = (&self.instruments.tracer, self.registers.steering[xcc as usize]);
        if let Some(count) = self.instruments.counters[xcc as usize].read(steering, register) {
            effects.read_unmodelled |= count.is_err();
            return count.unwrap_or(u32::MAX);
        }
        effects.read_pointer |= register == tracer.layout().wptr;
        self.selected_engines(xcc).next().map_or(0, |engine| tracer.read(engine, register))
    }

    fn selected_engines(&self, xcc: u32) -> Range<u32> {
        let index = self.registers.steering[xcc as usize];
        let count = self.shape.topology.se_per_xcc();
        let (first, end) = (xcc * count, (xcc + 1) * count);
        if index & gfx_index::SE_BROADCAST != 0 {
            return first..end;
        }
        let engine = first + (index >> gfx_index::SE_SHIFT & 0xff);
        engine..end.min(engine + 1)
    }
}
