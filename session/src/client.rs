//! The part of a context that deals in names: which kernels, ranges and markers it means, and what
//! to say if it selected nothing.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::sync::Arc;

use wavetap_capture::RecordingError;
use wavetap_codeobj::{KernelPattern, demangle, short_name, shorten_all};
use wavetap_core::GpuId;
use wavetap_schedule::{Rule, Selector, Takes};

use crate::{Annotation, InvalidOptions, Options, Selection, What, When};

const RUNTIME_KERNEL_PREFIX: &str = "__amd_rocclr_";
const MOST_NAMES_LISTED: usize = 8;

pub(crate) struct Context {
    pub options: Arc<Options>,
    pattern: Option<KernelPattern>,
    exclusion: Option<KernelPattern>,
    pub was_started: bool,
    /// It has a result, or a reason for having none.
    pub is_answered: bool,
    has_entered_range: bool,
    gpus_used: BTreeSet<u32>,
    // A few names of each kind, to offer in a message.
    matched_kernels: BTreeSet<String>,
    other_kernels: BTreeSet<String>,
    annotations: BTreeSet<String>,
}

impl Context {
    pub fn new(options: Options) -> Result<Self, InvalidOptions> {
        let [pattern, exclusion] =
            options.selection().map_or(Ok([None, None]), Selection::patterns)?;
        Ok(Self {
            options: Arc::new(options),
            pattern,
            exclusion,
            was_started: false,
            is_answered: false,
            has_entered_range: false,
            gpus_used: BTreeSet::new(),
            matched_kernels: BTreeSet::new(),
            other_kernels: BTreeSet::new(),
            annotations: BTreeSet::new(),
        })
    }

    pub fn rule(&self) -> Rule {
        let has_trigger = self.options.trigger.is_some();
        match &self.options.when {
            When::Always => Rule::default(),
            When::Frames(frames) => {
                let (numbers, retries) = (frames.numbers.clone(), frames.retry);
                Rule { takes: Takes::Frames, numbers, retries, has_trigger, ..Rule::default() }
            }
            When::Dispatches(selection) => {
                let is_trace = self.options.what.service().uses_trace_unit();
                let mut numbers = selection.dispatches.clone();
                let has_default_numbers = numbers.is_empty() && selection.hottest.is_none();
                if has_default_numbers {
                    numbers.push(1..=if is_trace { 1 } else { u64::MAX });
                }
                Rule {
                    takes: Takes::Dispatches(selection.consecutive.unwrap_or(NonZero::<u64>::MIN)),
                    numbers,
                    retries: is_trace && has_default_numbers && selection.consecutive.is_none(),
                    // The caches count every kernel's work, so a counted dispatch waits for all.
                    watches_all: selection.serialize_all
                        || matches!(self.options.what, What::Counters(_)),
                    has_range: selection.range.is_some(),
                    has_trigger,
                    hottest: selection.hottest,
                }
            }
        }
    }

    /// Whether the context asked for this kernel, or if it takes frames, whether the kernel ends one.
    pub fn meet_kernel(&mut self, gpu: GpuId, name: &str) -> bool {
        let matches = match &self.options.when {
            When::Frames(frames) => frames.marker.as_ref().is_some_and(|it| is_marker(it, name)),
            _ => self.is_asked_for(name) && self.options.request().gpus.contains(gpu),
        };
        self.gpus_used.insert(gpu.0.into());
        let names = if matches { &mut self.matched_kernels } else { &mut self.other_kernels };
        if names.len() < MOST_NAMES_LISTED {
            names.insert(short_name(name));
        }
        matches
    }

    /// Says whether the annotation begins or ends the context's range.
    pub fn meet_annotation(&mut self, annotation: Annotation) -> bool {
        let (Annotation::RangeBegin(name) | Annotation::RangeEnd(name) | Annotation::Mark(name)) =
            annotation
        else {
            return false;
        };
        let is_own_range = self.range() == Some(name) && annotation != Annotation::Mark(name);
        self.has_entered_range |= is_own_range;
        if self.annotations.len() < MOST_NAMES_LISTED && !self.annotations.contains(name) {
            self.annotations.insert(name.to_owned());
        }
        is_own_range
    }

    pub fn is_frame_boundary(&self, annotation: Annotation) -> bool {
        let When::Frames(frames) = &self.options.when else { return false };
        match annotation {
            Annotation::Mark(name) | Annotation::RangeBegin(name) => {
                frames.marker.as_deref() == Some(name)
            }
            other => other == Annotation::Frame,
        }
    }

