//! Code that is known only as disassembly.

use serde::{Deserialize, Serialize};
use wavetap_codeobj::KernelId;

/// The disassembly of all or part of a code object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Listing {
    /// By address.
    pub lines: Vec<ListedLine>,
    pub kernels: Vec<ListedKernel>,
    /// The addresses only number the lines, since their source has none.
    pub has_invented_addresses: bool,
}

/// One instruction of a [`Listing`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct ListedLine {
    pub vaddr: u64,
    pub size: u32,
    pub text: String,
    /// `path:line`, with inlined frames joined by ` -> `; or empty.
    #[serde(default)]
    pub source: String,
}

/// Where a kernel of a [`Listing`] starts. It runs up to the next.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ListedKernel {
    pub name: String,
    pub vaddr: u64,
    /// Set if the listing has only some of its instructions, whose text then cannot give an id.
    #[serde(skip)]
    pub id: Option<KernelId>,
}

impl Listing {
    /// Sorts the lines and the kernels, and keeps one for each address.
    pub fn new(mut lines: Vec<ListedLine>, mut kernels: Vec<ListedKernel>) -> Self {
        lines.sort_by_key(|line| line.vaddr);
        lines.dedup_by_key(|line| line.vaddr);
        kernels.sort_by_key(|kernel| kernel.vaddr);
        kernels.dedup_by_key(|kernel| kernel.vaddr);
        Self { lines, kernels, has_invented_addresses: false }
    }

    /// The address after the last instruction.
    pub fn end(&self) -> u64 {
        self.lines.last().map_or(0, |line| line.vaddr.saturating_add(line.size.into()))
    }
}
