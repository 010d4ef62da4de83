//! The thread-trace service: choosing settings, running the hardware, and judging what it gave.

mod choose;
mod fetch;
mod judge;
mod reading;
mod run;
mod steer;

use std::sync::Arc;
use std::time::Duration;

use wavetap_capture::Mishap;
use wavetap_core::{Action, ContextId, GpuId, Service, Ticket};

pub(crate) use self::choose::Advice;
pub use self::choose::Impossible;
pub(crate) use self::reading::Reading;
pub(crate) use self::run::TraceRun;
use crate::bracket::Subject;
use crate::{BackendError, Session, TraceOptions, What};

/// One result that a context is owed.
pub(crate) struct Order {
    pub gpu: GpuId,
    pub context: ContextId,
    pub what: What,
    /// `None` for a device-wide run.
    pub subject: Option<Arc<Subject>>,
    options: TraceOptions,
    advice: Advice,
    kernel_named: bool,
}

impl Order {
    /// For a device-wide trace, this also begins the list of its dispatches.
    pub fn new(
        session: &Session,
        gpu: GpuId,
        context: ContextId,
        subject: Option<Arc<Subject>>,
    ) -> Self {
        let mut state = session.state();
        let what =
            state.client(context).map(|client| client.options.what.clone()).unwrap_or_default();
        if subject.is_none() && what.service() == Service::Trace {
            state.gpus[gpu.index()].dispatches.get_or_insert_default();
            state.update_watch(&session.filter, gpu);
        }
        let client = state.client(context).map(|client| &*client);
        let tally = client.zip(subject.as_ref()).and_then(|(client, s)| client.tally(&s.kernel));
        Self {
            gpu,
            context,
            what,
            options: client.map(|client| client.options.trace).unwrap_or_default(),
            advice: tally.map(|tally| tally.advice).unwrap_or_default(),
            kernel_named: client.is_some_and(|client| client.names_a_kernel()),
            subject,
        }
    }

    /// The subject, unless the trace is of a frame or of the whole GPU.
    fn single_dispatch(&self) -> Option<&Subject> {
        self.subject.as_deref().filter(|subject| subject.frame.is_none())
    }
}

pub(crate) fn not_started(gpu: GpuId, error: &BackendError) -> Mishap {
    let remedy = "free some memory, or give a smaller --buffer-size".to_owned();
    Mishap::NotStarted { gpu: gpu.0.into(), why: error.to_string(), remedy }
}

pub(crate) fn hung(ticket: Ticket, deadline: Duration) -> Mishap {
    let action = match (ticket.service, ticket.action) {
        (Service::Trace, Action::Start) => "start its trace",
        (Service::Trace, Action::Update) => "take a code-object marker",
        (Service::Trace, _) => "stop its trace",
        (Service::Counters, Action::Start) => "start its counters",
        (Service::Counters, _) => "read its counters",
        (Service::Sampling, _) => "hand over its samples",
    };
    Mishap::GpuHung {
        gpu: ticket.gpu.0.into(),
        action: action.to_owned(),
        seconds: deadline.as_secs_f64(),
    }
}
