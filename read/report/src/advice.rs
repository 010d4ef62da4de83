//! What to change in each kernel, and the most that it could gain.

use std::io;

use serde::Serialize;
use wavetap_analysis::advice::{Advice, Certainty, Kind, Witnesses, advise};
use wavetap_analysis::{
    Counters, FlatProfile, KernelKey, KernelTimes, Location, Summaries, Summary,
};
use wavetap_capture::Shortfall;

use crate::summary::Findings;
use crate::table::{Cell, Printable, Table};
use crate::{Error, Format, InstructionJson, Page, Reader, Verdict};

/// How many pieces of advice a kernel's summary has.
const IN_SUMMARY: usize = 3;
const SHOWN_RELATED: usize = 3;

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let mut measures = (Summaries::default(), Counters::default());
    let (mut samples, mut times) = (FlatProfile::default(), KernelTimes::default());
    let mut overview = reader.with_accesses().analyze::<Error>(|analyzer, capture, _| {
        let (_, counters) = &mut measures;
        let mut visit = analyzer.begin(capture);
        visit.add_samples(&mut samples).add_counts(counters);
        visit.add_traces(&mut measures);
        visit.add_times(&mut times);
        Ok(())
    })?;
    overview.require_instructions();
    let (summaries, counters) = measures;
    let found = Findings::new(overview, summaries, samples, counters, &times);
    match page.format {
        Format::Text => text(page, &found)?,
        Format::Csv => Body::new(&found).csv().write_csv(page.out)?,
        Format::Json => page.json(Verdict::of(&found.overview), Body::new(&found))?,
    }
    Ok(found.overview.shortfalls)
}

/// The advice for all kernels, the largest gain first.
#[derive(Serialize)]
pub struct Body {
    advice: Vec<Item>,
}

/// One piece of advice, in JSON.
#[derive(Serialize)]
pub struct Item {
    #[serde(flatten)]
    kernel: KernelKey,
    kind: Kind,
    title: &'static str,
    certainty: Certainty,
    #[serde(flatten)]
    place: InstructionJson,
    related: Vec<InstructionJson>,
    evidence: String,
    fix: String,
    fix_hip: &'static str,
    fix_triton: &'static str,
    settle: Option<&'static str>,
    gain: f64,
}

impl Body {
    pub fn new(found: &Findings) -> Self {
        let mut advice = Vec::new();
        for summary in &found.summaries {
            advice.extend(of(summary, found).into_iter().map(|it| Item::new(summary, it)));
        }
        advice.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        Self { advice }
    }

    fn csv(&self) -> Table<'static> {
        let mut table = Table::new(&[
            "kernel",
            "kind",
            "certainty",
            "gain",
            "vaddr",
            "text",
            "source",
            "evidence",
            "fix",
            "settle",
            "id",
        ]);
        for item in &self.advice {
            table.push([
                Cell::text(&item.kernel.name),
                Cell::text(item.kind.name()),
                Cell::text(if item.certainty == Certainty::Shown { "shown" } else { "suspected" }),
                Cell::Fraction(item.gain),
                Cell::Address(item.place.vaddr),
                Cell::text(&item.place.text),
                Cell::text(&item.place.source),
                Cell::text(&item.evidence),
                Cell::text(&item.fix),
                item.settle.map_or(Cell::Empty, Cell::text),
                Cell::kernel_id(item.kernel.id),
            ]);
        }
        table
    }
}

impl Item {
    fn new(summary: &Summary, advice: Advice) -> Self {
        let Advice { kind, certainty, location, related, evidence, fix, settle, gain } = advice;
        Self {
            kernel: summary.profile.kernel.key(),
            kind,
            title: kind.title(),
            certainty,
            place: InstructionJson::new(&location),
            related: related.iter().map(InstructionJson::new).collect(),
            // A script that shows only the evidence must not pass a suspicion off as a fact.
            evidence: match settle {
                Some(settle) => format!("Suspected: {evidence} {settle}"),
                None => evidence,
            },
            fix: format!("In HIP: {} In Triton: {}", fix.hip, fix.triton),
            fix_hip: fix.hip,
            fix_triton: fix.triton,
            settle,
            gain,
        }
    }

