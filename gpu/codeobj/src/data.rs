//! The data that a code object's instructions can refer to.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use object::{
    Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget, SymbolKind,
};

use crate::CodeObject;

/// An exported variable or constant.
#[derive(Debug)]
pub(crate) struct Variable {
    pub vaddr: u64,
    pub size: u64,
    /// Where the file holds its first value. This is empty for a variable that starts as zeros.
    pub in_file: Range<usize>,
}

/// Only dynamic symbols and relocations are read, since `strip` removes the others.
#[derive(Debug, Default)]
pub(crate) struct Data {
    variables: BTreeMap<u64, Variable>,
    /// For each entry of the global offset table, the address that the loader puts there.
    offset_table: HashMap<u64, u64>,
}

impl Data {
    pub fn of(object: &CodeObject) -> Self {
        let (file, mut data) = (object.elf(), Self::default());
        for symbol in file.dynamic_symbols() {
            // A kernel descriptor holds a distance, so its bytes depend on where it lies.
            let is_descriptor = symbol.name().is_ok_and(|name| name.ends_with(".kd"));
            let section = symbol.section_index().and_then(|i| file.section_by_index(i).ok());
            if let Some(section) = section
                && symbol.kind() == SymbolKind::Data
                && !is_descriptor
            {
                let (vaddr, size) = (symbol.address(), symbol.size());
                let bytes = section.data_range(vaddr, size).ok().flatten().unwrap_or_default();
                let in_file = object.range_of(bytes);
                data.variables.insert(vaddr, Variable { vaddr, size, in_file });
            }
        }
        // Variables that overlap would let a small file claim any amount of data.
        let mut end = 0;
        data.variables.retain(|&vaddr, variable| {
            let is_apart = vaddr >= end;
            end = end.max(vaddr.saturating_add(variable.size));
            is_apart
        });

        let Some(table) = file.section_by_name(".got") else { return data };
        for (entry, relocation) in file.dynamic_relocations().into_iter().flatten() {
            if entry.wrapping_sub(table.address()) >= table.size() {
                continue;
            }
            let mut base = 0;
            if let RelocationTarget::Symbol(index) = relocation.target() {
                let symbol =
                    file.dynamic_symbol_table().and_then(|it| it.symbol_by_index(index).ok());
                base = symbol.map_or(0, |symbol| symbol.address());
            }
            data.offset_table.insert(entry, base.wrapping_add_signed(relocation.addend()));
        }
        data
    }

    pub fn variable_at(&self, vaddr: u64) -> Option<&Variable> {
        let (_, variable) = self.variables.range(..=vaddr).next_back()?;
        (vaddr - variable.vaddr < variable.size).then_some(variable)
    }

    /// What the entry of the global offset table at `vaddr` points to. Any other address comes
    /// back as it is.
    pub fn through_offset_table(&self, vaddr: u64) -> u64 {
        self.offset_table.get(&vaddr).copied().unwrap_or(vaddr)
    }
}
