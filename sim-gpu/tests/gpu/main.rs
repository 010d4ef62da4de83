//! The simulated GPU on the threadless machine.

mod accesses;
mod counters;
mod queues;
mod replay;
mod rig;
mod rules;
mod sampling;
mod saving;
mod threads;
mod trace;
