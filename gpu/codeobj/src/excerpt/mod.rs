//! The parts of a large code object that some results need.
//!
//! A library's code object holds hundreds of kernels, of which a program runs a few. An excerpt
//! is the same ELF file with zeros in place of the other functions, their symbols and their
//! metadata. Everything keeps its offset and its address, so any reader of code objects opens an
//! excerpt, and sees just the functions that are in it.

mod notes;
mod symbols;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use object::{CompressionFormat, Object, ObjectSection};

use self::notes::Notes;
use self::symbols::Symbols;
use crate::reach::{Reach, without_padding};
use crate::{CodeObject, Function};

/// A file of at most this size is taken whole, since cutting it would save next to nothing.
const SMALL_FILE_BYTES: usize = 256 << 10;

/// Bytes to be written at an offset. An excerpt is a file of zeros with its patches written in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Patch<'a> {
    pub offset: u64,
    pub bytes: Cow<'a, [u8]>,
}

/// An excerpt that grows. Each call gives only the patches that no earlier call gave, and must be
/// passed the same code object.
#[derive(Default)]
pub struct Excerpt {
    state: State,
}

#[derive(Default)]
enum State {
    #[default]
    Empty,
    Partial(Box<Partial>),
    Whole,
}

struct Partial {
    symbols: Symbols,
    notes: Option<Notes>,
    /// The sections of debug information that have not been given.
    debug_sections: Vec<Range<usize>>,
    /// The start of each function, or stretch between functions, whose code has been given.
    given: HashSet<u64>,
    /// The start of each of those whose callees have been given too.
    followed: HashSet<u64>,
}

impl Excerpt {
    /// Adds the function at each of the ELF addresses, with all that its [`KernelId`](crate::KernelId)
    /// depends on. The address of a kernel's descriptor stands for that kernel.
    ///
    /// The first call also adds the file's headers and data, even if there are no addresses.
    pub fn add<'a>(&mut self, object: &CodeObject<'a>, vaddrs: &[u64]) -> Vec<Patch<'a>> {
        if object.bytes().len() <= SMALL_FILE_BYTES {
            return self.add_everything(object.bytes());
        }
        let mut patches = Vec::new();
        if let State::Empty = self.state {
            self.state = State::Partial(Box::new(Partial::begin(object, &mut patches)));
        }
        if let State::Partial(partial) = &mut self.state {
            for &vaddr in vaddrs {
                partial.add_with_callees(object, vaddr, &mut patches);
            }
        }
        patches
    }

    /// Adds the debug information, which may be far larger than the code. Call [`Self::add`] first.
    pub fn add_debug_information<'a>(&mut self, object: &CodeObject<'a>) -> Vec<Patch<'a>> {
        let State::Partial(partial) = &mut self.state else { return Vec::new() };
        partial.debug_sections.drain(..).map(|range| Patch::copy(object.bytes(), range)).collect()
    }

    /// Makes it the whole of `file`, which need not parse.
    pub fn add_everything<'a>(&mut self, file: &'a [u8]) -> Vec<Patch<'a>> {
        match std::mem::replace(&mut self.state, State::Whole) {
            State::Whole => Vec::new(),
            _ => vec![Patch::copy(file, 0..file.len())],
        }
    }
}

impl Partial {
    /// Gives all of the file that belongs to no function.
    fn begin<'a>(object: &CodeObject<'a>, patches: &mut Vec<Patch<'a>>) -> Self {
        let (symbols, notes) = (Symbols::of(object), Notes::of(object));
        let mut left_out = symbols.tables().to_vec();
        let mut debug_sections = Vec::new();
        for section in object.elf().sections() {
            let is_debug = section.name().is_ok_and(|name| name.starts_with(".debug_"));
            let (true, Ok(data)) = (is_debug, section.data()) else { continue };
            left_out.push(object.range_of(data));
            // No report can use a compressed section, and RCCL has 65 MB of them.
            let stored = section.compressed_file_range();
            if stored.is_ok_and(|stored| stored.format == CompressionFormat::None) {
                debug_sections.push(object.range_of(data));
            }
        }
        left_out.extend(object.text().iter().map(|text| object.range_of(text.bytes)));
        left_out.extend(notes.as_ref().map(Notes::section));
        left_out.sort_by_key(|range| range.start);

