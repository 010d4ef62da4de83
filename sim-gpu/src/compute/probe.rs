//! Tells the trace unit, and the journal, what one wave does.

use wavetap_sim_wave::{Event as Action, Launch, Step};

use super::timing::{ISSUE, Schedule};
use crate::trace::{Op, Session, Slot, Token};
use crate::{Executed, UnitPosition, WaveRecord};

/// As on hardware, a wave is traced only if it starts during the trace.
#[derive(Debug)]
pub(super) struct Probe {
    trace: u64,
    slot: Slot,
    is_detailed: bool,
    record: Option<Box<WaveRecord>>,
}

/// Gives an engine the register writes that precede the first wave of a dispatch on hardware.
pub(super) fn announce(session: &mut Session, launch: &Launch, entry: u64, cycle: u64) {
    const COMPUTE_NUM_THREAD: [u8; 3] = [0x7, 0x8, 0x9];
    const COMPUTE_PGM_RSRC: [u8; 3] = [0x12, 0x13, 0x2d];
    let sizes = COMPUTE_NUM_THREAD.into_iter().zip(launch.dispatch().workgroup_size.map(u32::from));
    let resources = COMPUTE_PGM_RSRC.into_iter().zip(launch.resource_registers());
    for (register, value) in sizes.chain(resources) {
        session.push(cycle, Token::ComputeRegister { register, value });
    }
    session.push(cycle, Token::Launch { entry });
}

impl Probe {
    pub fn start(
        session: &mut Session,
        place: UnitPosition,
        slot: Slot,
        entry: u64,
        cycle: u64,
    ) -> Self {
        session.push(cycle, Token::WaveStart { slot, entry });
        let is_detailed = session.selection.details(place, slot.simd);
        let record = (is_detailed && session.record_waves).then(|| {
            Box::new(WaveRecord {
                engine: place.engine,
                unit: place.unit,
                simd: slot.simd.into(),
                slot: slot.index.into(),
                begin: cycle - session.start_cycle,
                end: 0,
                instructions: Vec::new(),
            })
        });
        Self { trace: session.trace, slot, is_detailed, record }
    }

    /// `next_pc` gives where a jump went.
    #[inline]
    pub fn execute(
        &mut self,
        session: &mut Session,
        step: &Step,
        schedule: Schedule,
        next_pc: impl FnOnce() -> u64,
    ) {
        if session.trace != self.trace {
            return;
        }
        let (slot, reached) = (self.slot, schedule.ready);
        // The hardware reports `s_endpgm` only once the wave's stores have been answered.
        let is_end = step.event == Action::End;
        let issued = if is_end { schedule.done - ISSUE } else { schedule.issue };
        if let Action::TraceData(value) = step.event {
            session.push(issued, Token::ShaderData { slot, value });
        }
        if !self.is_detailed {
            return;
        }
        match Op::of(step) {
            None => session.push(issued, Token::Immediate(slot)),
            Some(op) => {
                if schedule.issue > reached {
                    session.push(reached, Token::Stall(slot));
                }
                // The hardware reports an instruction's kind when the instruction leaves its port.
                if schedule.done == issued + ISSUE {
                    session.push(issued, Token::Issue { slot, op });
                } else {
                    session.push(issued, Token::LongIssue(slot));
                    session.push(schedule.done - ISSUE, Token::LongIssueEnd { slot, op });
                }
                if op == Op::PcWrite {
                    session.push(issued, Token::NewPc { slot, pc: next_pc() });
                }
            }
        }
        if let Some(record) = &mut self.record {
            let [reached, issued] = [reached, issued].map(|cycle| cycle - session.start_cycle);
            record.instructions.push(Executed { pc: step.pc, reached, issued });
        }
    }

    pub fn leave_barrier(&mut self, session: &mut Session, cycle: u64) {
        if session.trace == self.trace && self.is_detailed {
            session.push(cycle, Token::Immediate(self.slot));
            if let Some(barrier) = self.record.as_mut().and_then(|it| it.instructions.last_mut()) {
                barrier.issued = cycle - session.start_cycle;
            }
        }
    }

    /// Gives the wave's record for the journal, if one was kept.
    pub fn end(self, session: &mut Session, cycle: u64) -> Option<WaveRecord> {
        if session.trace != self.trace {
            return None;
        }
        session.push(cycle, Token::WaveEnd(self.slot));
        Some(WaveRecord { end: cycle - session.start_cycle, ..*self.record? })
    }
}
