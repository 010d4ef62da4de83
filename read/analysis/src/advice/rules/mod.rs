//! The rules, one for each kind of advice.
//!
//! A rule looks only at instructions that no earlier rule has explained. Causes therefore come
//! before their symptoms: an uncoalesced load is also a load that a wave waits for, and only the
//! first of these tells its author what to change.

mod atomic_contention;
mod bank_conflict;
mod barrier_imbalance;
mod divergence;
mod few_workgroups;
mod hazard_nops;
mod load_used_early;
mod low_occupancy;
mod narrow_access;
mod scratch;
mod slow_math;
mod store_drain;
mod uncoalesced;

use super::{Evidence, Executed, Finding, Fix, Kind, Saving};

pub const ALL: [fn(&Evidence) -> Option<Finding>; 13] = [
    scratch::find,
    atomic_contention::find,
    bank_conflict::find,
    uncoalesced::find,
    narrow_access::find,
    slow_math::find,
    hazard_nops::find,
    barrier_imbalance::find,
    divergence::find,
    store_drain::find,
    few_workgroups::find,
    low_occupancy::find,
    load_used_early::find,
];
