//! LLVM's C interface.

use std::error::Error;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs, io, ptr};

use crate::Code;

type Pointer = *mut c_void;
type Text = *const c_char;
type Create = unsafe extern "C" fn(Text, Text, Text, Pointer, c_int, Pointer, Pointer) -> Pointer;
type Disassemble = unsafe extern "C" fn(Pointer, *const u8, u64, u64, *mut u8, usize) -> usize;

pub struct Library {
    create: Create,
    disassemble: Disassemble,
    version: u32,
    _loaded: libloading::Library,
}

/// A disassembler context. It lives until its process ends.
pub struct Context {
    library: &'static Library,
    handle: Pointer,
}

impl Library {
    pub fn get() -> io::Result<&'static Self> {
        static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
        let loaded = LIBRARY.get_or_init(|| Self::load().map_err(|error| error.to_string()));
        loaded.as_ref().map_err(|error| io::Error::other(format!("cannot load LLVM: {error}")))
    }

    pub fn version(&self) -> u32 {
        self.version
    }

    fn load() -> Result<Self, Box<dyn Error>> {
        // SAFETY: the file is the toolchain's LLVM, and the types are those of its llvm-c headers.
        unsafe {
            let loaded = libloading::Library::new(locate()?)?;
            for part in ["TargetInfo", "TargetMC", "Disassembler"] {
                let name = format!("LLVMInitializeAMDGPU{part}");
                loaded.get::<unsafe extern "C" fn()>(name.as_bytes())?();
            }
            type Version = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
            let mut version = 0;
            loaded.get::<Version>(b"LLVMGetVersion")?(&mut version, &mut 0, &mut 0);
            Ok(Self {
                create: *loaded.get(b"LLVMCreateDisasmCPUFeatures")?,
                disassemble: *loaded.get(b"LLVMDisasmInstruction")?,
                version,
                _loaded: loaded,
            })
        }
    }
}

impl Context {
    pub fn new(library: &'static Library, target: &CStr, features: &CStr) -> Option<Self> {
        let (triple, null) = (c"amdgcn-amd-amdhsa".as_ptr(), ptr::null_mut());
        // SAFETY: the strings are terminated, and the callbacks and their data may be null.
        let handle = unsafe {
            (library.create)(triple, target.as_ptr(), features.as_ptr(), null, 0, null, null)
        };
        (!handle.is_null()).then_some(Self { library, handle })
    }

    /// Returns the instruction's size, or 0, and leaves its text in `text`, terminated.
    pub fn disassemble(&mut self, code: &Code, text: &mut [u8]) -> usize {
        let (length, call) = (code.len() as u64, self.library.disassemble);
        // SAFETY: the handle is live, and each buffer is passed with its own length.
        unsafe { call(self.handle, code.as_ptr(), length, 0, text.as_mut_ptr(), text.len()) }
    }
}

fn locate() -> Result<PathBuf, Box<dyn Error>> {
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let sysroot = Command::new(rustc).args(["--print", "sysroot"]).output()?.stdout;
    let folder = Path::new(str::from_utf8(&sysroot)?.trim()).join("lib");
    let library = fs::read_dir(&folder)?
        .flatten()
        .find(|entry| entry.file_name().to_string_lossy().starts_with("libLLVM.so."));
    Ok(library.ok_or(format!("no libLLVM.so.* in {}", folder.display()))?.path())
}