    /// Why it selected nothing, unless that has been said. All grants must have been taken back.
    pub fn explain_emptiness(&mut self, selector: &Selector) -> Option<RecordingError> {
        let was_answered = std::mem::replace(&mut self.is_answered, true);
        if was_answered || !self.was_started {
            return None;
        }
        if self.options.when == When::Always {
            return (self.options.what == What::Times).then_some(RecordingError::NothingLaunched);
        }
        let wanted_gpus = self.options.request().gpus;
        if self.gpus_used.is_empty() {
            return Some(RecordingError::NothingLaunched);
        }
        if !self.gpus_used.iter().any(|&gpu| wanted_gpus.contains(GpuId(gpu as u8))) {
            return Some(RecordingError::OtherGpus {
                used: self.gpus_used.iter().copied().collect(),
            });
        }
        let listed = |names: &BTreeSet<String>| shorten_all(&Vec::from_iter(names));
        let ran = listed(&(&self.matched_kernels | &self.other_kernels));
        let seen: Vec<_> = self.annotations.iter().cloned().collect();
        let takes_frames = matches!(self.options.when, When::Frames(_));
        if let Some(trigger) = self.options.trigger.clone()
            && selector.awaits_trigger()
            && (takes_frames || !self.matched_kernels.is_empty())
        {
            return Some(RecordingError::NeverTriggered { trigger, ran });
        }
        if let When::Frames(frames) = &self.options.when {
            if let Some(frame) = selector.empty_frame() {
                return Some(RecordingError::EmptyFrame { frame });
            }
            let boundaries = selector.frame_boundaries();
            let frame =
                frames.numbers.iter().map(|range| *range.start()).min().unwrap_or(boundaries);
            let (marker, seen) = (frames.marker.clone(), [seen, ran].concat());
            return Some(RecordingError::NoSuchFrame { frame, marker, boundaries, seen });
        }
        let selection = self.options.selection()?;
        if self.matched_kernels.is_empty() {
            return Some(match selection.describe() {
                Some(pattern) => RecordingError::NoKernelMatched { pattern, ran },
                None => RecordingError::OnlyRuntimeKernels,
            });
        }
        let most = selector.most_dispatches();
        Some(match selection.range.clone().filter(|_| most == 0) {
            Some(range) if self.has_entered_range => RecordingError::EmptyRange { range },
            Some(range) => RecordingError::NoSuchRange { range, seen },
            None => {
                let wanted = selection.dispatches.iter().map(|it| *it.start()).min().unwrap_or(1);
                RecordingError::DispatchPastLast {
                    wanted,
                    most,
                    ran: listed(&self.matched_kernels),
                }
            }
        })
    }

    fn range(&self) -> Option<&str> {
        self.options.selection()?.range.as_deref()
    }

    fn ranks_kernels(&self) -> bool {
        self.options.what == What::Times
            || self.options.selection().is_some_and(|selection| selection.hottest.is_some())
    }

    fn is_asked_for(&self, name: &str) -> bool {
        let is_excluded = self.exclusion.as_ref().is_some_and(|pattern| pattern.matches(name));
        let is_runtimes_own = name.starts_with(RUNTIME_KERNEL_PREFIX);
        !is_excluded
            && match &self.pattern {
                // A loose pattern such as "copy" means the program's kernels.
                Some(pattern) => {
                    pattern.matches(name)
                        && (!is_runtimes_own || pattern.as_str().contains("rocclr"))
                }
                // Times rank the runtime's kernels with the rest, and one of them may be hot.
                None => !is_runtimes_own || self.ranks_kernels(),
            }
    }
}

/// A frame marker is a kernel's whole name, with or without its namespace and arguments.
fn is_marker(marker: &str, kernel: &str) -> bool {
    let short = short_name(kernel);
    let bare = short.split('<').next().unwrap_or_default();
    let unqualified = bare.rsplit("::").next().unwrap_or_default();
    // Messages offer shortened names as markers, and only a pattern can match one of those.
    let is_shortened_name = marker.contains('…')
        && marker.parse().is_ok_and(|pattern: KernelPattern| pattern.matches(kernel));
    [kernel, &*demangle(kernel), &short, bare, unqualified].contains(&marker) || is_shortened_name
}
