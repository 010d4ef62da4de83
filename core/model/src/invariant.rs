//! What the core promises.

/// A promise of the core. DESIGN.md states each in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    Order,
    PermitIsCurrent,
    LastRequestWins,
    Alternation,
    Exclusion,
    MemoryOutlivesUse,
    StaleEventsDoNothing,
    FaultedIsFinal,
    TurnsClose,
    ForkedChildIsInert,
    RefusalsChangeNothing,
    RequestsAreAnswered,
    StatesTellTheTruth,
    NoStartIsForgotten,
    WorkEnds,
    ExitIsReachable,
}

pub(crate) type Checked = Result<(), Invariant>;

pub(crate) fn require(holds: bool, invariant: Invariant) -> Checked {
    holds.then_some(()).ok_or(invariant)
}
