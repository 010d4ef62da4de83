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
    /// Whether the hardware runs around single dispatches or frames of the program's.
    pub fn opens_windows(&self) -> bool {
        self.scope == Scope::Dispatch && self.service != Service::Times
    }

    /// Whether two contexts with these requests may not be started at the same time.
    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        // A dispatch can be in one window only, so it could serve only one of two such contexts.
        let both_select = self.opens_windows() && other.opens_windows();
        let share_a_gpu = !self.gpus.intersection(other.gpus).is_empty();
        share_a_gpu && (both_select || self.service.excludes(other.service))
    }
}

/// A kind of recording. It names every unit of a GPU that it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Service {
    Trace,
    Counters,
    Sampling,
    /// A trace that also holds counters.
    CountedTrace,
    /// The time stamps that a GPU gives dispatches. They need no unit, and so no permit.
    Times,
}

impl Service {
    /// All that have a unit.
    pub const ALL: [Self; 4] = [Self::Trace, Self::Counters, Self::Sampling, Self::CountedTrace];

    pub fn uses_trace_unit(self) -> bool {
        matches!(self, Self::Trace | Self::CountedTrace)
    }

    pub fn uses_counters(self) -> bool {
        matches!(self, Self::Counters | Self::CountedTrace)
    }

    /// Whether the two may never run together on one GPU.
    ///
    /// A unit has one user. The counters and the sampler count as one unit, since stopping counters
    /// restores clock gating, which can hang an MI200 or MI300 that is sampling.
    pub fn excludes(self, other: Self) -> bool {
        let counts_or_samples =
            |service: Self| service.uses_counters() || service == Self::Sampling;
        (self.uses_trace_unit() && other.uses_trace_unit())
            || (counts_or_samples(self) && counts_or_samples(other))
    }
}

/// When a started context's hardware runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// From start to stop, whatever the GPU does.
    Device,
    /// Around windows of dispatches, for each of which a scheduler asks.
    Dispatch,
}
