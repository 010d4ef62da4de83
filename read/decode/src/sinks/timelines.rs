//! Every instruction of every wave.

use crate::{Instruction, Outcome, Sink, StateSpan, Wave};

/// Keeps the waves of one buffer in full, so its memory grows with the trace.
///
/// Pair it with [`Events`](crate::Events) for occupancy and the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timelines {
    /// By begin time, then place.
    pub waves: Vec<Timeline>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timeline {
    pub wave: Wave,
    pub instructions: Vec<Instruction>,
    pub states: Vec<StateSpan>,
}

impl Sink for Timelines {
    type Wave = Vec<Instruction>;
    const STATES: bool = true;

    #[inline]
    fn instruction(&mut self, wave: &mut Self::Wave, instruction: &Instruction) {
        wave.push(*instruction);
    }

    fn end_wave(&mut self, instructions: Self::Wave, wave: &Wave, states: &[StateSpan]) {
        self.waves.push(Timeline { wave: *wave, instructions, states: states.to_vec() });
    }

    fn finish(&mut self, _: &Outcome) {
        self.waves.sort_by_key(|timeline| (timeline.wave.begin, timeline.wave.place));
    }
}
