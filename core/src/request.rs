//! What a client can ask for.

use crate::GpuSet;

/// What a context does while it is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub service: Service,
    pub scope: Scope,
    pub gpus: GpuSet,
}

impl Request {
    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        self.service.excludes(other.service) && !self.gpus.intersection(other.gpus).is_empty()
    }
}

/// A piece of profiling hardware. Each GPU has one of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Service {
    Trace,
    Counters,
    Sampling,
}

impl Service {
    pub const ALL: [Self; 3] = [Self::Trace, Self::Counters, Self::Sampling];

    /// Whether the two may never run together on one GPU.
    ///
    /// Stopping counters restores clock gating, which can hang an MI200 or MI300 that is sampling.
    pub fn excludes(self, other: Self) -> bool {
        use Service::{Counters, Sampling};
        self == other || matches!((self, other), (Counters, Sampling) | (Sampling, Counters))
    }
}

/// When a started context's hardware runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// From start to stop, whatever the GPU does.
    Device,
    /// Around single dispatches, each during its turn on the GPU.
    Dispatch,
}
