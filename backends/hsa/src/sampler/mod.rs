//! PC sampling, through ROCr's extension. The driver's part is asked for directly, since the runtime
//! turns every refusal into the same error.

mod drain;
mod marker;

use std::ptr;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};

use wavetap_hw::sample::{Method, RECORD_BYTES};
use wavetap_session::{BackendError, Denial, Permit, SampleSink, Sampler};

use self::drain::{Destination, Drain, Outcome, Request};
pub(crate) use self::marker::marker;
use crate::abi::{self, PcSamplingExtTable, SamplingHelpers, Table};
use crate::api::Api;
use crate::kfd::Node;
use crate::tool::{Tool, spawn_without_signals};

/// The minor version of AMD's extension from which sampling is known to be whole. Older runtimes
/// crash when they flush stochastic samples, and clear four times the buffer that they allocate.
const MENDED: u16 = 11;
/// What AMD's profiler uses.
const BUFFER_BYTES: usize = 4 << 20;
const LATENCY: usize = 1000;
/// Four times this still lies within the 2 MiB block that the buffer is cut from.
const OLD_BUFFER_BYTES: usize = 256 << 10;

/// The runtime's functions for sampling.
pub(crate) struct SamplingApi {
    pub table: PcSamplingExtTable,
    pub helpers: SamplingHelpers,
}

impl SamplingApi {
    pub fn copy(amd: Table, sampling: Table) -> Option<Self> {
        Some(Self {
            table: PcSamplingExtTable::copy(sampling).ok()?,
            helpers: SamplingHelpers::copy(amd).ok()?,
        })
    }
}

struct HsaSampler {
    requests: Sender<Request>,
    /// Of the last flush or stop.
    outcome: Outcome,
}

/// `is_fresh` says that the program has not been able to allocate GPU memory yet.
pub(crate) fn start(
    api: &Arc<Api>,
    (agent, node): (abi::Agent, &Node),
    (method, interval): (Method, u64),
    is_fresh: bool,
    sink: SampleSink,
) -> Result<Box<dyn Sampler>, Denial> {
    let table = api.sampling.as_ref().ok_or(Denial::OldRuntime("sample"))?.table;
    // SAFETY: the attribute has 16 bits.
    let minor: u16 = unsafe { system_info(api, abi::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR) };
    let buffer_bytes = match method {
        _ if minor >= MENDED => BUFFER_BYTES,
        Method::Stochastic => {
            return Err(Denial::OldRuntime("deliver stochastic samples, only host-trap ones"));
        }
        Method::HostTrap if is_fresh => OLD_BUFFER_BYTES,
        Method::HostTrap => {
            return Err(Denial::OldRuntime("safely begin to sample after it has started"));
        }
    };
    let trace_id = node.create_sampler(method, interval)?;
    let (kind, units) = match method {
        Method::HostTrap => (
            abi::HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1,
            abi::HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS,
        ),
        Method::Stochastic => (
            abi::HSA_VEN_AMD_PCS_METHOD_STOCHASTIC_V1,
            abi::HSA_VEN_AMD_PCS_INTERVAL_UNITS_CLOCK_CYCLES,
        ),
    };
    let destination = Arc::new(Destination { sink, samples: 0.into() });
    let mut handle = 0;
    // SAFETY: `deliver` takes a `Destination`, and the runtime gets its own count of this one below.
    // It delivers nothing before the sampler is started.
    let created = unsafe {
        (table.hsa_ven_amd_pcs_create_from_id)(
            trace_id,
            agent,
            kind,
            units,
            interval as usize,
            LATENCY,
            buffer_bytes,
            drain::deliver,
            Arc::as_ptr(&destination).cast_mut().cast(),
            &mut handle,
        )
    };
    if let Err(error) = api.check("create a sampler", created) {
        node.destroy_sampler(trace_id);
        return Err(Denial::Failed(error));
    }
    std::mem::forget(destination.clone());
    let half = buffer_bytes / 2 / RECORD_BYTES;
    let drain = Drain { api: api.clone(), table, handle, half, destination };

    // The thread comes first, so that a sampler never runs without one.
    let (requests, received) = mpsc::channel();
    let (hand_over, handed_over) = mpsc::channel::<Drain>();
    let spawned = spawn_without_signals(move || {
        if let Ok(drain) = handed_over.recv() {
            drain.serve(&received);
        }
    });
    if let Err(error) = spawned.and_then(|()| drain.start()) {
        let _ = drain.destroy();
        return Err(Denial::Failed(error));
    }
    let _ = hand_over.send(drain);
    Tool::get().witness.sampler_started(node, trace_id);
    Ok(Box::new(HsaSampler { requests, outcome: Arc::new(OnceLock::from(Ok(()))) }))
}

impl HsaSampler {
    fn ask(&mut self, request: fn(Outcome) -> Request) {
        self.outcome = Outcome::default();
        if let Err(error) = self.requests.send(request(self.outcome.clone())) {
            let _ = self.outcome.set(Err(BackendError::new("fetch samples", error)));
        }
    }
}

impl Sampler for HsaSampler {
    fn flush(&mut self, _: &Permit) {
        self.ask(Request::Flush);
    }

    fn stop(&mut self, _: &Permit) {
        self.ask(Request::Stop);
    }

    fn outcome(&self) -> Option<Result<(), BackendError>> {
        self.outcome.get().cloned()
    }
}

/// An attribute of the runtime, or the default if the runtime is too old to have it.
///
/// # Safety
///
/// The attribute is of type `T`.
unsafe fn system_info<T: Default>(api: &Api, attribute: u32) -> T {
    let mut value = T::default();
    // SAFETY: the caller vouches for the type.
    unsafe { (api.core.hsa_system_get_info)(attribute, ptr::from_mut(&mut value).cast()) };
    value
}
