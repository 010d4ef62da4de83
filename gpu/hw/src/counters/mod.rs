//! Performance counters: their names, the figures derived from them, and the streams that start,
//! read and stop them. The names are data, in `counters.txt` and `figures.txt`.
//!
//! ```
//! use wavetap_hw::counters::Selection;
//! use wavetap_hw::{Target, Topology};
//!
//! let gpu = Topology {
//!     target: Target::GFX942,
//!     xcc_count: 8,
//!     se_count: 32,
//!     sa_per_se: 1,
//!     cu_count: 304,
//!     timestamp_hz: 100_000_000,
//! };
//! let selection = Selection::new(gpu.target, ["SQ_WAVES", "L2CacheHit"])?;
//! let plan = selection.plan(gpu, None)?;
//! let streams = [plan.start(), plan.read(0x10_0000_0000), plan.stop()];
//! let output = vec![0; plan.output_size() as usize];
//! assert_eq!(selection.totals(&plan, &output), [("SQ_WAVES", 0), ("TCC_HIT", 0), ("TCC_MISS", 0)]);
//! # Ok::<(), wavetap_hw::counters::Refusal>(())
//! ```

mod block;
mod catalog;
mod figure;
mod formula;
mod plan;
mod selection;
mod sets;
mod streams;

pub use block::{Block, Layout, Scope, Slot};
pub use catalog::{Counter, Input, Reduction, counts_packed_once};
pub use figure::Figure;
pub use formula::{Formula, FormulaError};
pub use plan::{Accumulate, Event, Plan};
pub use selection::Selection;
pub use sets::{ALL, CounterSets, WITNESSES};
pub use streams::count_this_queue;

use crate::Target;

/// Why a GPU cannot count what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("no counter was named")]
    Nothing,
    #[error("there is no counter {name:?}{}",
        suggestion.map(|name| format!(" (did you mean {name}?)")).unwrap_or_default())]
    UnknownName { name: String, suggestion: Option<&'static str> },
    #[error("{name} is not available on {target}")]
    NotOnTarget { name: String, target: Target },
    /// Each of `passes` fits, and together they hold all that was asked.
    #[error("these counters need {} passes: {}", passes.len(),
        passes.iter().map(|pass| pass.join(",")).collect::<Vec<_>>().join(" then "))]
    SeveralPasses { passes: Vec<Vec<String>> },
    #[error("a trace can hold only SQ counters, and {0} is not one")]
    NotInTrace(&'static str),
    #[error("{target} has no {block} block that can be read")]
    NoSuchBlock { block: Block, target: Target },
    #[error("the {block} block has {count} instances, and so no instance {instance}")]
    NoSuchInstance { block: Block, instance: u32, count: u32 },
    #[error("the {block} block has no event {number}")]
    NoSuchEvent { block: Block, number: u32 },
    #[error("the {block} block counts at most {slots} events at a time")]
    TooMany { block: Block, slots: usize },
    #[error("all instances of the {0} block must count the same events")]
    InstancesDiffer(Block),
    #[error("the {block} block of {target} cannot accumulate")]
    CannotAccumulate { block: Block, target: Target },
}
