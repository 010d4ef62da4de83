//! One code object's contents.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{fmt, ptr};

use rustc_hash::FxHashMap;
use wavetap_capture::{Bytes, Listing};
use wavetap_codeobj::{CodeObject, Function, KernelId, KernelMetadata, SourceLines};
use wavetap_decode::{Code, CodeTable, Line, Pc, Program};
use wavetap_isa::Arch;

use super::Op;
use crate::loops::Nest;

/// A code object, shared by every load of the same bytes.
pub struct Image {
    form: Form,
    /// By address, covering all the code. A stretch without a symbol has an empty name.
    functions: Vec<Function>,
    nests: Vec<OnceLock<Nest>>,
    function_ids: Vec<OnceLock<KernelId>>,
    metadata: OnceLock<FxHashMap<String, KernelMetadata>>,
    lines: OnceLock<OwnedLines>,
    labels: OnceLock<Vec<(u64, String)>>,
    embedded: OnceLock<FxHashMap<String, Vec<u8>>>,
    /// By its path at the build, each source file that another tool copied.
    source_copies: OnceLock<BTreeMap<PathBuf, SourceCopy>>,
    id: AtomicU64,
    checksum: u32,
}

/// Why bytes cannot serve as an [`Image`].
#[derive(Debug, thiserror::Error)]
pub enum CodeError {
    #[error(transparent)]
    Malformed(#[from] wavetap_codeobj::Error),
    #[error("it was built for a GPU that this release does not know")]
    UnknownTarget,
    #[error("it was built for {0}, a chip whose code wavetap does not decode yet")]
    NewerChip(&'static str),
}

/// An instruction's place in an [`Image`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub image: Arc<Image>,
    pub vaddr: u64,
}

struct SourceCopy {
    path: PathBuf,
    /// It is read when it is first asked for.
    text: OnceLock<Option<Bytes>>,
}

enum Form {
    Elf(OwnedElf),
    Listing(Arc<Listing>, Program<'static>),
}

self_cell::self_cell!(
    struct OwnedElf {
        owner: Bytes,
        #[covariant]
        dependent: Elf,
    }
);

self_cell::self_cell!(
    struct OwnedLines {
        owner: Bytes,
        #[not_covariant]
        dependent: SharedLines,
    }
);

/// Debug information is parsed as addresses are looked up, and kept.
type SharedLines<'a> = Mutex<SourceLines<'a>>;

struct Elf<'a> {
    object: CodeObject<'a>,
    arch: Arch,
    program: Program<'a>,
}

/// The id under which an image's own [`Program`] holds it.
const ONLY_OBJECT: u64 = 1;

impl Image {
    /// `target` stands in for an ELF header that names none.
    pub(super) fn of_elf(bytes: Bytes, target: &str, checksum: u32) -> Result<Self, CodeError> {
        let owned = OwnedElf::try_new(bytes, |bytes| {
            let object = CodeObject::parse(bytes)?;
            let arch = Arch::from_name(object.target().unwrap_or(target));
            let arch =
                arch.ok_or(object.target().map_or(CodeError::UnknownTarget, CodeError::NewerChip))?;
            let mut program = Program::default();
            for text in object.text() {
                program.insert(
                    ONLY_OBJECT,
                    CodeTable::from_machine_code(arch, text.vaddr, text.bytes),
                );
            }
            Ok::<_, CodeError>(Elf { object, arch, program })
        })?;
        let object = &owned.borrow_dependent().object;
        let functions = cover(object.text().iter().map(|t| t.vaddr..t.end()), object.functions());
        Ok(Self::new(Form::Elf(owned), functions, checksum))
    }

    pub(super) fn of_listing(listing: Arc<Listing>, checksum: u32) -> Self {
        let mut program = Program::default();
        let rows = listing.lines.iter().map(|line| (line.vaddr, line.size, &line.text));
        program.insert(ONLY_OBJECT, CodeTable::from_listing(rows));
        let end = listing.end();
        let starts = || listing.kernels.iter().filter(|kernel| kernel.vaddr < end);
        let ends = starts().skip(1).map(|next| next.vaddr).chain([end]);
        let kernels: Vec<_> =
            starts().zip(ends).map(|(k, end)| function(&k.name, k.vaddr..end)).collect();
        let start = listing.lines.first().map_or(0, |line| line.vaddr);
        let start = kernels.first().map_or(start, |kernel| kernel.vaddr.min(start));
        let functions = cover(std::iter::once(start..end), &kernels);
        Self::new(Form::Listing(listing, program), functions, checksum)
    }

    fn new(form: Form, functions: Vec<Function>, checksum: u32) -> Self {
        let nests = functions.iter().map(|_| OnceLock::new()).collect();
        let function_ids = functions.iter().map(|_| OnceLock::new()).collect();
        let (metadata, lines, embedded) = Default::default();
        Self {
            form,
            functions,
            nests,
            function_ids,
            metadata,
            lines,
            labels: OnceLock::new(),
            embedded,
            source_copies: OnceLock::new(),
            id: u64::MAX.into(),
            checksum,
        }
    }

