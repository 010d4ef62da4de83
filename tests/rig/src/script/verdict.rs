//! Holds a script's capture against what the script did.

use wavetap_capture::{Capture, Mishap, Shortfall, Status, Trace};

use super::client::{Due, Owed};
use crate::{Call, Ledger};

#[derive(Default)]
pub(super) struct Expected {
    /// In the order of their ids, each dispatch's GPU and the results that it is to have.
    pub dispatches: Vec<(u32, Owed)>,
    /// How many traces the GPUs say were stopped.
    pub stops: usize,
    /// The session cannot know that no packet names its signals any more.
    pub signals_may_be_named: bool,
}

impl Expected {
    pub fn judge(&self, capture: &Capture, ledger: &Ledger, a_gpu_died: bool) {
        let damage =
            |one: &Shortfall| matches!(one, Shortfall::Unfinished | Shortfall::Damaged { .. });
        assert!(!capture.shortfalls.iter().any(damage), "{:?}", capture.shortfalls);
        capture.traces.iter().for_each(|trace| assert_stands_alone(capture, trace));
        for (id, &(gpu, owed)) in (1..).zip(&self.dispatches) {
            let traces = capture.traces.iter().filter(|trace| trace.dispatch == Some(id)).count();
            let counts = capture.counts.iter().filter(|counts| counts.dispatch == Some(id)).count();
            for (kind, due, results) in
                [("traces", owed.trace, traces), ("counts", owed.counts, counts)]
            {
                let allowed = match due {
                    Due::No => 0..=0,
                    Due::Yes if !is_answered_with_others(capture, id, gpu) => 1..=1,
                    _ => 0..=1,
                };
                assert!(allowed.contains(&results), "dispatch {id} has {results} {kind}: {owed:?}");
            }
        }

        // Memory that a GPU or a copy may still write is leaked on purpose.
        let unread = |one: &Shortfall| matches!(one, Shortfall::Recorder(Mishap::NotRead { .. }));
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
}

/// All that the trace refers to is in the capture, and it is complete only if it holds data.
fn assert_stands_alone(capture: &Capture, trace: &Trace) {
    assert!(trace.dispatch.is_none_or(|id| capture.dispatches.contains_key(&id)), "{trace:?}");
    assert!(trace.code_objects.iter().all(|id| capture.code.contains_key(id)), "{trace:?}");
    let whole = !trace.engines.is_empty() && !trace.code_objects.is_empty();
    assert!(whole || trace.status() != Status::Complete, "{trace:?}");
}

/// The dispatch had to share another's trace, or the capture says why its GPU took none.
fn is_answered_with_others(capture: &Capture, id: u64, on: u32) -> bool {
    let refused = |shortfall: &Shortfall| match shortfall {
        Shortfall::Recorder(Mishap::NotStarted { gpu, .. } | Mishap::Unsupported { gpu, .. }) => {
            *gpu == on
        }
        _ => false,
    };
    let shared = |trace: &Trace| trace.shortfalls.contains(&Mishap::IsolationLost.into());
    capture.shortfalls.iter().any(refused)
        || (capture.dispatches.contains_key(&id) && capture.traces.iter().any(shared))
}
