//! Each kernel's cost by source line.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;

use serde::Serialize;
use wavetap_analysis::{
    Account, CostKind, FlatProfile, Hidden, Hotspots, Image, Kernel, KernelKey, LineCost, Location,
    Overview, Profile, SampledKernel, Waits,
};
use wavetap_capture::Shortfall;
use wavetap_export::source_files::{SourceFiles, frames};

use crate::table::{Cell, Printable, Table};
use crate::{Error, Format, Page, Reader, Verdict};

const SHOWN_LINES: usize = 20;

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let mut measures = (Hotspots::default(), Waits::default());
    let (mut samples, mut files) = (FlatProfile::default(), SourceFiles::default());
    files.use_map(reader.source_map);
    let mut overview = reader.analyze::<Error>(|analyzer, capture, _| {
        files.note_recording(capture.run.started_ns);
        analyzer.begin(capture).add_traces(&mut measures).add_samples(&mut samples);
        Ok(())
    })?;
    if samples.valid == 0 {
        overview.require_instructions();
    }
    let (hotspots, waits) = measures;
    let profiles = hotspots.finish();
    let accounts: Vec<_> =
        profiles.iter().map(|it| Account::new(it, &waits.of(it), &Hidden::default())).collect();
    let mut body = Body::new(profiles.iter().zip(&accounts), &samples);
    body.read_texts(&mut files);
    match page.format {
        Format::Text => body.text(page, &overview, &files)?,
        Format::Csv => body.csv().write_csv(page.out)?,
        Format::Json => page.json(Verdict::of(&overview), body)?,
    }
    Ok(overview.shortfalls)
}

/// The costliest kernel's lines first, and those of the kernels that were only sampled last.
#[derive(Serialize)]
pub struct Body {
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    key: KernelKey,
    source: String,
    function: Option<String>,
    label: Option<String>,
    /// What the innermost frame of `source` reads, if its file is at hand.
    text: Option<String>,
    /// Of the kernel's wave time, or of its samples if it was not traced.
    share: f64,
    cycles: u64,
    hits: u64,
    waited_for: f64,
    costs: Vec<CostShare>,
    samples: Option<u64>,
    /// Its costliest instruction.
    code_object: Option<u64>,
    vaddr: Option<u64>,
    #[serde(skip)]
    location: Option<Location>,
    #[serde(skip)]
    kernel: Arc<Kernel>,
}

#[derive(Serialize)]
struct CostShare {
    kind: CostKind,
    share: f64,
}

