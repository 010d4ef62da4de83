//! The flat profile of PC sampling.

use std::collections::BTreeMap;
use std::io;

use serde::Serialize;
use wavetap_analysis::{
    FlatProfile, Grouped, Hits, KernelKey, Location, Overview, Percent, Ranking, SampledKernel,
    plural, short_source,
};
use wavetap_capture::Shortfall;

use crate::table::{Cell, Table};
use crate::{Error, Reader};
use crate::{Format, Page, Verdict};

const SHOWN_INSTRUCTIONS: usize = 20;
const SHOWN_LINES: usize = 8;

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    if reader.options.dispatch.is_some() {
        return Err(Error::Unsuitable(
            "samples are kept by instruction and not by dispatch; use `kernel`, or record with `dispatch`",
        ));
    }
    let mut profile = FlatProfile::default();
    let mut overview = reader.analyze::<Error>(|analyzer, capture, _| {
        analyzer.begin(capture).add_samples(&mut profile);
        Ok(())
    })?;
    if !profile.was_sampled {
        overview.explain_absence("PC samples", "`samples`");
    }
    let kernels = profile.kernels();
    match page.format {
        Format::Text => {
            for kernel in &kernels {
                text(page, kernel, &profile, &overview)?;
                line_table(kernel, page.top.unwrap_or(SHOWN_LINES)).write_block(page.out)?;
            }
            totals(page, &profile, &overview)?;
            page.footer(&overview.shortfalls)?;
        }
        Format::Csv => Body::new(&profile, &overview).csv().write_csv(page.out)?,
        Format::Json => page.json(Verdict::of(&overview), Body::new(&profile, &overview))?,
    }
    Ok(overview.shortfalls)
}

/// A kernel's heading, its totals and its most sampled instructions.
pub fn text<'a>(
    page: &mut Page,
    kernel: &SampledKernel<'a>,
    profile: &FlatProfile,
    overview: &Overview,
) -> io::Result<()> {
    page.heading(&kernel.kernel, overview)?;
    writeln!(page.out, "  {}\n", sentence(kernel, profile))?;
    let mut table = Table::new(&[
        "share",
        "samples",
        "lanes",
        "masks",
        "mostly",
        "address",
        "instruction",
        "source",
    ]);
    for &(location, hits) in kernel.instructions.iter().take(page.top.unwrap_or(SHOWN_INSTRUCTIONS))
    {
        let place = SampledInstruction::new(location);
        let mostly =
            activities(hits).into_iter().next().map_or(Cell::Empty, |(name, _)| Cell::Text(name));
        let address = place.vaddr.map_or(Cell::Empty, Cell::Address);
        let masks =
            hits.active_lanes().map_or(Cell::Empty, |_| Cell::Count(hits.exec_masks.len() as u64));
        let rest = [masks, mostly, address];
        let texts = [Cell::Text(place.text), Cell::Text(short_source(&place.source))];
        table.push([&cells(kernel, hits)[..], &rest, &texts].concat());
    }
    table.write_block(page.out)
}

/// A kernel's share of the samples, its active lanes, and what its waves were doing.
pub fn sentence(kernel: &SampledKernel, profile: &FlatProfile) -> String {
    let total = &kernel.total;
    let share = |part: u64, whole: u64| Percent(part as f64 / whole.max(1) as f64);
    let doing = activities(total).into_iter().take(4);
    let doing: Vec<_> =
        doing.map(|(name, count)| format!("{name} {}", share(count, total.samples))).collect();
    let lanes =
        total.active_lanes().map(|lanes| format!(", with {lanes:.1} lanes active on average"));
    let lanes = lanes.unwrap_or_default();
    format!(
        "{}, {} of all{lanes}{}{}.",
        plural(total.samples, "sample"),
        share(total.samples, profile.valid),
        if doing.is_empty() { "" } else { ": " },
        doing.join(", ").replace(char::is_control, " ")
    )
}

pub fn totals(page: &mut Page, profile: &FlatProfile, overview: &Overview) -> io::Result<()> {
    if let Some(Ranking { input, highest, others }) = profile.slowest() {
        let (name, highest, others) =
            (overview.label(input), plural(highest, "sample"), Grouped(others));
        writeln!(
            page.out,
            "The slowest is {name}, with {highest} against {others} for the others."
        )?;
    }
    let [valid, invalid, lost] = [profile.valid, profile.invalid, profile.lost].map(Grouped);
    match profile.was_sampled {
        true => writeln!(page.out, "Samples: {valid} valid, {invalid} invalid, {lost} lost"),
        false => Ok(()),
    }
}

fn line_table<'a>(kernel: &SampledKernel<'a>, top: usize) -> Table<'static> {
    let mut table = Table::new(&["share", "samples", "lanes", "line"]);
    for (source, hits) in kernel.lines().iter().take(top) {
        table.push([&cells(kernel, hits)[..], &[Cell::Text(short_source(source))]].concat());
    }
    table
}

