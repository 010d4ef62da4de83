//! AMD's libraries and other people's programs, unmodified, on ROCm 7 over the simulated GPU.
//!
//! Each workload must pass its own check under `wavetap run` and under `wavetap record`, and its
//! report must be complete. The ignored tests take long, so only `cargo xtask soak` runs them.
//! `docs/support.md` has the table.

mod blas;
mod launches;
mod libraries;
mod llama;
mod triton;
mod workload;
