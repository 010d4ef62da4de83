//! Puts into the capture the code that its results need, and no part of it twice.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};
use wavetap_capture::{Dispatch, StoredElf, Unload, Writer};
use wavetap_codeobj::{CodeObject, Descriptor, Excerpt, Function, KernelId, Patch};

use crate::code::Code;

/// What a result needs of one code object. Addresses are those of its ELF file.
#[derive(Clone, Copy)]
pub(crate) enum Need<'a> {
    /// The functions that hold these addresses, only to name them and to work out their ids.
    Names(&'a [u64]),
    /// Those functions with their source lines.
    Functions(&'a [u64]),
    /// The same of the kernel with this symbol.
    Kernel(&'a str),
    /// The same of the functions that hold these addresses, and of any that may have called them.
    CallStacks(&'a [u64]),
}

#[derive(Default)]
pub(crate) struct CodeStore {
    /// By id, the code objects that a result may yet refer to. After an unload, whoever still has
    /// such a result to write keeps the code object alive.
    loads: BTreeMap<u64, Weak<Code>>,
    /// The files that results have referred to, by the address of their bytes. Loads of one file on
    /// several GPUs share those bytes.
    files: FxHashMap<usize, CodeFile>,
}

struct CodeFile {
    elf: ParsedElf,
    /// By symbol, the kernels that have had a result.
    ids: FxHashMap<String, Option<KernelId>>,
    excerpt: Excerpt,
    stored: Option<StoredElf>,
}

/// `None` if the file does not parse.
type Parsed<'a> = Option<CodeObject<'a>>;

self_cell::self_cell!(
    struct ParsedElf {
        owner: Arc<[u8]>,
        #[covariant]
        dependent: Parsed,
    }
);

impl CodeStore {
    pub fn note_load(&mut self, code: &Arc<Code>) {
        self.loads.insert(code.record.id, Arc::downgrade(code));
    }

    /// Lets go of the files that no result can refer to any more.
    pub fn forget_unloaded(&mut self) {
        self.loads.retain(|_, load| load.strong_count() > 0);
        let loads = self.loads.values().filter_map(Weak::upgrade);
        let in_use: FxHashSet<usize> = loads.map(|load| file_key(&load)).collect();
        self.files.retain(|key, _| in_use.contains(key));
    }

    /// Ids are worked out only here, so a kernel without a result costs nothing.
    pub fn kernel_id(&mut self, dispatch: &Dispatch) -> Option<KernelId> {
        let (code, symbol) =
            (self.loads.get(&dispatch.code_object?)?.upgrade()?, dispatch.symbol()?);
        let file = self.file(&code);
        if let Some(&known) = file.ids.get(symbol) {
            return known;
        }
        let object = file.elf.borrow_dependent().as_ref()?;
        let id = find_kernel(object, symbol).map(|kernel| object.kernel_id(kernel));
        file.ids.insert(symbol.to_owned(), id);
        id
    }

    /// `None` if the dispatch's code is not known.
    pub fn always_runs_vector_alu(&mut self, dispatch: &Dispatch) -> Option<bool> {
        let code = self.loads.get(&dispatch.code_object?)?.upgrade()?;
        let object = self.file(&code).elf.borrow_dependent().as_ref()?;
        Some(object.always_runs_vector_alu(find_kernel(object, dispatch.symbol()?)?))
    }

    /// The descriptor of the dispatch's kernel, and the processor that it was built for.
    pub fn descriptor(&mut self, dispatch: &Dispatch) -> Option<(Descriptor, &'static str)> {
        let code = self.loads.get(&dispatch.code_object?)?.upgrade()?;
        let object = self.file(&code).elf.borrow_dependent().as_ref()?;
        find_kernel(object, dispatch.symbol()?)?.descriptor.zip(object.target())
    }

    /// Writes the load, and whatever the capture still lacks of what is needed.
    pub fn write(
        &mut self,
        writer: &mut Writer<impl Write>,
        code: &Code,
        need: Need,
    ) -> io::Result<()> {
        let file = self.file(code);
        let before = file.stored;
        let elf = file.extend(writer, need)?;
        if before.is_some_and(|before| before != elf) {
            // The capture's earlier loads of this file now lead to the longer excerpt too, so
            // that a reader sees one file.
            for load in self.loads.values().filter_map(Weak::upgrade) {
                if Arc::ptr_eq(&load.elf, &code.elf) && load.stored.load(Relaxed) {
                    writer.load(&load.record, elf)?;
                }
            }
        }
        if !code.stored.swap(true, Relaxed) {
            writer.load(&code.record, elf)?;
            if code.unloaded.load(Relaxed) {
                writer.unload(&Unload { code_object: code.record.id })?;
            }
        }
        Ok(())
    }

    fn file(&mut self, code: &Code) -> &mut CodeFile {
        self.files.entry(file_key(code)).or_insert_with(|| CodeFile {
            elf: ParsedElf::new(code.elf.clone(), |bytes| CodeObject::parse(bytes).ok()),
            ids: FxHashMap::default(),
            excerpt: Excerpt::default(),
            stored: None,
        })
    }
}

impl CodeFile {
    fn extend(&mut self, writer: &mut Writer<impl Write>, need: Need) -> io::Result<StoredElf> {
        let bytes = self.elf.borrow_owner();
        let excerpt = &mut self.excerpt;
        let patches = match (self.elf.borrow_dependent(), need) {
            (Some(object), Need::Names(vaddrs)) => excerpt.add(object, vaddrs),
            (Some(object), Need::Functions(vaddrs)) => with_source_lines(excerpt, object, vaddrs),
            (Some(object), Need::Kernel(symbol)) => {
                let entry = find_kernel(object, symbol).map(|kernel| kernel.vaddr);
                with_source_lines(excerpt, object, entry.as_slice())
            }
            (Some(object), Need::CallStacks(vaddrs)) if !has_callers(object, vaddrs) => {
                with_source_lines(excerpt, object, vaddrs)
            }
            // Any function may have made a call through a pointer.
            _ => excerpt.add_everything(bytes),
        };
        let stored = match self.stored {
            Some(stored) if patches.is_empty() => stored,
            Some(stored) => writer.extend_elf(stored, &patches)?,
            None => writer.extend_elf(StoredElf::zeros(bytes.len()), &patches)?,
        };
        Ok(*self.stored.insert(stored))
    }
}

fn with_source_lines<'a>(
    excerpt: &mut Excerpt,
    object: &CodeObject<'a>,
    vaddrs: &[u64],
) -> Vec<Patch<'a>> {
    let mut patches = excerpt.add(object, vaddrs);
    if !vaddrs.is_empty() {
        patches.extend(excerpt.add_debug_information(object));
    }
    patches
}

fn file_key(code: &Code) -> usize {
    code.elf.as_ptr().addr()
}

fn find_kernel<'o>(object: &'o CodeObject, symbol: &str) -> Option<&'o Function> {
    object.kernels().find(|kernel| kernel.name == symbol)
}

/// Whether any of the addresses is in code that is not a kernel's own.
fn has_callers(object: &CodeObject, vaddrs: &[u64]) -> bool {
    vaddrs.iter().any(|&vaddr| {
        let is_code = object.text().iter().any(|text| (text.vaddr..text.end()).contains(&vaddr));
        is_code && object.function_at(vaddr).is_none_or(|function| function.descriptor.is_none())
    })
}
