//! The bounded record of transitions. It holds enum values; the reader formats them.

use core::hash::{Hash, Hasher};

use heapless::HistoryBuf;

use crate::machines::{context, intent, registration, unit, window};
use crate::{GpuId, Service};

/// A transition and its place among all of the core's. A gap in `sequence` is overwritten entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub sequence: u64,
    pub transition: Transition,
}

/// Which machine moved, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    Registration(Step<registration::State, registration::Event>),
    Intent { slot: u8, step: Step<intent::State, intent::Event> },
    Context { slot: u8, step: Step<context::State, context::Event> },
    Unit { gpu: GpuId, service: Service, step: Step<unit::State, unit::Event> },
    Window { gpu: GpuId, step: Step<window::State, window::Event> },
}

/// One event given to one machine. `to` is `None` if the machine refused it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step<State, Event> {
    pub from: State,
    pub event: Event,
    pub to: Option<State>,
}

impl<State: Copy, Event: Copy> Step<State, Event> {
    /// Moves `state` if `next` allows it.
    pub fn take(state: &mut State, event: Event, next: fn(State, Event) -> Option<State>) -> Self {
        let step = Self { from: *state, event, to: next(*state, event) };
        *state = step.to.unwrap_or(step.from);
        step
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Log<const CAPACITY: usize> {
    recent: HistoryBuf<Transition, CAPACITY>,
    written: u64,
}

impl<const CAPACITY: usize> Log<CAPACITY> {
    pub(crate) const fn new() -> Self {
        Self { recent: HistoryBuf::new(), written: 0 }
    }

    pub(crate) fn write(&mut self, transition: Transition) {
        self.recent.write(transition);
        self.written += 1;
    }

    pub(crate) fn since(&self, sequence: u64) -> impl Iterator<Item = Entry> + '_ {
        let overwritten = self.written - self.recent.len() as u64;
        (overwritten..)
            .zip(self.recent.oldest_ordered())
            .map(|(sequence, &transition)| Entry { sequence, transition })
            .skip_while(move |entry| entry.sequence < sequence)
    }
}

/// The log never decides anything, so it is no part of the state that the search tells apart.
impl<const CAPACITY: usize> Hash for Log<CAPACITY> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl<const CAPACITY: usize> PartialEq for Log<CAPACITY> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<const CAPACITY: usize> Eq for Log<CAPACITY> {}
