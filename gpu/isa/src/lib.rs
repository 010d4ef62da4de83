//! AMD GPU instructions: decode, classify and print.
//!
//! ```
//! use wavetap_isa::{Arch, Flow};
//!
//! let arch = Arch::from_name("gfx942").unwrap();
//! let code = [0xfe, 0xff, 0x85, 0xbf];
//! let instruction = arch.decode(&code).unwrap();
//! assert_eq!(instruction.size(), 4);
//! assert_eq!(instruction.mnemonic(), "s_cbranch_scc1");
//! assert_eq!(instruction.flow(), Flow::Branch);
//! assert_eq!(instruction.branch_target(0x100), Some(0xfc));
//! assert_eq!(instruction.to_string(), "s_cbranch_scc1 65534");
//! ```

#![forbid(unsafe_code)]

mod arch;
mod arithmetic;
mod encoding;
mod instruction;
mod number;
mod operation;
#[doc(hidden)]
pub mod syntax;
mod table;

pub use arch::{Arch, Generation, Processor};
pub use arithmetic::{Arithmetic, FloatOperation, Precision};
pub use encoding::{Encoding, Extension};
pub use instruction::Instruction;
pub use number::parse_integer;
pub use operation::{Class, Flow, Operation, Path, Transfer};
