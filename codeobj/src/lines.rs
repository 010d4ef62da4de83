//! From an instruction's address to the source that it came from.

use std::fmt;

use addr2line::gimli::{self, EndianSlice, LittleEndian};

/// A code object's DWARF line tables. They are parsed as addresses are looked up.
pub struct SourceLines<'a> {
    context: Option<addr2line::Context<EndianSlice<'a, LittleEndian>>>,
}

/// Where an instruction came from: the innermost inlined frame first. Empty without `-g`.
///
/// `Display` gives rocprofv3's form, `inner.h:3 -> outer.hip:40`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Source {
    pub frames: Vec<Frame>,
}

/// One place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    pub path: String,
    /// From 1; 0 where the compiler could not name one line.
    pub line: u32,
}

impl<'a> SourceLines<'a> {
    pub(crate) fn new(section: impl Fn(&str) -> &'a [u8]) -> Self {
        let load = |id: gimli::SectionId| Ok(EndianSlice::new(section(id.name()), LittleEndian));
        Self { context: gimli::Dwarf::load(load).and_then(addr2line::Context::from_dwarf).ok() }
    }

    /// The source of the instruction at `vaddr`, as far as the debug information can be read.
    pub fn at(&self, vaddr: u64) -> Source {
        let mut source = Source::default();
        let found = self.context.as_ref().map(|c| c.find_frames(vaddr).skip_all_loads());
        if let Some(Ok(mut frames)) = found {
            while let Ok(Some(frame)) = frames.next() {
                source.frames.extend(frame.location.and_then(|location| {
                    Some(Frame {
                        path: location.file?.to_owned(),
                        line: location.line.unwrap_or(0),
                    })
                }));
            }
        }
        source
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.frames.iter().enumerate().try_for_each(|(index, frame)| {
            write!(f, "{}{frame}", if index == 0 { "" } else { " -> " })
        })
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}
