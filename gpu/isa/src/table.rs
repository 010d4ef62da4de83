//! The opcodes: `tables/`, as the build script packs it.

use crate::syntax::Piece;
use crate::{Arch, Encoding, Extension};

/// An opcode in some instruction sets. It holds no pointer, so loading the table costs nothing.
#[derive(Debug, PartialEq, Eq)]
pub struct Row {
    key: u32,
    /// A set of [`Arch::bit`].
    archs: u32,
    /// The range of `NAMES`.
    name: (u32, u8),
    /// The range of `FORMS`.
    form: (u32, u8),
}

// Each variant is named as `Debug` prints it, and a table need not use them all.
#[allow(unused_imports)]
static PIECES: &[Piece] = {
    use crate::syntax::{Bits, Piece::*, When::*, Width::*};
    use crate::syntax::{File::*, Gradients::*, Half::*, Item::*, Modifiers::*, Style::*, Type::*};
    use crate::syntax::{ImageAddress, Operand};
    &include!("../tables/pieces.rs")
};

include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));

impl Row {
    pub fn find(
        arch: Arch,
        encoding: Encoding,
        extension: Extension,
        opcode: u16,
    ) -> Option<&'static Self> {
        let key = key(encoding, extension, opcode);
        let rows = ROWS[ROWS.partition_point(|row| row.key < key)..].iter();
        rows.take_while(|row| row.key == key).find(|row| row.archs & arch.bit() != 0)
    }

    pub fn mnemonic(&self) -> &'static str {
        &NAMES[self.name.0 as usize..][..self.name.1.into()]
    }

    pub fn pieces(&self) -> impl Iterator<Item = &'static Piece> {
        let form = &FORMS[self.form.0 as usize..][..self.form.1.into()];
        form.iter().map(|&index| &PIECES[usize::from(index)])
    }
}

const fn key(encoding: Encoding, extension: Extension, opcode: u16) -> u32 {
    (encoding as u32) << 24 | (extension as u32) << 16 | opcode as u32
}
