//! The rules by which a compute unit of CDNA 2, 3 or 4 issues instructions, in cycles.
//!
//! Unless a comment says otherwise, each figure is the shortest distance between two instructions
//! in the traces. Those of gfx942 and gfx950 agree, and gfx90a is taken to be like them.

use wavetap_isa::{Operation, Processor};

/// The least time between two instructions of a wave. A SIMD issues at most one instruction of each
/// kind in this time, each for a different wave.
pub const ISSUE: u64 = 4;
/// From a wave's start to its first instruction, if that is in the instruction cache.
pub const FIRST_INSTRUCTION: u64 = 28;
/// From a branch that is taken to the instruction that it leads to.
pub const TAKEN_BRANCH: u64 = 20;
/// From any vector instruction to the wave's next LDS or vector memory instruction.
pub const VECTOR_TO_MEMORY: u64 = 12;
/// From a vector instruction that writes a scalar register to the wave's next scalar instruction,
/// whether or not that one reads the register.
pub const VECTOR_TO_SCALAR: u64 = 20;
/// A branch issues this much later than a scalar instruction could in its place.
pub const BRANCH_DELAY: u64 = 4;

/// How many LDS instructions a compute unit takes in ahead of its banks. In the traces, four waves
/// that read together are slowed to the banks' rate at their sixth instruction.
pub const LDS_QUEUE: usize = 12;
/// How many vector memory instructions can wait for L1. In the traces, two waves issue eight slow
/// loads each without a stall.
pub const MEMORY_QUEUE: usize = 16;
/// How many bytes a compute unit can have on their way to or from L2. The traces show only that it
/// is over 40 KiB. This is the one fitted figure: anything from 40 to 96 KiB gives the durations of
/// the three large launches within 4%.
pub const BYTES_IN_FLIGHT: u64 = 48 << 10;
/// How many requests the scalar cache queues behind a miss on their line. Later ones wait at its
/// input, and then hit. rocprof-compute's counters of an MI210, an MI300X and an MI350 all show this.
pub const DUPLICATE_SCALAR_MISSES: u32 = 30;
/// What L1 hands to the lanes, or takes from them, in a cycle: a `dwordx4` takes 16 cycles.
pub const L1_BYTES_PER_CYCLE: u64 = 64;
/// What L2 takes for each atomic operation on one address. Nobody has published it, so this is a
/// guess: one cycle to read, and one to write.
pub const ATOMIC: u64 = 2;
/// What the first access to a page of [`PAGE_BYTES`] adds. In the traces it is 870 to 1,060.
pub const TRANSLATION_MISS: u64 = 900;
/// The size of the pages in which the driver maps GPU memory.
pub const PAGE_BYTES: u64 = 2 << 20;

/// A shader engine starts a wave this often.
pub const WAVE_LAUNCH: u64 = 4;
/// It starts a workgroup at most this often.
pub const WORKGROUP_LAUNCH: u64 = 16;

/// For how long an instruction holds the port through which it issues: the vector ALU, or the bus
/// that carries addresses and data to LDS or to L1.
pub fn port_cycles(processor: Processor, mnemonic: &str, matrix_cycles: u64) -> u64 {
    match Operation::of(mnemonic) {
        // f64 is LLVM's figure.
        Operation::Transcendental
            if processor == Processor::Gfx950 && !mnemonic.contains("f64") =>
        {
            8
        }
        Operation::Transcendental => 16,
        // From AMD's matrix instruction calculator. The traces of gfx950 agree.
        Operation::Matrix if shuts_out_vector_instructions(processor, mnemonic) => matrix_cycles,
        Operation::Matrix if mnemonic.starts_with("v_smfmac") => 12,
        Operation::Matrix | Operation::ScaledMatrix => 8,
        // The addresses take one slot, and each dword of data another. The peaks say so too.
        Operation::Lds | Operation::VectorMemory(..) => ISSUE * (1 + dwords_sent(mnemonic)),
        _ => ISSUE,
    }
}

/// Whether a vector instruction writes VCC, EXEC or another scalar register.
pub fn writes_scalar_register(mnemonic: &str) -> bool {
    let prefixes =
        ["v_cmp", "v_readlane", "v_readfirstlane", "v_div_scale", "v_mad_u64_u32", "v_mad_i64_i32"];
    prefixes.iter().any(|prefix| mnemonic.starts_with(prefix)) || mnemonic.contains("_co_")
}

fn shuts_out_vector_instructions(processor: Processor, mnemonic: &str) -> bool {
    mnemonic.ends_with("f64") || (processor != Processor::Gfx90a && mnemonic.ends_with("_f32"))
}

/// The dwords of data that each lane sends with an LDS or vector memory instruction.
fn dwords_sent(mnemonic: &str) -> u64 {
    let has_any = |parts: &[&str]| parts.iter().any(|part| mnemonic.contains(part));
    if has_any(&["_read", "_load", "_inv", "_wb", "_append", "_consume", "_nop"]) {
        return 0;
    }
    let item = if has_any(&["x4", "128"]) {
        4
    } else if has_any(&["x3", "96"]) {
        3
    } else if has_any(&["x2", "_b64", "_u64", "_i64", "_f64"]) {
        2
    } else {
        1
    };
    if has_any(&["write2", "xchg2", "cmpst", "cmpswap", "mskor"]) { 2 * item } else { item }
}
