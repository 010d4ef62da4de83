//! `wavetap counters`: lists what `record --counters` takes.

use std::io::{self, Write};

use wavetap_api::hw::Target;
use wavetap_api::hw::counters::{Counter, Figure};

use crate::exit::{Exit, say};

#[derive(clap::Args)]
pub struct Args {
    /// Such as gfx90a [default: the first GPU here, or else gfx942]
    target: Option<Target>,
}

pub fn run(Args { target }: Args) -> anyhow::Result<Exit> {
    let target = target.or_else(wavetap_api::doctor::first_target).unwrap_or_else(|| {
        say("no GPU here can be counted; these are gfx942's, which --sim simulates");
        Target::GFX942
    });
    let width = Counter::all(target).map(|counter| counter.name.len()).max().unwrap_or(0);
    let mut out = io::stdout().lock();

    writeln!(out, "Figures of {target}, each derived from the counters beneath it:")?;
    for figure in Figure::all(target) {
        let mut inputs: Vec<_> = figure.inputs().collect();
        inputs.sort_unstable();
        inputs.dedup();
        writeln!(out, "  {:width$}  {}, in {}", figure.name, figure.description, figure.unit)?;
        writeln!(out, "  {:width$}    {}", "", inputs.join(", "))?;
    }
    let counters: Vec<_> = Counter::all(target).collect();
    for counters in counters.chunk_by(|a, b| a.block == b.block) {
        let block = counters[0].block;
        let slots = block.layout(target).map_or(0, |layout| layout.slots.len());
        writeln!(out, "\n{block} counters, at most {slots} in one run:")?;
        for counter in counters {
            writeln!(out, "  {:width$}  {}", counter.name, counter.description)?;
        }
    }
    Ok(Exit::DONE)
}
