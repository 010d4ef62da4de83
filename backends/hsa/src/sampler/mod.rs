//! PC sampling, through ROCr's extension. The driver's part is asked for directly, since the runtime
//! turns every refusal into the same error.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::{Arc, OnceLock};

use wavetap_hw::aql::Packet;
use wavetap_hw::sample::{self, Method};
use wavetap_session::{BackendError, Denial, GpuId, Permit, SampleSink, Sampler};

use crate::abi::{self, Data, PcSamplingExtTable, SamplingHelpers, Status, Table};
use crate::api::{Api, attribute};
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
    api: Arc<Api>,
    handle: u64,
    sink: usize,
    /// How the last flush or stop ended.
    outcome: Arc<OnceLock<Result<(), BackendError>>>,
}

/// `is_fresh` says that the program has not been able to allocate GPU memory yet.
pub(crate) fn start(
    api: &Arc<Api>,
    (agent, node): (abi::Agent, &Node),
    (method, interval): (Method, u64),
    is_fresh: bool,
    sink: SampleSink,
) -> Result<Box<dyn Sampler>, Denial> {
    let SamplingApi { table, .. } = api.sampling.as_ref().ok_or(Denial::OldRuntime("sample"))?;
    let mut minor = 0u16;
    // SAFETY: the attribute has 16 bits. A runtime that lacks it leaves the 0.
    unsafe {
        (api.core.hsa_system_get_info)(
            abi::HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR,
            ptr::from_mut(&mut minor).cast(),
        )
    };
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
    let (sink, mut handle) = (Box::into_raw(Box::new(sink)), 0);
    // SAFETY: `deliver` takes `sink`, which is freed only when the runtime can no longer call it.
    unsafe {
        let created = (table.hsa_ven_amd_pcs_create_from_id)(
            trace_id,
            agent,
            kind,
            units,
            interval as usize,
            LATENCY,
            buffer_bytes,
            deliver,
            sink.cast(),
            &mut handle,
        );
        let started = api
            .check("create a sampler", created)
            .inspect_err(|_| node.destroy_sampler(trace_id))
            .and_then(|()| {
                let started = api.check("start the sampler", (table.hsa_ven_amd_pcs_start)(handle));
                started.inspect_err(|_| _ = (table.hsa_ven_amd_pcs_destroy)(handle))
            });
        started.inspect_err(|_| drop(Box::from_raw(sink))).map_err(Denial::Failed)?;
    }
    Tool::get().witness.sampler_started(node, trace_id);
    let outcome = Arc::new(OnceLock::from(Ok(())));
    Ok(Box::new(HsaSampler { api: api.clone(), handle, sink: sink as usize, outcome }))
}

impl HsaSampler {
    /// The runtime waits for the GPU with no deadline, so that is left to a thread of its own.
    fn begin(
        &mut self,
        work: impl FnOnce(&Api, &PcSamplingExtTable) -> Result<(), BackendError> + Send + 'static,
    ) {
        self.outcome = Arc::default();
        let (api, outcome) = (self.api.clone(), self.outcome.clone());
        let spawned = spawn_without_signals(move || {
            let _ = outcome.set(api.sampling.as_ref().map_or(Ok(()), |it| work(&api, &it.table)));
        });
        if let Err(error) = spawned {
            let _ = self.outcome.set(Err(error));
        }
    }
}

impl Sampler for HsaSampler {
    fn flush(&mut self, _: &Permit) {
        let handle = self.handle;
        self.begin(move |api, table| {
            // SAFETY: the sampler lives until its stop, which waits for this.
            api.check("fetch samples", unsafe { (table.hsa_ven_amd_pcs_flush)(handle) })
        });
    }

    fn stop(&mut self, _: &Permit) {
        let (handle, sink) = (self.handle, self.sink);
        // SAFETY: a sampler is stopped once, and once it is destroyed nothing calls `deliver`.
        self.begin(move |api, table| unsafe {
            api.check("stop the sampler", (table.hsa_ven_amd_pcs_stop)(handle))?;
            let flushed = api.check("fetch samples", (table.hsa_ven_amd_pcs_flush)(handle));
            api.check("destroy the sampler", (table.hsa_ven_amd_pcs_destroy)(handle))?;
            drop(Box::from_raw(sink as *mut SampleSink));
            flushed
        });
    }

    fn outcome(&self) -> Option<Result<(), BackendError>> {
        self.outcome.get().cloned()
    }
}

unsafe extern "C" fn deliver(
    sink: Data,
    bytes: usize,
    lost: usize,
    copy: abi::CopySamples,
    cookie: Data,
) {
    let _ = catch_unwind(AssertUnwindSafe(|| {
        let mut records = vec![0u8; bytes];
        // SAFETY: `copy` writes exactly the bytes announced, and `sink` is the one from `start`.
        let (copied, sink): (Status, _) = unsafe {
            (copy(cookie, bytes, records.as_mut_ptr().cast()), &*sink.cast::<SampleSink>())
        };
        match copied {
            abi::HSA_STATUS_SUCCESS => sink(&records, lost as u64),
            _ => sink(&[], (lost as u64).saturating_add((bytes / sample::RECORD_BYTES) as u64)),
        }
    }));
}

pub(crate) fn marker(gpu: GpuId, token: u64) -> Packet {
    Packet::intercept_marker(placed as *const () as u64, [gpu.0.into(), token])
}

/// The runtime calls this as it copies the packets after the marker to the hardware's queue.
unsafe extern "C" fn placed(marker: *const Packet, queue: *mut abi::Queue, index: u64) {
    let tool = Tool::get();
    let api = &tool.backend.api;
    let Some(SamplingApi { helpers, .. }) = &api.sampling else { return };
    let mut timestamp = 0u64;
    // SAFETY: the runtime passes our marker and a live queue, and both attributes have 64 bits.
    let (marker, doorbell, slots) = unsafe {
        (api.core.hsa_system_get_info)(
            abi::HSA_SYSTEM_INFO_TIMESTAMP,
            ptr::from_mut(&mut timestamp).cast(),
        );
        let get_info = helpers.hsa_amd_queue_get_info;
        (
            *marker,
            attribute::<u64>(get_info, queue as u64, abi::HSA_AMD_QUEUE_INFO_DOORBELL_ID),
            (*queue).size,
        )
    };
    if let (Some([gpu, token]), Some(doorbell)) = (marker.intercept_marker_data(), doorbell) {
        let id = sample::correlation_id(doorbell, index, slots.into());
        let _ = catch_unwind(AssertUnwindSafe(|| {
            tool.session.dispatch_placed(GpuId(gpu as u8), token, id, timestamp)
        }));
    }
}
