//! The library that frontends link, installed as `libwavetap.so`.
//!
//! It holds all of the library that `wavetap record` injects, and adds decoding and the simulator.
//! A frontend in Rust that is to be the runtime's tool itself can depend on this crate and call
//! [`profiler`]. Any other needs only `wavetap-api`.

#![allow(non_camel_case_types, reason = "the header is generated from these names")]
#![allow(clippy::missing_safety_doc, reason = "the header's opening states the one contract")]

mod environment;
mod results;
mod simulation;
mod views;

use wavetap::Process;
pub use wavetap_api::*;

/// The profiler of this process, which records on the real runtime.
///
/// The runtime finds its tools among shared libraries only, so this crate must be part of one
/// that is loaded before `hsa_init`.
pub fn profiler() -> Result<Profiler, wavetap::Error> {
    if !wavetap::is_first_copy() {
        return Ok(Profiler::of_tool_library()?);
    }
    let process = Process::get()?;
    process.check_in_time()?;
    Ok(process.profiler.clone())
}
