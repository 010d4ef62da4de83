//! The client's contexts, and an account of its own of which dispatches they select.
//!
//! It follows the manual, and shares no code with the scheduler.

use std::collections::BTreeMap;

use wavetap_session::{Annotation, ContextId, Frames, Options, Selection, What, When};
use wavetap_sim::Matmul;

/// A kernel or a frame is traced again at most this many times.
const RETRIES: u64 = 3;

pub(super) struct Context {
    pub id: ContextId,
    pub options: Options,
    pub is_started: bool,
    open_ranges: u64,
    is_triggered: bool,
    /// By load of the kernel, the dispatches that counted.
    counted: BTreeMap<u64, u64>,
    /// By GPU, how many more dispatches its run of consecutive ones takes, and the first one's id.
    consecutive: BTreeMap<usize, (u64, u64)>,
    boundaries: u64,
    next_frame_is_triggered: bool,
    /// Whether the frame that is under way is wanted, and its first dispatch on each GPU.
    frame: Option<(bool, BTreeMap<usize, u64>)>,
    /// By GPU and kernel, the first dispatches of the last wanted window and of those that could
    /// retry it. Frames have kernel 0.
    attempts: BTreeMap<(usize, u64), Vec<u64>>,
}

/// What is to become of one dispatch.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Owed {
    /// The id of the first dispatch of its window, unless it is in none.
    pub window: Option<u64>,
    /// What that window leaves in the capture.
    pub result: Option<Kept>,
    /// The first dispatches of the earlier attempts, if its window is only a retry.
    pub retry_of: Vec<u64>,
    /// A device-wide trace or a sampler may list it too.
    pub may_be_listed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kept {
    OwnTrace,
    OwnCounts,
    SharedTrace,
    Frame(u64),
}

impl Context {
    pub fn new(id: ContextId, options: Options) -> Self {
        Self {
            id,
            options,
            is_started: false,
            open_ranges: 0,
            is_triggered: false,
            counted: BTreeMap::new(),
            consecutive: BTreeMap::new(),
            boundaries: 0,
            next_frame_is_triggered: false,
            frame: None,
            attempts: BTreeMap::new(),
        }
    }

    pub fn stop(&mut self) {
        self.is_started = false;
        self.frame = None;
        self.consecutive.clear();
    }

    pub fn leave_runtime(&mut self) {
        self.frame.take_if(|(_, first_dispatches)| !first_dispatches.is_empty());
        self.consecutive.clear();
        self.attempts.clear();
    }

    pub fn annotate(&mut self, annotation: Annotation) {
        match (annotation, &self.options.when) {
            (Annotation::Trigger, _) if self.is_started && self.options.trigger.is_some() => {
                (self.is_triggered, self.next_frame_is_triggered) = (true, true);
                self.counted.clear();
            }
            (Annotation::Frame, When::Frames(_)) => self.cross_boundary(),
            (Annotation::Mark(name) | Annotation::RangeBegin(name), When::Frames(frames))
                if frames.marker.as_deref() == Some(name) =>
            {
                self.cross_boundary();
            }
            (Annotation::RangeBegin(_), _) => self.open_ranges += 1,
            (Annotation::RangeEnd(_), _) => self.open_ranges = self.open_ranges.saturating_sub(1),
            _ => {}
        }
    }

    /// Counts dispatch `id`, and adds what the context wants of it to `owed`.
    pub fn meet(&mut self, id: u64, gpu: usize, kernel: u64, owed: &mut Owed) {
        let has_gpu = self.options.gpus.is_empty() || self.options.gpus.contains(&(gpu as u32));
        match (self.options.what.clone(), self.options.when.clone()) {
            _ if !self.is_started => {}
            (_, When::Frames(frames)) => {
                if has_gpu {
                    self.put_in_frame(id, gpu, &frames, owed);
                }
                if frames.marker.as_deref() == Some(Matmul::KERNEL) {
                    self.cross_boundary();
                }
            }
            _ if !has_gpu => {}
            (What::Samples(_), _) | (What::Trace, When::Always) => owed.may_be_listed = true,
            (_, When::Always) => {}
            (what, When::Dispatches(selection)) => {
                let counts = matches!(what, What::Counters(_));
                self.select(id, (gpu, kernel), &selection, counts, owed);
            }
        }
    }

    fn select(
        &mut self,
        id: u64,
        (gpu, kernel): (usize, u64),
        selection: &Selection,
        counts: bool,
        owed: &mut Owed,
    ) {
        let passes_filters = selection.kernel.as_deref().is_none_or(|it| it == Matmul::KERNEL)
            && selection.exclude.as_deref() != Some(Matmul::KERNEL)
            && (selection.range.is_none() || self.open_ranges > 0)
            && (self.options.trigger.is_none() || self.is_triggered);
        let counted = self.counted.entry(kernel).or_default();
        *counted += u64::from(passes_filters);
        let is_wanted = passes_filters
            && match &selection.dispatches[..] {
                [] => counts || *counted == 1,
                ranges => ranges.iter().any(|range| range.contains(counted)),
            };

        if let Some(length) = selection.consecutive {
            let (left, first) = self.consecutive.remove(&gpu).unwrap_or((0, id));
            let left = if is_wanted { length.get() } else { left };
            if left > 0 {
                (owed.window, owed.result) = (Some(first), Some(Kept::SharedTrace));
            }
            self.consecutive.extend((left > 1).then(|| (gpu, (left - 1, first))));
            return;
        }
        let retries = !counts && selection.dispatches.is_empty();
        if is_wanted || (passes_filters && self.may_retry((gpu, kernel), owed)) {
            owed.window = Some(id);
            owed.result = Some(if counts { Kept::OwnCounts } else { Kept::OwnTrace });
            self.note_attempt((gpu, kernel), id, is_wanted, retries);
        }
    }

    fn put_in_frame(&mut self, id: u64, gpu: usize, frames: &Frames, owed: &mut Owed) {
        let Some((is_wanted, mut first_dispatches)) = self.frame.take() else { return };
        if !first_dispatches.contains_key(&gpu) && (is_wanted || self.may_retry((gpu, 0), owed)) {
            first_dispatches.insert(gpu, id);
            self.note_attempt((gpu, 0), id, is_wanted, frames.retry);
        }
        owed.window = first_dispatches.get(&gpu).copied().or(owed.window);
        if first_dispatches.contains_key(&gpu) {
            owed.result = Some(Kept::Frame(self.boundaries - 1));
        }
        self.frame = Some((is_wanted, first_dispatches));
    }

    fn may_retry(&self, retry_key: (usize, u64), owed: &mut Owed) -> bool {
        let earlier = self.attempts.get(&retry_key).filter(|it| it.len() as u64 <= RETRIES);
        owed.retry_of.extend(earlier.into_iter().flatten());
        earlier.is_some()
    }

    fn note_attempt(&mut self, retry_key: (usize, u64), id: u64, is_wanted: bool, retries: bool) {
        if retries {
            let attempts = self.attempts.entry(retry_key).or_default();
            attempts.retain(|_| !is_wanted);
            attempts.push(id);
        }
    }

    fn cross_boundary(&mut self) {
        let When::Frames(frames) = &self.options.when else { return };
        if self.is_started {
            let is_listed = frames.numbers.iter().any(|range| range.contains(&self.boundaries));
            let is_triggered = std::mem::take(&mut self.next_frame_is_triggered);
            self.frame = Some((is_listed || is_triggered, BTreeMap::new()));
            self.boundaries += 1;
        }
    }
}
