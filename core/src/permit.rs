//! The proof that hardware may be programmed.

use crate::ids::Serial;
use crate::{Generation, GpuId, Service};

/// Permission to take one [`Action`] on one service of one GPU.
///
/// Holding one proves that queues were interposed in the runtime's [`Generation`]. That runtime's
/// shutdown does not finish until the permit's [`Ticket`] is answered or its GPU has faulted, and
/// once shutdown has begun the only permits made are for stopping and reading.
#[derive(Debug)] // Not `Clone`: each permit is used once.
#[must_use = "the core waits for this permit's outcome"]
pub struct Permit(Ticket);

impl Permit {
    pub(crate) fn new(ticket: Ticket) -> Self {
        Self(ticket)
    }

    /// What to quote when reporting how the action ended.
    pub fn ticket(&self) -> Ticket {
        self.0
    }

    pub fn action(&self) -> Action {
        self.0.action
    }

    pub fn gpu(&self) -> GpuId {
        self.0.gpu
    }

    pub fn service(&self) -> Service {
        self.0.service
    }

    pub fn generation(&self) -> Generation {
        self.0.generation
    }
}

/// Names the action of one [`Permit`], and allows nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub gpu: GpuId,
    pub service: Service,
    pub action: Action,
    pub generation: Generation,
    pub(crate) serial: Serial,
}

/// What is done to a service's hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Start,
    /// Tell running hardware something, such as where a code object was loaded.
    Update,
    Stop,
    /// Fetch the results of stopped hardware.
    Read,
}
