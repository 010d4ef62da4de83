//! Counts a context's frame boundaries, and decides which frames it takes.

use wavetap_capture::Mishap;
use wavetap_codeobj::KernelPattern;

use crate::client::{MOST_ATTEMPTS, Wish};
use crate::code::Kernel;
use crate::frame::OpenFrame;
use crate::options::next_wanted;
use crate::{Annotation, Frames};

/// One context's count of boundaries, and the frame that it is taking.
#[derive(Debug)]
pub(crate) struct Framing {
    options: Frames,
    boundaries: u64,
    /// Whether frames are taken on a trigger.
    on_trigger: bool,
    triggered: bool,
    standbys_left: u32,
    current: Option<OpenFrame>,
    /// The current frame is traced only if an earlier one needs a retry.
    standby: bool,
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
            standby: false,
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
        let Some(marker) = self.options.marker.as_deref() else { return false };
        // Messages offer shortened names as markers, and only a pattern can match one of those.
        let is_shortened_name = marker.contains('…')
            && marker.parse().is_ok_and(|pattern: KernelPattern| pattern.matches(&kernel.name));
        names.contains(&marker) || unqualified == Some(marker) || is_shortened_name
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
            Some(_) => Wish::Frame { standby: self.standby },
            None if self.wants(self.boundaries) => Wish::Follow,
            None => Wish::Nothing,
        }
    }

    /// Whether the next boundary changes what it wishes.
    pub fn is_near_a_frame(&self) -> bool {
        self.wish() != Wish::Nothing || self.standbys_left > 0 || self.wants(self.boundaries + 1)
    }

    /// Whether every frame that it will take has ended. `undecided` is as for `cross_boundary`.
    pub fn is_past_its_frames(&self, undecided: bool) -> bool {
        let may_retry = undecided && (self.current.is_some() || self.standbys_left > 0);
        let is_taking = self.current.is_some() && !self.standby;
        let has_more =
            self.on_trigger || next_wanted(&self.options.numbers, self.boundaries).is_some();
        !(may_retry || is_taking || has_more)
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
        self.current = (wanted || standby).then(|| OpenFrame::numbered(self.boundaries));
        self.standby = standby;
        (self.boundaries, self.triggered) = (self.boundaries + 1, false);
        emptiness
    }

    /// Ends the frame, and says so if nothing was launched in it.
    pub fn close(&mut self) -> Option<Mishap> {
        let current = self.current.take()?;
        current.close();
        (current.is_empty() && !self.standby)
            .then_some(Mishap::EmptyFrame { frame: self.boundaries - 1 })
    }

    /// Ends a frame that holds signals of a runtime that is going.
    pub fn leave_runtime(&mut self) {
        if self.current.as_ref().is_some_and(|current| !current.is_empty()) {
            self.close();
        }
    }

    pub fn frame(&mut self) -> Option<&mut OpenFrame> {
        self.current.as_mut()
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
