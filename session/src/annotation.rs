//! What the program, or its user, says about when to record.

use std::sync::Arc;
use std::time::Duration;

use wavetap_hw::aql::Packet;
use wavetap_schedule::Event;

use crate::Session;

/// Each marks a place in the order of launches, not a time on the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Annotation<'a> {
    RangeBegin(&'a str),
    RangeEnd(&'a str),
    Mark(&'a str),
    /// A frame boundary, whatever the context's marker.
    Frame,
    /// Contexts that wait for a trigger record once more.
    Trigger,
}

/// Says whether a trigger has fired since it was last asked. It is asked at every launch.
pub type TriggerSource = Arc<dyn Fn() -> bool + Send + Sync>;

impl Session {
    /// This waits only if it ends a frame that is being traced: until that trace is in the capture,
    /// or until its work seems to be waiting for the caller.
    pub fn annotate(&self, annotation: Annotation) {
        self.time_annotation(annotation, None);
        self.select_by(annotation);
    }

    /// Like [`Self::annotate`], for a range that need not nest: `number` pairs its two ends.
    pub fn annotate_numbered(&self, annotation: Annotation, number: u64) {
        self.time_annotation(annotation, Some(number));
        self.select_by(annotation);
    }

    fn select_by(&self, annotation: Annotation) {
        if annotation != Annotation::Trigger {
            self.poll_trigger();
        }
        let Ok(mut state) = self.live_state() else { return };
        let mut events =
            Vec::from_iter((annotation == Annotation::Trigger).then_some(Event::Triggered));
        let mut boundaries = Vec::new();
        for (&id, context) in &mut state.contexts {
            if context.meet_annotation(annotation) {
                let is_end = matches!(annotation, Annotation::RangeEnd(_));
                events.push(if is_end { Event::RangeLeft(id) } else { Event::RangeEntered(id) });
            }
            if context.is_frame_boundary(annotation) {
                boundaries.push(Event::FrameBoundary(id));
            }
        }
        // Ranges and triggers change which dispatches count. A frame boundary does not.
        if !events.is_empty() {
            state.revoke_grants();
        }
        let ends_a_frame = !boundaries.is_empty();
        for event in events.into_iter().chain(boundaries) {
            state.tell(event);
        }
        self.wake_worker_if_needed(&mut state);
        if ends_a_frame && state.scheduler.has_waiting_caller() {
            drop(state);
            // The scheduler has the deadline.
            self.pump_until(Duration::MAX, |_| !self.state().scheduler.has_waiting_caller());
        }
    }

    /// A session has at most one; a second is ignored.
    pub fn set_trigger_source(&self, source: TriggerSource) {
        let _ = self.trigger.set(source);
    }

    #[inline]
    pub(crate) fn poll_trigger_before(&self, packets: &[Packet]) {
        if self.trigger.get().is_some()
            && packets.iter().any(|packet| packet.kernel_object().is_some())
        {
            self.poll_trigger();
        }
    }

    fn poll_trigger(&self) {
        if self.trigger.get().is_some_and(|fired| fired()) {
            self.annotate(Annotation::Trigger);
        }
    }
}
