//! One decoded instruction.

use std::fmt;

use crate::encoding::{Layout, VOPD_Y, Words};
use crate::syntax::Fields;
use crate::table::Row;
use crate::{Arch, Class, Encoding, Extension, Flow, Operation};

/// A decoded instruction. `Display` gives its text as `llvm-objdump` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    fields: Fields,
    /// `None` for data.
    row: Option<&'static Row>,
    length: u8,
    encoding: Encoding,
    extension: Extension,
    opcode: u16,
}

impl Instruction {
    pub(crate) fn decode(arch: Arch, code: &[u8]) -> Option<Self> {
        let (available, _) = code.as_chunks::<4>();
        let mut words = Words::default();
        for (word, bytes) in words.iter_mut().zip(available) {
            *word = u32::from_le_bytes(*bytes);
        }
        let known = Layout::of(arch, &words).and_then(|layout| Self::known(arch, words, layout));
        let whole = known.and_then(Self::with_dual).filter(|known| known.size() <= code.len());
        let instruction =
            whole.or_else(|| (!available.is_empty()).then(|| Self::data(arch, words)));
        instruction.map(Self::without_later_words)
    }

    fn known(arch: Arch, words: Words, layout: &Layout) -> Option<Self> {
        let (extension, opcode) = (layout.extension(arch, &words), layout.opcode(&words));
        let row = Row::find(arch, layout.encoding, extension, opcode)?;
        let fields = Fields { arch, words, literal_at: layout.length(arch, &words) };
        let has_literal = row.pieces().any(|piece| piece.has_literal(&fields));
        let length = fields.literal_at + u8::from(has_literal);
        let known =
            Self { fields, row: Some(row), length, encoding: layout.encoding, extension, opcode };
        (usize::from(length) <= words.len()).then_some(known)
    }

    fn data(arch: Arch, words: Words) -> Self {
        let fields = Fields { arch, words, literal_at: 1 };
        let (encoding, extension) = (Encoding::Data, Extension::None);
        Self { fields, row: None, length: 1, encoding, extension, opcode: 0 }
    }

    /// Both operations of a VOPD must be known, and either may bring a literal.
    fn with_dual(self) -> Option<Self> {
        match self.encoding {
            Encoding::Vopd => Some(Self { length: self.length.max(self.dual()?.length), ..self }),
            _ => Some(self),
        }
    }

    /// Keeps what follows an instruction out of comparisons.
    fn without_later_words(mut self) -> Self {
        self.fields.words[usize::from(self.length)..].fill(0);
        self
    }

    /// The second operation of a VOPD.
    pub fn dual(&self) -> Option<Self> {
        let Fields { arch, words, .. } = self.fields;
        (self.encoding == Encoding::Vopd).then(|| Self::known(arch, words, &VOPD_Y))?
    }

    /// The length in bytes, literal included.
    pub fn size(&self) -> usize {
        usize::from(self.length) * 4
    }

    /// The encoded words, literal included.
    pub fn words(&self) -> &[u32] {
        &self.fields.words[..usize::from(self.length)]
    }

    /// LLVM's name for the operation, without `_e32`, `_e64`, `_sdwa` or `_dpp`; `.long` for data.
    pub fn mnemonic(&self) -> &'static str {
        self.row.map_or(".long", Row::mnemonic)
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

    pub fn operation(&self) -> Operation {
        Operation::of(self.mnemonic())
    }

    pub fn class(&self) -> Class {
        self.operation().class()
    }

    pub fn flow(&self) -> Flow {
        Flow::of(self.mnemonic())
    }

    /// Where a direct branch, jump or call at `address` leads.
    pub fn branch_target(&self, address: u64) -> Option<u64> {
        let offset = i64::from(self.fields.words[0] as i16) * 4 + 4;
        matches!(self.flow(), Flow::Branch | Flow::Jump | Flow::Call)
            .then(|| address.wrapping_add_signed(offset))
    }

    /// The text, unless this is data or an operand has a reserved value.
    fn text(&self) -> Option<String> {
        let mut text = String::with_capacity(96);
        text.push_str(self.mnemonic());
        self.row?.pieces().try_for_each(|piece| piece.print(&self.fields, &mut text))?;
        if let Some(second) = self.dual() {
            text.extend([" :: ", &second.text()?]);
        }
        Some(text)
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.text().unwrap_or_else(|| {
            let words: Vec<_> = self.words().iter().map(|word| format!("{word:#010x}")).collect();
            format!(".long {}", words.join(", "))
        }))
    }
}
