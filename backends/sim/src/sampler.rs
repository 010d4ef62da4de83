//! A simulated GPU's sampler. It delivers only when it is flushed or stopped.

use wavetap_hw::sample::Method;
use wavetap_session::{BackendError, Denial, Permit, SampleSink, Sampler};
use wavetap_sim_gpu::{self as sim, CLOCK_MHZ, Fault, Sampling};

use crate::Hardware;

/// Records that the buffer holds, and that it holds when it is meant to overflow.
const CAPACITY: usize = 1 << 20;
const TINY_CAPACITY: usize = 64;

pub(crate) struct SimSampler {
    hardware: Hardware,
    sink: SampleSink,
}

impl SimSampler {
    pub fn start(
        hardware: &Hardware,
        permit: &Permit,
        method: Method,
        interval: u64,
        sink: SampleSink,
    ) -> Result<Self, Denial> {
        let (gpu, stochastic) = (permit.gpu().index(), method == Method::Stochastic);
        let interval_cycles = interval.saturating_mul(if stochastic { 1 } else { CLOCK_MHZ });
        let overflows = hardware.faults.on(gpu).any(|fault| fault == Fault::SampleOverflow);
        let capacity = if overflows { TINY_CAPACITY } else { CAPACITY };
        let sampling = Sampling { stochastic, interval_cycles };
        hardware.with(|machine| machine.start_sampling(gpu, sampling, capacity)).map_err(denial)?;
        Ok(Self { hardware: hardware.clone(), sink })
    }
}

impl Sampler for SimSampler {
    fn flush(&mut self, permit: &Permit) {
        let samples = self.hardware.with(|machine| machine.take_samples(permit.gpu().index()));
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

pub(crate) fn denial(error: sim::Error) -> Denial {
    match error {
        sim::Error::Refused { errno } => Denial::Driver(errno),
        other => Denial::Failed(BackendError::new("use the GPU", other)),
    }
}
