//! Every instruction of each kernel that ran, in the order of the code.

use std::io;

use serde::Serialize;
use wavetap_analysis::{
    FlatProfile, Hits, Hotspots, KernelKey, Location, Op, Overview, Profile, Row, Totals,
    short_source,
};
use wavetap_capture::Shortfall;

use crate::table::{Cell, Table};
use crate::{Error, Reader};
use crate::{Format, InstructionJson, Page, Sums, Verdict};

pub const HEADER: &[&str] =
    &["share", "hits", "latency", "stall", "idle", "samples", "address", "instruction", "source"];

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let (mut hotspots, mut samples) = <(Hotspots, FlatProfile)>::default();
    let mut overview = reader.analyze::<Error>(|analyzer, capture, _| {
        analyzer.begin(capture).add_traces(&mut hotspots).add_samples(&mut samples);
        Ok(())
    })?;
    if overview.trace_count == 0 && samples.was_sampled {
        overview.explain_absence("thread trace", "`trace`");
    }
    overview.require_instructions();
    let profiles = hotspots.finish();
    match page.format {
        Format::Text => text(page, &profiles, &samples, &overview)?,
        Format::Csv => wavetap_export::stats::write_table(
            &mut *page.out,
            &profiles,
            &mut wavetap_export::Disclosure::everything(),
        )?,
        Format::Json => page.json(Verdict::of(&overview), Body::new(profiles.iter(), &samples))?,
    }
    Ok(overview.shortfalls)
}

/// The cells under [`HEADER`]. Those of an instruction that never ran are left blank.
pub fn cells(profile: &Profile, op: Op, location: &Location, hits: Option<&Hits>) -> Vec<Cell> {
    let samples = hits.map_or(Cell::Empty, |hits| Cell::Count(hits.samples));
    let Totals { hits, latency, stall, idle } = profile.totals_at(location);
    let mut cells = vec![Cell::Fraction(profile.share(profile.cycles_at(location)))];
    cells.extend([hits, latency, stall, idle].map(Cell::Count));
    if hits == 0 {
        cells.fill(Cell::Empty);
    }
    cells.extend([
        samples,
        Cell::Address(op.vaddr),
        Cell::text(op),
        Cell::Text(short_source(&location.source())),
    ]);
    cells
}

fn text(
    page: &mut Page,
    profiles: &[Profile],
    samples: &FlatProfile,
    overview: &Overview,
) -> io::Result<()> {
    for profile in profiles {
        let mut table = Table::new(HEADER);
        for listed in Row::functions(&profile.rows) {
            if profile.kernel.function() != Some(listed.function) || !table.is_empty() {
                let mut label = vec![Cell::Empty; 7];
                label.push(Cell::Text(format!("; {}", overview.titles.short_name(&listed.name()))));
                table.push(label);
            }
            for (op, _) in listed.instructions() {
                let location = listed.location(op.vaddr);
                table.push(cells(profile, op, &location, samples.at(&location)));
            }
        }
        page.heading(&profile.kernel, overview)?;
        table.write_block(page.out)?;
    }
    page.footer(&overview.shortfalls)
}

#[derive(Serialize)]
pub struct Body {
    instructions: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    kernel: KernelKey,
    #[serde(flatten)]
    place: InstructionJson,
    #[serde(flatten)]
    sums: Sums,
    /// Of the kernel's wave time.
    share: f64,
    /// The called function or the assembly label that begins here.
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<u64>,
}

impl Body {
    pub fn new<'a>(profiles: impl Iterator<Item = &'a Profile>, samples: &FlatProfile) -> Self {
        let mut instructions = Vec::new();
        for profile in profiles {
            let kernel = profile.kernel.key();
            for listed in Row::functions(&profile.rows) {
                let start = listed.location(listed.function.vaddr);
                let mut function = profile.kernel.callee_at(&start);
                let mut last_label = None;
                for (op, totals) in listed.instructions() {
                    let location = listed.location(op.vaddr);
                    let label = listed.image.label(op.vaddr);
                    let new_label = if label == last_label { None } else { label };
                    last_label = label;
                    let rows = profile.rows_in(listed.image, op.vaddr..op.vaddr.saturating_add(1));
                    instructions.push(Entry {
                        kernel: kernel.clone(),
                        place: InstructionJson {
                            code_object: listed.image.id(),
                            vaddr: op.vaddr,
                            text: op.to_string(),
                            source: location.source(),
                        },
                        sums: totals.into(),
                        share: profile.share(rows.first().map_or(0, Row::cycles)),
                        label: function.take().or(new_label.map(str::to_owned)),
                        samples: samples.count_at(&location),
                    });
                }
            }
        }
        Self { instructions }
    }
}