    /// The lowest of the code object ids under which it ran.
    pub fn id(&self) -> u64 {
        self.id.load(Ordering::Relaxed)
    }

    pub(crate) fn note_id(&self, id: u64) {
        if id < self.id() {
            self.id.fetch_min(id, Ordering::Relaxed);
        }
    }

    /// Orders images the same way in every run.
    pub(crate) fn sort_key(&self) -> (u64, u32) {
        (self.id(), self.checksum)
    }

    /// The ELF file, unless only a listing is known.
    pub fn elf(&self) -> Option<&Bytes> {
        let Form::Elf(owned) = &self.form else { return None };
        Some(owned.borrow_owner())
    }

    pub(super) fn listing(&self) -> Option<&Listing> {
        let Form::Listing(listing, _) = &self.form else { return None };
        Some(listing)
    }

    /// False for instructions from rocprofv3's samples, whose addresses only number them.
    pub fn has_addresses(&self) -> bool {
        self.listing().is_none_or(|listing| !listing.has_invented_addresses)
    }

    /// The instruction set, unless only a listing is known.
    pub fn arch(&self) -> Option<Arch> {
        self.parsed().map(|elf| elf.arch)
    }

    /// The processor that its ELF header names.
    pub fn target(&self) -> Option<&'static str> {
        self.parsed()?.object.target()
    }

    /// By address, covering all the code. A stretch without a symbol has an empty name.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The position in [`Self::functions`] of the one that holds `vaddr`.
    pub fn function_index(&self, vaddr: u64) -> Option<usize> {
        let index = self.functions.partition_point(|f| f.vaddr <= vaddr).checked_sub(1)?;
        (vaddr < self.functions[index].end()).then_some(index)
    }

    /// The address after its last instruction.
    pub fn end(&self) -> u64 {
        self.functions.last().map_or(0, Function::end)
    }