        let file = object.bytes();
        let mut start = 0;
        for range in left_out.into_iter().chain(std::iter::once(file.len()..file.len())) {
            if start < range.start {
                patches.push(Patch::copy(file, start..range.start));
            }
            start = start.max(range.end);
        }
        symbols.begin(file, patches);
        if let Some(notes) = &notes {
            notes.begin(patches);
        }
        Self { symbols, notes, debug_sections, given: HashSet::new(), followed: HashSet::new() }
    }

    fn add_with_callees<'a>(
        &mut self,
        object: &CodeObject<'a>,
        vaddr: u64,
        patches: &mut Vec<Patch<'a>>,
    ) {
        let described =
            || object.kernels().find(|it| it.descriptor.is_some_and(|it| it.vaddr == vaddr));
        let Some(function) = stretch_at(object, vaddr).or_else(|| described().cloned()) else {
            return;
        };
        if !self.followed.insert(function.vaddr) {
            return;
        }
        for piece in Reach::of(object, &function).pieces {
            let Some(holder) = stretch_at(object, piece.vaddr) else { continue };
            self.add_stretch(object, &holder, patches);
            // Hand-written code may run on past the size that its symbol states.
            if let Some(after) = stretch_at(object, holder.end())
                && after.name.is_empty()
                && !without_padding(object.code(after.vaddr..after.end())).is_empty()
            {
                self.add_stretch(object, &after, patches);
            }
        }
    }

    /// Code without a symbol begins and ends only where its neighbours do, so it needs them too.
    fn add_stretch<'a>(
        &mut self,
        object: &CodeObject<'a>,
        stretch: &Function,
        patches: &mut Vec<Patch<'a>>,
    ) {
        self.add_function(object, stretch, patches);
        if stretch.name.is_empty() {
            for beside in [stretch.vaddr.wrapping_sub(1), stretch.end()] {
                if let Some(neighbour) = object.function_at(beside) {
                    self.add_function(object, neighbour, patches);
                }
            }
        }
    }

    fn add_function<'a>(
        &mut self,
        object: &CodeObject<'a>,
        function: &Function,
        patches: &mut Vec<Patch<'a>>,
    ) {
        if !self.given.insert(function.vaddr) {
            return;
        }
        let file = object.bytes();
        patches
            .push(Patch::copy(file, object.range_of(object.code(function.vaddr..function.end()))));
        self.symbols.add(file, function, patches);
        if let Some(notes) = &mut self.notes {
            notes.add(file, &function.name, patches);
        }
    }
}

/// The function at `vaddr`, or else the nameless stretch of code between two functions.
fn stretch_at(object: &CodeObject, vaddr: u64) -> Option<Function> {
    if let Some(function) = object.function_at(vaddr) {
        return Some(function.clone());
    }
    let text = object.text().iter().find(|text| (text.vaddr..text.end()).contains(&vaddr))?;
    let functions = object.functions();
    let before = functions[..functions.partition_point(|function| function.vaddr <= vaddr)].last();
    let start = before.map_or(0, Function::end).max(text.vaddr);
    let end = object.next_function_after(vaddr).min(text.end());
    Some(Function { name: String::new(), vaddr: start, size: end - start, descriptor: None })
}

impl<'a> Patch<'a> {
    /// The bytes that `file` has in `range`.
    pub fn copy(file: &'a [u8], range: Range<usize>) -> Self {
        Self { offset: range.start as u64, bytes: Cow::Borrowed(&file[range]) }
    }

    fn new(offset: usize, bytes: impl Into<Vec<u8>>) -> Self {
        Self { offset: offset as u64, bytes: Cow::Owned(bytes.into()) }
    }
}
