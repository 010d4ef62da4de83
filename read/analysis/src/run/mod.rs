//! Takes the traces of a capture through the decoder and into a [`Measure`].

mod analyzer;
mod batch;
mod cuts;
mod engine;
mod locate;
mod measure;
mod process;
mod replay;
mod visit;
mod witness;

pub use analyzer::{Analyzer, Options};
pub(crate) use batch::Decoded;
pub use engine::{Engine, Slot};
pub use measure::{Measure, SiteTable, StatusOnly};
pub use visit::Visit;
pub use witness::Tally;
use witness::Testimony;
