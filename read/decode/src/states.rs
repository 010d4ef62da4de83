//! The states that a wave passes through.

use std::ops::Range;

use crate::{Sink, State, StateSpan};

#[derive(Default)]
pub(crate) struct States {
    pub current: State,
    /// The time of the latest switch.
    pub since: i64,
    /// The cycles from here to `since` belong to `current`, and are not in `spans` yet.
    credited: i64,
    /// Filled only for a sink that asks for them.
    pub spans: Vec<StateSpan>,
}

impl States {
    pub fn restart(&mut self, time: i64) {
        (self.current, self.since, self.credited) = (State::Idle, time, time);
        self.spans.clear();
    }

    /// Enters `state`, after crediting any cycles up to `time` to the one before.
    #[inline(always)]
    pub fn switch<S: Sink>(&mut self, state: State, time: i64) {
        self.since = self.since.max(time);
        if S::STATES && state != self.current {
            self.settle();
        }
        self.current = state;
    }

    /// Brings `spans` up to the latest switch.
    #[inline(always)]
    pub fn settle(&mut self) {
        let cycles = self.since - std::mem::replace(&mut self.credited, self.since);
        match self.spans.last_mut() {
            _ if cycles == 0 => {}
            Some(last) if last.state == self.current => last.extend(cycles),
            _ => self.append(self.current, cycles),
        }
    }

    /// Goes on from `time`, after spans that the caller has appended.
    #[inline(always)]
    pub fn resume_at(&mut self, time: i64) {
        (self.since, self.credited) = (time, time);
    }

    /// Splits the span that holds each of `waits` around it. They are in order of time.
    pub fn insert_waits(&mut self, begin: i64, waits: &[Range<i64>]) {
        if waits.is_empty() {
            return;
        }
        let mut waits = waits.iter().peekable();
        let mut time = begin;
        for StateSpan { state, cycles } in std::mem::take(&mut self.spans) {
            let end = time + i64::from(cycles);
            while let Some(wait) = waits.next_if(|wait| wait.start < end) {
                if time <= wait.start && wait.end <= end && !wait.is_empty() {
                    self.append(state, wait.start - time);
                    self.append(State::Wait, wait.end - wait.start);
                    time = wait.end;
                }
            }
            self.append(state, end - time);
            time = end;
        }
    }

    /// Adds a span of its own, even after one of the same state.
    #[inline(always)]
    pub fn append(&mut self, state: State, cycles: i64) {
        self.spans.push(StateSpan { state, cycles: narrow(cycles) });
    }
}

impl StateSpan {
    #[inline(always)]
    pub(crate) fn extend(&mut self, cycles: i64) {
        self.cycles = narrow(i64::from(self.cycles) + cycles);
    }
}

#[inline(always)]
fn narrow(cycles: i64) -> i32 {
    cycles.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}
