//! The shared library: the C ABI of `include/wavetap.h`, and the entry points of a ROCr tool.
//!
//! Both live in one library so that a process has one state.

mod api;
mod error;
mod process;
mod roctx;
mod tool;
mod trigger;