    /// The first few for one kernel's summary.
    pub(crate) fn first_of(summary: &Summary, found: &Findings) -> Vec<Self> {
        of(summary, found).into_iter().take(IN_SUMMARY).map(|it| Self::new(summary, it)).collect()
    }
}

fn of(summary: &Summary, found: &Findings) -> Vec<Advice> {
    let key = summary.profile.kernel.key();
    let in_table = || found.counters.of(&found.overview.titles.namesake_in_table(&key)?);
    let witnesses = Witnesses {
        counters: found.counters.of(&key).or_else(in_table),
        samples: &found.samples,
        accesses: &found.overview.accesses,
    };
    advise(summary, witnesses)
}

fn text(page: &mut Page, found: &Findings) -> io::Result<()> {
    for summary in &found.summaries {
        page.heading(&summary.profile.kernel, &found.overview)?;
        let all = of(summary, found);
        if all.is_empty() {
            writeln!(page.out, "  No known mistake was found. {}\n", summary.verdict())?;
        }
        let top = page.top.unwrap_or(usize::MAX);
        for (rank, advice) in all.iter().enumerate().take(top) {
            write_whole(page, summary, rank + 1, advice)?;
        }
        if all.len() > top {
            writeln!(page.out, "  and {} more\n", all.len() - top)?;
        }
    }
    page.footer(&found.overview.shortfalls)
}

/// The first few of a kernel's advice, each with its place and its evidence.
pub(crate) fn write_in_summary(
    page: &mut Page,
    summary: &Summary,
    found: &Findings,
) -> io::Result<()> {
    let all = of(summary, found);
    if all.is_empty() {
        return Ok(());
    }
    writeln!(
        page.out,
        "  What to change (the advice view has the evidence, and fixes for Triton):"
    )?;
    for (rank, advice) in all.iter().enumerate().take(IN_SUMMARY) {
        let place = place(summary, &advice.location);
        writeln!(page.out, "  {}. {}, at {}", rank + 1, headline(advice), Printable(&place))?;
        writeln!(page.out, "     {}", advice.fix.hip)?;
        if let Some(settle) = advice.settle {
            writeln!(page.out, "     {}", (page.spell_settings)(settle))?;
        }
    }
    writeln!(page.out)
}

fn write_whole(page: &mut Page, summary: &Summary, rank: usize, advice: &Advice) -> io::Result<()> {
    writeln!(page.out, "  {rank}. {}", headline(advice))?;
    let related = advice.related.iter().take(SHOWN_RELATED).map(|location| ("", location));
    for (label, location) in [("Where", &advice.location)].into_iter().chain(related) {
        write_labelled(page, label, &place(summary, location))?;
    }
    write_labelled(page, "Evidence", &advice.evidence)?;
    if let Some(settle) = advice.settle {
        write_labelled(page, "To settle", &(page.spell_settings)(settle))?;
    }
    write_labelled(page, "In HIP", advice.fix.hip)?;
    write_labelled(page, "In Triton", advice.fix.triton)?;
    writeln!(page.out)
}

fn headline(advice: &Advice) -> String {
    let doubt = if advice.certainty == Certainty::Suspected { ", suspected" } else { "" };
    // A bound is rounded up, and no fix takes all of a kernel's time.
    let percent = (advice.gain * 100.0).ceil().min(99.0);
    format!("{} ({}{doubt}): at most {percent}% to gain", advice.kind.title(), advice.kind.name())
}

fn place(summary: &Summary, location: &Location) -> String {
    let name = location.op().map_or("the instruction", |op| op.mnemonic());
    let instruction = format!("{name} at {:#x}", location.vaddr);
    match summary.profile.kernel.place(location) {
        place if place.is_empty() => instruction,
        place => format!("{place} ({instruction})"),
    }
}

fn write_labelled(page: &mut Page, label: &str, text: &str) -> io::Result<()> {
    writeln!(page.out, "     {label:<11}{}", Printable(text))
}
