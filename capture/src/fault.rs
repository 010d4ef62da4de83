//! What was known of the GPUs when the runtime reported a fault.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Blob, Dispatch};

/// One report from the runtime. The saved waves are a separate run of bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fault {
    pub gpu: u32,
    pub cause: FaultCause,
    /// The user switched off messages of this kind.
    pub silenced: bool,
    /// The allocations that hold or flank a memory fault's address.
    pub allocations: Vec<Allocation>,
    /// Those of this GPU, and of others that have a wave at fault.
    pub queues: Vec<SavedQueue>,
    /// The loaded code objects that the waves, dispatches and address lie in.
    pub code_objects: Vec<u64>,
    /// What could not be read, and why.
    pub missing: Vec<String>,
}

/// A [`Fault`] and the bytes that its [`SavedArea`]s point into.
#[derive(Clone, Debug)]
pub struct SavedFault {
    pub fault: Fault,
    pub state: Blob,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum FaultCause {
    /// The driver names the page, not the byte. `reasons` is a `hsa_amd_memory_fault_reason_t`.
    Memory { address: u64, reasons: u32 },
    /// `status` is the `hsa_status_t` that the queue's error callback is given.
    Queue { queue: u64, status: u32 },
    /// The driver reset the GPU, because it hung or else for an uncorrectable memory error.
    Reset { hung: bool },
    /// Written by a later release.
    #[default]
    #[serde(other)]
    Unknown,
}

/// Memory that the program or a library got from the runtime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Allocation {
    pub address: u64,
    pub bytes: u64,
    pub freed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedQueue {
    pub gpu: u32,
    /// As in [`Dispatch::queue`]; 0 for one of the runtime's own.
    pub id: u64,
    /// The address of its ring, which tells the runtime's own queues apart.
    pub ring: u64,
    /// The dispatches that its waves name, and the last that it had reached.
    pub dispatches: Vec<QueuedDispatch>,
    pub areas: Vec<SavedArea>,
    /// The GPU did not tell its waves their ring slot and workgroup.
    pub waves_are_unplaced: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueuedDispatch {
    /// Its place in the ring, if the ring could be read.
    pub slot: Option<u32>,
    /// It is the packet that the queue stopped at.
    pub is_next: bool,
    /// Its id is 0 if that is not known.
    pub dispatch: Dispatch,
}

/// One XCC's part of a context save area.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedArea {
    pub control_stack: Range<usize>,
    pub waves: Range<usize>,
}

/// A [`Fault`] with the length of the data chunk that follows it.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredFault {
    pub fault: Fault,
    pub state_bytes: u64,
}

/// By the bits of `hsa_amd_memory_fault_reason_t`.
const REASONS: [(u32, &str); 7] = [
    (FaultCause::NOT_PRESENT, "the page is not mapped"),
    (FaultCause::READ_ONLY, "the page is read-only"),
    (FaultCause::NO_EXECUTE, "the page is not executable"),
    (1 << 3, "only the host may access the page"),
    (1 << 4, "the memory has an uncorrectable error"),
    (1 << 6, "the GPU's SRAM has an uncorrectable error"),
    (1 << 31, "the GPU hung"),
];

/// By `hsa_status_t`, as ROCr translates the driver's exception codes; and whether it is the
/// packet that is at fault, and not a wave.
const QUEUE_ERRORS: [(u32, &str, bool); 10] = [
    (0x1016, "a kernel trapped or failed an assertion", false),
    (0x2a, "a kernel has an illegal instruction", false),
    (0x29, "a kernel used an address outside every aperture", false),
    (0x100d, "a dispatch has bad dimensions", true),
    (0x1001, "a dispatch has a bad workgroup size", true),
    (0x1003, "a dispatch asks for more LDS than there is", true),
    (0x1010, "a dispatch names no valid kernel", true),
    (0x100f, "a dispatch needs more registers than there are", true),
    (0x1008, "there is not enough scratch memory for a dispatch", true),
    (0x1009, "a packet is malformed", true),
];

impl FaultCause {
    pub const NOT_PRESENT: u32 = 1;
    pub const READ_ONLY: u32 = 1 << 1;
    pub const NO_EXECUTE: u32 = 1 << 2;
    pub const IMPRECISE: u32 = 1 << 5;

    /// Whether the command processor refused a packet, so that no wave of it ever ran.
    pub fn is_refused_packet(&self) -> bool {
        let Self::Queue { status, .. } = *self else { return false };
        QUEUE_ERRORS.iter().any(|&(known, _, of_packet)| known == status && of_packet)
    }

    pub fn reason(&self) -> String {
        match *self {
            Self::Memory { mut reasons, .. } => {
                // The driver flags any refused write as read-only, also where there is no page.
                if reasons & Self::NOT_PRESENT != 0 {
                    reasons &= !Self::READ_ONLY;
                }
                let known = REASONS.iter().filter(|(bit, _)| reasons & bit != 0);
                let texts: Vec<_> = known.map(|&(_, text)| text).collect();
                if texts.is_empty() {
                    "the driver gives no reason".into()
                } else {
                    texts.join(", and ")
                }
            }
            Self::Queue { status, .. } => {
                let known = QUEUE_ERRORS.iter().find(|&&(known, ..)| known == status);
                known.map_or_else(|| format!("HSA status {status:#x}"), |&(_, text, _)| text.into())
            }
            Self::Reset { hung: true } => "it hung".into(),
            Self::Reset { hung: false } => "its memory has an uncorrectable error".into(),
            Self::Unknown => "this release does not know its kind".into(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (gpu, reason) = (self.gpu, self.cause.reason());
        match self.cause {
            FaultCause::Memory { address, reasons } => {
                let at = if reasons & FaultCause::IMPRECISE == 0 { "at" } else { "near" };
                write!(f, "memory fault on GPU {gpu} {at} {address:#x}: {reason}")
            }
            FaultCause::Queue { queue, .. } => {
                write!(f, "error on GPU {gpu}, queue {queue}: {reason}")
            }
            FaultCause::Reset { .. } => write!(f, "reset of GPU {gpu}: {reason}"),
            FaultCause::Unknown => write!(f, "fault on GPU {gpu}: {reason}"),
        }
    }
}
