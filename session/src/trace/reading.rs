//! The result of one order, and its way into the capture.

use std::collections::BTreeSet;
use std::sync::Arc;

use wavetap_capture::{Dispatch, Mishap, Shortfall, Status, Trace};
use wavetap_decode::Pc;

use super::{Advice, Order};
use crate::Session;
use crate::bracket::Subject;
use crate::code::Code;
use crate::code_store::Need;
use crate::lane::Turn;
use crate::recorder::Recorder;

pub(crate) struct Reading {
    pub(super) trace: Trace<Vec<u8>>,
    /// The code objects that its waves may have run.
    pub(super) code: Vec<Arc<Code>>,
    /// Where its waves started, and where they jumped to.
    pub(super) reached: BTreeSet<Pc>,
    pub(super) advice: Option<Advice>,
    /// It holds waves of more than one dispatch.
    pub(super) has_strangers: bool,
}

impl Reading {
    /// A result with no data.
    pub fn failed(mishap: Mishap) -> Self {
        let trace = Trace { shortfalls: vec![mishap.into()], ..Trace::default() };
        Self {
            trace,
            code: Vec::new(),
            reached: BTreeSet::new(),
            advice: None,
            has_strangers: false,
        }
    }

    /// Writes the trace after all that it refers to. `turn` is the subject's, if it had one.
    pub fn record(
        mut self,
        session: &Session,
        recorder: &mut Recorder,
        order: &Order,
        turn: Option<&mut Turn>,
    ) {
        let (dispatches, flawed) = match &order.subject {
            Some(subject) => {
                (self.account_for_turn(subject, turn), earlier_attempt(session, subject))
            }
            None => (take_listed_dispatches(session, order), None),
        };
        let Self { mut trace, code, reached, advice, .. } = self;
        let status = trace.status();
        trace.gpu = order.gpu.0.into();
        trace.dispatch = order.single_dispatch().map(|subject| subject.dispatch.id);
        trace.frame = order.subject.as_ref().and_then(|subject| subject.frame.as_ref()?.number);
        trace.code_objects = code.iter().map(|code| code.record.id).collect();
        trace.kernel_named = order.kernel_named;
        let better = flawed.filter(|&(_, earlier)| earlier < status);
        trace.supersedes = flawed.filter(|_| better.is_none()).map(|(id, _)| id);
        trace.counts_toward_status = match &trace.shortfalls[..] {
            _ if better.is_some() => status == Status::Invalid,
            [Shortfall::Recorder(Mishap::NothingRan { .. } | Mishap::Unsupported { .. })] => false,
            [Shortfall::NoWaves | Shortfall::Recorder(Mishap::MissedUnit { .. }), ..] => {
                order.kernel_named || order.single_dispatch().is_none()
            }
            _ => true,
        };

        for code in &code {
            recorder.code(code, Need::Functions(&reached_in(code, &reached)));
            // Packets may have been lost, and with them the address at which the waves started.
            if let Some(Subject { dispatch, .. }) = order.single_dispatch()
                && dispatch.code_object == Some(code.record.id)
                && status != Status::Empty
            {
                recorder.code(code, Need::Kernel(&dispatch.kernel));
            }
        }
        dispatches.iter().for_each(|dispatch| recorder.dispatch(dispatch));
        let id = recorder.trace(trace);
        if let (Some(subject), Some(client)) =
            (&order.subject, session.state().client(order.context))
        {
            client.learn(&subject.kernel, better.unwrap_or((id, status)), advice);
        }
    }

    /// Adds what only the turn knows, and gives the dispatches that ran in it.
    fn account_for_turn(&mut self, subject: &Subject, turn: Option<&mut Turn>) -> Vec<Dispatch> {
        let frame = subject.frame.as_ref();
        let listed = frame.map(|frame| std::mem::take(&mut frame.progress().dispatches));
        let mut dispatches = listed.unwrap_or_else(|| vec![subject.dispatch.clone()]);
        let Some(turn) = turn else { return dispatches };
        turn.answered = true;
        if !turn.finished && !self.trace.engines.is_empty() {
            self.trace.shortfalls.retain(|shortfall| shortfall.status() == Status::Invalid);
            let cut =
                frame.and_then(|frame| Some(Mishap::FrameUnfinished { frame: frame.number? }));
            self.trace
                .shortfalls
                .push(cut.unwrap_or(Mishap::Interrupted { dispatch: subject.dispatch.id }).into());
            self.advice = None;
        }
        if turn.shared || self.has_strangers {
            self.trace.shortfalls.push(Mishap::IsolationLost.into());
        }
        dispatches.extend(
            turn.guests
                .iter()
                .filter(|guest| guest.frame.is_none())
                .map(|guest| guest.dispatch.clone()),
        );
        dispatches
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

/// The trace that this subject is a retry of.
fn earlier_attempt(session: &Session, subject: &Subject) -> Option<(u64, Status)> {
    session
        .state()
        .client(subject.context)?
        .tally(&subject.kernel)?
        .flawed
        .filter(|_| subject.standby)
}

fn take_listed_dispatches(session: &Session, order: &Order) -> Vec<Dispatch> {
    let mut state = session.state();
    let listed = state.gpus[order.gpu.index()].dispatches.take();
    state.update_watch(&session.filter, order.gpu);
    listed.unwrap_or_default()
}
