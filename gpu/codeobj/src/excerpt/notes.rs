//! An excerpt's metadata. MessagePack cannot have holes, so the note is written anew. Its list of
//! kernels comes last, and each kernel that joins the excerpt is appended to that list.

use std::collections::HashMap;
use std::mem::offset_of;
use std::ops::Range;

use object::elf::{PT_NOTE, ProgramHeader64, SectionHeader64};
use object::read::elf::{ProgramHeader, SectionHeader};
use object::{LittleEndian, pod};

use super::Patch;
use crate::CodeObject;
use crate::metadata::{self, NOTE_NAME, NOTE_TYPE};

/// The three words of a note's header, and its name with padding.
const NOTE_HEADER_BYTES: usize = 20;
const DESCRIPTION_SIZE_FIELD: usize = 4;

pub struct Notes {
    section: Range<usize>,
    /// The fields of the ELF headers that say where the section ends, each with the offset that
    /// it counts from.
    size_fields: Vec<(usize, usize)>,
    /// The note's description, up to the first kernel. It ends in the number of kernels.
    preamble: Vec<u8>,
    /// By name, the kernels that have not been added.
    waiting: HashMap<String, Vec<u8>>,
    added: u32,
    /// The offset after the last kernel that was added.
    end: usize,
}

impl Notes {
    /// `None` unless a section holds metadata and nothing else.
    pub fn of(object: &CodeObject) -> Option<Self> {
        object.elf().elf_section_table().iter().find_map(|header| Self::of_section(object, header))
    }

    fn of_section(object: &CodeObject, header: &SectionHeader64<LittleEndian>) -> Option<Self> {
        let (mut preamble, mut waiting) = (None, HashMap::new());
        // A code object that was linked from several files has a note for each.
        for note in header.notes(LittleEndian, object.bytes()).ok()?? {
            let note = note.ok().filter(metadata::is_metadata)?;
            let split = metadata::split(note.desc())?;
            preamble.get_or_insert(split.preamble);
            waiting.extend(split.kernels);
        }
        let preamble = preamble?;
        let section = object.range_of(header.data(LittleEndian, object.bytes()).ok()?);

        let header_at = object.range_of(pod::bytes_of(header)).start;
        let sh_size = offset_of!(SectionHeader64<LittleEndian>, sh_size);
        let mut size_fields = vec![(header_at + sh_size, section.start)];
        for segment in object.elf().elf_program_headers() {
            let start = segment.p_offset(LittleEndian) as usize;
            let bytes = start..start.saturating_add(segment.p_filesz(LittleEndian) as usize);
            if segment.p_type(LittleEndian) == PT_NOTE && bytes.contains(&section.start) {
                let header_at = object.range_of(pod::bytes_of(segment)).start;
                let p_filesz = offset_of!(ProgramHeader64<LittleEndian>, p_filesz);
                size_fields.push((header_at + p_filesz, start));
            }
        }
        let end = section.start + NOTE_HEADER_BYTES + preamble.len();
        let fits = end.next_multiple_of(4) <= section.end;
        fits.then_some(Self { section, size_fields, preamble, waiting, added: 0, end })
    }

    pub fn section(&self) -> Range<usize> {
        self.section.clone()
    }

    /// Gives a note that lists no kernel.
    pub fn begin(&self, patches: &mut Vec<Patch>) {
        let mut note = [NOTE_NAME.len() as u32 + 1, 0, NOTE_TYPE].map(u32::to_le_bytes).concat();
        note.extend(NOTE_NAME);
        note.resize(NOTE_HEADER_BYTES, 0);
        note.extend(&self.preamble);
        patches.push(Patch::new(self.section.start, note));
        self.update_sizes(patches);
    }

    pub fn add<'a>(&mut self, file: &'a [u8], name: &str, patches: &mut Vec<Patch<'a>>) {
        let Some(kernel) = self.waiting.remove(name) else { return };
        let start = self.end;
        self.end += kernel.len();
        if self.end.next_multiple_of(4) > self.section.end {
            // Our preamble is a few bytes longer than the compiler's, so the last kernel may not fit.
            return self.restore(file, patches);
        }
        self.added += 1;
        patches.push(Patch::new(start, kernel));
        self.update_sizes(patches);
    }

    fn update_sizes(&self, patches: &mut Vec<Patch>) {
        let description = self.section.start + NOTE_HEADER_BYTES;
        let count_field = description + self.preamble.len() - size_of::<u32>();
        patches.push(Patch::new(count_field, self.added.to_be_bytes()));
        let size = (self.end - description) as u32;
        patches.push(Patch::new(self.section.start + DESCRIPTION_SIZE_FIELD, size.to_le_bytes()));
        for &(field, start) in &self.size_fields {
            let size = (self.end.next_multiple_of(4) - start) as u64;
            patches.push(Patch::new(field, size.to_le_bytes()));
        }
    }

    /// Puts back the file's own notes, which list every kernel.
    fn restore<'a>(&mut self, file: &'a [u8], patches: &mut Vec<Patch<'a>>) {
        self.waiting.clear();
        patches.push(Patch::copy(file, self.section()));
        for &(field, _) in &self.size_fields {
            patches.push(Patch::copy(file, field..field + size_of::<u64>()));
        }
    }
}
