//! An excerpt's symbols. An entry that is left as zeros is the null symbol, which readers skip.

use std::mem::offset_of;
use std::ops::Range;

use object::elf::{SHN_ABS, STT_FUNC, Sym64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian, pod};

use super::Patch;
use crate::{CodeObject, Function};

pub struct Symbols {
    /// Where the file has its tables of symbols and of their names.
    tables: Vec<Range<usize>>,
    /// Those that belong to no function, such as variables.
    common: Vec<Entry>,
    /// Functions, labels and kernel descriptors, by address.
    by_vaddr: Vec<Entry>,
}

/// One symbol's place in the file.
struct Entry {
    vaddr: u64,
    is_function: bool,
    record: Range<usize>,
    /// Without the zero that ends it, which an excerpt has anyway.
    name: Range<usize>,
}

impl Symbols {
    pub fn of(object: &CodeObject) -> Self {
        let (elf, file) = (object.elf(), object.bytes());
        let mut symbols = Self { tables: Vec::new(), common: Vec::new(), by_vaddr: Vec::new() };
        let section_names = elf.elf_header().section_strings_index(LittleEndian, file).ok();
        for table in [elf.elf_symbol_table(), elf.elf_dynamic_symbol_table()] {
            symbols.tables.push(object.range_of(pod::bytes_of_slice(table.symbols())));
            if let Ok(names) = elf.elf_section_table().section(table.string_section())
                && Some(table.string_section()) != section_names
            {
                symbols.tables.extend(names.data(LittleEndian, file).map(|it| object.range_of(it)));
            }
            for symbol in table.iter() {
                let name = symbol.name(LittleEndian, table.strings()).unwrap_or_default();
                let entry = Entry {
                    vaddr: symbol.st_value(LittleEndian),
                    is_function: symbol.st_type() == STT_FUNC,
                    record: object.range_of(pod::bytes_of(symbol)),
                    name: object.range_of(name),
                };
                let is_code = !object.code(entry.vaddr..entry.vaddr.saturating_add(1)).is_empty();
                if symbol.st_shndx(LittleEndian) == SHN_ABS {
                    // These are an assembler's constants, of which Tensile leaves tens of thousands.
                } else if is_code || name.ends_with(b".kd") {
                    symbols.by_vaddr.push(entry);
                } else {
                    symbols.common.push(entry);
                }
            }
        }
        symbols.by_vaddr.sort_by_key(|entry| entry.vaddr);
        symbols
    }

    pub fn tables(&self) -> &[Range<usize>] {
        &self.tables
    }

    pub fn begin<'a>(&self, file: &'a [u8], patches: &mut Vec<Patch<'a>>) {
        for entry in &self.common {
            entry.add(file, patches);
        }
    }

    /// Adds the function's own symbols, its labels and its descriptor's symbols.
    pub fn add<'a>(&self, file: &'a [u8], function: &Function, patches: &mut Vec<Patch<'a>>) {
        for entry in self.within(function.vaddr..function.end()) {
            entry.add(file, patches);
            // A function without a size ends at the next symbol, which the excerpt may lack.
            if entry.is_function {
                let size_field = entry.record.start + offset_of!(Sym64<LittleEndian>, st_size);
                patches.push(Patch::new(size_field, (function.end() - entry.vaddr).to_le_bytes()));
            }
        }
        if let Some(descriptor) = function.descriptor {
            for entry in self.within(descriptor.vaddr..descriptor.vaddr.saturating_add(1)) {
                entry.add(file, patches);
            }
        }
    }

    fn within(&self, vaddrs: Range<u64>) -> &[Entry] {
        let position = |vaddr| self.by_vaddr.partition_point(|entry| entry.vaddr < vaddr);
        &self.by_vaddr[position(vaddrs.start)..position(vaddrs.end)]
    }
}

impl Entry {
    fn add<'a>(&self, file: &'a [u8], patches: &mut Vec<Patch<'a>>) {
        patches.push(Patch::copy(file, self.record.clone()));
        patches.push(Patch::copy(file, self.name.clone()));
    }
}
