//! The account of a kernel's wave time: every cycle under one named cost.

mod booking;
mod kind;
mod place;

pub use kind::CostKind;
pub use place::CostPlace;

use crate::{Hidden, Location, Profile, Wait};

/// What one kernel's waves did with their time.
#[derive(Clone, Debug)]
pub struct Account {
    /// Wave time, which the costs add up to.
    pub cycles: u64,
    /// The largest first.
    pub costs: Vec<Cost>,
}

/// The cycles of one kind.
#[derive(Clone, Debug)]
pub struct Cost {
    pub kind: CostKind,
    pub cycles: u64,
    /// Those of them in which the same SIMD worked for another wave.
    pub hidden: u64,
    /// The largest first. They add up to `cycles`, unless the cost belongs to no instruction.
    pub charges: Vec<Charge>,
}

/// One instruction's part of a [`Cost`].
#[derive(Clone, Debug)]
pub struct Charge {
    /// The instruction that caused it. For a wait, that is the access that was waited for.
    pub location: Location,
    /// The instruction at which the wave stood.
    pub stood_at: Location,
    pub cycles: u64,
    pub hidden: u64,
}

impl Account {
    /// All three come from the same traces. With an empty `hidden`, no cycle counts as hidden.
    pub fn new(profile: &Profile, waits: &[Wait], hidden: &Hidden) -> Self {
        Self { cycles: profile.cycles(), costs: booking::costs(profile, waits, hidden) }
    }

    pub fn cost(&self, kind: CostKind) -> Option<&Cost> {
        self.costs.iter().find(|cost| cost.kind == kind)
    }

    pub fn cycles_of(&self, kind: CostKind) -> u64 {
        self.cost(kind).map_or(0, |cost| cost.cycles)
    }

    pub fn charges(&self) -> impl Iterator<Item = (CostKind, &Charge)> {
        self.costs.iter().flat_map(|cost| cost.charges.iter().map(|charge| (cost.kind, charge)))
    }

    /// The cost with the most cycles that no other wave hid.
    pub fn most_exposed(&self) -> Option<&Cost> {
        self.costs.iter().rev().max_by_key(|cost| cost.exposed())
    }
}

impl Cost {
    /// The cycles that no other wave hid.
    pub fn exposed(&self) -> u64 {
        self.cycles - self.hidden
    }

    /// The hidden part of it, as a fraction.
    pub fn hidden_share(&self) -> f64 {
        self.hidden as f64 / self.cycles.max(1) as f64
    }
}

impl Charge {
    /// The cycles that no other wave hid.
    pub fn exposed(&self) -> u64 {
        self.cycles - self.hidden
    }
}
