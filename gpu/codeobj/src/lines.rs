//! From an instruction's address to the source that it came from.

use std::fmt;
use std::path::PathBuf;

use addr2line::gimli::{self, EndianSlice, LittleEndian};

type Section<'a> = EndianSlice<'a, LittleEndian>;

/// A code object's DWARF line tables. They are parsed as addresses are looked up.
#[derive(Default)]
pub struct SourceLines<'a> {
    context: Option<addr2line::Context<Section<'a>>>,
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
        Self { context: load(section).and_then(addr2line::Context::from_dwarf).ok() }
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

/// What a line table says of one source file.
pub(crate) struct SourceFile<'a> {
    /// As in a [`Frame`].
    pub path: String,
    /// The compiler's working folder, the file's folder and its name, as far as they are given.
    pub parts: Vec<&'a [u8]>,
    /// Only `-gembed-source` puts it in.
    pub text: Option<&'a [u8]>,
    pub md5: Option<[u8; 16]>,
}

/// The source files of every compilation unit.
pub(crate) fn files<'a>(section: impl Fn(&str) -> &'a [u8]) -> Vec<SourceFile<'a>> {
    let mut files = Vec::new();
    let Ok(dwarf) = load(section) else { return files };
    let mut headers = dwarf.units();
    while let Ok(Some(Ok(unit))) = headers.next().map(|next| next.map(|it| dwarf.unit(it))) {
        let Some(table) = unit.line_program.as_ref().map(|lines| lines.header()) else { continue };
        let string = |value| dwarf.attr_string(&unit, value).ok();
        for file in table.file_names() {
            let folder = file.directory(table).filter(|_| file.directory_index() != 0);
            let parts = [unit.comp_dir, folder.and_then(string), string(file.path_name())];
            let parts: Vec<_> = parts.into_iter().flatten().map(|part| part.slice()).collect();
            let path: PathBuf =
                parts.iter().map(|part| String::from_utf8_lossy(part).into_owned()).collect();
            let text = file.source().and_then(string).filter(|text| !text.is_empty());
            files.push(SourceFile {
                path: path.display().to_string(),
                parts,
                text: text.map(|text| text.slice()),
                md5: table.file_has_md5().then(|| *file.md5()),
            });
        }
    }
    files
}

fn load<'a>(section: impl Fn(&str) -> &'a [u8]) -> gimli::Result<gimli::Dwarf<Section<'a>>> {
    gimli::Dwarf::load(|id| Ok(EndianSlice::new(section(id.name()), LittleEndian)))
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
