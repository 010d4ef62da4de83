//! The `isa-tables` and `sweep` tasks, which set our instruction tables against LLVM.
//!
//! Each is a package of its own so that it can be optimised: it asks about millions of encodings.

use anyhow::Result;

use crate::process::{Forwarded, optimised_tool, run};

pub fn generate(filters: &[String]) -> Result<()> {
    run(optimised_tool("wavetap-isa-generator")?.args(filters))
}

pub fn sweep(forwarded: Forwarded) -> Result<()> {
    run(optimised_tool("wavetap-sweep")?.args(forwarded.arguments))
}
