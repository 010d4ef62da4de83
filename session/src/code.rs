//! The code objects that are loaded, and their kernels.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use wavetap_capture::CodeObject;
use wavetap_core::GpuId;
use wavetap_schedule::KernelSerial;

/// A code object that a runtime has loaded on one GPU.
#[derive(Clone, Debug)]
pub struct CodeLoad {
    pub gpu: GpuId,
    /// GPU address minus ELF address, wrapping.
    pub delta: u64,
    pub base: u64,
    pub size: u64,
    pub uri: String,
    /// Loads that share these bytes also share what the capture stores of them.
    pub elf: Arc<[u8]>,
    /// Each kernel's descriptor address and mangled name.
    pub kernels: Vec<(u64, String)>,
}

/// Names one load. Unlike an address, it is never used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CodeId(pub(crate) u64);

#[derive(Debug)]
pub(crate) struct Code {
    pub record: CodeObject,
    pub elf: Arc<[u8]>,
    /// One of its kernels has been dispatched.
    pub used: AtomicBool,
    /// It is in the capture.
    pub stored: AtomicBool,
    pub unloaded: AtomicBool,
    kernels: Vec<KernelKey>,
}

impl Code {
    /// The ELF address of a GPU address, if that lies in this code object.
    pub fn vaddr(&self, address: u64) -> Option<u64> {
        let CodeObject { load_delta, load_base, load_size, .. } = self.record;
        let is_inside = address.wrapping_sub(load_base) < load_size;
        is_inside.then(|| address.wrapping_sub(load_delta.unwrap_or(load_base)))
    }
}

#[derive(Debug)]
pub(crate) struct Kernel {
    pub serial: KernelSerial,
    pub name: String,
    pub code: Option<Arc<Code>>,
}

/// A descriptor's address, with the GPU in the bits that its 64-byte alignment leaves free.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KernelKey(pub u64);

impl KernelKey {
    #[inline]
    pub fn new(gpu: GpuId, descriptor: u64) -> Self {
        Self(descriptor ^ u64::from(gpu.0))
    }
}

#[derive(Debug, Default)]
pub(crate) struct CodeMap {
    loaded: BTreeMap<CodeId, Arc<Code>>,
    kernels: FxHashMap<KernelKey, Arc<Kernel>>,
    last_code: u64,
    last_kernel: u64,
}

impl CodeMap {
    pub fn load(&mut self, load: CodeLoad) -> (CodeId, Arc<Code>) {
        self.last_code += 1;
        let record = CodeObject {
            id: self.last_code,
            gpu: load.gpu.0.into(),
            load_delta: Some(load.delta),
            load_base: load.base,
            load_size: load.size,
            uri: load.uri,
        };
        let keys = load.kernels.iter().map(|(address, _)| KernelKey::new(load.gpu, *address));
        let code = Arc::new(Code {
            record,
            elf: load.elf,
            used: false.into(),
            stored: false.into(),
            unloaded: false.into(),
            kernels: keys.collect(),
        });
        for (&key, (_, name)) in code.kernels.iter().zip(load.kernels) {
            self.add(key, name, Some(code.clone()));
        }
        self.loaded.insert(CodeId(self.last_code), code.clone());
        (CodeId(self.last_code), code)
    }

    /// Gives back the code object and the kernels that went with it.
    pub fn unload(&mut self, id: CodeId) -> Option<(Arc<Code>, Vec<Arc<Kernel>>)> {
        let code = self.loaded.remove(&id)?;
        code.unloaded.store(true, Relaxed);
        let kernels = code.kernels.iter().filter_map(|key| self.kernels.remove(key)).collect();
        Some((code, kernels))
    }

    pub fn ids(&self) -> Vec<CodeId> {
        self.loaded.keys().copied().collect()
    }

    pub fn on(&self, gpu: GpuId) -> Vec<Arc<Code>> {
        self.loaded.values().filter(|code| code.record.gpu == u32::from(gpu.0)).cloned().collect()
    }

    pub fn find(&self, key: KernelKey) -> Option<&Arc<Kernel>> {
        self.kernels.get(&key)
    }

    /// The kernel that is being dispatched. One that no code object explains gets a stand-in.
    pub fn dispatched(&mut self, key: KernelKey) -> Arc<Kernel> {
        let known = self.find(key).cloned();
        let kernel =
            known.unwrap_or_else(|| self.add(key, format!("kernel_at_{:#x}", key.0 & !63), None));
        if let Some(code) = &kernel.code {
            code.used.store(true, Relaxed);
        }
        kernel
    }

    fn add(&mut self, key: KernelKey, name: String, code: Option<Arc<Code>>) -> Arc<Kernel> {
        self.last_kernel += 1;
        let kernel = Arc::new(Kernel { serial: KernelSerial(self.last_kernel), name, code });
        self.kernels.insert(key, kernel.clone());
        kernel
    }
}
