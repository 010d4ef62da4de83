//! A simulated AMD GPU. It is given the same bytes as hardware, and knows nothing of who sent them.
//!
//! A [`Gpu`] reaches memory and the driver through a [`Host`]. [`Machine`] is a host with no
//! threads, on which everything follows from the seed:
//!
//! ```
//! use wavetap_hw::aql::Packet;
//! use wavetap_sim_gpu::{Config, Machine, Progress};
//!
//! let mut machine = Machine::new(&Config::default(), 1);
//! let queue = machine.create_queue(0)?;
//! let done = machine.create_signal(1)?;
//! machine.submit(queue, Packet::barrier(0).with_completion_signal(done))?;
//! assert_eq!(machine.run(), Progress::Idle);
//! assert_eq!(machine.signal(done)?, 0);
//! # Ok::<(), wavetap_sim_gpu::Error>(())
//! ```

#![forbid(unsafe_code)]

mod clock;
mod compute;
mod config;
mod counters;
mod fault;
mod gpu;
mod host;
mod instruments;
mod journal;
mod machine;
mod processor;
mod random;
mod sampler;
mod shape;
pub mod signal;
mod trace;

pub use compute::{SaveArea, SaveError};
pub use config::{Config, REALTIME_HZ};
pub use counters::modelled_counters;
pub use fault::{Fault, Faults, UnknownFault};
pub use gpu::{Gpu, Progress};
pub use host::{Host, MemoryView};
pub use journal::{Entry, Event, Executed, Journal, QueueError, Violation, WaveRecord};
pub use machine::{Error, Kernel, LoadedCode, Machine, Marker, Queue, Samples, SavedWaves};
pub use processor::{CopyRing, QueueId, Ring};
pub use sampler::{Sample, Sampling, sampling_offers};
pub use shape::{Shape, UnitPosition};
pub use wavetap_sim_wave::{FaultCause, Memory, MemoryFault, PRIVATE_APERTURE, SHARED_APERTURE};
