//! A trace on its way into the capture, and what it teaches about the next one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wavetap_capture::{Dispatch, RecordingError, Shortfall, Status, Trace};
use wavetap_core::{ContextId, GpuId};
use wavetap_decode::Pc;
use wavetap_schedule::{Ending, KernelSerial, Verdict, WindowId};

use super::Advice;
use crate::code::Code;
use crate::code_store::Need;
use crate::pending_result::{PendingResult, SelectedDispatch};
use crate::recorder::Recorder;

pub(crate) struct Reading {
    pub(super) trace: Trace<Vec<u8>>,
    /// The code objects that its waves may have run.
    pub(super) code: Vec<Arc<Code>>,
    /// Where its waves started, and where they jumped to.
    pub(super) reached: BTreeSet<Pc>,
    /// Settings that may do better.
    pub(super) advice: Option<Advice>,
    /// It holds waves of more than one dispatch.
    pub(super) has_strangers: bool,
}

/// What earlier traces have shown.
#[derive(Default)]
pub(crate) struct Lessons {
    advice: BTreeMap<(ContextId, GpuId, Option<KernelSerial>), Advice>,
    /// By the window of the first attempt, the trace that a retry would replace.
    best_attempts: BTreeMap<WindowId, (u64, Status)>,
    /// A hot kernel's retry is no standby, and so does not name its first attempt.
    first_of_hot_kernels: BTreeMap<(ContextId, GpuId, Option<KernelSerial>), WindowId>,
}

impl Lessons {
    pub fn advice(&self, pending: &PendingResult) -> Advice {
        self.advice.get(&pending.advice_key()).copied().unwrap_or_default()
    }
}

impl Reading {
    pub fn failed(shortfalls: Vec<Shortfall>) -> Self {
        let trace = Trace { shortfalls, ..Trace::default() };
        Self {
            trace,
            code: Vec::new(),
            reached: BTreeSet::new(),
            advice: None,
            has_strangers: false,
        }
    }

    /// Writes the trace after all that it refers to. Says whether other settings may do better.
    pub fn record(
        self,
        recorder: &mut Recorder,
        lessons: &mut Lessons,
        pending: &PendingResult,
        dispatches: &[Dispatch],
        verdict: Verdict,
    ) -> bool {
        let Self { mut trace, code, reached, mut advice, has_strangers } = self;
        let window = pending.selected.as_ref().map(|selected| selected.membership);
        trace.gpu = pending.gpu.0.into();
        trace.dispatch = pending.single_dispatch().map(|selected| selected.dispatch.id);
        trace.frame = window.and_then(|window| window.frame);
        trace.code_objects = code.iter().map(|code| code.record.id).collect();
        trace.kernel_named = pending.options.selection().is_some_and(|it| it.kernel.is_some());
        if verdict.ending != Ending::Finished && !trace.engines.is_empty() {
            // Whatever else it lacks follows from that.
            trace.shortfalls.retain(|shortfall| shortfall.status() == Status::Invalid);
            trace.shortfalls.push(Shortfall::from(match trace.frame {
                Some(frame) => RecordingError::FrameUnfinished { frame },
                None => RecordingError::Interrupted { dispatch: dispatches[0].id },
            }));
            advice = None;
        }
        if window.is_some() && (verdict.is_shared || has_strangers) {
            trace.shortfalls.push(RecordingError::IsolationLost.into());
        }

        let status = trace.status();
        let mut first_attempt = window.and_then(|window| window.standby_for);
        if let Some(window) = window
            && pending.options.selection().is_some_and(|it| it.hottest.is_some())
        {
            let first = lessons.first_of_hot_kernels.entry(pending.advice_key());
            first_attempt = Some(*first.or_insert(window.window));
        }
        let earlier = first_attempt.and_then(|first| lessons.best_attempts.remove(&first));
        let better_earlier = earlier.filter(|&(_, earlier_status)| earlier_status < status);
        trace.supersedes = earlier.filter(|_| better_earlier.is_none()).map(|(id, _)| id);
        trace.counts_toward_status = match &trace.shortfalls[..] {
            _ if better_earlier.is_some() => status == Status::Invalid,
            [
                Shortfall::Recorder(
                    RecordingError::NothingRan { .. } | RecordingError::Unsupported { .. },
                ),
            ] => false,
            [Shortfall::NoWaves | Shortfall::Recorder(RecordingError::MissedUnit { .. }), ..] => {
                trace.kernel_named || pending.single_dispatch().is_none()
            }
            _ => true,
        };
        for code in &code {
            let vaddrs = reached_in(code, &reached);
            if status == Status::Empty || trace.settings.waves_only {
                recorder.code(code, Need::Names(&vaddrs));
                continue;
            }
            recorder.code(code, Need::Functions(&vaddrs));
            // Packets may have been lost, and with them the address at which the waves started.
            if let Some(SelectedDispatch { dispatch, .. }) = pending.single_dispatch()
                && dispatch.code_object == Some(code.record.id)
            {
                recorder.code(code, Need::Kernel(&dispatch.kernel));
            }
        }
        for dispatch in dispatches {
            recorder.dispatch(dispatch);
        }
        let id = recorder.trace(trace);

        let Some((window, advice)) = window.zip(advice) else { return false };
        lessons.advice.insert(pending.advice_key(), advice);
        let best = better_earlier.unwrap_or((id, status));
        lessons.best_attempts.insert(first_attempt.unwrap_or(window.window), best);
        true
    }
}

/// The ELF addresses of those of `pcs` that lie in `code`.
pub(super) fn reached_in(code: &Code, pcs: &BTreeSet<Pc>) -> Vec<u64> {
    let mut vaddrs = Vec::new();
    for pc in pcs {
        if pc.code_object == code.record.id {
            vaddrs.push(pc.address);
        } else if pc.code_object == 0 {
            vaddrs.extend(code.vaddr(pc.address));
        }
    }
    vaddrs
}
