//! The ELF file of a code object.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::OnceLock;

use object::elf::{EM_AMDGPU, PT_LOAD, STT_NOTYPE};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};

use crate::data::Data;
use crate::{Descriptor, Error, KernelMetadata, Pipeline, SourceLines, lines, metadata, target};

/// A parsed code object. It borrows the file's bytes and copies none of its code.
#[derive(Debug)]
pub struct CodeObject<'a> {
    file: ElfFile64<'a, LittleEndian>,
    text: Vec<Text<'a>>,
    functions: Vec<Function>,
    pipeline: Option<Pipeline>,
    data: OnceLock<Data>,
}

/// A stretch of machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text<'a> {
    pub vaddr: u64,
    /// Where `bytes` lie in the file.
    pub offset: u64,
    pub bytes: &'a [u8],
}

/// What a loader copies to the GPU: `bytes` at `vaddr`, then zeros up to `memory_size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment<'a> {
    pub vaddr: u64,
    pub bytes: &'a [u8],
    pub memory_size: u64,
}

/// A kernel, or a function that kernels call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// The mangled name, without `.kd`.
    pub name: String,
    pub vaddr: u64,
    /// Where the symbol has no size, the distance to the next function or the end of the code.
    pub size: u64,
    /// Only a kernel has one.
    pub descriptor: Option<Descriptor>,
}

impl<'a> CodeObject<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let file = ElfFile64::<LittleEndian>::parse(bytes)?;
        let machine = file.elf_header().e_machine(LittleEndian);
        if machine != EM_AMDGPU {
            return Err(Error::NotAmdGpu { machine: machine.0 });
        }
        let mut text = Vec::new();
        for section in file.sections().filter(|section| section.kind() == SectionKind::Text) {
            let offset = section.file_range().map_or(0, |(offset, _)| offset);
            text.push(Text { vaddr: section.address(), offset, bytes: section.data()? });
        }
        text.sort_by_key(|text| text.vaddr);
        // Sections that overlap would let a small file claim any amount of code.
        text.dedup_by(|next, kept| next.vaddr < kept.end() || next.offset < kept.file_end());
        let functions = functions(&file, &text);
        let mut object = Self { file, text, functions, pipeline: None, data: OnceLock::new() };
        if Pipeline::is_pipeline(bytes) {
            let pipeline = object.metadata_notes().find_map(Pipeline::parse);
            if let Some(pipeline) = &pipeline {
                let target = object.target().unwrap_or_default();
                pipeline.describe(&mut object.functions, target);
            }
            object.pipeline = pipeline;
        }
        Ok(object)
    }

    /// The processor that it was built for, such as `gfx942`, if that is gfx9 or later.
    pub fn target(&self) -> Option<&'static str> {
        target::of_flags(self.file.elf_header().e_flags(LittleEndian).0)
    }

    /// The executable sections, by address.
    pub fn text(&self) -> &[Text<'a>] {
        &self.text
    }

    pub fn segments(&self) -> Result<Vec<Segment<'a>>, Error> {
        let headers = self.file.elf_program_headers().iter();
        let loadable = headers.filter(|header| header.p_type(LittleEndian) == PT_LOAD);
        loadable
            .map(|header| {
                let bytes = header.data(LittleEndian, self.file.data());
                Ok(Segment {
                    vaddr: header.p_vaddr(LittleEndian),
                    bytes: bytes.map_err(|()| Error::Segment)?,
                    memory_size: header.p_memsz(LittleEndian),
                })
            })
            .collect()
    }

    /// Kernels and other functions, by address. They lie within [`Self::text`] and do not overlap.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn kernels(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().filter(|function| function.descriptor.is_some())
    }

    /// The function that holds the instruction at `vaddr`.
    pub fn function_at(&self, vaddr: u64) -> Option<&Function> {
        let after = self.functions.partition_point(|function| function.vaddr <= vaddr);
        self.functions[..after].last().filter(|function| vaddr < function.end())
    }

    /// The labels that an assembler left in the code, such as Tensile's `label_LoopBeginL`, by
    /// address. Compilers leave none.
    pub fn labels(&self) -> Vec<(u64, &'a str)> {
        let mut labels = Vec::new();
        for symbol in self.file.symbols() {
            let is_label =
                symbol.elf_symbol().st_type() == STT_NOTYPE && symbol.section_index().is_some();
            if is_label
                && let Ok(name) = symbol.name()
                && let Some(function) = self.function_at(symbol.address())
                && !name.is_empty()
                && name != function.name
            {
                labels.push((symbol.address(), name));
            }
        }
        labels.sort_by_key(|&(vaddr, _)| vaddr);
        labels
    }

    /// Parses the compiler's notes on the kernels. Damaged or absent notes give none.
    pub fn metadata(&self) -> Vec<KernelMetadata> {
        match &self.pipeline {
            Some(pipeline) => pipeline.metadata().collect(),
            None => self.metadata_notes().flat_map(metadata::parse).collect(),
        }
    }

    /// What a graphics driver says of it, if it is a Vulkan pipeline.
    pub fn pipeline(&self) -> Option<&Pipeline> {
        self.pipeline.as_ref()
    }

    fn metadata_notes(&self) -> impl Iterator<Item = &'a [u8]> {
        let sections = self.file.elf_section_table().iter();
        let notes = sections.filter_map(|s| s.notes(LittleEndian, self.file.data()).ok().flatten());
        notes
            .flat_map(|notes| notes.map_while(Result::ok))
            .filter(metadata::is_metadata)
            .map(|note| note.desc())
    }

    pub fn source_lines(&self) -> SourceLines<'a> {
        SourceLines::new(|name| self.section(name))
    }

    /// The text of each source file that `-gembed-source` put in, by its path in the source lines.
    pub fn embedded_sources(&self) -> HashMap<String, &'a [u8]> {
        self.source_files().filter_map(|file| Some((file.path, file.text?))).collect()
    }

    /// The MD5 sum that each source file had at the build. Only DWARF 5 has them.
    pub fn source_checksums(&self) -> HashMap<String, [u8; 16]> {
        self.source_files().filter_map(|file| Some((file.path, file.md5?))).collect()
    }

    /// Overwrites the folders of its source files in `copy`, which holds the same bytes as it does.
    /// The machine code stays as it is, and source lines keep their files' names.
    pub fn hide_source_folders(&self, copy: &mut [u8]) {
        let mut folders = std::collections::BTreeSet::new();
        for mut file in self.source_files() {
            let name = file.parts.pop().unwrap_or_default();
            folders.extend(file.parts);
            folders.extend(name.iter().rposition(|&byte| byte == b'/').map(|end| &name[..=end]));
        }
        for section in self.file.sections().filter(|it| it.kind() != SectionKind::Text) {
            let Some((offset, size)) = section.file_range() else { continue };
            let range = offset as usize..offset.saturating_add(size) as usize;
            let Some(bytes) = copy.get_mut(range) else { continue };
            let compression = section.compressed_file_range().map(|range| range.format);
            if compression == Ok(object::CompressionFormat::None) {
                crate::hide_folders(bytes, &folders);
            } else {
                // Compressed debug information cannot be changed in place.
                bytes.fill(0);
            }
        }
    }

    fn source_files(&self) -> impl Iterator<Item = lines::SourceFile<'a>> {
        lines::files(|name| self.section(name)).into_iter()
    }

    /// The code in `range`, as far as the section goes in which it starts.
    pub(crate) fn code(&self, range: Range<u64>) -> &'a [u8] {
        let after = self.text.partition_point(|text| text.vaddr <= range.start);
        let Some(text) = self.text[..after].last() else { return &[] };
        let offset = |vaddr: u64| (vaddr.clamp(text.vaddr, text.end()) - text.vaddr) as usize;
        text.bytes.get(offset(range.start)..offset(range.end)).unwrap_or_default()
    }

    /// The address of the first function that starts after `vaddr`, or else the highest address.
    pub(crate) fn next_function_after(&self, vaddr: u64) -> u64 {
        let after = self.functions.partition_point(|function| function.vaddr <= vaddr);
        self.functions.get(after).map_or(u64::MAX, |function| function.vaddr)
    }

    pub(crate) fn data(&self) -> &Data {
        self.data.get_or_init(|| Data::of(self))
    }

    /// The whole ELF file.
    pub(crate) fn bytes(&self) -> &'a [u8] {
        self.file.data()
    }

    pub(crate) fn elf(&self) -> &ElfFile64<'a, LittleEndian> {
        &self.file
    }

    /// Where the file has `part`, which is empty or else borrowed from the file.
    pub(crate) fn range_of(&self, part: &[u8]) -> Range<usize> {
        let start = part.first().and_then(|first| self.bytes().element_offset(first));
        start.map_or(0..0, |start| start..start + part.len())
    }

    fn section(&self, name: &str) -> &'a [u8] {
        self.file.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default()
    }
}

