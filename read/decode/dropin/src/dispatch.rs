//! The record of a dispatch, from the registers that the trace shows for it.

use wavetap_decode::{Generation, Launch};
use wavetap_hw::chip::ComputeUnit;

use crate::abi;

/// Bits of `COMPUTE_DISPATCH_INITIATOR`, each with the flag that reports it.
const INITIATOR_FLAGS: [(u32, i32); 3] = [
    (10, abi::SCALAR_CACHE_INVALIDATE),
    (11, abi::VECTOR_CACHE_INVALIDATE),
    (14, abi::IS_CTX_RESTORE),
];
/// The family in a gfx9 trace's header that stands for gfx950.
const GFX950_FAMILY: u8 = 6;
/// From gfx10 on, every wave has the same scalar registers.
const RDNA_SGPRS: u32 = 128;

/// The compute unit whose granules the registers of `trace` count in. Without `target`, only the
/// trace's header tells, and recorders have written gfx90a's family for all of gfx9.
pub fn compute_unit(trace: &[u8], generation: Generation, target: Option<&str>) -> ComputeUnit {
    let by_header = match generation {
        Generation::Gfx9 if trace[1] >> 5 == GFX950_FAMILY => "gfx950",
        Generation::Gfx9 => "gfx90a",
        _ => "gfx1030",
    };
    let unit = target.and_then(ComputeUnit::of).or_else(|| ComputeUnit::of(by_header));
    unit.expect("these targets are known")
}

pub fn record(launch: &Launch, generation: Generation, unit: ComputeUnit) -> abi::Dispatch {
    let (wave_size, sgprs) = match generation {
        // Scalar registers are counted in eights, and allocated in sixteens.
        Generation::Gfx9 => (64, (launch.sgpr_granules() * 8).next_multiple_of(16)),
        _ => (if launch.is_wave32() { 32 } else { 64 }, RDNA_SGPRS),
    };
    let mut flags = if launch.has_scratch() { abi::SCRATCH_ENABLED } else { 0 };
    for (bit, flag) in INITIATOR_FLAGS {
        if launch.initiator >> bit & 1 != 0 {
            flags |= flag;
        }
    }
    abi::Dispatch {
        size: size_of::<abi::Dispatch>() as u64,
        time: launch.time as i64,
        me_id: launch.me,
        pipe_id: launch.pipe,
        user_sgprs: launch.user_sgprs() as u16,
        flags,
        vgprs: launch.vgpr_granules() * unit.for_wave_size(wave_size).vgpr_encoding_granule,
        sgprs,
        lds_size: launch.lds_granules() * unit.lds_granule,
        thread_dim: launch.workgroup,
        dispatch_pkt_addr: launch.packet,
        byte_offset: 0,
        entry_point: launch.entry.map(Into::into).unwrap_or_default(),
    }
}
