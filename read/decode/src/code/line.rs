//! Classifies an instruction by the tokens that it leaves in a trace.

use wavetap_isa::{Encoding, Instruction};

/// What the decoder needs to know about one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub(crate) class: Class,
    pub(crate) role: Role,
    pub(crate) size: u8,
    /// For a branch with a known target: dwords from the next instruction.
    pub(crate) branch: Option<i16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// It leaves no record.
    Silent,
    Branch,
    Immed,
    Smem,
    Salu,
    Valu,
    Vmem,
    Flat,
    Lds,
    Bvh,
}

/// What sets an instruction apart within its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// `s_waitcnt` and its variants.
    Waitcnt,
    /// A load, which always leaves a record.
    Load,
    /// The next instruction in memory is not the next to run.
    Exit,
    /// From gfx10 on, it is reported as a message.
    Message,
    /// `s_barrier_wait`, which may leave no record.
    BarrierWait,
    /// `v_mfma_scale_*`, which issues in two parts.
    ScaledMatrix,
    /// `s_prefetch_*`, which the hardware may skip.
    Prefetch,
    /// `s_setvskip`, after which the wave may skip every vector instruction without a record.
    MayStartSkipping,
    /// `s_setvskip 0, N`, which ends that.
    StopsSkipping,
    /// An instruction whose records we do not know. It is passed over, as AMD's decoder does.
    Unknown,
}

impl Line {
    /// From disassembly as LLVM prints it. `None` if no instruction has `size` bytes.
    pub fn from_text(text: &[u8], size: u32) -> Option<Self> {
        let text = text.trim_ascii_start();
        // Most instructions are told by their first two letters.
        if text.starts_with(b"v_") && !text.starts_with(b"v_mfma_scale_") {
            return Self::new((Class::Valu, Role::Plain), size);
        }
        let length = text.iter().position(|&byte| byte <= b' ').unwrap_or(text.len());
        let (mnemonic, operands) = text.split_at(length);
        let mut line = Self::new(classify(str::from_utf8(mnemonic).ok()?), size)?;
        if line.class == Class::Branch {
            line.branch = branch_operand(&String::from_utf8_lossy(operands));
        }
        if line.role == Role::MayStartSkipping && operands.trim_ascii_start().starts_with(b"0,") {
            line.role = Role::StopsSkipping;
        }
        Some(line)
    }

    /// From machine code. `None` for data: to pass over it as if it left no record would put later
    /// records on the wrong instructions.
    pub fn from_instruction(instruction: &Instruction) -> Option<Self> {
        if instruction.encoding() == Encoding::Data {
            return None;
        }
        let size = instruction.size() as u32;
        let mut line = Self::from_text(instruction.mnemonic().as_bytes(), size)?;
        if line.class == Class::Branch {
            let target = instruction.branch_target(0);
            line.branch = target.map(|target| ((target as i64 - i64::from(size)) / 4) as i16);
        } else if line.role == Role::MayStartSkipping {
            return Self::from_text(instruction.to_string().as_bytes(), size);
        }
        Some(line)
    }

    /// Whether the decoder knows which records the instruction leaves, and where a wave goes next.
    pub fn can_be_followed(&self) -> bool {
        self.role != Role::Unknown && (self.class != Class::Branch || self.branch.is_some())
    }

    fn new((class, role): (Class, Role), size: u32) -> Option<Self> {
        let size = u8::try_from(size).ok().filter(|&size| size > 0)?;
        Some(Self { class, role, size, branch: None })
    }
}

fn classify(mnemonic: &str) -> (Class, Role) {
    if mnemonic.starts_with("v_mfma_scale_") {
        return (Class::Valu, Role::ScaledMatrix);
    }
    if let Some(name) = mnemonic.strip_prefix("s_") {
        return classify_scalar(name);
    }
    let (family, name) = mnemonic.split_once('_').unwrap_or_default();
    let class = match family {
        "image" if name.starts_with("bvh") => Class::Bvh,
        "buffer" | "tbuffer" | "global" | "image" => Class::Vmem,
        "scratch" => return (Class::Vmem, Role::Plain),
        "flat" => Class::Flat,
        "ds" => Class::Lds,
        _ => return (Class::Silent, Role::Unknown),
    };
    (class, if name.starts_with("load_") { Role::Load } else { Role::Plain })
}

fn classify_scalar(name: &str) -> (Class, Role) {
    let (word, rest) = name.split_once('_').unwrap_or((name, ""));
    match (word, rest) {
        ("branch" | "cbranch", _) => (Class::Branch, Role::Plain),
        ("delay", _) | ("wait", "alu" | "dep" | "depctr") => (Class::Silent, Role::Plain),
        ("waitcnt", _) => (Class::Immed, Role::Waitcnt),
        ("setvskip", _) => (Class::Immed, Role::MayStartSkipping),
        ("endpgm", _) => (Class::Immed, Role::Exit),
        ("barrier", "wait") => (Class::Immed, Role::BarrierWait),
        ("barrier", "signal" | "signal_isfirst" | "join") | ("sendmsg" | "sendmsghalt", _) => {
            (Class::Immed, Role::Message)
        }
        ("wait" | "nop" | "sleep" | "wakeup" | "barrier", _)
        | ("setprio" | "setkill" | "sethalt" | "version" | "trap" | "clause", _)
        | ("icache" | "incperflevel" | "decperflevel" | "ttracedata", _)
        | ("set", "inst_prefetch_distance")
        | ("inst", "prefetch") => (Class::Immed, Role::Plain),
        ("load", _) => (Class::Smem, Role::Load),
        ("buffer", _) if rest.starts_with("load_") => (Class::Smem, Role::Load),
        ("prefetch", _) => (Class::Smem, Role::Prefetch),
        ("store" | "buffer" | "atomic" | "atc" | "scratch" | "dcache", _)
        | ("memtime" | "memrealtime", _) => (Class::Smem, Role::Plain),
        ("setpc" | "swappc" | "call" | "rfe", _) | ("code", "end") => (Class::Salu, Role::Exit),
        _ => (Class::Salu, Role::Plain),
    }
}

/// The offset of a branch, which LLVM prints as an unsigned 16-bit number. A label gives `None`.
fn branch_operand(operands: &str) -> Option<i16> {
    let operands = operands.split(['/', ';', '<', '\0']).next()?;
    let operand = operands.rsplit(',').next()?.trim_ascii();
    let value = match operand.strip_prefix("0x") {
        Some(digits) => i32::from_str_radix(digits, 16),
        None => operand.parse(),
    };
    value.ok().filter(|value| (-0x8000..=0xffff).contains(value)).map(|value| value as i16)
}
