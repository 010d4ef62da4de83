//! `wavetap counters`: lists what `record --counters` takes.

use std::io::{self, Write};

use anyhow::ensure;
use wavetap_api::hw::Target;
use wavetap_api::hw::counters::{ALL, Counter, CounterSets, Figure};

use crate::exit::{Exit, say};

/// The width to which the names without a description are wrapped.
const LINE: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Such as gfx90a [default: the first GPU here, or else gfx942]
    target: Option<Target>,

    /// Only those with this text in their name or description, each with its formula or event
    #[arg(long, value_name = "TEXT")]
    find: Option<String>,
}

pub fn run(Args { target, find }: Args) -> anyhow::Result<Exit> {
    let target = target.or_else(wavetap_api::doctor::first_target).unwrap_or_else(|| {
        say("no GPU here can be counted; these are gfx942's, which --sim simulates");
        Target::GFX942
    });
    let out = &mut io::stdout().lock();
    match find {
        Some(text) => write_matches(out, target, &text)?,
        None => write_all(out, target)?,
    }
    Ok(Exit::DONE)
}

fn write_all(out: &mut impl Write, target: Target) -> anyhow::Result<()> {
    let figures: Vec<_> = Figure::all(target).collect();
    for figures in figures.chunk_by(|a, b| a.topic == b.topic) {
        writeln!(out, "Figures: {}", figures[0].topic)?;
        let width = figures.iter().map(|figure| figure.name.len()).max().unwrap_or(0);
        for figure in figures {
            writeln!(out, "  {:width$}  {}", figure.name, describe(figure))?;
        }
        writeln!(out)?;
    }
    let counters: Vec<_> = Counter::all(target).collect();
    for counters in counters.chunk_by(|a, b| a.block == b.block) {
        let block = counters[0].block;
        let slots = block.layout(target).map_or(0, |layout| layout.slots.len());
        writeln!(out, "{block} counters, at most {slots} in one dispatch:")?;
        let (others, described): (Vec<&Counter>, Vec<_>) =
            counters.iter().partition(|counter| counter.description.is_empty());
        let width = described.iter().map(|counter| counter.name.len()).max().unwrap_or(0);
        for counter in described {
            writeln!(out, "  {:width$}  {}", counter.name, counter.description)?;
        }
        let mut line = String::new();
        for counter in others {
            if line.len() + 2 + counter.name.len() > LINE {
                writeln!(out, "{}", std::mem::take(&mut line))?;
            }
            line += &format!("  {}", counter.name);
        }
        writeln!(out, "{line}{}", if line.is_empty() { "" } else { "\n" })?;
    }
    let sets = CounterSets::new(target, [ALL])?.sets.len();
    writeln!(out, "{target} has {} figures and {} counters.", figures.len(), counters.len())?;
    writeln!(out, "Start with `--counters all`, which takes {sets} dispatches of each kernel.")?;
    writeln!(out, "`wavetap counters --find TEXT` searches them, and shows formulas.")?;
    Ok(())
}

fn write_matches(out: &mut impl Write, target: Target, text: &str) -> anyhow::Result<()> {
    let wanted = text.to_lowercase();
    let wanted = wanted.trim().trim_end_matches("_sum");
    let matches = |texts: &[&str]| texts.iter().any(|text| text.to_lowercase().contains(wanted));
    let figures: Vec<_> =
        Figure::all(target).filter(|it| matches(&[it.name, it.description, it.topic])).collect();
    let counters: Vec<_> =
        Counter::all(target).filter(|it| matches(&[it.name, it.description])).collect();
    ensure!(
        figures.len() + counters.len() > 0,
        "no counter or figure of {target} has {text:?} in its name or description"
    );
    for figure in figures {
        writeln!(out, "{}  {}\n    = {}", figure.name, describe(&figure), figure.formula)?;
    }
    for Counter { name, description, block, number, .. } in counters {
        let line = format!("{name}  {description}");
        writeln!(out, "{}\n    event {number} of {block}", line.trim_end())?;
    }
    Ok(())
}

fn describe(figure: &Figure) -> String {
    match figure.unit {
        "" => figure.description.to_owned(),
        unit => format!("{} [{unit}]", figure.description),
    }
}
