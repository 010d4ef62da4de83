//! What the decoder's tests and benchmarks share: generated traces with a record of what ran, and
//! a client for any library with AMD's decoder ABI.

mod client;
pub mod generate;
mod listing;
mod transcript;

pub use client::Library;
pub use listing::Listing;
pub use rocprof_trace_decoder::abi;
pub use transcript::{Record, Transcript, WaveRecord};
pub use wavetap_decode::Generation;
