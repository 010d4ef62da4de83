//! The Rust toolchain's LLVM disassembler, for the instruction tables and their tests.
//!
//! LLVM crashes on some encodings, so it runs in a child process and a crash costs one answer.

mod library;
mod worker;

use std::ffi::CString;
use std::io;

use library::Library;
use worker::Worker;

/// The release whose spelling the instruction tables follow.
pub const VERSION: u32 = 22;

/// The bytes that LLVM is given for each answer: enough for any instruction.
pub type Code = [u8; 20];

/// What LLVM made of the start of some code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    pub size: usize,
    pub text: String,
}

/// LLVM's disassembler for one target.
pub struct Disassembler {
    library: &'static Library,
    target: CString,
    features: CString,
    worker: Option<Worker>,
}

impl Disassembler {
    /// `features` are as for `-mattr`, such as `+wavefrontsize64`.
    ///
    /// # Errors
    ///
    /// If the toolchain has no shared LLVM with the AMDGPU target.
    pub fn new(target: &str, features: &str) -> io::Result<Self> {
        let (target, features) = (CString::new(target)?, CString::new(features)?);
        Ok(Self { library: Library::get()?, target, features, worker: None })
    }

    /// LLVM's major version.
    pub fn version(&self) -> u32 {
        self.library.version()
    }

    /// One answer for each of `codes`: `None` where LLVM refuses it, flags an operand as invalid,
    /// or crashes.
    pub fn disassemble(&mut self, codes: &[Code]) -> io::Result<Vec<Option<Answer>>> {
        let mut answers = Vec::with_capacity(codes.len());
        while answers.len() < codes.len() {
            let mut worker = match self.worker.take() {
                Some(worker) => worker,
                None => Worker::start(self.library, &self.target, &self.features)?,
            };
            let survived = worker.ask(&codes[answers.len()..], &mut answers)?;
            if survived {
                self.worker = Some(worker);
            } else {
                answers.push(None);
            }
        }
        Ok(answers)
    }
}
