//! Pairs the beginnings and ends of the program's ranges.

use std::collections::BTreeMap;

use wavetap_capture::{RangeKind, TimedRange};

use super::{ROWS_IN_A_BATCH, Stamp, Timing};
use crate::state::State;
use crate::{Annotation, Session};

#[derive(Default)]
pub(super) struct OpenRanges {
    /// Those of all threads, in the order in which they began.
    pushed: Vec<OpenRange>,
    /// By the number that the program knows each by.
    started: BTreeMap<u64, OpenRange>,
}

struct OpenRange {
    range: TimedRange,
    /// How many timed dispatches had been launched when it began.
    launched_before: u64,
}

impl Session {
    /// Keeps the time of a range or a mark. `number` is that of a range which need not nest.
    pub(crate) fn time_annotation(&self, annotation: Annotation, number: Option<u64>) {
        if matches!(annotation, Annotation::Frame | Annotation::Trigger) {
            return;
        }
        let stamp = self.stamp();
        let Ok(mut state) = self.live_state() else { return };
        if !state.scheduler.may_take_times() {
            return;
        }
        let (was_idle, is_taking) = (state.timing.is_idle(), state.scheduler.is_taking_times());
        state.timing.annotate(annotation, number, stamp, is_taking);
        if was_idle && !state.timing.is_idle() {
            self.wake_worker(&mut state);
        }
        // There is no worker before there is a runtime.
        if state.runtime.is_none() && state.timing.rows() >= ROWS_IN_A_BATCH {
            drop(state);
            self.drive(|driver| driver.write_times(self));
        }
    }
}

impl State {
    /// The process is ending, and with it every range.
    pub fn end_ranges(&mut self, stamp: Stamp) {
        let OpenRanges { pushed, started } = std::mem::take(&mut self.timing.open_ranges);
        for open in pushed.into_iter().chain(started.into_values()) {
            self.timing.end_range(open, stamp, self.scheduler.is_taking_times());
        }
    }
}

impl Timing {
    fn annotate(
        &mut self,
        annotation: Annotation,
        number: Option<u64>,
        at: Stamp,
        is_taking: bool,
    ) {
        let beginning = |name: &str, kind| OpenRange {
            range: TimedRange {
                name: name.to_owned(),
                thread: at.thread,
                start_ns: at.ns,
                end_ns: at.ns,
                kind,
            },
            launched_before: self.launched,
        };
        let ranges = &mut self.open_ranges;
        let ended = match (annotation, number) {
            (Annotation::RangeBegin(name), Some(number)) => {
                ranges.started.insert(number, beginning(name, RangeKind::Started))
            }
            (Annotation::RangeBegin(name), None) => {
                ranges.pushed.push(beginning(name, RangeKind::Pushed));
                None
            }
            (Annotation::RangeEnd(_), Some(number)) => ranges.started.remove(&number),
            (Annotation::RangeEnd(name), None) => ranges.pop(name, at.thread),
            (Annotation::Mark(name), _) => Some(beginning(name, RangeKind::Mark)),
            (Annotation::Frame | Annotation::Trigger, _) => None,
        };
        if let Some(open) = ended {
            self.end_range(open, at, is_taking);
        }
    }

    /// A range that ends while recording is paused is kept only if it holds a timed launch.
    fn end_range(&mut self, open: OpenRange, at: Stamp, is_taking: bool) {
        if is_taking || open.launched_before < self.launched {
            self.batch.ranges.push(TimedRange { end_ns: at.ns, ..open.range });
        }
    }
}

impl OpenRanges {
    /// Takes the thread's latest range of this name, or else any thread's. Unlike ROCTx, the API
    /// lets a caller end a range that is not its innermost, which then does not nest.
    fn pop(&mut self, name: &str, thread: u32) -> Option<OpenRange> {
        let latest = |wanted: &dyn Fn(&TimedRange) -> bool| {
            self.pushed.iter().rposition(|open| wanted(&open.range))
        };
        let innermost = latest(&|range| range.thread == thread);
        let position = latest(&|range| range.thread == thread && range.name == name)
            .or_else(|| latest(&|range| range.name == name))?;
        let mut open = self.pushed.remove(position);
        if innermost != Some(position) {
            open.range.kind = RangeKind::Started;
        }
        Some(open)
    }
}
