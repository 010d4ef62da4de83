//! What thread trace, sampling and counters have in common: a run on one GPU, and its result.

use std::sync::Arc;
use std::time::Duration;

use wavetap_capture::{Counts, Mishap, Samples};
use wavetap_core::{Permit, Service};

use crate::code::Code;
use crate::counting::{self, CounterRun};
use crate::lane::Turn;
use crate::recorder::Recorder;
use crate::sampling::{Cut, SampleRun};
use crate::trace::{self, Order, TraceRun};
use crate::{Backend, BackendError, Hardware, Session, What};

/// One use of one service of one GPU. Only [`Self::fetch`] waits for the GPU.
pub(crate) trait Run: Send {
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
    fn read(self: Box<Self>, backend: &dyn Backend, order: &Order) -> Reading;

    /// The GPU faulted or hung. The run's memory is leaked, since the GPU may yet write it.
    fn abandon(self: Box<Self>, _: &dyn Backend, why: Mishap) -> Reading {
        Reading::Failed(why)
    }
}

pub(crate) enum Reading {
    Trace(trace::Reading),
    Samples(Cut),
    Counts(Counts),
    Failed(Mishap),
}

/// Starts the order's service. If this fails, nothing has reached the GPU and nothing is kept.
pub(crate) fn start(
    session: &Session,
    backend: &dyn Backend,
    permit: &Permit,
    hardware: Hardware,
    order: &Order,
) -> Result<Box<dyn Run>, Mishap> {
    let loaded = || session.state().code.on(order.gpu);
    Ok(match &order.what {
        What::Trace | What::CountedTrace(_) => {
            Box::new(TraceRun::start(backend, permit, hardware, order, loaded())?)
        }
        What::Samples(options) => {
            Box::new(SampleRun::start(session, backend, permit, hardware, *options, loaded())?)
        }
        What::Counters(options) => {
            Box::new(CounterRun::start(backend, permit, hardware, options, order)?)
        }
    })
}

impl Reading {
    /// Writes the result after all that it refers to. `turn` is the subject's, if it had one.
    pub fn record(
        self,
        session: &Session,
        recorder: &mut Recorder,
        order: &Order,
        turn: Option<&mut Turn>,
    ) {
        let gpu = order.gpu.0.into();
        match (self, order.what.service()) {
            (Self::Trace(reading), _) => reading.record(session, recorder, order, turn),
            (Self::Samples(cut), _) => cut.record(session, recorder, order.gpu),
            (Self::Counts(counts), _) => counting::record(counts, recorder, order, turn),
            (Self::Failed(mishap), Service::Trace) => {
                trace::Reading::failed(mishap).record(session, recorder, order, turn);
            }
            (Self::Failed(mishap), service) => {
                let only_listed = matches!(mishap, Mishap::Unsupported { .. });
                let shortfalls = vec![mishap.into()];
                if service == Service::Sampling {
                    session
                        .state()
                        .client(order.context)
                        .into_iter()
                        .for_each(|it| it.note_answered());
                    recorder.samples(&Samples {
                        gpu,
                        shortfalls,
                        only_listed,
                        ..Samples::default()
                    });
                } else {
                    let counts = Counts { shortfalls, only_listed, ..Counts::default() };
                    counting::record(counts, recorder, order, turn);
                }
            }
        }
    }
}
