//! Builds the records of a wave from gfx10 on, where one token says both when and what.

use std::hint::select_unpredictable;

use crate::engine::Engine;
use crate::records::Record;
use crate::track::Track;
use crate::{Category, Sink, State};

#[derive(Default)]
pub struct Rdna {
    /// In a trap handler or switched out.
    pub suspended: bool,
}

impl<S: Sink> Track<S, Rdna> {
    /// The wave has an instruction to issue.
    #[inline(always)]
    pub fn ready(&mut self, time: i64) {
        self.states.switch::<S>(State::Stall, time);
    }

    #[inline(always)]
    pub fn issued(&mut self, category: Category, cycles: i64, time: i64, engine: &mut Engine<S>) {
        let stalled = self.states.current == State::Stall;
        let start = select_unpredictable(stalled, self.states.since.min(time), time);
        self.states.switch::<S>(State::Exec, time);
        self.push(Record::new(category, start..time + cycles, time - start), engine);
    }

    /// An instruction that needs no unit has completed. It took all the time since the last one.
    #[inline(always)]
    pub fn immediate(&mut self, time: i64, engine: &mut Engine<S>) {
        let start = self.records.last().map_or(time, |last| last.end.min(time));
        let category = Category::Immed;
        self.push(Record::new(category, start..time + 1, time - start), engine);
        self.states.switch::<S>(State::Wait, start);
        self.states.switch::<S>(State::Exec, time + 1);
    }

    /// Adds `s_endpgm`, which has no token.
    pub fn ended(&mut self, time: i64, engine: &mut Engine<S>) {
        self.states.switch::<S>(State::Empty, time);
        if let Some(start) = self.records.last().map(|last| last.end).filter(|&end| end < time) {
            let category = Category::Message;
            self.push(Record::new(category, start..time, 0), engine);
        }
    }
}
