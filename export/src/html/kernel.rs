//! A kernel's listing, loops and waits, as the page reads them.

use std::collections::HashMap;

use serde::Serialize;
use wavetap_analysis::{Loop, Overview, Sources, Summary, Wait, short_source};

use super::Sites;
use crate::listing::{self, Line};
use crate::source_files;

/// The source files that the listings name, numbered.
#[derive(Default)]
pub struct SourceFiles {
    paths: Vec<String>,
    numbers: HashMap<String, usize>,
}

#[derive(Serialize)]
pub struct Kernel {
    name: String,
    cycles: u64,
    sentences: Vec<String>,
    lines: Vec<Row>,
    loops: Vec<LoopRow>,
    waits: Vec<WaitRow>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Row {
    Label(String),
    /// Site, hits, latency, stall, idle, and the file and line of each frame.
    Instruction(usize, u64, u64, u64, u64, Vec<(usize, u32)>),
}

#[derive(Serialize)]
struct LoopRow {
    site: usize,
    end: u64,
    depth: u32,
    source: String,
    iterations: u64,
    median: Option<f64>,
    cycles: u64,
    stall: u64,
    matrix: Option<f64>,
}

#[derive(Serialize)]
struct WaitRow {
    site: usize,
    hits: u64,
    stall: u64,
    /// The site and the stall of each cause.
    causes: Vec<(usize, u64)>,
}

pub fn describe(
    summary: &Summary,
    overview: &Overview,
    sites: &mut Sites,
    files: &mut SourceFiles,
) -> Kernel {
    let Summary { profile, outline, waits, .. } = summary;
    let mut sources = Sources::default();
    let lines = listing::lines(std::slice::from_ref(profile)).into_iter();
    Kernel {
        name: profile.kernel.name(),
        cycles: profile.cycles(),
        sentences: summary.sentences(overview, &mut sources),
        lines: lines.map(|line| row(line, sites, files)).collect(),
        loops: outline.loops.iter().map(|found| loop_row(found, sites, &mut sources)).collect(),
        waits: waits
            .iter()
            .filter(|wait| wait.stall > 0)
            .map(|wait| wait_row(wait, sites))
            .collect(),
    }
}

fn row(line: Line, sites: &mut Sites, files: &mut SourceFiles) -> Row {
    let Line { location, text, source, totals, is_label } = line;
    if is_label {
        return Row::Label(if source.is_empty() { text } else { format!("; {source}") });
    }
    let frames = source_files::frames(&source).map(|(path, line)| (files.number(path), line));
    let site = sites.number(&location);
    Row::Instruction(site, totals.hits, totals.latency, totals.stall, totals.idle, frames.collect())
}

fn loop_row<'a>(found: &'a Loop, sites: &mut Sites, sources: &mut Sources<'a>) -> LoopRow {
    LoopRow {
        site: sites.number(&found.start),
        end: found.end,
        depth: found.depth,
        source: short_source(&found.source(sources)),
        iterations: found.iterations,
        median: found.pass_cycles.map(|spread| spread.median),
        cycles: found.split.cycles(),
        stall: found.split.total.stall,
        matrix: (!found.simds.is_empty()).then(|| found.matrix_use()),
    }
}

fn wait_row(wait: &Wait, sites: &mut Sites) -> WaitRow {
    let causes =
        wait.causes.iter().map(|cause| (sites.number(&cause.location), cause.stall)).collect();
    WaitRow { site: sites.number(&wait.location), hits: wait.hits, stall: wait.stall, causes }
}

impl SourceFiles {
    fn number(&mut self, path: &str) -> usize {
        *self.numbers.entry(path.to_owned()).or_insert_with(|| {
            self.paths.push(path.to_owned());
            self.paths.len() - 1
        })
    }

    /// Each path, with its text if this machine has the file.
    pub fn contents(&self) -> Vec<(&str, Option<String>)> {
        let text =
            |path| source_files::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into());
        self.paths.iter().map(|path| (&**path, text(path))).collect()
    }
}
