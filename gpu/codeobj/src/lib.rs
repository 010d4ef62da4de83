//! AMD GPU code objects: kernels, metadata and source lines.
//!
//! ```
//! use wavetap_codeobj::{CodeObject, demangle};
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../backends/sim/kernels/matmul.hsaco");
//! let elf = std::fs::read(path)?;
//! let object = CodeObject::parse(&elf)?;
//! assert_eq!(object.target(), Some("gfx942"));
//!
//! let lines = object.source_lines();
//! for kernel in object.kernels() {
//!     println!("{} at {}", demangle(&kernel.name), lines.at(kernel.vaddr));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod bundle;
mod compressed;
mod data;
mod descriptor;
mod elf;
mod excerpt;
mod folders;
mod id;
mod lines;
mod metadata;
mod names;
mod pipeline;
mod reach;
mod target;

pub use bundle::{Embedded, find_code_objects};
pub use descriptor::Descriptor;
pub use elf::{CodeObject, Function, Segment, Text};
pub use excerpt::{Excerpt, Patch};
pub use folders::hide_folders;
pub use id::KernelId;
pub use lines::{Frame, Source, SourceLines};
pub use metadata::{Argument, KernelMetadata};
pub use names::{KernelPattern, PatternError, demangle, short_name, shorten, shorten_all};
pub use pipeline::Pipeline;
pub use target::set_target;

/// Why bytes could not be read as a code object.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a valid 64-bit ELF file: {0}")]
    Elf(#[from] object::Error),
    #[error("it is an ELF file for machine {machine}, not for an AMD GPU")]
    NotAmdGpu { machine: u16 },
    #[error("one of its segments lies outside the file")]
    Segment,
    #[error("its offload bundle at byte {offset} is cut short or damaged")]
    Bundle { offset: usize },
    #[error(
        "its offload bundle is compressed in an unknown way (version {version}, method {method}); \
         unpack it with `clang-offload-bundler --unbundle`"
    )]
    Compression { version: u64, method: u64 },
    #[error(
        "its compressed offload bundles come to more than {} GiB; \
         take out one GPU's code with `clang-offload-bundler --unbundle`",
        compressed::MAX_BYTES >> 30
    )]
    TooLarge,
    #[error("it holds no AMD GPU code")]
    NoCode,
}
