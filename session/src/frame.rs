//! Frames: many dispatches, traced as one turn on each GPU.
//!
//! Each queue's first dispatch of a frame gets a bracket, which holds the rest behind it until the
//! trace is running. The rest are only counted, so that the trace stops when all have finished.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use wavetap_capture::Dispatch;
use wavetap_core::GpuId;
use wavetap_hw::aql::{BARRIER, Packet};

use crate::bracket::completions;
use crate::route::MOST_DISPATCHES_LISTED;
use crate::{Backend, QueueId, Signal};

/// A frame that dispatches can still join.
#[derive(Debug, Default)]
pub(crate) struct OpenFrame {
    number: Option<u64>,
    parts: BTreeMap<GpuId, Arc<Frame>>,
}

/// How a dispatch is part of its frame.
pub(crate) enum Member {
    /// It is its queue's first, and needs a bracket.
    First(Arc<Frame>),
    /// It counts this signal down.
    Counted(Signal),
}

/// One frame's work on one GPU.
#[derive(Debug)]
pub(crate) struct Frame {
    /// A burst has none.
    pub number: Option<u64>,
    pub first_dispatch: u64,
    /// How many dispatches each queue's follower had been given before that one.
    pub earlier: Vec<(QueueId, i64)>,
    progress: Mutex<Progress>,
}

#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub brackets: usize,
    /// For each live queue, a signal and how many dispatches count it down.
    counters: BTreeMap<QueueId, (Signal, i64)>,
    /// Nothing more will join.
    closed: bool,
    /// It has had its turn, or has been passed over.
    pub over: bool,
    /// A queue was destroyed before its dispatches had finished.
    pub cut: bool,
    pub dispatches: Vec<Dispatch>,
}

impl OpenFrame {
    pub fn numbered(number: u64) -> Self {
        Self { number: Some(number), ..Self::default() }
    }

    pub fn join(
        &mut self,
        queue: QueueId,
        dispatch: &Dispatch,
        followed: impl Iterator<Item = (QueueId, i64)>,
        signal: impl FnOnce() -> Signal,
    ) -> Member {
        let new = || {
            Arc::new(Frame {
                number: self.number,
                first_dispatch: dispatch.id,
                earlier: followed.collect(),
                progress: Mutex::default(),
            })
        };
        let frame = self.parts.entry(queue.gpu()).or_insert_with(new);
        let mut progress = frame.progress();
        if progress.dispatches.len() < MOST_DISPATCHES_LISTED {
            progress.dispatches.push(dispatch.clone());
        }
        if let Some((signal, counted)) = progress.counters.get_mut(&queue) {
            *counted += 1;
            return Member::Counted(*signal);
        }
        progress.brackets += 1;
        progress.counters.insert(queue, (signal(), 0));
        Member::First(frame.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// What joined now would not be traced.
    pub fn is_over(&self) -> bool {
        self.parts.values().any(|part| part.progress().over)
    }

    pub fn close(&self) {
        self.parts.values().for_each(|part| part.progress().closed = true);
    }
}

/// Appends the dispatch, made to count `signal` down.
pub(crate) fn push_counted(packet: Packet, signal: Signal, out: &mut Vec<Packet>) {
    let counter = if packet.completion_signal() == 0 {
        packet
    } else {
        out.push(packet);
        Packet::barrier(0).with_header_bits(BARRIER)
    };
    out.push(counter.with_completion_signal(signal.0));
}

impl Frame {
    /// Nothing is locked under this.
    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        crate::lock(&self.progress)
    }

    /// How many dispatches without a bracket have finished.
    pub fn finished_so_far(&self, backend: &dyn Backend) -> i64 {
        let signals: Vec<_> =
            self.progress().counters.values().map(|&(signal, _)| signal).collect();
        signals.into_iter().map(|signal| completions(backend, signal)).sum()
    }

    /// It is closed, and every dispatch without a bracket has finished.
    pub fn is_drained(&self, backend: &dyn Backend) -> bool {
        let expected = Some(self.progress())
            .filter(|progress| progress.closed)
            .map(|progress| progress.counters.values().map(|(_, counted)| counted).sum());
        expected.is_some_and(|counted: i64| self.finished_so_far(backend) == counted)
    }

    /// Call this once it is drained.
    pub fn take_signals(&self) -> Vec<Signal> {
        std::mem::take(&mut self.progress().counters)
            .into_values()
            .map(|(signal, _)| signal)
            .collect()
    }

    /// Stops waiting for a queue that is gone, and gives back its signal.
    pub fn forget_queue(&self, backend: &dyn Backend, queue: QueueId) -> Option<Signal> {
        let (signal, counted) = self.progress().counters.remove(&queue)?;
        let is_cut = completions(backend, signal) < counted;
        self.progress().cut |= is_cut;
        Some(signal)
    }
}