    pub fn op(&self, vaddr: u64) -> Option<Op<'_>> {
        self.ops(vaddr..vaddr.saturating_add(1)).next()
    }

    /// The instructions that start in `range`, which lies within one function.
    pub fn ops(&self, range: Range<u64>) -> impl Iterator<Item = Op<'_>> {
        let listed = self.listing().map(|listing| {
            let first = listing.lines.partition_point(|line| line.vaddr < range.start);
            listing.lines[first..].iter().map(|line| Op::listed(line.vaddr, line.size, &line.text))
        });
        let decoded = self.parsed().and_then(|elf| {
            let holds =
                |text: &&wavetap_codeobj::Text| (text.vaddr..text.end()).contains(&range.start);
            let text = elf.object.text().iter().find(holds)?;
            let code = &text.bytes[(range.start - text.vaddr) as usize..];
            let instructions = self.arch_at(elf, range.start).instructions(code, range.start);
            Some(instructions.map(|(vaddr, instruction)| Op::decoded(vaddr, instruction)))
        });
        let all = listed.into_iter().flatten().chain(decoded.into_iter().flatten());
        all.take_while(move |op| op.vaddr < range.end)
    }

    /// The source of the instruction at `vaddr`: `path:line`, with inlined frames joined by ` -> `,
    /// innermost first; or an empty string.
    pub fn source(&self, vaddr: u64) -> String {
        match &self.form {
            Form::Elf(owned) => {
                let lines = self.lines.get_or_init(|| {
                    OwnedLines::new(owned.borrow_owner().clone(), |bytes| {
                        // It has parsed before, but its file may have been cut since.
                        let lines = CodeObject::parse(bytes).map(|object| object.source_lines());
                        Mutex::new(lines.unwrap_or_default())
                    })
                });
                lines.with_dependent(|_, lines| {
                    lines.lock().unwrap_or_else(PoisonError::into_inner).at(vaddr).to_string()
                })
            }
            Form::Listing(listing, _) => {
                let found = listing.lines.binary_search_by_key(&vaddr, |line| line.vaddr);
                found.map(|index| listing.lines[index].source.clone()).unwrap_or_default()
            }
        }
    }

    /// Takes the copies of source files that a capture with this code has.
    pub(crate) fn offer_sources(&self, copies: &BTreeMap<PathBuf, PathBuf>) {
        let unread = |(original, copy): (&PathBuf, &PathBuf)| {
            (original.clone(), SourceCopy { path: copy.clone(), text: OnceLock::new() })
        };
        if !copies.is_empty() {
            self.source_copies.get_or_init(|| copies.iter().map(unread).collect());
        }
    }

    /// The text of the source file at `path`, if the input has it: in a viewer folder, or in a code
    /// object that was compiled with `-gembed-source`.
    pub fn embedded_source(&self, path: &str) -> Option<&[u8]> {
        self.source_in_elf(path).or_else(|| {
            let copy = self.source_copies.get()?.get(Path::new(path))?;
            copy.text.get_or_init(|| Bytes::map(&copy.path).ok()).as_deref()
        })
    }

    fn source_in_elf(&self, path: &str) -> Option<&[u8]> {
        let elf = self.parsed()?;
        let copy = |(path, text): (String, &[u8])| (path, text.to_vec());
        let files = || elf.object.embedded_sources().into_iter().map(copy).collect();
        self.embedded.get_or_init(files).get(path).map(Vec::as_slice)
    }

    /// The last assembly label at or before `vaddr` in the same function.
    pub fn label(&self, vaddr: u64) -> Option<&str> {
        let elf = self.parsed()?;
        let labels = self.labels.get_or_init(|| {
            elf.object.labels().into_iter().map(|(at, name)| (at, name.to_owned())).collect()
        });
        let (at, name) = labels[..labels.partition_point(|(at, _)| *at <= vaddr)].last()?;
        if self.function_index(*at) == self.function_index(vaddr) { Some(name) } else { None }
    }

    /// What the compiler says of the kernel with this mangled name.
    pub fn metadata(&self, name: &str) -> Option<&KernelMetadata> {
        let elf = self.parsed()?;
        let by_name = || elf.object.metadata().into_iter().map(|k| (k.name.clone(), k)).collect();
        self.metadata.get_or_init(by_name).get(name)
    }

    /// The id of the function at `index`. That of a listing comes from its instructions' text.
    pub(crate) fn function_id(&self, index: usize) -> KernelId {
        let function = &self.functions[index];
        *self.function_ids[index].get_or_init(|| match self.parsed() {
            Some(elf) => elf.object.kernel_id(function),
            None => self.listed_id(function).unwrap_or_else(|| {
                KernelId::of_text(self.ops(function.vaddr..function.end()).map(|op| op.to_string()))
            }),
        })
    }

    fn listed_id(&self, function: &Function) -> Option<KernelId> {
        let kernels = &self.listing()?.kernels;
        kernels[kernels.binary_search_by_key(&function.vaddr, |kernel| kernel.vaddr).ok()?].id
    }

    /// The loops of the function at `index`.
    pub(crate) fn nest(&self, index: usize) -> &Nest {
        let function = &self.functions[index];
        self.nests[index].get_or_init(|| Nest::new(self.ops(function.vaddr..function.end())))
    }

    pub(crate) fn line(&self, vaddr: u64) -> Option<Line> {
        let pc = Pc { code_object: ONLY_OBJECT, address: vaddr };
        match &self.form {
            Form::Elf(owned) => owned.borrow_dependent().program.line(pc),
            Form::Listing(_, program) => program.line(pc),
        }
    }

    fn parsed(&self) -> Option<&Elf<'_>> {
        let Form::Elf(owned) = &self.form else { return None };
        Some(owned.borrow_dependent())
    }

    /// A function that is no kernel has the wave size of the kernels that call it.
    fn arch_at(&self, elf: &Elf, vaddr: u64) -> Arch {
        let own = self.function_index(vaddr).and_then(|index| self.functions[index].descriptor);
        match own.or_else(|| elf.object.kernels().next()?.descriptor) {
            Some(descriptor) if !descriptor.is_wave32() => elf.arch.with_wave64(),
            _ => elf.arch,
        }
    }
}

impl Location {
    pub(crate) fn plus(&self, bytes: u64) -> Self {
        Self { image: self.image.clone(), vaddr: self.vaddr + bytes }
    }

    pub fn op(&self) -> Option<Op<'_>> {
        self.image.op(self.vaddr)
    }

    /// As [`Image::source`].
    pub fn source(&self) -> String {
        self.image.source(self.vaddr)
    }

    /// As [`Image::label`].
    pub fn label(&self) -> Option<&str> {
        self.image.label(self.vaddr)
    }

    /// The function that holds it.
    pub fn function(&self) -> Option<&Function> {
        Some(&self.image.functions()[self.image.function_index(self.vaddr)?])
    }

    pub(crate) fn sort_key(&self) -> ((u64, u32), u64) {
        (self.image.sort_key(), self.vaddr)
    }
}

/// `named`, with nameless functions added wherever `code` has none. Both are sorted.
fn cover(code: impl Iterator<Item = Range<u64>>, named: &[Function]) -> Vec<Function> {
    let (mut all, mut named) = (Vec::new(), named.iter().peekable());
    for mut rest in code {
        while let Some(next) = named.next_if(|next| next.vaddr < rest.end) {
            all.extend([function("", rest.start..next.vaddr), next.clone()]);
            rest.start = next.end();
        }
        all.push(function("", rest));
    }
    all.retain(|function| function.size > 0);
    all
}

fn function(name: &str, range: Range<u64>) -> Function {
    let size = range.end.saturating_sub(range.start);
    Function { name: name.to_owned(), vaddr: range.start, size, descriptor: None }
}

// Equal contents are one image, so identity is equality.
impl PartialEq for Image {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for Image {}

impl Hash for Image {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.checksum.hash(state);
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "code object {}", self.id())
    }
}
