//! Thread trace: how the buffer is split, the streams that start and stop it, and its read-out.
//!
//! ```
//! use wavetap_hw::trace::{Buffers, Plan, Settings};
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
//! let plan = Plan::new(gpu, Settings { se_mask: 0b101, ..Settings::default() })?;
//! let start = plan.start(Buffers { data: 0x10_0000_0000, control: 0x20_0000_0000 });
//! assert_eq!(plan.traced().count(), 2);
//! assert!(!start.is_empty());
//! # Ok::<(), wavetap_hw::trace::Refusal>(())
//! ```

pub mod accesses;
mod gfx9;
mod plan;
mod rdna;
mod readout;
mod userdata;

pub use plan::{Buffers, Counters, Engine, PAGE, Plan, Refusal, Settings, Unit};
pub use readout::{CONTROL_RECORD, Readout};
pub use userdata::Marker;
