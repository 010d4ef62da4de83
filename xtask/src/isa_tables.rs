//! `cargo xtask isa-tables`: derives the instruction tables from the toolchain's LLVM.

use anyhow::Result;

use crate::process::{cargo, run};

/// The generator is a package of its own so that it can be optimised: it makes millions of probes.
pub fn generate(filters: &[String]) -> Result<()> {
    run(cargo("run --release --package wavetap-isa-generator --").args(filters))
}