impl Text<'_> {
    pub fn end(&self) -> u64 {
        self.vaddr.saturating_add(self.bytes.len() as u64)
    }

    fn file_end(&self) -> u64 {
        self.offset.saturating_add(self.bytes.len() as u64)
    }
}

impl Function {
    pub fn end(&self) -> u64 {
        self.vaddr + self.size
    }
}

fn functions(file: &ElfFile64<LittleEndian>, text: &[Text]) -> Vec<Function> {
    let (mut by_vaddr, mut addresses, mut descriptors) =
        (BTreeMap::new(), HashMap::new(), Vec::new());
    let new = |name: &str, vaddr| Function { name: name.into(), vaddr, size: 0, descriptor: None };
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let (Ok(name), vaddr) = (symbol.name(), symbol.address()) else { continue };
        if let Some(kernel) = name.strip_suffix(".kd") {
            let section = symbol.section_index().and_then(|i| file.section_by_index(i).ok());
            let bytes = section
                .and_then(|s| s.data_range(vaddr, Descriptor::SIZE as u64).ok()??.first_chunk());
            descriptors.extend(bytes.map(|bytes| (kernel, Descriptor::new(vaddr, bytes))));
        } else if symbol.kind() == SymbolKind::Text && symbol.is_definition() {
            addresses.insert(name, vaddr);
            let function = by_vaddr.entry(vaddr).or_insert_with(|| new(name, vaddr));
            function.size = function.size.max(symbol.size());
        }
    }
    for (name, descriptor) in descriptors {
        // Launchers that bypass the runtime do not use the descriptor's entry, and leave it wrong.
        let vaddr = addresses.get(name).copied().unwrap_or(descriptor.entry());
        let function = by_vaddr.entry(vaddr).or_insert_with(|| new(name, vaddr));
        (function.name, function.descriptor) = (name.into(), Some(descriptor));
    }
    let mut functions = Vec::new();
    let mut next_start = u64::MAX;
    for mut function in by_vaddr.into_values().rev() {
        let section = text[..text.partition_point(|text| text.vaddr <= function.vaddr)].last();
        let Some(section) = section.filter(|text| function.vaddr < text.end()) else { continue };
        let room = section.end().min(next_start) - function.vaddr;
        function.size = if function.size == 0 { room } else { function.size.min(room) };
        next_start = function.vaddr;
        functions.push(function);
    }
    functions.reverse();
    functions
}
