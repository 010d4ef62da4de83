//! The names of the costs.

use std::fmt;

use serde::{Serialize, Serializer};

/// What a wave was doing during one cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CostKind {
    MatrixIssue,
    VectorIssue,
    /// Branches, scalar loads and the instructions that need no unit are included.
    ScalarIssue,
    MemoryIssue,
    LdsIssue,
    /// In a stall, an instruction is ready, and its unit or its inputs are not.
    MatrixStall,
    VectorStall,
    ScalarStall,
    MemoryStall,
    LdsStall,
    /// In a wait, `s_waitcnt` holds the wave until an earlier access is done.
    MemoryWait,
    ScalarMemoryWait,
    LdsWait,
    /// The issue and the stalls of scratch accesses, and the waits for them.
    Scratch,
    Barrier,
    Nop,
    Sleep,
    /// From `s_endpgm` until the wave is gone, which takes as long as its stores do.
    End,
    /// From the start of a wave to its first instruction.
    Launch,
    /// Between two instructions.
    Idle,
    SwitchedOut,
    Unresolved,
}

impl CostKind {
    /// Its name in JSON and CSV.
    pub fn key(self) -> &'static str {
        self.names().0
    }

    /// Its name in a sentence or a table.
    pub fn describe(self) -> &'static str {
        self.names().1
    }

    /// Whether another wave could use the SIMD meanwhile, so that more waves would hide it.
    pub fn is_latency(self) -> bool {
        matches!(self, Self::MemoryWait | Self::ScalarMemoryWait | Self::LdsWait | Self::Barrier)
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::MatrixIssue => ("matrix_issue", "issuing matrix instructions"),
            Self::VectorIssue => ("vector_issue", "issuing vector instructions"),
            Self::ScalarIssue => ("scalar_issue", "issuing scalar instructions"),
            Self::MemoryIssue => ("memory_issue", "issuing vector memory instructions"),
            Self::LdsIssue => ("lds_issue", "issuing LDS instructions"),
            Self::MatrixStall => ("matrix_stall", "waiting to issue matrix instructions"),
            Self::VectorStall => ("vector_stall", "waiting to issue vector instructions"),
            Self::ScalarStall => ("scalar_stall", "waiting to issue scalar instructions"),
            Self::MemoryStall => ("memory_stall", "waiting to issue vector memory instructions"),
            Self::LdsStall => ("lds_stall", "waiting to issue LDS instructions"),
            Self::MemoryWait => ("memory_wait", "waiting for vector memory"),
            Self::ScalarMemoryWait => ("scalar_memory_wait", "waiting for scalar memory"),
            Self::LdsWait => ("lds_wait", "waiting for LDS"),
            Self::Scratch => ("scratch", "accessing scratch memory"),
            Self::Barrier => ("barrier", "waiting at barriers"),
            Self::Nop => ("s_nop", "pausing in s_nop"),
            Self::Sleep => ("s_sleep", "sleeping in s_sleep"),
            Self::End => ("s_endpgm", "draining at s_endpgm"),
            Self::Launch => ("launch", "starting waves"),
            Self::Idle => ("idle", "idling between instructions"),
            Self::SwitchedOut => ("switched_out", "trap handlers and context switches"),
            Self::Unresolved => ("unresolved", "instructions that could not be followed"),
        }
    }
}

impl fmt::Display for CostKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.describe())
    }
}

impl Serialize for CostKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.key())
    }
}
