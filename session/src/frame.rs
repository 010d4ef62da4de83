//! Frames: all that is launched between two boundaries, traced as one turn on each GPU.
//!
//! Each queue's first dispatch of a frame gets a bracket, which holds the rest behind it until the
//! trace is running. The rest are only counted, so that the trace stops when all have finished.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use wavetap_capture::{Dispatch, Mishap};
use wavetap_core::GpuId;
use wavetap_hw::aql::{BARRIER, Packet};

use crate::bracket::FRESH;
use crate::client::{MOST_ATTEMPTS, Wish};
use crate::code::Kernel;
use crate::options::next_wanted;
use crate::route::MOST_DISPATCHES_LISTED;
use crate::{Annotation, Backend, Frames, QueueId, Signal};

/// One context's count of boundaries, and the frame that it is taking.
#[derive(Debug)]
pub(crate) struct Framing {
    options: Frames,
    boundaries: u64,
    /// Whether frames are taken on a trigger.
    on_trigger: bool,
    triggered: bool,
    standbys_left: u32,
    current: Option<Current>,
}

#[derive(Debug)]
struct Current {
    standby: bool,
    parts: BTreeMap<GpuId, Arc<Frame>>,
    queues: BTreeSet<QueueId>,
}

/// One frame's work on one GPU.
#[derive(Debug)]
pub(crate) struct Frame {
    pub number: u64,
    /// Counted down by each dispatch that has no bracket.
    pub finished: Signal,
    progress: Mutex<Progress>,
}

#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub brackets: usize,
    counted: i64,
    /// The next boundary has come.
    pub closed: bool,
    /// It has had its turn, or has been passed over.
    pub over: bool,
    pub dispatches: Vec<Dispatch>,
}

impl Framing {
    pub fn new(options: Frames, on_trigger: bool) -> Self {
        Self {
            options,
            boundaries: 0,
            on_trigger,
            triggered: false,
            standbys_left: 0,
            current: None,
        }
    }

    pub fn retries(&self) -> bool {
        self.options.retry
    }

    pub fn is_marker_kernel(&self, kernel: &Kernel) -> bool {
        let short = wavetap_codeobj::short_name(&kernel.name);
        let bare = short.split('<').next().unwrap_or_default();
        let names = [&kernel.name, &*wavetap_codeobj::demangle(&kernel.name), &short, bare];
        let unqualified = bare.rsplit("::").next();
        self.options
            .marker
            .as_deref()
            .is_some_and(|marker| names.contains(&marker) || unqualified == Some(marker))
    }

    pub fn is_boundary(&self, annotation: Annotation) -> bool {
        match annotation {
            Annotation::Mark(name) | Annotation::RangeBegin(name) => {
                self.options.marker.as_deref() == Some(name)
            }
            other => other == Annotation::Frame,
        }
    }

    pub fn trigger(&mut self) {
        self.triggered = self.on_trigger;
    }

    pub fn wish(&self) -> Wish {
        match &self.current {
            Some(current) => Wish::Frame { standby: current.standby },
            None if self.wants(self.boundaries) => Wish::Follow,
            None => Wish::Nothing,
        }
    }

    /// Whether the next boundary changes what it wishes.
    pub fn is_near_a_frame(&self) -> bool {
        self.wish() != Wish::Nothing || self.standbys_left > 0 || self.wants(self.boundaries + 1)
    }

    /// Ends one frame and begins the next. `undecided` says that a retry may yet be needed.
    pub fn cross_boundary(&mut self, undecided: bool) -> Option<Mishap> {
        let emptiness = self.close();
        let wanted = self.wants(self.boundaries);
        let standby = !wanted && undecided && self.standbys_left > 0;
        self.standbys_left = match wanted {
            true if self.retries() => MOST_ATTEMPTS - 1,
            _ if standby => self.standbys_left - 1,
            _ => 0,
        };
        self.current = (wanted || standby).then(|| Current {
            standby,
            parts: BTreeMap::new(),
            queues: BTreeSet::new(),
        });
        (self.boundaries, self.triggered) = (self.boundaries + 1, false);
        emptiness
    }

    /// Ends the frame, and says so if nothing was launched in it.
    pub fn close(&mut self) -> Option<Mishap> {
        let current = self.current.take()?;
        current.parts.values().for_each(|part| part.progress().closed = true);
        (current.parts.is_empty() && !current.standby)
            .then_some(Mishap::EmptyFrame { frame: self.boundaries - 1 })
    }

    /// Ends a frame that holds signals of a runtime that is going.
    pub fn leave_runtime(&mut self) {
        if self.current.as_ref().is_some_and(|current| !current.parts.is_empty()) {
            self.close();
        }
    }

    /// Enters a dispatch in the open frame. Gives the GPU's part, and whether this is the queue's
    /// first dispatch in it.
    pub fn join(
        &mut self,
        queue: QueueId,
        dispatch: &Dispatch,
        signal: impl FnOnce() -> Signal,
    ) -> Option<(Arc<Frame>, bool)> {
        let current = self.current.as_mut()?;
        let new = || {
            Arc::new(Frame {
                number: self.boundaries - 1,
                finished: signal(),
                progress: Mutex::default(),
            })
        };
        let frame = current.parts.entry(queue.gpu()).or_insert_with(new).clone();
        let first = current.queues.insert(queue);
        let mut progress = frame.progress();
        if first {
            progress.brackets += 1;
        } else {
            progress.counted += 1;
        }
        if progress.dispatches.len() < MOST_DISPATCHES_LISTED {
            progress.dispatches.push(dispatch.clone());
        }
        drop(progress);
        Some((frame, first))
    }

    /// Why no frame was taken. `seen` has names that could have served as the marker.
    pub fn explain(&mut self, seen: Vec<String>) -> Mishap {
        let (marker, boundaries) = (self.options.marker.clone(), self.boundaries);
        let wanted = self.options.numbers.iter().map(|range| *range.start()).min();
        self.close().unwrap_or(Mishap::NoSuchFrame {
            frame: wanted.unwrap_or(boundaries),
            marker,
            boundaries,
            seen,
        })
    }

    fn wants(&self, frame: u64) -> bool {
        self.triggered || next_wanted(&self.options.numbers, frame) == Some(frame)
    }
}

impl Frame {
    /// Nothing is locked under this.
    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The dispatch, made to count [`Self::finished`] down.
    pub fn counted(&self, packet: Packet, out: &mut Vec<Packet>) {
        let counter = if packet.completion_signal() == 0 {
            packet
        } else {
            out.push(packet);
            Packet::barrier(0).with_header_bits(BARRIER)
        };
        out.push(counter.with_completion_signal(self.finished.0));
    }

    /// How many dispatches without a bracket have finished.
    pub fn finished_so_far(&self, backend: &dyn Backend) -> i64 {
        FRESH - backend.signal_value(self.finished)
    }

    /// It is closed, and every dispatch without a bracket has finished.
    pub fn is_drained(&self, backend: &dyn Backend) -> bool {
        let expected = Some(self.progress())
            .filter(|progress| progress.closed)
            .map(|progress| progress.counted);
        expected.is_some_and(|counted| self.finished_so_far(backend) == counted)
    }
}
