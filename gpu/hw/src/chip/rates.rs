//! How fast the units of the CDNA 2, 3 and 4 chips work. The parent module names the sources.

use super::banks::{self, LdsBanks};

/// The rates of one chip.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    /// Of the four vector ALUs of a compute unit, with packed instructions where there are any.
    pub vector_flops: Flops,
    /// Of the four matrix units of a compute unit, without sparsity.
    pub matrix_flops: Flops,
    pub lds_banks: LdsBanks,
    pub lds: Lds,
    /// Two compute units share one.
    pub scalar_cache: Cache,
    /// Two compute units share one.
    pub instruction_cache: Cache,
    /// Each compute unit has one.
    pub l1: Cache,
    /// Each XCC has one. Its bandwidth is that of all its channels.
    pub l2: Cache,
    pub l2_channels: u32,
    /// Where L1's lines are half as long as L2's, the requests for the two halves are joined on their
    /// way. With lanes wider than a dword, this many pairs in a thousand stay apart.
    pub unjoined_reads_per_mille: u32,
    /// What the L2s of all XCCs together reach.
    pub l2_sustained: Bandwidth,
    /// The Infinity Cache, which all XCCs share. It is 0 where there is none.
    pub last_level_bytes: u64,
    pub memory: Memory,
}

/// Peak operations in a cycle by the type of the inputs, a multiply-add counting as two. It is 0
/// for a type that the unit lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flops {
    pub f64: u32,
    pub f32: u32,
    pub xf32: u32,
    pub f16: u32,
    pub bf16: u32,
    pub i8: u32,
    pub f8: u32,
    pub f6_f4: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lds {
    /// The peak of one compute unit.
    pub bytes_per_cycle: u64,
    /// Of a dependent load of one dword.
    pub latency: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cache {
    pub bytes: u64,
    pub line_bytes: u64,
    /// Of a dependent load that hits here, on an idle GPU.
    pub latency: u64,
    /// The peak.
    pub bytes_per_cycle: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bandwidth {
    pub read_gb_per_s: u64,
    pub write_gb_per_s: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// Of a dependent load that misses every cache, on an idle GPU.
    pub latency: u64,
    /// One such load in twenty takes longer than this.
    pub latency_p95: u64,
    /// What a streaming read reaches.
    pub sustained_gb_per_s: u64,
}

const NO_FLOPS: Flops = Flops { f64: 0, f32: 0, xf32: 0, f16: 0, bf16: 0, i8: 0, f8: 0, f6_f4: 0 };

/// Operation rates and sizes are the data sheet's, bytes a cycle are from the peaks, and latencies
/// are mt4g's medians.
pub(super) const MI210: Rates = Rates {
    lds_banks: banks::GFX90A,
    vector_flops: Flops { f64: 128, f32: 256, f16: 256, ..NO_FLOPS },
    matrix_flops: Flops { f64: 256, f32: 256, f16: 1024, bf16: 1024, i8: 1024, ..NO_FLOPS },
    lds: Lds { bytes_per_cycle: 128, latency: 48 },
    scalar_cache: Cache { bytes: 16 << 10, line_bytes: 64, latency: 48, bytes_per_cycle: 16 },
    // Nobody has published its latency. A wave fetches ahead, which hides that of a hit.
    instruction_cache: Cache { bytes: 32 << 10, line_bytes: 64, latency: 0, bytes_per_cycle: 32 },
    l1: Cache { bytes: 16 << 10, line_bytes: 64, latency: 124, bytes_per_cycle: 64 },
    l2: Cache { bytes: 8 << 20, line_bytes: 128, latency: 292, bytes_per_cycle: 32 * 64 },
    l2_channels: 32,
    // The 66 kernels of mixbench that load 8 bytes a lane, in Omniperf's test data for the MI200, make
    // 0.5485 L2 reads for each request of L1. Those that load dwords make 0.501.
    unjoined_reads_per_mille: 97,
    // mt4g's 4,014 and 2,404 GiB/s.
    l2_sustained: Bandwidth { read_gb_per_s: 4310, write_gb_per_s: 2581 },
    last_level_bytes: 0,
    // The bandwidth is the roofline's.
    memory: Memory { latency: 684, latency_p95: 1208, sustained_gb_per_s: 1389 },
};

/// The sources are those of [`MI210`].
pub(super) const MI300X: Rates = Rates {
    lds_banks: MI210.lds_banks,
    vector_flops: MI210.vector_flops,
    matrix_flops: Flops {
        f64: 256,
        f32: 256,
        xf32: 1024,
        f16: 2048,
        bf16: 2048,
        i8: 4096,
        f8: 4096,
        f6_f4: 0,
    },
    lds: Lds { bytes_per_cycle: 128, latency: 52 },
    scalar_cache: MI210.scalar_cache,
    instruction_cache: Cache { bytes: 64 << 10, ..MI210.instruction_cache },
    l1: Cache { bytes: 32 << 10, line_bytes: 128, latency: 116, bytes_per_cycle: 128 },
    l2: Cache { bytes: 4 << 20, line_bytes: 128, latency: 288, bytes_per_cycle: 16 * 128 },
    l2_channels: 16,
    unjoined_reads_per_mille: 0,
    // mt4g's 14,365 and 6,562 GiB/s.
    l2_sustained: Bandwidth { read_gb_per_s: 15424, write_gb_per_s: 7046 },
    last_level_bytes: 256 << 20,
    // The bandwidth is mt4g's 3,690 GiB/s.
    memory: Memory { latency: 876, latency_p95: 1115, sustained_gb_per_s: 3962 },
};

/// Operation rates and the LDS rate are the data sheet's. Nobody has published latencies, so those
/// of its caches are the ones of [`MI300X`]. The traces agree with them for LDS and for stores to L2.
pub(super) const MI350X: Rates = Rates {
    lds_banks: banks::GFX950,
    matrix_flops: Flops {
        f64: 128,
        f32: 256,
        xf32: 0,
        f16: 4096,
        bf16: 4096,
        i8: 8192,
        f8: 8192,
        f6_f4: 16384,
    },
    lds: Lds { bytes_per_cycle: 256, ..MI300X.lds },
    // Not measured: the bytes a cycle of the MI300X.
    l2_sustained: Bandwidth { read_gb_per_s: 16158, write_gb_per_s: 7382 },
    // The latency is that of lone loads in the traces, and its spread is the MI300X's. The bandwidth
    // is not measured: it is the same 75% of the peak as on the MI300X.
    memory: Memory { latency: 720, latency_p95: 959, sustained_gb_per_s: 5980 },
    ..MI300X
};
