//! What the program, or its user, says about when to record.

use std::sync::Arc;

use wavetap_hw::aql::Packet;

use crate::Session;
use crate::state::{Note, State};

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
    /// This never waits.
    pub fn annotate(&self, annotation: Annotation) {
        if annotation != Annotation::Trigger {
            self.poll_trigger();
        }
        let Ok(mut state) = self.live_state() else { return };
        if state.clients.iter().flatten().any(|client| client.is_moved_by(annotation)) {
            state.revoke_grants(&self.filter);
        }
        state.annotate(annotation);
        if !state.notes.is_empty() {
            self.wake_worker(&mut state);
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

impl State {
    fn annotate(&mut self, annotation: Annotation) {
        let mishaps =
            self.clients.iter_mut().flatten().filter_map(|client| client.annotate(annotation));
        self.notes.extend(mishaps.map(Note::Mishap));
    }
}
