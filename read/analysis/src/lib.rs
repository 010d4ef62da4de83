//! Answers from a capture: where the cycles went.
//!
//! An [`Analyzer`] decodes the traces of one or more captures into a [`Measure`], such as
//! [`Hotspots`], [`Loops`] or [`Waits`]. Measures can be paired, and then share one decode. None
//! keeps timelines, so memory follows the size of the code and not that of the trace.
//!
//! ```no_run
//! use wavetap_analysis::{Analyzer, Hotspots, Options};
//! use wavetap_capture::Capture;
//!
//! let (mut analyzer, mut hotspots) = (Analyzer::new(Options::default()), Hotspots::default());
//! analyzer.run(&Capture::open("run.wavetap")?, &mut hotspots);
//! println!("the capture is {}", analyzer.finish().status());
//! for profile in hotspots.finish() {
//!     println!("{}: {} cycles", profile.kernel.name(), profile.cycles());
//! }
//! # Ok::<(), wavetap_capture::OpenError>(())
//! ```

#![forbid(unsafe_code)]

mod accesses;
mod account;
pub mod advice;
mod code;
mod counters;
mod coverage;
pub mod diff;
pub mod fault;
mod histogram;
mod hotspots;
mod kernel_ranking;
mod launches;
mod lines;
mod loops;
mod matrix;
mod occupancy;
mod overview;
mod presence;
mod reader;
mod repeats;
mod residency;
mod run;
mod samples;
mod source_map;
mod spent;
mod spills;
mod summary;
mod text;
mod times;
mod titles;
mod units;
mod waits;
mod waves;

pub use accesses::{Access, Accesses};
pub use account::{Account, Charge, Cost, CostKind, CostPlace};
pub use code::{Class, ClassGroup, CodeError, Image, Kernel, KernelKey, Location, Op};
pub use counters::{Amount, CountedKernel, CounterSummary, Counters, Reading, Value};
pub use counters::{BusyUnits, Level, Operations, Prefixed, Roof, Roofline, TimedBy};
pub use counters::{SetDispatches, Source, Workload};
pub use coverage::{Coverage, Traced};
pub use histogram::{Histogram, Spread};
pub use hotspots::{Hotspots, Listed, Profile, Row};
pub use kernel_ranking::{KernelRanking, RankedBy, RankedKernel};
pub use launches::{ByLaunch, LaunchShape};
pub use lines::LineCost;
pub use loops::{Loop, Loops, Outline, SimdUse, Split};
pub use occupancy::{Limit, Occupancy, OccupancyCause, Resources};
pub use overview::{Overview, Ranking, TraceReport};
pub use reader::{ReadError, Reader};
pub use residency::{Residencies, Residency, Tail};
pub use run::{
    Analyzer, Engine, Measure, Options, RunningSums, SiteTable, Slot, StatusOnly, Visit, WaveCounts,
};
pub use samples::{FlatProfile, Hits, SampledKernel};
pub use source_map::{NotAMove, SourceMove};
pub use spent::{Spent, Unplaced};
pub use spills::Spills;
pub use summary::{Limiter, Summaries, Summary, WavesOnly};
pub use text::{Grouped, Percent, plural, short_source};
pub use times::{Durations, KernelTime, KernelTimes, Nanoseconds};
pub use titles::Titles;
pub use units::{Unit, Units};
pub use waits::{Barrier, Barriers, Cause, Hidden, Straggler, Uneven, Wait, Waits};
pub use waits::{COUNTERS, Effect, effect};
pub use waves::{WaveRow, Waves};
pub use wavetap_codeobj::{KernelId, KernelPattern, shorten_all};
pub use wavetap_decode::Totals;
pub use wavetap_hw::trace::accesses::{AccessTotals, Space};
pub use wavetap_import::{ImportError, Prefer, open_input};
