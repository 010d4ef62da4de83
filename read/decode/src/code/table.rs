//! The instructions of one code object, each classified once.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use wavetap_isa::Arch;

use super::Line;

const PAGE_BYTES: usize = 1024;

type Page = [OnceLock<Option<Line>>; PAGE_BYTES / 4];

/// A stretch of code, by ELF address.
#[derive(Debug)]
pub struct CodeTable<'a>(Source<'a>);

#[derive(Debug)]
enum Source<'a> {
    Listing(FxHashMap<u64, Line>),
    Machine { arch: Arch, vaddr: u64, bytes: &'a [u8], pages: Vec<OnceLock<Box<Page>>> },
}

impl<'a> CodeTable<'a> {
    /// From an executable section that lies at ELF address `vaddr`.
    ///
    /// An instruction is decoded when a wave first reaches it, so a large library costs little.
    pub fn from_machine_code(arch: Arch, vaddr: u64, bytes: &'a [u8]) -> Self {
        let pages = bytes.chunks(PAGE_BYTES).map(|_| OnceLock::new()).collect();
        Self(Source::Machine { arch, vaddr, bytes, pages })
    }

    /// From rows of ELF address, size in bytes and disassembly, as LLVM prints it.
    pub fn from_listing(rows: impl IntoIterator<Item = (u64, u32, impl AsRef<str>)>) -> Self {
        let rows = rows.into_iter();
        let mut lines = FxHashMap::with_capacity_and_hasher(rows.size_hint().0, Default::default());
        lines.extend(rows.filter_map(|(vaddr, size, text)| {
            Some((vaddr, Line::from_text(text.as_ref().as_bytes(), size)?))
        }));
        Self(Source::Listing(lines))
    }

    pub(super) fn line(&self, address: u64) -> Option<Line> {
        match &self.0 {
            Source::Listing(lines) => lines.get(&address).copied(),
            Source::Machine { arch, vaddr, bytes, pages } => {
                let offset = usize::try_from(address.checked_sub(*vaddr)?).ok()?;
                let rest = bytes.get(offset..).filter(|_| offset % 4 == 0)?;
                let page = pages.get(offset / PAGE_BYTES)?;
                let page = page.get_or_init(|| Box::new([const { OnceLock::new() }; _]));
                *page[offset % PAGE_BYTES / 4]
                    .get_or_init(|| Line::from_instruction(&arch.decode(rest)?))
            }
        }
    }
}
