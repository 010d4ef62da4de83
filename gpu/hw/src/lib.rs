//! GPU facts: targets, registers, and PM4 and AQL builders. Everything here is a pure function.
//!
//! Names are AMD's, so that they can be found in AMD's headers. The streams are judged against
//! those of AMD's aqlprofile library.

#![forbid(unsafe_code)]

pub mod aql;
pub mod chip;
pub mod copy;
pub mod counters;
pub mod pm4;
pub mod reg;
pub mod sample;
pub mod save;
mod target;
pub mod trace;
mod units;

pub use target::{Target, Topology, UnknownTarget};
pub use units::{CuBitmap, MaskEntry, Units};
pub use wavetap_isa::Generation;
