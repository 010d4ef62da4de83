//! Words that the host has the GPU copy into the trace, for the decoder.

use super::Plan;
use crate::Topology;
use crate::pm4::{Stream, halves};
use crate::reg::SQ_THREAD_TRACE_USERDATA_2 as USERDATA;

/// Tells the decoder that a code object was loaded or unloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Marker {
    /// `from_start` says that it was loaded before the trace began.
    Load {
        id: u64,
        address: u64,
        size: u64,
        from_start: bool,
    },
    Unload {
        id: u64,
        from_start: bool,
    },
}

/// The fields of a marker.
#[derive(Clone, Copy)]
enum Field {
    Tail = 0,
    SizeLow = 1,
    AddressLow = 2,
    AddressHigh = 3,
    SizeHigh = 4,
    IdLow = 5,
    IdHigh = 6,
}

impl Marker {
    pub fn stream(&self, gpu: &Topology) -> Vec<u32> {
        const CODE_OBJECT: u32 = 4;
        let mut stream = Stream::new(gpu);
        let mut send = |fields: &[Field], value: u64| {
            for (&field, half) in fields.iter().zip(halves(value)) {
                stream
                    .broadcast()
                    .set(USERDATA, (field as u32) << 8 | CODE_OBJECT)
                    .set(USERDATA, half);
            }
        };
        let (Self::Load { mut id, from_start, .. } | Self::Unload { mut id, from_start }) = *self;
        if let Self::Load { address, size, .. } = *self {
            send(&[Field::AddressLow, Field::AddressHigh], address);
            send(&[Field::SizeLow, Field::SizeHigh], size);
        }
        if id >= 1 << 30 {
            send(&[Field::IdLow, Field::IdHigh], id);
            id = 0;
        }
        let unload = matches!(self, Self::Unload { .. });
        send(&[Field::Tail], id << 2 | u64::from(from_start) << 1 | u64::from(unload));
        stream.finish()
    }
}

/// Switches marker decoding on, and states the clock rate and the counter interval.
pub(super) fn announce(stream: &mut Stream, plan: &Plan) {
    const SIGNATURE: u32 = u32::from_le_bytes(*b"\0ROC");
    const VERSION: u32 = 0x0008_0201;
    const CLOCK_KHZ: u32 = 0x006;
    const COUNTER_INTERVAL: u32 = 0x106;

    let Plan { gpu, settings, .. } = plan;
    stream.wait_idle().set(USERDATA, SIGNATURE).set(USERDATA, VERSION);
    if settings.rt_timestamp {
        stream.set(USERDATA, ((gpu.timestamp_hz / 1000) as u32) << 12 | CLOCK_KHZ);
    }
    if let Some(counters) = &settings.counters {
        let slots = counters.events.len().next_multiple_of(4) as u32;
        let interval =
            (1 + gpu.cu_count / gpu.se_count) * slots * counters.rate.saturating_add(1).min(32);
        stream.set(USERDATA, interval << 12 | COUNTER_INTERVAL);
    }
}
