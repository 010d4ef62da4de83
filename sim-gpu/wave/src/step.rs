//! What executing an instruction tells the rest of the GPU.

use wavetap_isa::{Operation, Path};

use crate::{GlobalSync, MemoryFault, Work};

/// One executed instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Step {
    pub pc: u64,
    /// The instruction's length in bytes.
    pub size: u8,
    /// Its first two dwords; the second is zero if it has only one.
    pub words: [u32; 2],
    pub pipe: Pipe,
    pub event: Event,
    pub work: Work,
    /// For how long it holds the port through which it issues.
    pub port_cycles: u8,
    /// Whether it is a vector instruction that writes a scalar register.
    pub writes_scalar_register: bool,
    /// How many instructions from this one on use only the vector ALU and its registers, and have
    /// another vector instruction after them. A scheduler can time those all at once.
    pub vector_run: u8,
}

impl Step {
    /// The address of the instruction that lies after it.
    #[inline]
    pub fn next_pc(&self) -> u64 {
        self.pc.wrapping_add(self.size.into())
    }
}

/// The part of a compute unit that executes an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pipe {
    Scalar,
    ScalarMemory,
    /// `s_branch` and `s_cbranch_*`.
    Branch,
    /// `s_setpc_b64`, `s_swappc_b64` and `s_call_b64`.
    Jump,
    /// Waits, barriers, `s_nop`, `s_endpgm` and the like, which need no execution unit.
    Internal,
    Vector,
    /// Vector instructions that run at a quarter of the rate, such as `v_rcp_f32`.
    Transcendental,
    Matrix,
    Lds,
    /// `global_*`, `scratch_*` and `buffer_*`.
    VectorMemory,
    /// `flat_*`, which counts on both `vmcnt` and `lgkmcnt`.
    Flat,
}

impl Pipe {
    pub(crate) fn of(operation: Operation) -> Self {
        match operation {
            Operation::Scalar => Self::Scalar,
            Operation::ScalarMemory(_) => Self::ScalarMemory,
            Operation::Branch => Self::Branch,
            Operation::Jump => Self::Jump,
            Operation::Vector => Self::Vector,
            Operation::Transcendental => Self::Transcendental,
            Operation::Matrix | Operation::ScaledMatrix => Self::Matrix,
            Operation::Lds => Self::Lds,
            Operation::VectorMemory(Path::Flat, _) => Self::Flat,
            Operation::VectorMemory(..) => Self::VectorMemory,
            _ => Self::Internal,
        }
    }
}

/// What a scheduler must know about an instruction beyond its pipe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    None,
    /// A branch or jump. If it was taken, [`Wave::pc`](crate::Wave::pc) is its target.
    Branch {
        taken: bool,
    },
    /// A memory or LDS instruction; [`Stretch::accesses`](crate::Stretch::accesses) has the addresses.
    Memory(AccessKind),
    /// `s_waitcnt`: go on once no more than this many operations are outstanding.
    Wait {
        vmcnt: u8,
        lgkmcnt: u8,
    },
    /// `s_nop`: idle for this many issue slots.
    Nop {
        slots: u8,
    },
    /// A matrix instruction, which keeps the matrix core busy for this many passes of 4 cycles.
    Matrix {
        passes: u8,
    },
    /// `s_sendmsg`, with its immediate.
    Message(u16),
    /// `s_ttracedata`, with the value of M0.
    TraceData(u32),
    /// `s_sleep`: let other waves run for about this long.
    Sleep {
        cycles: u16,
    },
    /// `s_barrier`: hold the wave until the rest of its workgroup has arrived or ended.
    Barrier,
    /// `ds_gws_*`: the caller keeps the GPU's barriers, and holds the wave if it must wait.
    GlobalSync(GlobalSync),
    /// `s_endpgm`.
    End,
}

/// Why a wave cannot go on. Its PC stays at the instruction.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Exception {
    #[error("memory fault: {fault}")]
    Memory { fault: MemoryFault, kind: AccessKind },
    /// `s_trap`. Compilers use 2 for `abort` and failed assertions.
    #[error("trap {id}")]
    Trap { id: u8 },
    #[error("illegal instruction {word:#010x}")]
    Illegal { word: u32 },
    #[error("the simulator does not implement {name}")]
    Unsupported { name: Box<str> },
}

/// A part of what one instruction touched.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Memory(LaneRun),
    /// All lanes that reach LDS. An instruction with two addresses, such as `ds_read2_b32`, has two.
    Lds(LdsPasses),
}

impl Access {
    #[inline]
    pub fn run(&self) -> Option<&LaneRun> {
        match self {
            Self::Memory(run) => Some(run),
            Self::Lds(_) => None,
        }
    }
}

/// Neighbouring lanes whose bytes follow one another in memory. A scalar access is one lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LaneRun {
    pub address: u64,
    pub first_lane: u8,
    pub lanes: u8,
    pub bytes_per_lane: u8,
    /// The address is made up. Scratch is laid out as on hardware, at a place for each wave slot.
    pub is_scratch: bool,
}

impl LaneRun {
    #[inline]
    pub fn bytes(&self) -> u32 {
        u32::from(self.lanes) * u32::from(self.bytes_per_lane)
    }
}

/// How long an instruction keeps the banks of LDS busy. A pass takes one cycle.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LdsPasses {
    pub actual: u16,
    /// One for each phase that has an active lane.
    pub ideal: u16,
    /// The further passes that different dwords of one bank need.
    pub bank_conflicts: u16,
    /// Those that an atomic needs besides, whose lanes cannot share a pass even at one address.
    pub address_conflicts: u16,
    /// The lanes of an atomic whose address an earlier lane of their phase has too.
    pub collisions: u8,
    /// The lanes whose address is not a multiple of their size. Each takes a pass.
    pub misaligned: u8,
}

impl std::ops::AddAssign for LdsPasses {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.actual += other.actual;
        self.ideal += other.ideal;
        self.bank_conflicts += other.bank_conflicts;
        self.address_conflicts += other.address_conflicts;
        self.collisions += other.collisions;
        self.misaligned += other.misaligned;
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Lds,
    /// The wave's own scratch memory.
    Private,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    Write,
    Atomic,
    /// The fetch of the instruction itself. Only an [`Exception`] has this kind.
    Fetch,
}
