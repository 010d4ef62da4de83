//! The scalar unit.

mod alu;
mod control;

pub use alu::ScalarAlu;
pub use control::Control;
