//! Which tokens an instruction leaves in a trace.

use wavetap_isa::{Encoding, Instruction, Operation, Path, Transfer};

/// What the decoder needs to know about one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub(crate) traced_as: TracedAs,
    pub(crate) role: Role,
    pub(crate) size: u8,
    /// For a branch with a known target: dwords from the next instruction.
    pub(crate) branch: Option<i16>,
}

/// The kind of token that an instruction leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TracedAs {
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

/// What sets an instruction apart from others that leave the same kind of token.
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
        // Most instructions are vector arithmetic, all of which but one leaves the same token.
        if text.starts_with(b"v_") && !text.starts_with(b"v_mfma_scale_") {
            return Self::new((TracedAs::Valu, Role::Plain), size);
        }
        let length = text.iter().position(|&byte| byte <= b' ').unwrap_or(text.len());
        let (mnemonic, operands) = text.split_at(length);
        let mut line = Self::new(tokens_of(Operation::of(str::from_utf8(mnemonic).ok()?)), size)?;
        if line.traced_as == TracedAs::Branch {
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
        if line.traced_as == TracedAs::Branch {
            let target = instruction.branch_target(0);
            line.branch = target.map(|target| ((target as i64 - i64::from(size)) / 4) as i16);
        } else if line.role == Role::MayStartSkipping {
            return Self::from_text(instruction.to_string().as_bytes(), size);
        }
        Some(line)
    }

    /// Whether the decoder knows which records the instruction leaves, and where a wave goes next.
    pub fn can_be_followed(&self) -> bool {
        self.role != Role::Unknown && (self.traced_as != TracedAs::Branch || self.branch.is_some())
    }

    fn new((traced_as, role): (TracedAs, Role), size: u32) -> Option<Self> {
        let size = u8::try_from(size).ok().filter(|&size| size > 0)?;
        Some(Self { traced_as, role, size, branch: None })
    }
}

fn tokens_of(operation: Operation) -> (TracedAs, Role) {
    use Operation::*;
    let load_or_plain =
        |transfer| if transfer == Transfer::Load { Role::Load } else { Role::Plain };
    match operation {
        Matrix | Vector | Transcendental => (TracedAs::Valu, Role::Plain),
        ScaledMatrix => (TracedAs::Valu, Role::ScaledMatrix),
        Scalar => (TracedAs::Salu, Role::Plain),
        Jump | Padding => (TracedAs::Salu, Role::Exit),
        Branch => (TracedAs::Branch, Role::Plain),
        ScalarMemory(Transfer::Prefetch) => (TracedAs::Smem, Role::Prefetch),
        ScalarMemory(transfer) => (TracedAs::Smem, load_or_plain(transfer)),
        VectorMemory(Path::Scratch, _) => (TracedAs::Vmem, Role::Plain),
        VectorMemory(Path::RayTracing, _) => (TracedAs::Bvh, Role::Plain),
        VectorMemory(Path::Flat, transfer) => (TracedAs::Flat, load_or_plain(transfer)),
        VectorMemory(_, transfer) => (TracedAs::Vmem, load_or_plain(transfer)),
        Lds | LdsParameter => (TracedAs::Lds, Role::Plain),
        Wait | DependencyWait => (TracedAs::Immed, Role::Waitcnt),
        NamedWait | Barrier | BarrierSetup | Nop | Internal => (TracedAs::Immed, Role::Plain),
        BarrierWait => (TracedAs::Immed, Role::BarrierWait),
        BarrierSignal | Message => (TracedAs::Immed, Role::Message),
        SetSkipping => (TracedAs::Immed, Role::MayStartSkipping),
        End => (TracedAs::Immed, Role::Exit),
        DependencyHint => (TracedAs::Silent, Role::Plain),
        Unknown => (TracedAs::Silent, Role::Unknown),
    }
}

/// The offset of a branch, which LLVM prints as an unsigned 16-bit number. A label gives `None`.
fn branch_operand(operands: &str) -> Option<i16> {
    let operands = operands.split(['/', ';', '<', '\0']).next()?;
    let operand = operands.rsplit(',').next()?.trim_ascii();
    let value: i32 = wavetap_isa::parse_integer(operand).ok()?;
    (-0x8000..=0xffff).contains(&value).then_some(value as i16)
}
