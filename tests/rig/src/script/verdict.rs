//! Holds a script's capture against what the script did.

use wavetap_capture::{Capture, RecordingError, Shortfall, Status, Trace};

use super::client::{Kept, Owed};
use crate::{Call, Ledger};

#[derive(Default)]
pub(super) struct Expected {
    /// In the order of their ids, each dispatch's GPU and what is to become of it.
    pub dispatches: Vec<(u32, Owed)>,
    /// How many traces the GPUs say were stopped.
    pub stops: usize,
    /// The session cannot know that no packet names its signals any more.
    pub signals_may_be_named: bool,
    /// A queue or the process ended while work was under way.
    pub was_cut_short: bool,
}

impl Expected {
    pub fn judge(&self, capture: &Capture, ledger: &Ledger, a_gpu_died: bool) {
        let damage =
            |one: &Shortfall| matches!(one, Shortfall::Unfinished | Shortfall::Damaged { .. });
        assert!(!capture.shortfalls.iter().any(damage), "{:?}", capture.shortfalls);
        assert!(!capture.shortfalls.contains(&RecordingError::Bug.into()), "the session panicked");
        capture.traces.iter().for_each(|trace| assert_stands_alone(capture, trace));
        for id in 1..=self.dispatches.len() as u64 {
            self.judge_dispatch(id, capture);
        }

        // Memory that a GPU or a copy may still write is leaked on purpose.
        let unread =
            |one: &Shortfall| matches!(one, Shortfall::Recorder(RecordingError::NotRead { .. }));
        let copy_failed = capture.traces.iter().flat_map(|trace| &trace.shortfalls).any(unread)
            && [Call::Allocate, Call::Write, Call::Read].iter().any(|&one| ledger.has_failed(one));
        if a_gpu_died || ledger.has_failed(Call::Stop) || copy_failed {
            return;
        }
        let with_data = capture.traces.iter().filter(|trace| !trace.engines.is_empty()).count();
        assert!(with_data >= self.stops, "{} traces ended, and {with_data} were kept", self.stops);
        // So are the signals that a queue's packets may still name.
        assert!(self.signals_may_be_named || ledger.held() == 0, "{} leaks", ledger.held());
    }

    /// The dispatch is in the capture if and only if a context selected it, with its one result.
    fn judge_dispatch(&self, id: u64, capture: &Capture) {
        let (gpu, owed) = &self.dispatches[id as usize - 1];
        let traces = capture.traces.iter().filter(|trace| trace.dispatch == Some(id)).count();
        let counts = capture.counts.iter().filter(|counts| counts.dispatch == Some(id)).count();
        let is_listed = capture.dispatches.contains_key(&id);
        let found = format!("dispatch {id} has {traces} traces and {counts} counts: {owed:?}");
        assert!(traces <= usize::from(owed.result == Some(Kept::OwnTrace)), "{found}");
        assert!(counts <= usize::from(owed.result == Some(Kept::OwnCounts)), "{found}");
        let Some(first) = owed.window else {
            return assert!(!is_listed || owed.may_be_listed, "{found}");
        };

        let is_troubled = has_troubled_window(capture, *gpu);
        let is_recorded = self.trace_of(first, capture).is_some() || counts == 1;
        let earlier_attempts = &self.dispatches[first as usize - 1].1.retry_of;
        if !earlier_attempts.is_empty() {
            let mut earlier = earlier_attempts.iter().filter_map(|&it| self.trace_of(it, capture));
            let is_needless = earlier.all(|trace| trace.status() == Status::Complete);
            assert!(!(is_recorded && is_needless), "a needless retry: {found}");
            if !is_recorded {
                return assert!(!is_listed || owed.may_be_listed || is_troubled, "{found}");
            }
        }
        if is_refused(capture, *gpu) {
            return;
        }
        assert!(is_listed || (id != first && (is_troubled || self.was_cut_short)), "{found}");
        // A guest's waves are in another window's trace.
        assert!(is_recorded || is_troubled || owed.result == Some(Kept::SharedTrace), "{found}");
    }

    /// The trace of the window that dispatch `first` opened, where the capture tells which that is.
    fn trace_of<'a>(&self, first: u64, capture: &'a Capture) -> Option<&'a Trace> {
        let (gpu, owed) = &self.dispatches[first as usize - 1];
        let Some(Kept::Frame(number)) = owed.result else {
            return capture.traces.iter().find(|trace| trace.dispatch == Some(first));
        };
        // Each context counts its frames from 0. Their traces are stored in the order of their windows.
        let is_namesake = |&(id, (other_gpu, other)): &(u64, &(u32, Owed))| {
            (other_gpu, other.window, other.result) == (gpu, Some(id), owed.result)
                && capture.dispatches.contains_key(&id)
        };
        let place =
            (1..).zip(&self.dispatches).filter(is_namesake).position(|(id, _)| id == first)?;
        capture.traces.iter().filter(|it| (it.gpu, it.frame) == (*gpu, Some(number))).nth(place)
    }
}

/// All that the trace refers to is in the capture, and it is complete only if it holds data.
fn assert_stands_alone(capture: &Capture, trace: &Trace) {
    assert!(trace.dispatch.is_none_or(|id| capture.dispatches.contains_key(&id)), "{trace:?}");
    assert!(trace.code_objects.iter().all(|id| capture.code.contains_key(id)), "{trace:?}");
    let whole = !trace.engines.is_empty() && !trace.code_objects.is_empty();
    assert!(whole || trace.status() != Status::Complete, "{trace:?}");
}

/// The capture says why the GPU could not take a dispatch at all.
fn is_refused(capture: &Capture, on: u32) -> bool {
    let names_gpu = |shortfall: &Shortfall| match shortfall {
        Shortfall::Recorder(
            RecordingError::NotStarted { gpu, .. } | RecordingError::Unsupported { gpu, .. },
        ) => *gpu == on,
        _ => false,
    };
    let of_results = capture.traces.iter().filter(|it| it.dispatch.is_none());
    let of_samples = capture.samples.iter().flat_map(|it| &it.shortfalls);
    let of_counts = capture.counts.iter().filter(|it| it.dispatch.is_none());
    let of_results = of_results.flat_map(|it| &it.shortfalls).chain(of_samples);
    capture
        .shortfalls
        .iter()
        .chain(of_results)
        .chain(of_counts.flat_map(|it| &it.shortfalls))
        .any(names_gpu)
}

/// The capture says that a window on the GPU ended early, or had to take in guests.
fn has_troubled_window(capture: &Capture, gpu: u32) -> bool {
    let is_trouble = |shortfall: &Shortfall| {
        use RecordingError::{CountsShared, FrameUnfinished, Interrupted, IsolationLost};
        matches!(
            shortfall,
            Shortfall::Recorder(
                IsolationLost | Interrupted { .. } | FrameUnfinished { .. } | CountsShared { .. }
            )
        )
    };
    let mut traces = capture.traces.iter().filter(|trace| trace.gpu == gpu);
    traces.any(|trace| trace.engines.is_empty() || trace.shortfalls.iter().any(is_trouble))
        || capture.counts.iter().flat_map(|counts| &counts.shortfalls).any(is_trouble)
}
