//! The kinds of advice.

use serde::{Serialize, Serializer};

/// A kind of mistake. In JSON it is its [`name`](Self::name).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    BankConflict,
    Uncoalesced,
    NarrowAccess,
    Scratch,
    LoadUsedEarly,
    LowOccupancy,
    FewWorkgroups,
    Divergence,
    BarrierImbalance,
    SlowMath,
    HazardNops,
    AtomicContention,
    StoreDrain,
}

impl Kind {
    /// The name on which scripts may depend.
    pub fn name(self) -> &'static str {
        self.name_and_title().0
    }

    /// The mistake in a few words.
    pub fn title(self) -> &'static str {
        self.name_and_title().1
    }

    fn name_and_title(self) -> (&'static str, &'static str) {
        match self {
            Self::BankConflict => ("bank-conflict", "Bank conflicts in LDS"),
            Self::Uncoalesced => ("uncoalesced", "Uncoalesced accesses"),
            Self::NarrowAccess => ("narrow-access", "Narrow accesses"),
            Self::Scratch => ("scratch", "Variables in scratch memory"),
            Self::LoadUsedEarly => ("load-used-early", "Loads waited for too early"),
            Self::LowOccupancy => ("low-occupancy", "Too few waves to hide waits"),
            Self::FewWorkgroups => ("few-workgroups", "Too few workgroups for the GPU"),
            Self::Divergence => ("divergence", "Divergent lanes"),
            Self::BarrierImbalance => ("barrier-imbalance", "Uneven work before a barrier"),
            Self::SlowMath => ("slow-math", "Slow arithmetic"),
            Self::HazardNops => ("hazard-nops", "Pauses between dependent instructions"),
            Self::AtomicContention => ("atomic-contention", "Atomics on the same address"),
            Self::StoreDrain => ("store-drain", "Waiting for stores to finish"),
        }
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
