//! The command processor: AQL queues, the PM4 streams that they point to, and registers.

mod blit;
mod copy;
mod queue;
mod registers;
mod stream;

use serde::{Deserialize, Serialize};
use wavetap_sim_wave::{Exception, LaunchError};

pub(crate) use self::copy::CopyQueue;
pub use self::copy::CopyRing;
pub(crate) use self::queue::Queue;
pub(crate) use self::registers::Registers;
use crate::{FaultCause, MemoryFault, QueueError};

/// Names a queue within its GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct QueueId(pub u32);

/// Where an AQL queue lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ring {
    pub base: u64,
    /// How many packets it holds: at least one.
    pub slots: u64,
    /// The address of its `amd_queue_t`.
    pub descriptor: u64,
}

impl Ring {
    /// The offset of `read_dispatch_id` in the descriptor.
    pub const READ_INDEX: u64 = 128;
    pub(crate) const PROPERTIES: u64 = 180;
    /// The property that has packets stamp their signals.
    pub(crate) const PROFILING: u32 = 1 << 3;

    /// The address of packet number `index`.
    pub(crate) fn slot(&self, index: u64) -> u64 {
        self.base + index % self.slots * 64
    }
}

/// Why work cannot go on.
#[derive(Clone, Debug)]
pub(crate) enum Halt {
    Wedge,
    Fault(MemoryFault),
    Error(QueueError),
}

impl From<MemoryFault> for Halt {
    fn from(fault: MemoryFault) -> Self {
        match fault.cause {
            FaultCause::Aperture | FaultCause::Misaligned => {
                QueueError::Aperture { address: fault.address }.into()
            }
            _ => Self::Fault(fault),
        }
    }
}

impl From<QueueError> for Halt {
    fn from(error: QueueError) -> Self {
        Self::Error(error)
    }
}

impl From<LaunchError> for Halt {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::Memory(fault) => fault.into(),
            LaunchError::WorkgroupSize(_) => QueueError::Dimensions.into(),
            LaunchError::LdsSize { .. } => QueueError::LdsSize.into(),
        }
    }
}

impl From<Exception> for Halt {
    fn from(exception: Exception) -> Self {
        match exception {
            Exception::Memory { fault, .. } => fault.into(),
            Exception::Trap { id } => QueueError::Trap { id }.into(),
            Exception::Illegal { word } => QueueError::IllegalInstruction { word }.into(),
            Exception::Unsupported { name } => QueueError::Unsupported { name: name.into() }.into(),
        }
    }
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn unsupported(name: String) -> Halt {
    QueueError::Unsupported { name }.into()
}
