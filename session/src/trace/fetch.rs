//! Brings a trace from the GPU's memory to the host.
//!
//! The copy runs on our own queue. The runtime's copy queues are the program's too, and one of its
//! copies may stand there waiting for the very dispatch that we hold.

use std::time::Duration;

use wavetap_core::Permit;
use wavetap_hw::copy;

use crate::backend::FRESH;
use crate::staging::stage;
use crate::{Backend, BackendError, Hardware, MemoryKind, Signal};

const STAGING_BYTES: usize = 16 << 20;

pub(super) struct Fetcher<'a> {
    pub backend: &'a dyn Backend,
    pub permit: &'a Permit,
    pub hardware: Hardware,
    pub done: Signal,
    pub deadline: Duration,
}

impl Fetcher<'_> {
    /// After an error the GPU may still be copying, so whatever it could touch is leaked.
    pub fn fetch(&self, from: u64, into: &mut [u8]) -> Result<(), BackendError> {
        if into.is_empty() {
            return Ok(());
        }
        let bytes = into.len().min(STAGING_BYTES) as u64;
        let staging = self.backend.allocate(self.permit.gpu(), MemoryKind::Host, bytes)?;
        for (from, part) in (from..).step_by(STAGING_BYTES).zip(into.chunks_mut(STAGING_BYTES)) {
            self.run(copy::stream(
                &self.hardware.topology,
                from,
                staging.address(),
                part.len() as u64,
            ))?;
            staging.read(0, part)?;
        }
        staging.free();
        Ok(())
    }

    fn run(&self, stream: Vec<u32>) -> Result<(), BackendError> {
        let Self { backend, permit, done, .. } = *self;
        let (commands, packets) = stage(backend, permit, self.hardware, &[stream], done)?;
        backend.set_signal(done, FRESH);
        backend.submit(permit, &packets)?;
        let began = backend.now();
        for round in 0.. {
            let overdue = backend.now() - began >= self.deadline;
            if backend.signal_value(done) < FRESH {
                break;
            } else if overdue {
                return Err(BackendError::new("copy from the GPU", "it did not answer"));
            }
            backend.pause(round);
        }
        commands.free();
        Ok(())
    }
}
