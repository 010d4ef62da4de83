//! What thread trace, sampling and counters have in common: a run on one GPU, and its result.

use std::sync::Arc;
use std::time::Duration;

use wavetap_capture::{Counts, RecordingError};
use wavetap_core::{Action, GpuId, Permit, Service, Ticket};

use crate::code::Code;
use crate::counting::{CounterRun, Turns};
use crate::pending_result::PendingResult;
use crate::sampling::{Cut, SampleRun};
use crate::trace::{self, Advice, TraceRun};
use crate::{Backend, BackendError, Explanation, Hardware, Session, What};

/// One use of one service of one GPU. Only [`Self::fetch`] waits for the GPU.
pub(crate) trait Measurement: Send {
    /// The GPU has finished what it was last sent.
    fn has_answered(&self, backend: &dyn Backend) -> bool;

    /// When it next wants an update of its own accord, on the backend's clock.
    fn due_at(&self) -> Option<Duration> {
        None
    }

    /// `loaded` is the GPU's code as it is now. Says whether the update could be sent.
    fn update(&mut self, backend: &dyn Backend, permit: &Permit, loaded: Vec<Arc<Code>>) -> bool;

    /// What an update that has been answered leaves for the capture.
    fn interim(&mut self) -> Option<Reading> {
        None
    }

    fn stop(&mut self, backend: &dyn Backend, permit: &Permit) -> Result<(), BackendError>;

    /// Brings results that lie in the GPU's own memory to the host.
    fn fetch(
        &mut self,
        _: &dyn Backend,
        _: &Permit,
        _deadline: Duration,
    ) -> Result<(), BackendError> {
        Ok(())
    }

    /// Judges what the stopped hardware left, and frees what the run held.
    fn read(self: Box<Self>, backend: &dyn Backend, pending: &PendingResult) -> Reading;

    /// The GPU faulted or hung. The run's memory is leaked, since the GPU may yet write it.
    fn abandon(self: Box<Self>, pending: &PendingResult, why: RecordingError) -> Reading {
        Reading::failed(pending, why)
    }
}

pub(crate) enum Reading {
    Trace(trace::Reading),
    Samples(Cut),
    Counts(Counts),
}

/// Starts the service that gives this result. If this fails, nothing has reached the GPU and nothing is kept.
pub(crate) fn start(
    session: &Session,
    backend: &dyn Backend,
    permit: &Permit,
    hardware: Hardware,
    pending: &PendingResult,
    advice: Advice,
    turns: &mut Turns,
) -> Result<Box<dyn Measurement>, RecordingError> {
    let loaded = || session.state().code.on(pending.gpu);
    Ok(match &pending.options.what {
        What::Trace | What::CountedTrace(_) => {
            if pending.selected.is_none() {
                let mut state = session.state();
                state.gpus[pending.gpu.index()].dispatches = Some(Vec::new());
                state.update_watch();
            }
            Box::new(TraceRun::start(backend, permit, hardware, pending, advice, loaded())?)
        }
        What::Samples(options) => Box::new(SampleRun::start(
            session,
            backend,
            permit,
            hardware,
            pending.context,
            *options,
            loaded(),
        )?),
        What::Counters(options) => {
            Box::new(CounterRun::start(backend, permit, hardware, options, pending, turns)?)
        }
        What::Times => unreachable!("times have no unit, so the core permits no start"),
    })
}

impl Reading {
    /// A result with no data.
    pub fn failed(pending: &PendingResult, error: RecordingError) -> Self {
        let only_listed = matches!(error, RecordingError::Unsupported { .. });
        let shortfalls = vec![error.into()];
        match pending.options.what {
            What::Trace | What::CountedTrace(_) | What::Times => {
                Self::Trace(trace::Reading::failed(shortfalls))
            }
            What::Samples(_) => Self::Samples(Cut::failed(shortfalls, only_listed)),
            What::Counters(_) => {
                Self::Counts(Counts { shortfalls, only_listed, ..Counts::default() })
            }
        }
    }
}

pub(crate) fn refusal(gpu: GpuId, (why, remedy): Explanation) -> RecordingError {
    RecordingError::NotStarted { gpu: gpu.0.into(), why, remedy: remedy.to_owned() }
}

pub(crate) fn hung(ticket: Ticket, deadline: Duration) -> RecordingError {
    let action = match (ticket.service, ticket.action) {
        (Service::Counters, Action::Start) => "start its counters",
        (Service::Counters, _) => "read its counters",
        (Service::Sampling, _) => "hand over its samples",
        (_, Action::Start) => "start its trace",
        (_, Action::Update) => "take a code-object marker",
        _ => "stop its trace",
    };
    let (gpu, action) = (ticket.gpu.0.into(), action.to_owned());
    RecordingError::GpuHung { gpu, action, seconds: deadline.as_secs_f64() }
}
