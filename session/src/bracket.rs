//! The packets that give the host control around one dispatch. None of them programs hardware.

use std::sync::Arc;

use wavetap_capture::Dispatch;
use wavetap_core::ContextId;
use wavetap_hw::aql::{BARRIER, Packet};

use crate::code::Kernel;
use crate::frame::Frame;
use crate::{Backend, QueueId, Signal};

/// The value of every signal that is not in use.
pub(crate) const FRESH: i64 = 1;

/// A dispatch that a context selected.
#[derive(Debug)]
pub(crate) struct Subject {
    pub context: ContextId,
    pub queue: QueueId,
    pub kernel: Arc<Kernel>,
    pub dispatch: Dispatch,
    pub cu_mask: Option<Arc<[u32]>>,
    /// It is wanted only for a retry.
    pub standby: bool,
    /// The frame of which this is a queue's first dispatch. `kernel` then stands for the frame.
    pub frame: Option<Arc<Frame>>,
}

/// Holds a queue before and after its subject.
#[derive(Debug)]
pub(crate) struct Bracket {
    pub subject: Arc<Subject>,
    /// The GPU counts it down twice: on reaching the bracket, and on leaving it.
    progress: Signal,
    go: Signal,
    done: Signal,
    resume: Signal,
    /// The dispatch's own signal, kept back so that the trace is safe before the program goes on.
    withheld: Option<Signal>,
}

impl Bracket {
    pub const SIGNALS: usize = 4;

    pub fn new(
        subject: Subject,
        packet: Packet,
        signals: [Signal; Self::SIGNALS],
    ) -> (Self, [Packet; 4]) {
        let [progress, go, done, resume] = signals;
        let packets = [
            ordered_like(packet, Packet::barrier(0)).with_completion_signal(progress.0),
            Packet::barrier(go.0),
            packet.with_completion_signal(done.0),
            Packet::barrier(resume.0).with_completion_signal(progress.0),
        ];
        let withheld = Some(packet.completion_signal()).filter(|&own| own != 0).map(Signal);
        (Self { subject: Arc::new(subject), progress, go, done, resume, withheld }, packets)
    }

    /// Nothing but our gate keeps the dispatch from running.
    pub fn is_ready(&self, backend: &dyn Backend) -> bool {
        backend.signal_value(self.progress) < FRESH
    }

    pub fn is_done(&self, backend: &dyn Backend) -> bool {
        backend.signal_value(self.done) < FRESH
    }

    pub fn launch(&self, backend: &dyn Backend) {
        backend.set_signal(self.go, 0);
    }

    /// Lets the packets after the dispatch go.
    pub fn resume(&self, backend: &dyn Backend) {
        backend.set_signal(self.resume, 0);
    }

    /// Completes the program's signal if the dispatch is done, and says whether it is.
    pub fn deliver(&mut self, backend: &dyn Backend) -> bool {
        let done = self.is_done(backend);
        if let Some(programs) = self.withheld.take_if(|_| done) {
            backend.forward_completion(self.done, programs);
        }
        done
    }

    /// The queue has passed the last of the packets.
    pub fn is_passed(&self, backend: &dyn Backend) -> bool {
        backend.signal_value(self.progress) < FRESH - 1
    }

    pub fn into_signals(self) -> [Signal; Self::SIGNALS] {
        [self.progress, self.go, self.done, self.resume]
    }
}

/// Tells whether a queue is running a dispatch that was launched while a bracket was open.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Follower {
    pub entered: Signal,
    pub finished: Signal,
}

impl Follower {
    /// A dispatch with a signal of its own is not counted: that would take a barrier after it,
    /// which could stall a kernel that it waits for.
    pub fn counts(packet: Packet) -> bool {
        packet.completion_signal() == 0
    }

    /// Has the dispatch wait while `hold` is set.
    pub fn wrap(self, packet: Packet, hold: Signal) -> [Packet; 2] {
        let gate = ordered_like(packet, Packet::barrier(hold.0));
        if !Self::counts(packet) {
            return [gate, packet];
        }
        [
            gate.with_completion_signal(self.entered.0),
            packet.with_completion_signal(self.finished.0),
        ]
    }

    pub fn is_idle(self, backend: &dyn Backend) -> bool {
        backend.signal_value(self.finished) == backend.signal_value(self.entered)
    }
}

/// How many packets have counted a fresh signal down.
pub(crate) fn completions(backend: &dyn Backend, signal: Signal) -> i64 {
    FRESH - backend.signal_value(signal)
}

/// `barrier` waits for earlier packets only if `dispatch` would have.
fn ordered_like(dispatch: Packet, barrier: Packet) -> Packet {
    barrier.with_header_bits(dispatch.header() & BARRIER)
}
