//! What an instruction does, told from its mnemonic.
//!
//! This is the project's only instruction classifier. It reads the name and not the encoding, so
//! it also serves listings that come without machine code.

/// What an instruction does, as finely as the decoder, the simulator or an analysis must know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// `v_mfma_*`, `v_smfmac_*`, `v_wmma_*` and `v_swmmac_*`.
    Matrix,
    /// `v_mfma_scale_*`, which issues in two parts.
    ScaledMatrix,
    Vector,
    /// Reciprocals, roots, powers, logarithms, sines and cosines, which run at a lower rate.
    Transcendental,
    Scalar,
    ScalarMemory(Transfer),
    VectorMemory(Path, Transfer),
    /// `ds_*`.
    Lds,
    /// A pixel shader's load of a parameter from LDS, which counts with its exports.
    LdsParameter,
    /// `s_waitcnt` and its variants.
    Wait,
    /// gfx12's waits, such as `s_wait_loadcnt`, which name their counters in the mnemonic.
    NamedWait,
    /// `s_waitcnt_depctr`, which waits for an ALU result and not for memory.
    DependencyWait,
    /// `s_delay_alu` and `s_wait_alu`, which tell the scheduler of a dependency.
    DependencyHint,
    /// `s_barrier`, which both signals and waits.
    Barrier,
    /// gfx12's `s_barrier_wait`.
    BarrierWait,
    /// gfx12's `s_barrier_signal` and `s_barrier_join`.
    BarrierSignal,
    /// gfx12's `s_barrier_init` and `s_barrier_leave`.
    BarrierSetup,
    /// `s_nop`.
    Nop,
    /// `s_branch` and `s_cbranch_*`.
    Branch,
    /// Calls, returns and other writes of the program counter.
    Jump,
    /// `s_endpgm`.
    End,
    /// `s_code_end`, which fills the space after a program.
    Padding,
    /// `s_sendmsg`.
    Message,
    /// `s_setvskip`, after which a wave may skip its vector instructions.
    SetSkipping,
    /// Any other instruction that needs no execution unit, such as `s_sleep` and `s_setprio`.
    Internal,
    /// An export, data, or a name that is not known.
    Unknown,
}

/// How a vector memory instruction finds its addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Path {
    Global,
    /// `buffer_*` and `tbuffer_*`.
    Buffer,
    /// `flat_*`, whose addresses may lie in global memory, LDS or scratch.
    Flat,
    Scratch,
    Image,
    /// Image instructions that filter or gather.
    Sampler,
    /// `image_bvh*`.
    RayTracing,
}

/// What a memory instruction does with the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    Load,
    Store,
    Atomic,
    Prefetch,
    /// It writes a cache back.
    WriteBack,
    /// It invalidates a cache.
    Invalidate,
    /// It reads a clock, samples an image or asks about one.
    Other,
}

/// The kinds of instruction that an account of a wave's cycles tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    Matrix,
    Vector,
    Transcendental,
    Scalar,
    ScalarMemory,
    VectorLoad,
    VectorStore,
    VectorAtomic,
    /// Vector memory instructions that write back or invalidate a cache.
    CacheControl,
    /// `scratch_*`. Before gfx940, compilers reach scratch memory with `buffer_*` instructions,
    /// which a mnemonic does not tell from other loads and stores.
    Scratch,
    Lds,
    /// A wait for memory operations.
    Wait,
    Barrier,
    Nop,
    /// Branches, calls and returns.
    Branch,
    End,
    Other,
}

/// Where a wave goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// To the branch target or the next instruction: `s_cbranch_*`.
    Branch,
    /// To the branch target: `s_branch`.
    Jump,
    /// To the branch target, saving the return address: `s_call_b64`.
    Call,
    /// To an address in registers: `s_setpc_b64`, `s_rfe_b64`.
    IndirectJump,
    /// To an address in registers, saving the return address: `s_swappc_b64`.
    IndirectCall,
    /// Nowhere: `s_endpgm`.
    End,
}

impl Operation {
    /// `mnemonic` is LLVM's, with or without a suffix such as `_e32`.
    pub fn of(mnemonic: &str) -> Self {
        let (prefix, name) = split_word(mnemonic);
        let path = match prefix {
            "v" => return Self::of_vector(name),
            "s" => return Self::of_scalar(name),
            "ds" if matches!(name, "param_load" | "direct_load") => return Self::LdsParameter,
            "ds" => return Self::Lds,
            "lds" => return Self::LdsParameter,
            "global" => Path::Global,
            "buffer" | "tbuffer" => Path::Buffer,
            "flat" => Path::Flat,
            "scratch" => Path::Scratch,
            "image" if name.starts_with("bvh") => Path::RayTracing,
            "image" if ["sample", "gather", "msaa"].iter().any(|it| name.starts_with(it)) => {
                Path::Sampler
            }
            "image" => Path::Image,
            _ => return Self::Unknown,
        };
        Self::VectorMemory(path, Transfer::of(name))
    }

    /// `name` is what follows `v_`.
    fn of_vector(name: &str) -> Self {
        // gfx12's `v_s_rcp_f32` and its like write a scalar register, but use the same unit.
        let (word, rest) = split_word(name.strip_prefix("s_").unwrap_or(name));
        match word {
            "mfma" if rest.starts_with("scale_") => Self::ScaledMatrix,
            "mfma" if rest.starts_with("ld_") => Self::Vector,
            "mfma" | "smfmac" | "wmma" | "swmmac" => Self::Matrix,
            "rcp" | "rsq" | "sqrt" | "exp" | "log" | "sin" | "cos" => Self::Transcendental,
            _ => Self::Vector,
        }
    }

