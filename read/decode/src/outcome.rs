//! What a decode found, and what it could not.

use crate::{AddressMap, Generation};

/// The totals of one buffer, and every sign that they hold less than the GPU ran.
///
/// A buffer that filled up says nothing of it; it usually shows as `unfinished_waves`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub generation: Generation,
    /// The unit that gave instruction tokens, numbered like `WaveSlot::cu`.
    pub traced_cu: u8,
    /// Waves of the traced unit.
    pub waves: u64,
    /// Their instructions, the unresolved ones included.
    pub instructions: u64,
    /// Instructions that could not be tied to the code.
    pub unresolved: u64,
    /// Instructions that were stepped over, or taken on trust, because the trace did not fit them.
    /// More than a few mean that the code is not the code that ran.
    pub misfits: u64,
    /// Waves of the traced unit that were still running when the buffer ended.
    pub unfinished_waves: u64,
    /// Waves of any unit that had started and not ended when the buffer ended.
    pub resident_waves: u64,
    /// Waves of any unit whose entry is [`Pc::DURING_DRAW`](crate::Pc::DURING_DRAW).
    pub waves_during_draws: u64,
    /// How often the address of a kernel was written, as it is for each dispatch.
    pub program_writes: u64,
    /// Whether the buffer goes on to the flush that follows its last dispatch. Every engine sees
    /// that flush, even one that ran no wave, so a buffer without it may have been cut.
    pub reaches_flush: bool,
    /// How often the hardware dropped tokens. Waves running then are unresolved from there on.
    pub packet_losses: u64,
    /// How often the trace unit held the shaders back, which stretches their timings.
    pub trace_stalls: u64,
    /// Where decoding stopped, if before the end.
    pub damage: Option<Damage>,
    /// The frequency of `Realtime::ticks`, if the recorder wrote it.
    pub realtime_hz: Option<u64>,
    /// The code objects that the trace's markers declare loaded before it began.
    pub preloaded: AddressMap,
}

/// Bytes that no GPU writes. Everything before them was decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{kind} at byte {offset}")]
pub struct Damage {
    pub offset: u64,
    pub kind: DamageKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DamageKind {
    #[error("the trace ends inside a token")]
    Cut,
    #[error("a token names a wave slot that does not exist")]
    Slot,
    #[error("a token is of no known type")]
    Token,
    #[error("the clock jumps by more than a day")]
    Clock,
}

impl Outcome {
    /// The outcome of a buffer that holds nothing.
    pub fn new(generation: Generation) -> Self {
        Self {
            generation,
            traced_cu: 0,
            waves: 0,
            instructions: 0,
            unresolved: 0,
            misfits: 0,
            unfinished_waves: 0,
            resident_waves: 0,
            waves_during_draws: 0,
            program_writes: 0,
            reaches_flush: false,
            packet_losses: 0,
            trace_stalls: 0,
            damage: None,
            realtime_hz: None,
            preloaded: AddressMap::default(),
        }
    }

    /// Whether every wave of the traced unit was followed to its end, each instruction resolved.
    pub fn is_complete(&self) -> bool {
        self.damage.is_none() && self.unresolved + self.unfinished_waves + self.packet_losses == 0
    }
}
