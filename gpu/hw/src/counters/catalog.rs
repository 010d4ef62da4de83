//! The counters that have names. Names and numbers are those of rocprofiler-sdk's
//! `config.yaml`, which was `counter_defs.yaml` until 2026.

use super::Block::{self, Gl2c, Grbm, Sq, Tcc, Tcp};
use crate::Target;
use crate::target::CounterSet;

/// A named event of one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    pub name: &'static str,
    pub description: &'static str,
    pub block: Block,
    pub number: u32,
}

impl Counter {
    /// The counters that `target` has.
    pub fn all(target: Target) -> impl Iterator<Item = Self> {
        TABLE.iter().filter_map(move |&(name, block, numbers, description)| {
            let number = numbers[target.counter_set as usize];
            (number != NO).then_some(Self { name, description, block, number })
        })
    }

    pub fn find(target: Target, name: &str) -> Option<Self> {
        Self::all(target).find(|counter| counter.name == name)
    }

    pub(super) fn names() -> impl Iterator<Item = &'static str> {
        TABLE.iter().map(|row| row.0)
    }
}

/// The target has no such event.
const NO: u32 = u32::MAX;

const COUNTER_SETS: usize = CounterSet::Rdna4 as usize + 1;

/// The numbers are in the order of [`CounterSet`]: gfx900, gfx908, gfx90a, gfx942, gfx950, gfx103x,
/// gfx1100 to gfx1102, gfx1103, gfx115x and gfx120x.
#[rustfmt::skip]
const TABLE: &[(&str, Block, [u32; COUNTER_SETS], &str)] = &[
    ("GRBM_COUNT", Grbm, [0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        "Cycles, summed over XCCs"),
    ("GRBM_GUI_ACTIVE", Grbm, [2, 2, 2, 2, 2, 2, 2, 2, 2, 2],
        "Cycles in which the GPU had work, summed over XCCs"),
    ("SQ_CYCLES", Sq, [NO, 2, 2, 2, 2, NO, NO, NO, 2, NO],
        "Cycles, summed over shader engines; on RDNA, over workgroup processors"),
    ("SQ_BUSY_CYCLES", Sq, [NO, 3, 3, 3, 3, 3, 3, 3, 3, 3],
        "Cycles in which an engine had waves"),
    ("SQ_BUSY_CU_CYCLES", Sq, [NO, 13, 13, 13, 13, NO, NO, NO, NO, NO],
        "Time in which a compute unit had waves, in units of 4 cycles"),
    ("SQ_WAVES", Sq, [4, 4, 4, 4, 4, 4, 4, 4, 4, 4],
        "Waves started"),
    ("SQ_ITEMS", Sq, [NO, 14, 14, 14, 14, NO, NO, NO, 8, NO],
        "Work-items started"),
    ("SQ_WAVE_CYCLES", Sq, [NO, 47, 74, 79, 95, 26, 24, 24, 24, 24],
        "Time that waves were resident; on gfx9 in units of 4 cycles"),
    ("SQ_WAIT_ANY", Sq, [NO, 58, 85, 90, 106, 37, 35, 35, 35, 27],
        "Time that waves spent in waits; on gfx9 in units of 4 cycles"),
    ("SQ_WAIT_INST_ANY", Sq, [NO, 61, 88, 93, 109, 28, 26, 26, 26, 26],
        "Time that waves waited to issue; on gfx9 in units of 4 cycles"),
    ("SQ_WAIT_INST_LDS", Sq, [63, 64, 91, 96, 112, 31, 29, 29, 29, NO],
        "The part of that time spent on LDS instructions"),
    ("SQ_INSTS", Sq, [NO, 25, 25, 25, 25, NO, NO, NO, NO, NO],
        "Instructions issued"),
    ("SQ_INSTS_VALU", Sq, [26, 26, 26, 26, 26, 64, 62, 62, 62, 50],
        "Vector ALU instructions, matrix ones included"),
    ("SQ_INSTS_MFMA", Sq, [NO, 27, 52, 56, 58, NO, NO, NO, NO, NO],
        "Matrix instructions"),
    ("SQ_INSTS_SALU", Sq, [30, 31, 56, 60, 62, 60, 58, 58, 58, 46],
        "Scalar ALU instructions"),
    ("SQ_INSTS_SMEM", Sq, [31, 32, 57, 61, 63, 61, 59, 59, 59, 47],
        "Scalar memory instructions"),
    ("SQ_INSTS_BRANCH", Sq, [NO, 39, 64, 69, 71, NO, NO, NO, 49, NO],
        "Branch instructions"),
    ("SQ_INSTS_LDS", Sq, [34, 35, 60, 65, 67, 59, 57, 57, 57, 45],
        "LDS instructions"),
    ("SQ_INSTS_FLAT", Sq, [32, 33, 58, 62, 64, 57, 56, 56, 56, 44],
        "Instructions of the flat encoding"),
    ("SQ_INSTS_VMEM", Sq, [NO, 30, 55, 59, 61, NO, NO, NO, NO, NO],
        "Vector memory instructions"),
    ("SQ_INSTS_VMEM_RD", Sq, [28, 29, 54, 58, 60, NO, NO, NO, NO, NO],
        "Vector memory loads"),
    ("SQ_INSTS_VMEM_WR", Sq, [27, 28, 53, 57, 59, NO, NO, NO, NO, NO],
        "Vector memory stores"),
    ("SQ_INSTS_TEX_LOAD", Sq, [NO, NO, NO, NO, NO, NO, 66, 66, 66, 54],
        "Vector memory loads"),
    ("SQ_INSTS_TEX_STORE", Sq, [NO, NO, NO, NO, NO, NO, 67, 67, 67, 55],
        "Vector memory stores"),
    ("SQ_ACTIVE_INST_VALU", Sq, [71, 72, 99, 104, 120, NO, NO, NO, NO, NO],
        "Time in vector ALU instructions, in units of 4 cycles"),
    ("SQ_THREAD_CYCLES_VALU", Sq, [85, 86, 113, 118, 134, NO, NO, NO, NO, NO],
        "That time, multiplied by the active lanes"),
    ("SQ_ACTIVE_INST_LDS", Sq, [NO, 71, 98, 103, 119, NO, NO, NO, NO, NO],
        "Time in LDS instructions, in units of 4 cycles"),
    ("SQ_ACTIVE_INST_VMEM", Sq, [NO, 70, 97, 102, 118, NO, NO, NO, NO, NO],
        "Time in vector memory instructions, in units of 4 cycles"),
    ("SQ_ACTIVE_INST_FLAT", Sq, [NO, 76, 103, 108, 124, NO, NO, NO, NO, NO],
        "Time in flat instructions, in units of 4 cycles"),
    ("SQ_ACTIVE_INST_SCA", Sq, [NO, 73, 100, 105, 121, NO, NO, NO, NO, NO],
        "Time in scalar ALU and scalar memory instructions, in units of 4 cycles"),
    ("SQ_ACTIVE_INST_MISC", Sq, [NO, 75, 102, 107, 123, NO, NO, NO, NO, NO],
        "Time in branches and messages, in units of 4 cycles"),
    ("SQ_INST_CYCLES_SALU", Sq, [84, 85, 112, 117, 133, NO, NO, NO, NO, NO],
        "Time in scalar ALU instructions, in units of 4 cycles"),
    ("SQ_INST_CYCLES_VALU", Sq, [NO, NO, NO, NO, NO, NO, 103, NO, 103, 99],
        "Cycles in which a SIMD ran vector ALU instructions"),
    ("SQ_VALU_MFMA_BUSY_CYCLES", Sq, [NO, NO, 72, 77, 93, NO, NO, NO, NO, NO],
        "Cycles in which a matrix core worked"),
    ("SQ_LDS_IDX_ACTIVE", Sq, [NO, 99, 126, 131, 147, NO, NO, NO, NO, NO],
        "Cycles in which LDS served accesses"),
    ("SQ_LDS_BANK_CONFLICT", Sq, [93, 94, 121, 126, 142, NO, NO, NO, NO, NO],
        "Cycles that LDS lost to bank conflicts"),
    ("SQC_LDS_IDX_ACTIVE", Sq, [NO, NO, NO, NO, NO, 290, 261, 261, 261, 293],
        "Cycles in which LDS served accesses"),
    ("SQC_LDS_BANK_CONFLICT", Sq, [NO, NO, NO, NO, NO, 285, 256, 256, 256, 288],
        "Cycles that LDS lost to bank conflicts"),
    ("TCP_TOTAL_CACHE_ACCESSES", Tcp, [NO, 60, 60, 60, 58, NO, NO, NO, NO, NO],
        "L1 lines looked up"),
    ("TCP_TCC_READ_REQ", Tcp, [NO, 69, 69, 65, 68, NO, NO, NO, NO, NO],
        "Reads that L1 passed to L2"),
    ("TCP_TCC_WRITE_REQ", Tcp, [NO, 70, 70, 66, 69, NO, NO, NO, NO, NO],
        "Writes that L1 passed to L2"),
    ("TCC_REQ", Tcc, [NO, 3, 3, 3, 6, NO, NO, NO, NO, NO],
        "L2 requests"),
    ("TCC_READ", Tcc, [NO, 12, 12, 12, 16, NO, NO, NO, NO, NO],
        "L2 reads"),
    ("TCC_WRITE", Tcc, [NO, 13, 13, 13, 17, NO, NO, NO, NO, NO],
        "L2 writes"),
    ("TCC_ATOMIC", Tcc, [NO, 14, 14, 14, 18, NO, NO, NO, NO, NO],
        "L2 atomics"),
    ("TCC_HIT", Tcc, [20, 17, 17, 17, 21, NO, NO, NO, NO, NO],
        "L2 hits"),
    ("TCC_MISS", Tcc, [22, 19, 19, 19, 23, NO, NO, NO, NO, NO],
        "L2 misses"),
    ("TCC_EA_RDREQ", Tcc, [41, 38, 38, NO, NO, NO, NO, NO, NO, NO],
        "L2's reads of memory, of 32 or 64 bytes"),
    ("TCC_EA_RDREQ_32B", Tcc, [42, 39, 39, NO, NO, NO, NO, NO, NO, NO],
        "L2's 32-byte reads of memory"),
    ("TCC_EA_WRREQ", Tcc, [29, 26, 26, NO, NO, NO, NO, NO, NO, NO],
        "L2's writes to memory, of 32 or 64 bytes"),
    ("TCC_EA_WRREQ_64B", Tcc, [30, 27, 27, NO, NO, NO, NO, NO, NO, NO],
        "L2's 64-byte writes to memory"),
    ("TCC_EA0_RDREQ", Tcc, [NO, NO, NO, 38, 42, NO, NO, NO, NO, NO],
        "L2's reads of memory, of any size"),
    ("TCC_EA0_RDREQ_32B", Tcc, [NO, NO, NO, 39, 43, NO, NO, NO, NO, NO],
        "L2's 32-byte reads of memory"),
    ("TCC_EA0_RDREQ_64B", Tcc, [NO, NO, NO, NO, 44, NO, NO, NO, NO, NO],
        "L2's 64-byte reads of memory"),
    ("TCC_EA0_RDREQ_128B", Tcc, [NO, NO, NO, NO, 45, NO, NO, NO, NO, NO],
        "L2's 128-byte reads of memory"),
    ("TCC_BUBBLE", Tcc, [NO, 56, 56, 56, 62, NO, NO, NO, NO, NO],
        "L2's 128-byte reads of memory; gfx950 has TCC_EA0_RDREQ_128B for them"),
    ("TCC_EA0_WRREQ", Tcc, [NO, NO, NO, 26, 30, NO, NO, NO, NO, NO],
        "L2's writes to memory, of 32 or 64 bytes"),
    ("TCC_EA0_WRREQ_64B", Tcc, [NO, NO, NO, 27, 31, NO, NO, NO, NO, NO],
        "L2's 64-byte writes to memory"),
    ("GL2C_HIT", Gl2c, [NO, NO, NO, NO, NO, 42, 42, 42, 42, 41],
        "L2 hits"),
    ("GL2C_MISS", Gl2c, [NO, NO, NO, NO, NO, 43, 43, 43, 43, 42],
        "L2 misses"),
    ("GL2C_EA_RDREQ_32B", Gl2c, [NO, NO, NO, NO, NO, 99, 99, 99, 99, 146],
        "L2's 32-byte reads of memory"),
    ("GL2C_EA_RDREQ_64B", Gl2c, [NO, NO, NO, NO, NO, 100, 100, 100, 100, 147],
        "L2's 64-byte reads of memory"),
    ("GL2C_EA_RDREQ_96B", Gl2c, [NO, NO, NO, NO, NO, 101, 101, 101, 101, NO],
        "L2's 96-byte reads of memory"),
    ("GL2C_EA_RDREQ_128B", Gl2c, [NO, NO, NO, NO, NO, 102, 102, 102, 102, 148],
        "L2's 128-byte reads of memory"),
    ("GL2C_EA_RDREQ_256B", Gl2c, [NO, NO, NO, NO, NO, NO, NO, NO, NO, 149],
        "L2's 256-byte reads of memory"),
    ("GL2C_MC_WRREQ", Gl2c, [NO, NO, NO, NO, NO, 83, 83, 83, 83, NO],
        "L2's writes to memory, of 32 or 64 bytes"),
    ("GL2C_EA_WRREQ_64B", Gl2c, [NO, NO, NO, NO, NO, 85, 85, 85, 85, 114],
        "L2's 64-byte writes to memory"),
];
