//! A simulated GPU's sampler. It delivers only when it is flushed or stopped.

use std::sync::Weak;

use wavetap_hw::sample::Method;
use wavetap_session::{BackendError, Denial, Permit, Placement, SampleSink, Sampler, Session};
use wavetap_sim_gpu::{self as sim, Fault, Machine, Marker, Sampling};

use crate::Hardware;

/// Records that the buffer holds, and that it holds when it is meant to overflow.
const CAPACITY: usize = 1 << 20;
const TINY_CAPACITY: usize = 64;

pub(crate) struct SimSampler {
    hardware: Hardware,
    session: Weak<Session>,
    sink: SampleSink,
}

impl SimSampler {
    pub fn start(
        hardware: &Hardware,
        session: Weak<Session>,
        permit: &Permit,
        method: Method,
        interval: u64,
        sink: SampleSink,
    ) -> Result<Self, Denial> {
        let (gpu, stochastic) = (permit.gpu().index(), method == Method::Stochastic);
        let clock_mhz = hardware.with(|machine| machine.gpus()[gpu].shape().chip().clock_mhz);
        let interval_cycles = interval.saturating_mul(if stochastic { 1 } else { clock_mhz });
        let overflows = hardware.faults.on(gpu).any(|fault| fault == Fault::SampleOverflow);
        let capacity = if overflows { TINY_CAPACITY } else { CAPACITY };
        let sampling = Sampling { stochastic, interval_cycles };
        hardware.with(|machine| machine.start_sampling(gpu, sampling, capacity)).map_err(denial)?;
        Ok(Self { hardware: hardware.clone(), session, sink })
    }
}

impl Sampler for SimSampler {
    fn flush(&mut self, permit: &Permit) {
        let samples = self.hardware.with(|machine| machine.take_samples(permit.gpu().index()));
        if let Some(session) = self.session.upgrade() {
            for marker in &samples.markers {
                let [_, token] = marker.data;
                session.dispatch_placed(permit.gpu(), token, &placement(marker));
            }
        }
        (self.sink)(samples.records.as_flattened(), samples.lost);
    }

    fn stop(&mut self, permit: &Permit) {
        let stopped = self.hardware.with(|machine| machine.stop_sampling(permit.gpu().index()));
        stopped.expect("the GPU was there at the start");
        self.flush(permit);
    }

    fn outcome(&self) -> Option<Result<(), BackendError>> {
        Some(Ok(()))
    }
}

/// Markers and samples are timed by one clock here, so there is no error to allow for.
fn placement(marker: &Marker) -> Placement {
    Placement {
        doorbell: 8 * u64::from(marker.queue.id.0),
        ring_slots: Machine::RING_SLOTS,
        index: marker.index,
        read_index: marker.read_index,
        observed: marker.realtime..marker.realtime,
        clock_error: 0,
        shortest_dispatch: 0,
    }
}

pub(crate) fn denial(error: sim::Error) -> Denial {
    match error {
        sim::Error::Refused { errno } => Denial::Driver(errno),
        other => Denial::Failed(BackendError::new("use the GPU", other)),
    }
}
