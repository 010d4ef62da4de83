//! The scheduler's tests: a search of small programs, and what the search does not look at.

mod candidates;
mod rig;
mod search;
mod selection;
mod times;
mod turns;
