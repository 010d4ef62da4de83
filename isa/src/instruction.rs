//! One decoded instruction.

use std::fmt;

use crate::encoding::{Layout, Words};
use crate::{Arch, Encoding, Extension};

/// A decoded instruction. `Display` gives its text as `llvm-objdump` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    arch: Arch,
    words: Words,
    length: u8,
    encoding: Encoding,
    extension: Extension,
    opcode: u16,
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

impl Instruction {
    pub(crate) fn decode(arch: Arch, code: &[u8]) -> Option<Self> {
        let (available, _) = code.as_chunks::<4>();
        let mut words = Words::default();
        for (word, bytes) in words.iter_mut().zip(available) {
            *word = u32::from_le_bytes(*bytes);
        }
        let data = Self {
            arch,
            words,
            length: 1,
            encoding: Encoding::Data,
            extension: Extension::None,
            opcode: 0,
        };
        let known = Layout::of(arch, &words).map(|layout| Self {
            length: layout.length(arch, &words) as u8,
            encoding: layout.encoding,
            extension: layout.extension(arch, &words),
            opcode: layout.opcode(&words),
            ..data
        });
        let whole = known.filter(|known| known.size() <= code.len());
        (!available.is_empty()).then(|| whole.unwrap_or(data))
    }

    /// The length in bytes, literal included.
    pub fn size(&self) -> usize {
        usize::from(self.length) * 4
    }

    /// The encoded words, literal included.
    pub fn words(&self) -> &[u32] {
        &self.words[..usize::from(self.length)]
    }

    /// LLVM's name for the operation, without `_e32`, `_e64`, `_sdwa` or `_dpp`; `.long` for data.
    pub fn mnemonic(&self) -> &'static str {
        ".long"
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    pub fn extension(&self) -> Extension {
        self.extension
    }

    /// The value of the format's opcode field.
    pub fn opcode(&self) -> u16 {
        self.opcode
    }

    /// Whether this is an MFMA, SMFMAC, WMMA or SWMMAC.
    pub fn is_matrix(&self) -> bool {
        let families = ["v_mfma_", "v_smfmac_", "v_wmma_", "v_swmmac_"];
        let mnemonic = self.mnemonic();
        families.iter().any(|family| mnemonic.starts_with(family)) && !mnemonic.contains("_ld_")
    }

    pub fn flow(&self) -> Flow {
        let mnemonic = self.mnemonic();
        match self.encoding {
            Encoding::Sopp if mnemonic == "s_branch" => Flow::Jump,
            Encoding::Sopp if mnemonic.starts_with("s_endpgm") => Flow::End,
            Encoding::Sopp | Encoding::Sopk
                if mnemonic.starts_with("s_cbranch_") || mnemonic.starts_with("s_subvector_") =>
            {
                Flow::Branch
            }
            Encoding::Sopk if mnemonic == "s_call_b64" => Flow::Call,
            Encoding::Sop1 | Encoding::Sop2 => match mnemonic {
                "s_swappc_b64" => Flow::IndirectCall,
                "s_setpc_b64" | "s_rfe_b64" | "s_rfe_restore_b64" | "s_cbranch_join"
                | "s_cbranch_g_fork" => Flow::IndirectJump,
                _ => Flow::Next,
            },
            _ => Flow::Next,
        }
    }

    /// Where a direct branch, jump or call at `address` leads.
    pub fn branch_target(&self, address: u64) -> Option<u64> {
        let offset = i64::from(self.words[0] as i16) * 4 + 4;
        matches!(self.flow(), Flow::Branch | Flow::Jump | Flow::Call)
            .then(|| address.wrapping_add_signed(offset))
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, ".long {:#010x}", self.words[0])
    }
}
