//! `cargo xtask calibrate`: the simulator beside each measurement in the corpus's `hardware/` folder.

mod banks;
mod copy;
mod edits;
mod figures;
mod launch;
mod published;
mod rig;
mod table;
mod timing;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use crate::launch::Size;

#[derive(Parser)]
#[command(bin_name = "cargo xtask calibrate", about)]
struct Args {
    /// The tables to print. The default is all of them.
    groups: Vec<Group>,
    /// The GPU on which the large launches run.
    #[arg(long, value_enum, default_value_t = Size::Full)]
    size: Size,
    /// Only the launches and edits whose names hold this text.
    #[arg(long, default_value = "")]
    only: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum Group {
    /// The launches of timing.csv.
    Launches,
    /// The variants of one kernel in edits.csv. Assembling them needs the Debian root.
    Edits,
    /// Published latencies, bandwidths and matrix passes.
    Published,
    /// The lanes that conflict in LDS.
    Banks,
    /// The counters of a copy.
    Copy,
}

fn main() -> Result<()> {
    let Args { mut groups, size, only } = Args::parse();
    let corpus = wavetap_testkit::corpus_folder().context(
        "there are no measurements; WAVETAP_CORPUS names the folder that holds hardware/",
    )?;
    if groups.is_empty() {
        groups = Group::value_variants().to_vec();
    }
    for group in groups {
        let tables = match group {
            Group::Launches => vec![timing::launches(&corpus, size, &only)?],
            Group::Edits => vec![timing::edits(&corpus, size, &only)?],
            Group::Banks => vec![banks::table(&corpus)?],
            Group::Copy => vec![copy::table(&corpus)?],
            Group::Published => published::tables(&corpus)?,
        };
        for table in tables {
            println!("{table}");
        }
    }
    Ok(())
}
