//! The shared library that `wavetap record` injects: the recording half of `include/wavetap.h`,
//! and the entry points of a ROCr tool.
//!
//! Both live in one library so that a process has one state. The Rust items are public for
//! `wavetap-capi-full`, which adds the other half.

#![allow(non_camel_case_types, reason = "the header is generated from these names")]

mod api;
mod error;
mod for_rust;
mod handles;
mod marshal;
mod process;
mod roctx;
mod roctx_lookup;
mod termination;
mod tool;
mod trigger;

pub use error::{Error, answer, call_back, wavetap_status};
pub use handles::Handles;
pub use marshal::{c_text, place, read_sized, read_text, write_sized};
pub use process::Process;
pub use tool::is_first_copy;
