//! Unmodified ROCr and HIP on the simulated driver, without wavetap.

mod hip;
mod ordering;
mod rocm7;
mod runtime;
mod services;

use std::path::PathBuf;

use wavetap_sim_gpu::Journal;
use wavetap_testkit::{Simulator, build};

fn barriers() -> PathBuf {
    build::hsa("sim-gpu/kfd/tests/programs/barriers.cpp", &[])
}

fn journal(simulator: &Simulator) -> Journal {
    Journal::parse(&simulator.journal()).unwrap()
}