    /// `name` is what follows `s_`.
    fn of_scalar(name: &str) -> Self {
        match split_word(name) {
            ("branch" | "cbranch", _) => Self::Branch,
            ("setpc" | "swappc" | "call" | "rfe", _) => Self::Jump,
            ("endpgm", _) => Self::End,
            ("code", "end") => Self::Padding,
            ("nop", _) => Self::Nop,

            ("waitcnt", "depctr") => Self::DependencyWait,
            ("waitcnt", _) => Self::Wait,
            ("delay", _) | ("wait", "alu" | "dep" | "depctr") => Self::DependencyHint,
            ("wait", "event") => Self::Internal,
            ("wait", _) => Self::NamedWait,

            ("barrier", "") => Self::Barrier,
            ("barrier", "wait") => Self::BarrierWait,
            ("barrier", "signal" | "signal_isfirst" | "join") => Self::BarrierSignal,
            ("barrier", _) => Self::BarrierSetup,

            ("sendmsg" | "sendmsghalt", _) => Self::Message,
            ("setvskip", _) => Self::SetSkipping,
            ("sleep" | "wakeup" | "setprio" | "setkill" | "sethalt" | "version" | "trap", _)
            | ("clause" | "icache" | "incperflevel" | "decperflevel" | "ttracedata", _)
            | ("set", "inst_prefetch_distance")
            | ("inst", "prefetch") => Self::Internal,

            ("load" | "store" | "atomic" | "prefetch" | "atc" | "memtime" | "memrealtime", _) => {
                Self::ScalarMemory(Transfer::of(name))
            }
            ("buffer" | "scratch" | "dcache", rest) => Self::ScalarMemory(Transfer::of(rest)),
            _ => Self::Scalar,
        }
    }

    pub fn class(self) -> Class {
        match self {
            Self::Matrix | Self::ScaledMatrix => Class::Matrix,
            Self::Vector => Class::Vector,
            Self::Transcendental => Class::Transcendental,
            Self::Scalar => Class::Scalar,
            Self::ScalarMemory(_) => Class::ScalarMemory,
            Self::VectorMemory(Path::Scratch, _) => Class::Scratch,
            Self::VectorMemory(_, transfer) => match transfer {
                Transfer::Load | Transfer::Prefetch | Transfer::Other => Class::VectorLoad,
                Transfer::Store => Class::VectorStore,
                Transfer::Atomic => Class::VectorAtomic,
                Transfer::WriteBack | Transfer::Invalidate => Class::CacheControl,
            },
            Self::Lds | Self::LdsParameter => Class::Lds,
            Self::Wait | Self::NamedWait => Class::Wait,
            Self::Barrier | Self::BarrierWait | Self::BarrierSignal | Self::BarrierSetup => {
                Class::Barrier
            }
            Self::Nop => Class::Nop,
            Self::Branch | Self::Jump => Class::Branch,
            Self::End => Class::End,
            Self::DependencyWait
            | Self::DependencyHint
            | Self::Padding
            | Self::Message
            | Self::SetSkipping
            | Self::Internal
            | Self::Unknown => Class::Other,
        }
    }

    /// What it does with memory other than LDS, if it is a memory instruction.
    pub fn transfer(self) -> Option<Transfer> {
        match self {
            Self::ScalarMemory(transfer) | Self::VectorMemory(_, transfer) => Some(transfer),
            _ => None,
        }
    }
}

impl Transfer {
    /// `name` is what follows the prefix that names the path, such as `global_`.
    fn of(name: &str) -> Self {
        match split_word(name).0 {
            "load" => Self::Load,
            "store" => Self::Store,
            "atomic" => Self::Atomic,
            "prefetch" => Self::Prefetch,
            "gl0" | "gl1" | "discard" => Self::Invalidate,
            word if word.starts_with("wb") => Self::WriteBack,
            word if word.starts_with("inv") => Self::Invalidate,
            _ => Self::Other,
        }
    }
}

impl Class {
    /// In the order of their discriminants, so `class as usize` can index an array of this length.
    pub const ALL: [Self; 17] = [
        Self::Matrix,
        Self::Vector,
        Self::Transcendental,
        Self::Scalar,
        Self::ScalarMemory,
        Self::VectorLoad,
        Self::VectorStore,
        Self::VectorAtomic,
        Self::CacheControl,
        Self::Scratch,
        Self::Lds,
        Self::Wait,
        Self::Barrier,
        Self::Nop,
        Self::Branch,
        Self::End,
        Self::Other,
    ];

    pub fn of(mnemonic: &str) -> Self {
        Operation::of(mnemonic).class()
    }

    pub fn is_vector_alu(self) -> bool {
        matches!(self, Self::Matrix | Self::Vector | Self::Transcendental)
    }

    pub fn is_vector_memory(self) -> bool {
        use Class::*;
        matches!(self, VectorLoad | VectorStore | VectorAtomic | CacheControl | Scratch)
    }
}

impl Flow {
    pub fn of(mnemonic: &str) -> Self {
        let Some(name) = mnemonic.strip_prefix("s_") else { return Self::Next };
        match split_word(name) {
            ("branch", _) => Self::Jump,
            ("setpc" | "rfe", _) | ("cbranch", "join" | "g_fork") => Self::IndirectJump,
            ("cbranch" | "subvector", _) => Self::Branch,
            ("call", _) => Self::Call,
            ("swappc", _) => Self::IndirectCall,
            ("endpgm", _) => Self::End,
            _ => Self::Next,
        }
    }
}

/// The first word of `name`, and what follows its underscore.
fn split_word(name: &str) -> (&str, &str) {
    // Words are a few bytes long, so a plain scan beats the search of `split_once`.
    match name.bytes().position(|byte| byte == b'_') {
        Some(end) => (&name[..end], &name[end + 1..]),
        None => (name, ""),
    }
}
