//! `wavetap record` on unmodified ROCr and HIP over the simulated driver.
//!
//! `docs/internals/scenarios.md` says which failure each test stands for.

mod accesses;
mod advice;
mod backlog;
mod code;
mod counters;
mod data;
mod doctor;
mod faults;
mod life;
mod machines;
mod namesakes;
mod output;
mod own_files;
mod page;
mod privacy;
mod programs;
mod queues;
mod rig;
mod run_id;
mod samples;
mod scheduling;
mod services;
mod signals;
mod small_grids;
mod table;
mod targets;
mod times;
mod triggers;
mod variants;
