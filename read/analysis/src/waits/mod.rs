//! Why waves stood still: for which memory operation or which other wave, and at what cost.

mod barriers;
mod charges;
mod counters;
mod hidden;

pub use barriers::{Barrier, Barriers, Straggler, Uneven};
pub use charges::{Cause, Wait, Waits};
pub(crate) use counters::Counter;
pub use counters::{COUNTERS, Effect, effect};
pub use hidden::Hidden;
