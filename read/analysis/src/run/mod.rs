//! Takes the traces of a capture through the decoder and into a [`Measure`].

mod analyzer;
mod batch;
mod cuts;
mod engine;
mod locate;
mod measure;
mod process;
mod replay;
mod running_sums;
mod visit;
mod visit_times;
mod wave_counter;

pub use analyzer::{Analyzer, Options};
pub(crate) use batch::Decoded;
pub use engine::{Engine, Slot};
pub use measure::{Measure, SiteTable, StatusOnly};
pub(crate) use process::Process;
pub use running_sums::RunningSums;
pub use visit::Visit;
use wave_counter::Testimony;
pub use wave_counter::WaveCounts;
