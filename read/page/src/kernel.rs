//! A kernel's listing, loops, waits and samples, as the page reads them.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Serialize;
use wavetap_analysis::{FlatProfile, Grouped, Image, Loop, Overview, Percent, SampledKernel};
use wavetap_analysis::{Summary, Totals, Wait, plural, short_source};

use super::Sites;
use wavetap_export::listing::{self, Line};
use wavetap_export::traces::kernel_label;
use wavetap_export::{Disclosure, source_files};

/// The source files that the listings name, numbered.
pub struct SourceFiles<'a> {
    disclosure: &'a mut Disclosure,
    files: Vec<SourceFile>,
    /// By path and checksum, since two builds may have seen different text at one path.
    numbers: HashMap<(String, Option<[u8; 16]>), usize>,
}

struct SourceFile {
    path: String,
    /// The first code that named it.
    image: Arc<Image>,
    /// Whether an instruction from it was traced or sampled.
    ran: bool,
}

#[derive(Serialize)]
pub struct Kernel {
    #[serde(flatten)]
    names: Names,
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
struct Names {
    /// Short, with what tells it from other kernels of its name.
    title: String,
    /// Whole.
    name: String,
    /// What the timelines call it.
    label: String,
}

impl Names {
    fn of(kernel: &wavetap_analysis::Kernel, overview: &Overview) -> Self {
        let key = kernel.key();
        Self { title: overview.titles.title(&key), label: kernel_label(&key), name: key.name }
    }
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
        names: Names::of(&profile.kernel, overview),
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
    overview: &Overview,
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
        let (counts, frames) = (
            counts[..columns.len()].to_vec(),
            files.frames(&location.image, &location.source(), true),
        );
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
    Kernel {
        names: Names::of(&kernel, overview),
        cost: total.samples,
        sampled: true,
        columns,
        sentences,
        lines: lines.collect(),
        loops: Vec::new(),
        waits: Vec::new(),
    }
}

fn row(line: Line, sites: &mut Sites, files: &mut SourceFiles) -> Row {
    let Line { location, text, source, totals, is_label } = line;
    if is_label {
        return Row::Label(if source.is_empty() {
            text
        } else {
            format!("; {}", wavetap_codeobj::shorten(&source))
        });
    }
    let Totals { hits, latency, stall, idle } = totals;
    let counts = if hits > 0 { vec![hits, latency, stall, idle] } else { Vec::new() };
    Row::Instruction(
        sites.number(&location),
        latency.saturating_add(idle),
        counts,
        files.frames(&location.image, &source, hits > 0),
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

impl<'a> SourceFiles<'a> {
    pub fn new(disclosure: &'a mut Disclosure) -> Self {
        Self { disclosure, files: Vec::new(), numbers: HashMap::new() }
    }

    fn frames(&mut self, image: &Arc<Image>, source: &str, ran: bool) -> Vec<(usize, u32)> {
        let mut frames = Vec::new();
        for (path, line) in source_files::frames(source) {
            let number = self.number(image, path);
            self.files[number].ran |= ran;
            frames.push((number, line));
        }
        frames
    }

    fn number(&mut self, image: &Arc<Image>, path: &str) -> usize {
        let checksum = self.disclosure.sources.checksum(image, path);
        *self.numbers.entry((path.to_owned(), checksum)).or_insert_with(|| {
            self.files.push(SourceFile { path: path.to_owned(), image: image.clone(), ran: false });
            self.files.len() - 1
        })
    }

    /// Each file's name, its text if that is to be shown, and a remark on the text.
    pub fn contents(self) -> Vec<(String, Option<String>, &'static str)> {
        let mut contents = Vec::new();
        for SourceFile { path, image, ran } in self.files {
            let name = self.disclosure.path(&path);
            if ran {
                let (text, state) = self.disclosure.sources.read(&image, &path);
                let text = text.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                contents.push((name, text, state.remark().unwrap_or_default()));
            } else {
                contents.push((name, None, "no instruction from this file ran"));
            }
        }
        contents
    }
}
