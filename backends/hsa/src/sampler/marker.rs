//! Tells the session where each dispatch lands in the hardware's queue, which an intercepted queue
//! hides, and which is all that a sample says of its dispatch.

use std::panic::{AssertUnwindSafe, catch_unwind};

use wavetap_hw::aql::Packet;
use wavetap_session::{GpuId, Placement};

use super::system_info;
use crate::abi;
use crate::api::{Api, attribute};
use crate::ring::Ring;
use crate::tool::Tool;

/// ROCr reads the GPU's clock and the host's within 4 µs of each other, and allows itself about
/// 1 µs more when it translates a sample's time.
const CLOCK_ERROR_NS: u64 = 10_000;
/// A command processor takes microseconds to launch a kernel and to see it end.
const SHORTEST_DISPATCH_NS: u64 = 500;

pub(crate) fn marker(gpu: GpuId, token: u64) -> Packet {
    Packet::intercept_marker(placed as *const () as u64, [gpu.0.into(), token])
}

/// The runtime calls this as it copies the packets after the marker to the hardware's queue.
unsafe extern "C" fn placed(marker: *const Packet, queue: *mut abi::Queue, index: u64) {
    let _ = catch_unwind(AssertUnwindSafe(|| {
        let tool = Tool::get();
        // SAFETY: the runtime passes our marker and a live queue.
        let (marker, placement) = unsafe { (*marker, placement(&tool.backend.api, queue, index)) };
        if let (Some([gpu, token]), Some(placement)) = (marker.intercept_marker_data(), placement) {
            tool.session.dispatch_placed(GpuId(gpu as u8), token, &placement);
        }
    }));
}

/// # Safety
///
/// `queue` is a live hardware queue.
unsafe fn placement(api: &Api, queue: *mut abi::Queue, index: u64) -> Option<Placement> {
    let get_info = api.sampling.as_ref()?.helpers.hsa_amd_queue_get_info;
    // SAFETY: the caller vouches for the queue, and each of these attributes has 64 bits.
    unsafe {
        let ring = Ring::new(queue);
        let ticks_per_second: u64 = system_info(api, abi::HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY);
        let ticks = |nanoseconds: u64| nanoseconds * ticks_per_second / 1_000_000_000;
        let before = system_info(api, abi::HSA_SYSTEM_INFO_TIMESTAMP);
        let read_index = ring.read_index();
        let after = system_info(api, abi::HSA_SYSTEM_INFO_TIMESTAMP);
        Some(Placement {
            doorbell: attribute(get_info, queue as u64, abi::HSA_AMD_QUEUE_INFO_DOORBELL_ID)?,
            ring_slots: ring.slots(),
            index,
            read_index,
            observed: before..after,
            clock_error: ticks(CLOCK_ERROR_NS),
            shortest_dispatch: ticks(SHORTEST_DISPATCH_NS),
        })
    }
}
