//! One instruction, whether it was decoded or only listed as text.

use std::fmt;

use serde::Serialize;
use wavetap_isa::{Flow, Instruction};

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

/// The kinds of instruction that reports tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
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
        if let Spelling::Decoded(instruction) = self.spelling {
            return instruction.flow();
        }
        match self.mnemonic() {
            "s_branch" => Flow::Jump,
            "s_call_b64" => Flow::Call,
            "s_swappc_b64" => Flow::IndirectCall,
            "s_setpc_b64" | "s_rfe_b64" => Flow::IndirectJump,
            name if name.starts_with("s_cbranch_") => Flow::Branch,
            name if name.starts_with("s_endpgm") => Flow::End,
            _ => Flow::Next,
        }
    }

    /// Where a direct branch, jump or call leads.
    pub fn target(&self) -> Option<u64> {
        if let Spelling::Decoded(instruction) = self.spelling {
            return instruction.branch_target(self.vaddr);
        }
        if !matches!(self.flow(), Flow::Branch | Flow::Jump | Flow::Call) {
            return None;
        }
        let dwords = parse_integer(self.operands().last()?)? as i16;
        Some(self.end().wrapping_add_signed(i64::from(dwords) * 4))
    }

    /// False for the hints, messages and barriers that some GPUs run without leaving a token.
    pub(crate) fn is_always_traced(&self) -> bool {
        !matches!(self.class(), Class::Other | Class::Barrier)
            && !self.mnemonic().contains("prefetch")
    }

    pub fn class(&self) -> Class {
        let mut words = self.mnemonic().split('_');
        let mut word = || words.next().unwrap_or_default();
        match (word(), word(), word()) {
            ("v", "mfma" | "smfmac" | "wmma" | "swmmac", third) if third != "ld" => Class::Matrix,
            ("v", ..) => Class::Vector,
            ("ds" | "lds", ..) => Class::Lds,
            ("buffer" | "tbuffer" | "global" | "flat" | "scratch" | "image", ..) => {
                Class::VectorMemory
            }
            ("s", "waitcnt", "depctr") | ("s", "wait", "alu" | "event") => Class::Other,
            ("s", "waitcnt" | "wait", _) => Class::Wait,
            ("s", "barrier", _) => Class::Barrier,
            ("s", "branch" | "cbranch" | "setpc" | "swappc" | "call", _) => Class::Branch,
            ("s", "load" | "store" | "buffer" | "atomic" | "scratch" | "dcache", _)
            | ("s", "memtime" | "memrealtime" | "prefetch" | "atc", _) => Class::ScalarMemory,
            ("s", "nop" | "sleep" | "endpgm" | "sendmsg" | "setprio" | "delay" | "clause", _)
            | ("s", "ttracedata" | "trap" | "code", _) => Class::Other,
            ("s", ..) => Class::Scalar,
            _ => Class::Other,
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

impl fmt::Display for Class {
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

/// A number as disassemblers print it: decimal, or hexadecimal after `0x`.
pub(crate) fn parse_integer(text: &str) -> Option<i64> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i64::from_str_radix(hex, 16)).ok()
}
