//! What the core and the scheduler promise.

/// A promise of the core, or from `QueuesAreLetGo` on, of the scheduler. DESIGN.md states each in full.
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
    ForkedChildIsInert,
    RefusalsChangeNothing,
    RequestsAreAnswered,
    StatesTellTheTruth,
    NoStartIsForgotten,
    WorkEnds,
    ExitIsReachable,

    QueuesAreLetGo,
    SignalsAreDeliveredOnce,
    OneAnswerEach,
    AnswerComesFirst,
    VerdictsAreTrue,
    SignalsAreGivenBack,
    HoldingIsBounded,
    SignalsKeepTheirOrder,
    OneTimeEach,
}

pub(crate) type Checked = Result<(), Invariant>;

pub(crate) fn require(holds: bool, invariant: Invariant) -> Checked {
    holds.then_some(()).ok_or(invariant)
}
