//! The thread that keeps one GPU's sample buffer from filling.
//!
//! ROCr's buffer has two halves. Waves write into one, and at 80% they raise that half's signal. A
//! thread of the runtime waits for the signal, swaps the halves, and then waits for the other
//! half's signal. A flush swaps the halves as well, but the runtime's thread goes on waiting for
//! the half that is now idle. So after one flush nobody empties the buffer, and it overflows. This
//! holds from ROCr 6.2 to at least 7.2.
//!
//! A second flush swaps the halves back, so we flush in pairs. That is not quite enough: if the
//! runtime's thread wakes between the two, it is left waiting for the wrong half after all. So we
//! also flush often enough that a half seldom gets to 80%, and leave only bursts to the runtime.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use wavetap_hw::sample::RECORD_BYTES;
use wavetap_session::{BackendError, SampleSink};

use crate::abi::{self, Data, PcSamplingExtTable};
use crate::api::Api;

/// At the default intervals an MI300X gives up to a million samples in a second, which bring a half
/// of 2 MiB to 80% in 26 ms.
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

/// How a request ended, once it has.
pub(super) type Outcome = Arc<OnceLock<Result<(), BackendError>>>;

pub(super) enum Request {
    Flush(Outcome),
    Stop(Outcome),
}

/// What the runtime's callback is given.
pub(super) struct Destination {
    pub sink: SampleSink,
    /// The samples that have been delivered since the last drain.
    pub samples: AtomicUsize,
}

/// A sampler that the runtime has started.
pub(super) struct Drain {
    pub api: Arc<Api>,
    pub table: PcSamplingExtTable,
    pub handle: u64,
    /// How many samples one half of the runtime's buffer holds.
    pub half: usize,
    pub destination: Arc<Destination>,
}

impl Drain {
    /// The thread's whole life. The runtime waits for the GPU with no deadline in each of these
    /// calls, which is why no other thread makes them.
    pub fn serve(self, requests: &Receiver<Request>) {
        let mut pause = LONGEST_PAUSE;
        let mut last_drain = Instant::now();
        loop {
            let outcome = match requests.recv_timeout(pause) {
                Err(RecvTimeoutError::Timeout) => None,
                Ok(Request::Flush(outcome)) => Some(outcome),
                Ok(Request::Stop(outcome)) => {
                    let _ = outcome.set(self.stop());
                    return;
                }
                // The session has given the GPU up, after a fault or a hang.
                Err(RecvTimeoutError::Disconnected) => return,
            };
            let drained = self.drain();
            let samples = self.destination.samples.swap(0, Relaxed);
            if let Some(outcome) = outcome {
                let _ = outcome.set(drained);
            }
            // Aim to find the half a quarter full next time.
            let factor = self.half as f64 / 4.0 / samples.max(1) as f64;
            pause = last_drain.elapsed().mul_f64(factor).min(2 * pause);
            pause = pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            last_drain = Instant::now();
        }
    }

    /// Delivers all that has been sampled, and leaves the runtime's thread waiting for the half
    /// that the waves write into.
    fn drain(&self) -> Result<(), BackendError> {
        self.flush()?;
        // One full half and nothing else means that the runtime's thread did not answer its signal.
        // Either it waits for the other half, which is now the right one, or it is about to wake
        // and will find the right one by itself.
        if self.destination.samples.load(Relaxed) == self.half {
            return Ok(());
        }
        self.flush()
    }

    fn flush(&self) -> Result<(), BackendError> {
        // SAFETY: the sampler lives until `stop`, which takes `self`.
        self.api.check("fetch samples", unsafe { (self.table.hsa_ven_amd_pcs_flush)(self.handle) })
    }

    fn stop(self) -> Result<(), BackendError> {
        // SAFETY: the sampler has not been destroyed, since this takes `self`.
        let stopped = unsafe { (self.table.hsa_ven_amd_pcs_stop)(self.handle) };
        self.api.check("stop the sampler", stopped)?;
        let flushed = self.flush();
        self.destroy()?;
        flushed
    }

    pub fn destroy(self) -> Result<(), BackendError> {
        // SAFETY: a sampler is destroyed once, since this takes `self`.
        let destroyed = unsafe { (self.table.hsa_ven_amd_pcs_destroy)(self.handle) };
        self.api.check("destroy the sampler", destroyed)?;
        // SAFETY: this is the count that `start` gave to the runtime, which calls `deliver` no more.
        unsafe { Arc::decrement_strong_count(Arc::as_ptr(&self.destination)) };
        Ok(())
    }

    pub fn start(&self) -> Result<(), BackendError> {
        // The runtime remembers which half the GPU's last sampler was using, while a new buffer
        // always begins with the first. If the two differ, the first flush that finds samples waits
        // for ever. A flush of the empty buffer makes them agree.
        self.flush()?;
        // SAFETY: the sampler lives until `destroy`, which takes `self`.
        let started = unsafe { (self.table.hsa_ven_amd_pcs_start)(self.handle) };
        self.api.check("start the sampler", started)
    }
}

/// The runtime calls this inside a flush, or on its own thread.
pub(super) unsafe extern "C" fn deliver(
    destination: Data,
    bytes: usize,
    lost: usize,
    copy: abi::CopySamples,
    cookie: Data,
) {
    let _ = catch_unwind(AssertUnwindSafe(|| {
        // SAFETY: the runtime holds a count of this `Arc` until the sampler is destroyed.
        let destination = unsafe { &*destination.cast::<Destination>() };
        let samples = bytes / RECORD_BYTES;
        destination.samples.fetch_add(samples, Relaxed);
        let mut records = vec![0u8; bytes];
        // SAFETY: `copy` writes exactly the bytes announced.
        let copied = unsafe { copy(cookie, bytes, records.as_mut_ptr().cast()) };
        if copied == abi::HSA_STATUS_SUCCESS {
            (destination.sink)(&records, lost as u64);
        } else {
            (destination.sink)(&[], lost.saturating_add(samples) as u64);
        }
    }));
}