impl Body {
    pub fn new<'a>(
        traced: impl Iterator<Item = (&'a Profile, &'a Account)>,
        samples: &FlatProfile,
    ) -> Self {
        let (mut lines, mut traced_kernels) = (Vec::new(), HashSet::new());
        for (profile, account) in traced {
            traced_kernels.insert(&profile.kernel);
            let (kernel, key) = (Arc::new(profile.kernel.clone()), profile.kernel.key());
            for line in LineCost::all(profile, account, samples) {
                lines.push(Line::new(&kernel, &key, line, profile.cycles(), samples.was_sampled));
            }
        }
        for sampled in samples.kernels() {
            if !traced_kernels.contains(&sampled.kernel) {
                lines.extend(sampled_lines(&sampled));
            }
        }
        Self { lines }
    }

    pub fn read_texts(&mut self, files: &mut SourceFiles) {
        let mut texts = HashMap::<(Arc<Image>, String), Vec<String>>::new();
        for line in &mut self.lines {
            let (Some(location), Some((path, number))) =
                (&line.location, frames(&line.source).next())
            else {
                continue;
            };
            let file =
                texts.entry((location.image.clone(), path.to_owned())).or_insert_with(|| {
                    let (bytes, _) = files.read(&location.image, path);
                    let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
                    text.lines().map(|line| line.trim().replace('\t', " ")).collect()
                });
            line.text = number.checked_sub(1).and_then(|index| file.get(index as usize)).cloned();
        }
    }

    fn text(&self, page: &mut Page, overview: &Overview, files: &SourceFiles) -> io::Result<()> {
        let top = page.top.unwrap_or(SHOWN_LINES);
        for lines in self.lines.chunk_by(|a, b| Arc::ptr_eq(&a.kernel, &b.kernel)) {
            page.heading(&lines[0].kernel, overview)?;
            if lines.iter().all(|line| line.source.is_empty()) {
                writeln!(
                    page.out,
                    "  Its code has no source lines. Build it with -g to get them."
                )?;
            }
            let mut table =
                Table::new(&["share", "waited for", "samples", "largest cost", "line", "text"]);
            let (shown, rest) = lines.split_at(top.min(lines.len()));
            for line in shown {
                table.push(line.cells());
            }
            if !rest.is_empty() {
                let mut cells = vec![Cell::Empty; 4];
                cells[0] = Cell::Fraction(rest.iter().map(|line| line.share).sum());
                cells.push(Cell::Text(format!("{} more", rest.len())));
                table.push(cells);
            }
            table.write_block(page.out)?;
        }
        for (path, state) in files.states().filter(|(_, state)| !state.is_copied()) {
            let why = state.remark().unwrap_or_default();
            writeln!(page.out, "The text of {} is left out: {why}.", Printable(path))?;
        }
        page.footer(&overview.shortfalls)
    }

    fn csv(&self) -> Table<'static> {
        let mut table = Table::new(&[
            "kernel",
            "source",
            "function",
            "label",
            "share",
            "cycles",
            "hits",
            "waited_for",
            "largest_cost",
            "samples",
            "text",
            "id",
        ]);
        let optional = |text: &Option<String>| text.as_ref().map_or(Cell::Empty, Cell::text);
        for line in &self.lines {
            table.push([
                Cell::text(&line.key.name),
                Cell::text(&line.source),
                optional(&line.function),
                optional(&line.label),
                Cell::Fraction(line.share),
                Cell::Count(line.cycles),
                Cell::Count(line.hits),
                Cell::Fraction(line.waited_for),
                line.costs.first().map_or(Cell::Empty, |cost| Cell::text(cost.kind.key())),
                line.samples.map_or(Cell::Empty, Cell::Count),
                optional(&line.text),
                Cell::kernel_id(line.key.id),
            ]);
        }
        table
    }
}

fn sampled_lines(sampled: &SampledKernel) -> Vec<Line> {
    let (kernel, key) = (Arc::new(sampled.kernel.clone()), sampled.kernel.key());
    let line = |line: LineCost| {
        let share = line.samples as f64 / sampled.total.samples.max(1) as f64;
        Line { share, ..Line::new(&kernel, &key, line, 0, true) }
    };
    LineCost::of_samples(sampled).into_iter().map(line).collect()
}

impl Line {
    fn new(
        kernel: &Arc<Kernel>,
        key: &KernelKey,
        line: LineCost,
        wave_time: u64,
        was_sampled: bool,
    ) -> Self {
        let share = |cycles: u64| cycles as f64 / wave_time.max(1) as f64;
        let costs =
            line.costs.iter().map(|&(kind, cycles)| CostShare { kind, share: share(cycles) });
        let placed = line.location.as_ref().filter(|location| location.image.has_addresses());
        Self {
            key: key.clone(),
            text: None,
            share: share(line.cycles),
            cycles: line.cycles,
            hits: line.hits,
            waited_for: share(line.waited_for),
            costs: costs.collect(),
            samples: was_sampled.then_some(line.samples),
            code_object: placed.map(|location| location.image.id()),
            vaddr: placed.map(|location| location.vaddr),
            source: line.source,
            function: line.function,
            label: line.label,
            location: line.location,
            kernel: kernel.clone(),
        }
    }

    fn cells(&self) -> [Cell; 6] {
        let mut place = self.location.as_ref().map(|at| self.kernel.place(at)).unwrap_or_default();
        if place.is_empty() {
            place = "(no line)".to_owned();
        }
        [
            Cell::Fraction(self.share),
            if self.waited_for > 0.0 { Cell::Fraction(self.waited_for) } else { Cell::Empty },
            self.samples.map_or(Cell::Empty, Cell::Count),
            self.costs.first().map_or(Cell::Empty, |cost| Cell::text(cost.kind)),
            Cell::Text(place),
            self.text.as_ref().map_or(Cell::Empty, Cell::text),
        ]
    }
}
