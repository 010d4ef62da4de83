//! One instruction, whether it was decoded or only listed as text.

use std::fmt;

use serde::Serialize;
use wavetap_isa::{Class, Flow, Instruction, Operation, Transfer, parse_integer};

/// An instruction of an [`Image`](crate::Image). `Display` gives its disassembly.
#[derive(Clone, Copy, Debug)]
pub struct Op<'a> {
    pub vaddr: u64,
    pub size: u32,
    spelling: Spelling<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Spelling<'a> {
    Decoded(Instruction),
    Listed(&'a str),
}

/// The few groups of [`Class`]es by which a table splits cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClassGroup {
    Matrix,
    Vector,
    Scalar,
    VectorMemory,
    ScalarMemory,
    Lds,
    Wait,
    Barrier,
    Branch,
    Other,
}

impl<'a> Op<'a> {
    pub(crate) fn decoded(vaddr: u64, instruction: Instruction) -> Self {
        Self { vaddr, size: instruction.size() as u32, spelling: Spelling::Decoded(instruction) }
    }

    pub(crate) fn listed(vaddr: u64, size: u32, text: &'a str) -> Self {
        Self { vaddr, size, spelling: Spelling::Listed(text) }
    }

    /// The operation's name. A listing may add a suffix such as `_e32`.
    pub fn mnemonic(&self) -> &'a str {
        match self.spelling {
            Spelling::Decoded(instruction) => instruction.mnemonic(),
            Spelling::Listed(text) => text.split_ascii_whitespace().next().unwrap_or_default(),
        }
    }

    /// The operands and modifiers, as printed.
    pub(crate) fn operands(&self) -> Vec<String> {
        let text = self.to_string();
        let words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        words.skip(1).map(str::to_owned).collect()
    }

    pub fn end(&self) -> u64 {
        self.vaddr.saturating_add(self.size.into())
    }

    pub fn flow(&self) -> Flow {
        Flow::of(self.mnemonic())
    }

    /// Where a direct branch, jump or call leads.
    pub fn target(&self) -> Option<u64> {
        if let Spelling::Decoded(instruction) = self.spelling {
            return instruction.branch_target(self.vaddr);
        }
        if !matches!(self.flow(), Flow::Branch | Flow::Jump | Flow::Call) {
            return None;
        }
        let dwords = parse_integer::<i64>(self.operands().last()?).ok()? as i16;
        Some(self.end().wrapping_add_signed(i64::from(dwords) * 4))
    }

    /// False for the hints, messages and barriers that some GPUs run without leaving a token.
    pub(crate) fn is_always_traced(&self) -> bool {
        !matches!(self.group(), ClassGroup::Other | ClassGroup::Barrier)
            && self.operation().transfer() != Some(Transfer::Prefetch)
    }

    pub(crate) fn is_sleep(&self) -> bool {
        self.mnemonic().starts_with("s_sleep")
    }

    pub fn operation(&self) -> Operation {
        Operation::of(self.mnemonic())
    }

    pub fn class(&self) -> Class {
        self.operation().class()
    }

    pub fn group(&self) -> ClassGroup {
        self.class().into()
    }
}

impl From<Class> for ClassGroup {
    fn from(class: Class) -> Self {
        use Class::*;
        match class {
            Matrix => Self::Matrix,
            Vector | Transcendental => Self::Vector,
            Scalar => Self::Scalar,
            ScalarMemory => Self::ScalarMemory,
            VectorLoad | VectorStore | VectorAtomic | CacheControl | Scratch => Self::VectorMemory,
            Lds => Self::Lds,
            Wait => Self::Wait,
            Barrier => Self::Barrier,
            Branch => Self::Branch,
            Nop | End | Other => Self::Other,
        }
    }
}

impl fmt::Display for Op<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.spelling {
            Spelling::Decoded(instruction) => instruction.fmt(f),
            Spelling::Listed(text) => f.write_str(text),
        }
    }
}

impl fmt::Display for ClassGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Matrix => "matrix",
            Self::Vector => "vector",
            Self::Scalar => "scalar",
            Self::VectorMemory => "vector memory",
            Self::ScalarMemory => "scalar memory",
            Self::Lds => "LDS",
            Self::Wait => "wait",
            Self::Barrier => "barrier",
            Self::Branch => "branch",
            Self::Other => "other",
        })
    }
}
