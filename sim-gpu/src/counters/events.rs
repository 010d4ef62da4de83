//! The events that are counted. Names and numbers are those of rocprofiler-sdk's `counter_defs.yaml`.

use wavetap_hw::Target;

use self::Quantity::*;
use super::Block;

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
    Branch,
    Lds,
    LdsCycles,
    LdsConflictCycles,
    Flat,
    VectorMemory,
    VectorLoad,
    VectorStore,
    L1Accesses,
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
    HalfLinesWritten,
}

pub(super) const QUANTITIES: usize = HalfLinesWritten as usize + 1;

const TARGETS: [Target; 3] = [Target::GFX90A, Target::GFX942, Target::GFX950];
/// The target has no such event.
const NONE: u32 = u32::MAX;

/// Each event's name, its number on each of [`TARGETS`], and what it counts.
const EVENTS: &[(&str, [u32; 3], Quantity)] = &[
    ("GRBM_COUNT", [0, 0, 0], Cycles),
    ("GRBM_GUI_ACTIVE", [2, 2, 2], ActiveCycles),
    ("SQ_CYCLES", [2, 2, 2], Cycles),
    ("SQ_BUSY_CYCLES", [3, 3, 3], EngineBusyCycles),
    ("SQ_WAVES", [4, 4, 4], Waves),
    ("SQ_BUSY_CU_CYCLES", [13, 13, 13], UnitBusyQuads),
    ("SQ_ITEMS", [14, 14, 14], WorkItems),
    ("SQ_INSTS", [25, 25, 25], Instructions),
    ("SQ_INSTS_VALU", [26, 26, 26], Vector),
    ("SQ_INSTS_MFMA", [52, 56, 58], Matrix),
    ("SQ_INSTS_VMEM_WR", [53, 57, 59], VectorStore),
    ("SQ_INSTS_VMEM_RD", [54, 58, 60], VectorLoad),
    ("SQ_INSTS_VMEM", [55, 59, 61], VectorMemory),
    ("SQ_INSTS_SALU", [56, 60, 62], Scalar),
    ("SQ_INSTS_SMEM", [57, 61, 63], ScalarMemory),
    ("SQ_INSTS_FLAT", [58, 62, 64], Flat),
    ("SQ_INSTS_LDS", [60, 65, 67], Lds),
    ("SQ_INSTS_BRANCH", [64, 69, 71], Branch),
    ("SQ_VALU_MFMA_BUSY_CYCLES", [72, 77, 93], MatrixCycles),
    ("SQ_WAVE_CYCLES", [74, 79, 95], WaveQuads),
    ("SQ_WAIT_ANY", [85, 90, 106], WaitQuads),
    ("SQ_WAIT_INST_ANY", [88, 93, 109], StallQuads),
    ("SQ_WAIT_INST_LDS", [91, 96, 112], LdsStallQuads),
    ("SQ_ACTIVE_INST_VALU", [99, 104, 120], VectorQuads),
    ("SQ_INST_CYCLES_SALU", [112, 117, 133], Scalar),
    ("SQ_THREAD_CYCLES_VALU", [113, 118, 134], VectorLaneQuads),
    ("SQ_LDS_BANK_CONFLICT", [121, 126, 142], LdsConflictCycles),
    ("SQ_LDS_IDX_ACTIVE", [126, 131, 147], LdsCycles),
    ("TCP_TOTAL_CACHE_ACCESSES", [60, 60, 58], L1Accesses),
    ("TCP_TCC_READ_REQ", [69, 65, 68], L1ReadMisses),
    ("TCP_TCC_WRITE_REQ", [70, 66, 69], L1Writes),
    ("TCC_REQ", [3, 3, 6], L2Requests),
    ("TCC_READ", [12, 12, 16], L2Reads),
    ("TCC_WRITE", [13, 13, 17], L2Writes),
    ("TCC_ATOMIC", [14, 14, 18], L2Atomics),
    ("TCC_HIT", [17, 17, 21], L2Hits),
    ("TCC_MISS", [19, 19, 23], L2Misses),
    ("TCC_EA_RDREQ", [38, NONE, NONE], HalfLinesFetched),
    ("TCC_EA_RDREQ_32B", [39, NONE, NONE], Never),
    ("TCC_EA_WRREQ", [26, NONE, NONE], HalfLinesWritten),
    ("TCC_EA_WRREQ_64B", [27, NONE, NONE], HalfLinesWritten),
    ("TCC_EA0_RDREQ", [NONE, 38, 42], LinesFetched),
    ("TCC_EA0_RDREQ_32B", [NONE, 39, 43], Never),
    ("TCC_EA0_RDREQ_64B", [NONE, NONE, 44], Never),
    ("TCC_EA0_RDREQ_128B", [NONE, NONE, 45], LinesFetched),
    ("TCC_BUBBLE", [NONE, 56, 62], LinesFetched),
    ("TCC_EA0_WRREQ", [NONE, 26, 30], HalfLinesWritten),
    ("TCC_EA0_WRREQ_64B", [NONE, 27, 31], HalfLinesWritten),
];

/// The names of the counters that the simulator counts on `target`. Any other reads as 0.
pub fn modelled_counters(target: Target) -> impl Iterator<Item = &'static str> {
    events(target).map(|(name, ..)| name)
}

pub(super) fn quantity(target: Target, block: &Block, number: u32) -> Option<Quantity> {
    let mut events = events(target);
    events.find(|event| event.1 == number && event.0.starts_with(block.name)).map(|event| event.2)
}

fn events(target: Target) -> impl Iterator<Item = (&'static str, u32, Quantity)> {
    let column = TARGETS.iter().position(|&known| known == target);
    let all = EVENTS
        .iter()
        .filter_map(move |&(name, numbers, what)| Some((name, numbers[column?], what)));
    all.filter(|&(_, number, _)| number != NONE)
}
