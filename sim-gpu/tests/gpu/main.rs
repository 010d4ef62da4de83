//! The simulated GPU on the threadless machine.

mod queues;
mod replay;
mod rig;
mod rules;
mod trace;
