//! A kernel's listing, loops, waits and samples, as the page reads them.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;
use wavetap_analysis::{FlatProfile, Grouped, Image, Loop, Overview, Percent, SampledKernel};
use wavetap_analysis::{Summary, Totals, Wait, plural, short_source};

use super::Sites;
use crate::listing::{self, Line};
use crate::source_files;

/// The source files that the listings name, numbered.
#[derive(Default)]
pub struct SourceFiles {
    /// Each with the first code that named it.
    paths: Vec<(String, Arc<Image>)>,
    numbers: HashMap<String, usize>,
}

#[derive(Serialize)]
pub struct Kernel {
    name: String,
    /// Its cycles, or its samples.
    cost: u64,
    sampled: bool,
    /// The names of the counts of each line.
    columns: &'static [&'static str],
    sentences: Vec<String>,
    lines: Vec<Row>,
    loops: Vec<LoopRow>,
    waits: Vec<WaitRow>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Row {
    Label(String),
    /// Site, cost, counts, and the file and line of each frame.
    Instruction(usize, u64, Vec<u64>, Vec<(usize, u32)>),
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
    let lines = listing::lines(std::slice::from_ref(profile)).into_iter();
    Kernel {
        name: profile.kernel.name(),
        cost: profile.cycles(),
        sampled: false,
        columns: &["hits", "latency", "stall", "idle"],
        sentences: summary.sentences(overview),
        lines: lines.map(|line| row(line, sites, files)).collect(),
        loops: outline.loops.iter().map(|found| loop_row(found, sites)).collect(),
        waits: waits
            .iter()
            .filter(|wait| wait.stall > 0)
            .map(|wait| wait_row(wait, sites))
            .collect(),
    }
}

/// Lists the instructions that were sampled, by address.
pub fn describe_samples(
    sampled: SampledKernel,
    profile: &FlatProfile,
    sites: &mut Sites,
    files: &mut SourceFiles,
) -> Kernel {
    let SampledKernel { kernel, total, mut instructions } = sampled;
    instructions.sort_by_key(|(location, _)| (location.image.id(), location.vaddr));
    let columns = &["samples", "lanes", "issued", "stalled"];
    let columns = &columns[..if profile.is_stochastic { 4 } else { 2 }];
    let lines = instructions.into_iter().map(|(location, hits)| {
        let [issued, stalled] = [&hits.issued, &hits.stalled].map(|counts| counts.values().sum());
        let counts = [hits.samples, hits.active_lanes().round() as u64, issued, stalled];
        let (counts, frames) =
            (counts[..columns.len()].to_vec(), files.frames(&location.image, &location.source()));
        Row::Instruction(sites.number(location), hits.samples, counts, frames)
    });
    let [valid, invalid, lost] = [profile.valid, profile.invalid, profile.lost].map(Grouped);
    let mut sentences = vec![format!(
        "{} of {valid}, with {:.1} lanes active on average; {invalid} were invalid and {lost} lost.",
        plural(total.samples, "sample"),
        total.active_lanes()
    )];
    sentences.extend(total.stalled.iter().map(|(reason, &count)| {
        format!("Not issuing, {reason}: {}.", Percent(count as f64 / total.samples.max(1) as f64))
    }));
    let (name, lines, loops, waits) = (kernel.name(), lines.collect(), Vec::new(), Vec::new());
    Kernel { name, cost: total.samples, sampled: true, columns, sentences, lines, loops, waits }
}

fn row(line: Line, sites: &mut Sites, files: &mut SourceFiles) -> Row {
    let Line { location, text, source, totals, is_label } = line;
    if is_label {
        return Row::Label(if source.is_empty() { text } else { format!("; {source}") });
    }
    let Totals { hits, latency, stall, idle } = totals;
    let counts = if hits > 0 { vec![hits, latency, stall, idle] } else { Vec::new() };
    Row::Instruction(
        sites.number(&location),
        latency.saturating_add(idle),
        counts,
        files.frames(&location.image, &source),
    )
}

fn loop_row(found: &Loop, sites: &mut Sites) -> LoopRow {
    LoopRow {
        site: sites.number(&found.start),
        end: found.end,
        depth: found.depth,
        source: short_source(&found.source()),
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
    fn frames(&mut self, image: &Arc<Image>, source: &str) -> Vec<(usize, u32)> {
        source_files::frames(source).map(|(path, line)| (self.number(image, path), line)).collect()
    }

    fn number(&mut self, image: &Arc<Image>, path: &str) -> usize {
        *self.numbers.entry(path.to_owned()).or_insert_with(|| {
            self.paths.push((path.to_owned(), image.clone()));
            self.paths.len() - 1
        })
    }

    /// Each path, with its text if that can be had.
    pub fn contents(&self) -> Vec<(&str, Option<String>)> {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into();
        let files = self.paths.iter().map(|(path, image)| (path, source_files::read(image, path)));
        files.map(|(path, bytes)| (&**path, bytes.map(text))).collect()
    }
}