fn cells(kernel: &SampledKernel, hits: &Hits) -> [Cell; 3] {
    let share = hits.samples as f64 / kernel.total.samples.max(1) as f64;
    [
        Cell::Fraction(share),
        Cell::Count(hits.samples),
        hits.active_lanes().map_or(Cell::Empty, Cell::Mean),
    ]
}

/// Issuing and each reason for not issuing, the most frequent first.
fn activities(hits: &Hits) -> Vec<(String, u64)> {
    let issued = hits.issued.values().copied().reduce(u64::saturating_add);
    let stalled = hits.stalled.iter().map(|(reason, &count)| (reason.clone(), count));
    let mut all: Vec<_> =
        issued.map(|count| ("issued".to_owned(), count)).into_iter().chain(stalled).collect();
    all.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    all
}

#[derive(Serialize)]
pub struct Body {
    valid: u64,
    invalid: u64,
    lost: u64,
    /// Of several inputs, the one with the most samples.
    slowest: Option<String>,
    kernels: Vec<Entry<Start>>,
    lines: Vec<Entry<Line>>,
    instructions: Vec<Entry<SampledInstruction>>,
}

#[derive(Serialize)]
struct Entry<Where> {
    #[serde(flatten)]
    kernel: KernelKey,
    #[serde(flatten)]
    place: Where,
    samples: u64,
    /// A viewer folder has no masks.
    active_lanes: Option<f64>,
    /// Only for an instruction. Masks are hexadecimal, since JavaScript rounds large numbers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    exec_masks: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    issued: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    stalled: BTreeMap<String, u64>,
}

/// rocprofv3's CSV has no addresses.
#[derive(Serialize)]
struct Start {
    code_object: Option<u64>,
    vaddr: Option<u64>,
}

#[derive(Serialize)]
struct Line {
    source: String,
}

#[derive(Serialize)]
struct SampledInstruction {
    code_object: Option<u64>,
    vaddr: Option<u64>,
    text: String,
    source: String,
}

impl Body {
    pub fn new(profile: &FlatProfile, overview: &Overview) -> Self {
        let FlatProfile { valid, invalid, lost, .. } = *profile;
        let (kernels, lines, instructions) = Default::default();
        let slowest = profile.slowest().map(|slowest| overview.label(slowest.input));
        let mut body = Self { valid, invalid, lost, slowest, kernels, lines, instructions };
        for kernel in profile.kernels() {
            let key = kernel.kernel.key();
            body.kernels.push(Entry::new(
                &key,
                Start::new(kernel.kernel.start.as_ref()),
                &kernel.total,
            ));
            let lines = kernel.lines().into_iter();
            body.lines.extend(lines.map(|(source, hits)| Entry::new(&key, Line { source }, &hits)));
            body.instructions.extend(kernel.instructions.iter().map(|&(location, hits)| Entry {
                exec_masks:
                    hits.exec_masks.iter().map(|(mask, &n)| (format!("{mask:#x}"), n)).collect(),
                ..Entry::new(&key, SampledInstruction::new(location), hits)
            }));
        }
        body
    }

    fn csv(&self) -> Table<'static> {
        let mut table =
            Table::new(&["kernel", "vaddr", "text", "source", "samples", "active_lanes", "id"]);
        for Entry { kernel, place, samples, active_lanes, .. } in &self.instructions {
            let [name, text, source] = [&kernel.name, &place.text, &place.source].map(Cell::text);
            let vaddr = place.vaddr.map_or(Cell::Empty, Cell::Address);
            table.push([
                name,
                vaddr,
                text,
                source,
                Cell::Count(*samples),
                active_lanes.map_or(Cell::Empty, Cell::Mean),
                Cell::kernel_id(kernel.id),
            ]);
        }
        table
    }
}

impl<Where> Entry<Where> {
    fn new(kernel: &KernelKey, place: Where, hits: &Hits) -> Self {
        Self {
            kernel: kernel.clone(),
            place,
            samples: hits.samples,
            active_lanes: hits.active_lanes(),
            exec_masks: BTreeMap::new(),
            issued: hits.issued.clone(),
            stalled: hits.stalled.clone(),
        }
    }
}

impl Start {
    fn new(location: Option<&Location>) -> Self {
        let known = location.filter(|location| location.image.has_addresses());
        Self { code_object: known.map(|at| at.image.id()), vaddr: known.map(|at| at.vaddr) }
    }
}

impl SampledInstruction {
    fn new(location: &Location) -> Self {
        let Start { code_object, vaddr } = Start::new(Some(location));
        let crate::InstructionJson { text, source, .. } = crate::InstructionJson::new(location);
        Self { code_object, vaddr, text, source }
    }
}
