//! Writes the two table files.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::Result;
use wavetap_isa::{Encoding, Extension};
use wavetap_llvm::VERSION as LLVM_VERSION;

use crate::fit::Form;
use crate::probe::Opcode;

/// An opcode, its mnemonic and the expression of each of its pieces.
type Row = (u16, String, Vec<String>);

#[derive(Default)]
pub struct Tables {
    /// For each row, the instruction sets that have it.
    formats: BTreeMap<(Encoding, Extension), BTreeMap<Row, u32>>,
}

impl Tables {
    pub fn add(&mut self, opcode: &Opcode, form: Form) {
        let expressions = form.pieces.iter().map(|piece| format!("{piece:?}").replace(" [", " &["));
        let rows = self.formats.entry((opcode.layout.encoding, opcode.extension)).or_default();
        *rows.entry((opcode.number, form.mnemonic, expressions.collect())).or_default() |=
            form.archs;
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let origin = format!("Written by `cargo xtask isa-tables` from LLVM {LLVM_VERSION}.");
        let rows = self.formats.values().flat_map(BTreeMap::keys);
        let pieces = Vec::from_iter(rows.flat_map(|row| &row.2).collect::<BTreeSet<_>>());

        let mut text = format!("// {origin}\n[\n");
        for (index, piece) in pieces.iter().enumerate() {
            writeln!(text, "/* {index} */ {piece},")?;
        }
        fs::write(folder.join("pieces.rs"), text + "]\n")?;

        let mut text = format!("# {origin}\n# Opcode, instruction sets, mnemonic, pieces.\n");
        for ((encoding, extension), rows) in &self.formats {
            writeln!(text, "\nformat {encoding:?} {extension:?}")?;
            for ((opcode, mnemonic, form), archs) in rows {
                write!(text, "{opcode} {archs:x} {mnemonic}")?;
                for piece in form {
                    write!(text, " {}", pieces.partition_point(|other| *other < piece))?;
                }
                text.push('\n');
            }
        }
        Ok(fs::write(folder.join("opcodes.txt"), text)?)
    }
}
