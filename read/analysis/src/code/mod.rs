//! The code that ran, joined by content across GPUs, processes and captures.

mod image;
mod kernel;
mod library;
mod memory;
mod op;

pub use image::{CodeError, Image, Location};
pub use kernel::{Kernel, KernelKey};
pub(crate) use library::Library;
pub use op::{ClassGroup, Op};
pub use wavetap_isa::Class;
