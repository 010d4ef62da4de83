//! Receivers of a decode.

mod events;
mod statistics;
mod timelines;

pub use events::Events;
pub use statistics::{Statistics, Totals, WaveTotals};
pub use timelines::{Timeline, Timelines};

use crate::{
    CounterSample, Instruction, Launch, Load, MarkedDispatch, Occupancy, OtherSimdOp, Outcome, Pc,
    Realtime, ShaderData, StateSpan, Wave,
};

/// Receives a buffer as it is decoded. What a sink ignores costs nothing.
///
/// Each wave of the traced unit gives one [`begin_wave`](Self::begin_wave), its instructions in
/// program order, and one [`end_wave`](Self::end_wave). Waves interleave in runs of instructions,
/// so there is no order in time across them. [`finish`](Self::finish) comes last.
///
/// A pair of sinks is a sink.
#[allow(unused_variables)]
pub trait Sink {
    /// What the sink keeps for each running wave.
    type Wave: Default;

    /// Whether `end_wave` gets the wave's states, which take memory in proportion to its length.
    const STATES: bool = false;
    /// Whether instructions are decoded at all.
    const INSTRUCTIONS: bool = true;

    /// Only the wave's `place`, `entry` and `begin` are known so far.
    fn begin_wave(&mut self, wave: &Wave) -> Self::Wave {
        Self::Wave::default()
    }

    /// The hot path: mark it `#[inline]`, and index arrays by `Site::index`.
    fn instruction(&mut self, wave: &mut Self::Wave, instruction: &Instruction) {}

    /// Stands in for one or more instructions if `INSTRUCTIONS` is false.
    fn skipped_instruction(&mut self) {}

    /// If `INSTRUCTIONS` is false, where a wave went on after a jump to an address in registers.
    fn skipped_jump(&mut self, target: Pc) {}

    fn end_wave(&mut self, kept: Self::Wave, wave: &Wave, states: &[StateSpan]) {}

    /// A dispatch begins, on any compute unit of the engine.
    fn launch(&mut self, launch: Launch) {}

    /// A graphics driver announces the next launch.
    fn marked_dispatch(&mut self, dispatch: MarkedDispatch) {}

    fn occupancy(&mut self, event: Occupancy) {}

    fn realtime(&mut self, pair: Realtime) {}

    fn counters(&mut self, sample: CounterSample) {}

    fn shader_data(&mut self, data: ShaderData) {}

    fn other_simd(&mut self, op: OtherSimdOp) {}

    /// A marker in the trace says where a code object is.
    fn load(&mut self, load: Load) {}

    /// The decoder has read the buffer up to this byte. It says so every few hundred tokens or more.
    fn progress(&mut self, position: usize) {}

    /// After the last wave, the address that each `Site::index` stood for. Some were never used.
    fn sites(&mut self, pcs: &[Pc]) {}

    fn finish(&mut self, outcome: &Outcome) {}
}

/// Hands [`Sink::progress`] to a function, and asks for nothing else.
pub struct Progress<F>(pub F);

impl<F: FnMut(usize)> Sink for Progress<F> {
    type Wave = ();
    const INSTRUCTIONS: bool = false;

    fn progress(&mut self, position: usize) {
        self.0(position);
    }
}

/// Defines methods that hand one event to both sinks of a pair.
macro_rules! to_both {
    ($($method:ident($($event:ident: $type:ty)?);)*) => {$(
        #[inline]
        fn $method(&mut self $(, $event: $type)?) {
            self.0.$method($($event)?);
            self.1.$method($($event)?);
        }
    )*};
}

impl<A: Sink, B: Sink> Sink for (A, B) {
    type Wave = (A::Wave, B::Wave);
    const STATES: bool = A::STATES || B::STATES;
    const INSTRUCTIONS: bool = A::INSTRUCTIONS || B::INSTRUCTIONS;

    fn begin_wave(&mut self, wave: &Wave) -> Self::Wave {
        (self.0.begin_wave(wave), self.1.begin_wave(wave))
    }

    #[inline(always)]
    fn instruction(&mut self, wave: &mut Self::Wave, instruction: &Instruction) {
        self.0.instruction(&mut wave.0, instruction);
        self.1.instruction(&mut wave.1, instruction);
    }

    fn end_wave(&mut self, kept: Self::Wave, wave: &Wave, states: &[StateSpan]) {
        self.0.end_wave(kept.0, wave, states);
        self.1.end_wave(kept.1, wave, states);
    }

    to_both! {
        skipped_instruction();
        skipped_jump(target: Pc);
        launch(launch: Launch);
        marked_dispatch(dispatch: MarkedDispatch);
        occupancy(event: Occupancy);
        realtime(pair: Realtime);
        counters(sample: CounterSample);
        shader_data(data: ShaderData);
        other_simd(op: OtherSimdOp);
        load(load: Load);
        progress(position: usize);
        sites(pcs: &[Pc]);
        finish(outcome: &Outcome);
    }
}
