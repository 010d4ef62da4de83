//! What the simulator counts for each named counter.

use wavetap_hw::Target;
use wavetap_hw::counters::Counter;
use wavetap_sim_wave::Arch;

use self::Quantity::*;

/// What the simulator adds up. A name that ends in `Quads` counts units of four cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quantity {
    /// Something that the model never does.
    Never,
    Cycles,
    ActiveCycles,
    EngineBusyCycles,
    UnitBusyQuads,
    Waves,
    WorkItems,
    WaveQuads,
    WaitQuads,
    StallQuads,
    LdsStallQuads,
    Instructions,
    Vector,
    VectorQuads,
    VectorLaneQuads,
    Matrix,
    MatrixCycles,
    Scalar,
    ScalarMemory,
    /// In both of those.
    ScalarQuads,
    Branch,
    Lds,
    LdsCycles,
    LdsConflictCycles,
    LdsAddressConflictCycles,
    Flat,
    Buffer,
    VectorMemory,
    VectorLoad,
    VectorStore,
    ScalarCacheRequests,
    ScalarCacheHits,
    ScalarCacheMisses,
    L1Accesses,
    L1Lanes,
    L1ReadLanes,
    L1WriteLanes,
    L1AtomicLanes,
    L1Atomics,
    L1Invalidations,
    L1ReadMisses,
    L1Writes,
    L2Requests,
    L2Reads,
    L2Writes,
    L2Atomics,
    L2Hits,
    L2Misses,
    LinesFetched,
    HalfLinesFetched,
    LinesWritten,
    MemoryWrites,
    HalfLinesWritten,
}

pub(super) const QUANTITIES: usize = HalfLinesWritten as usize + 1;

const EVENTS: &[(&str, Quantity)] = &[
    ("GRBM_COUNT", Cycles),
    ("GRBM_GUI_ACTIVE", ActiveCycles),
    ("SQ_CYCLES", Cycles),
    ("SQ_BUSY_CYCLES", EngineBusyCycles),
    ("SQ_WAVES", Waves),
    ("SQ_BUSY_CU_CYCLES", UnitBusyQuads),
    ("SQ_ITEMS", WorkItems),
    ("SQ_INSTS", Instructions),
    ("SQ_INSTS_VALU", Vector),
    ("SQ_INSTS_MFMA", Matrix),
    ("SQ_INSTS_VMEM_WR", VectorStore),
    ("SQ_INSTS_VMEM_RD", VectorLoad),
    ("SQ_INSTS_VMEM", VectorMemory),
    ("SQ_INSTS_SALU", Scalar),
    ("SQ_INSTS_SMEM", ScalarMemory),
    ("SQ_INSTS_FLAT", Flat),
    ("SQ_INSTS_LDS", Lds),
    ("SQ_INSTS_BRANCH", Branch),
    ("SQ_VALU_MFMA_BUSY_CYCLES", MatrixCycles),
    ("SQ_WAVE_CYCLES", WaveQuads),
    ("SQ_WAIT_ANY", WaitQuads),
    ("SQ_WAIT_INST_ANY", StallQuads),
    ("SQ_WAIT_INST_LDS", LdsStallQuads),
    ("SQ_ACTIVE_INST_VALU", VectorQuads),
    ("SQ_ACTIVE_INST_LDS", Lds),
    ("SQ_ACTIVE_INST_VMEM", Buffer),
    ("SQ_ACTIVE_INST_FLAT", Flat),
    ("SQ_ACTIVE_INST_SCA", ScalarQuads),
    ("SQ_ACTIVE_INST_MISC", Branch),
    ("SQ_INST_CYCLES_SALU", Scalar),
    ("SQ_THREAD_CYCLES_VALU", VectorLaneQuads),
    ("SQ_LDS_BANK_CONFLICT", LdsConflictCycles),
    ("SQ_LDS_IDX_ACTIVE", LdsCycles),
    ("TCP_TOTAL_CACHE_ACCESSES", L1Accesses),
    ("TCP_TCC_READ_REQ", L1ReadMisses),
    ("TCP_TCC_WRITE_REQ", L1Writes),
    ("TCC_REQ", L2Requests),
    ("TCC_READ", L2Reads),
    ("TCC_WRITE", L2Writes),
    ("TCC_ATOMIC", L2Atomics),
    ("TCC_HIT", L2Hits),
    ("TCC_MISS", L2Misses),
    ("TCC_EA_RDREQ", HalfLinesFetched),
    ("TCC_EA_RDREQ_32B", Never),
    ("TCC_EA_WRREQ", MemoryWrites),
    ("TCC_EA_WRREQ_64B", HalfLinesWritten),
    ("TCC_EA0_RDREQ", LinesFetched),
    ("TCC_EA0_RDREQ_32B", Never),
    ("TCC_EA0_RDREQ_64B", Never),
    ("TCC_EA0_RDREQ_128B", LinesFetched),
    ("TCC_BUBBLE", LinesFetched),
    ("TCC_EA0_WRREQ", MemoryWrites),
    ("TCC_EA0_WRREQ_64B", HalfLinesWritten),
];

/// The names of the counters that the simulator counts on `target`. Any other reads as 0.
pub fn modelled_counters(target: Target) -> impl Iterator<Item = &'static str> {
    events(target).map(|(counter, _)| counter.name)
}

pub(super) fn events(target: Target) -> impl Iterator<Item = (Counter, Quantity)> {
    let executes = Arch::from_name(target.name).is_some();
    // Where kernels are skipped, the clock still runs, and their grids tell how many waves they have.
    let all =
        EVENTS.iter().filter(move |&&(_, quantity)| executes || matches!(quantity, Waves | Cycles));
    all.filter_map(move |&(name, quantity)| {
        // An MI350 that fetches whole lines counts none with this event.
        let is_silent = name == "TCC_BUBBLE" && target == Target::GFX950;
        Some((Counter::find(target, name)?, if is_silent { Never } else { quantity }))
    })
}
