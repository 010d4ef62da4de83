//! Judges sizes and text against the Rust toolchain's LLVM.

mod classes;
mod departures;
mod flow;
mod judge;
mod random;
mod real_code;
mod unknown;
