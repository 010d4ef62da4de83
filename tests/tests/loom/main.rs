//! Interleavings of the shipped session on simulated GPUs. `cargo xtask loom` runs these.

#![cfg(loom)]

mod explore;
mod filter;
mod publish;
mod registration;
mod running;
mod windows;
