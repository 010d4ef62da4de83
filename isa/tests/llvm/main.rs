//! Judges sizes and text against the Rust toolchain's LLVM.

mod departures;
mod judge;
mod random;
mod real_code;
mod unknown;
