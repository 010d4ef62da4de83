//! One module for each command, with its `Args` and `run(Args) -> anyhow::Result<Exit>`.

pub mod check;
pub mod counters;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod export;
pub mod manual;
pub mod merge;
pub mod record;
pub mod report;
pub mod run;
