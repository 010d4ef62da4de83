//! The ELF file of a loaded code object. It is parsed only once a result refers to it.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use wavetap_codeobj::{CodeObject, KernelId};

pub(crate) struct CodeFile {
    bytes: Arc<[u8]>,
    /// `None` inside if the file does not parse.
    parsed: OnceLock<Option<Parsed>>,
    /// By symbol, the kernels that have had a result.
    ids: Mutex<FxHashMap<String, Option<KernelId>>>,
}

self_cell::self_cell!(
    struct Parsed {
        owner: Arc<[u8]>,
        #[covariant]
        dependent: CodeObject,
    }
);

impl CodeFile {
    pub fn new(bytes: Arc<[u8]>) -> Self {
        Self { bytes, parsed: OnceLock::new(), ids: Mutex::default() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn kernel_id(&self, symbol: &str) -> Option<KernelId> {
        let mut ids = crate::lock(&self.ids);
        if let Some(&known) = ids.get(symbol) {
            return known;
        }
        let object = self.object()?;
        let id = object.kernels().find(|it| it.name == symbol).map(|it| object.kernel_id(it));
        ids.insert(symbol.to_owned(), id);
        id
    }

    fn object(&self) -> Option<&CodeObject<'_>> {
        let parse = || Parsed::try_new(self.bytes.clone(), |bytes| CodeObject::parse(bytes)).ok();
        self.parsed.get_or_init(parse).as_ref().map(Parsed::borrow_dependent)
    }
}

impl fmt::Debug for CodeFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an ELF file of {} bytes", self.bytes.len())
    }
}
