//! The vector unit.
//!
//! Most instructions are a [`kernel::Kernel`], the arithmetic of one lane, inside a [`VectorAlu`],
//! which fetches and modifies the sources and places the result. `formats` builds the second from
//! an encoding; `ops` finds the first by mnemonic.

mod alu;
mod conversion;
mod cross_lane;
mod dpp;
mod formats;
mod kernel;
mod matrix;
mod ops;
mod source;

pub use alu::{VectorAlu, Workspace};
pub use conversion::Conversion;
pub use cross_lane::CrossLane;
pub use matrix::{Matrices, Matrix, matrix_work};
