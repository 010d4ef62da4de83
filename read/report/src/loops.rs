//! Each kernel's loops, with its prologue and epilogue beside them.

use std::collections::BTreeMap;
use std::io;

use serde::Serialize;
use wavetap_analysis::{
    ClassGroup, Grouped, Hotspots, KernelKey, Loops, Outline, Overview, Percent, Profile, Split,
    Spread, Totals, plural,
};
use wavetap_capture::Shortfall;

use crate::table::{Cell, Printable, Table};
use crate::{Error, Reader};
use crate::{Format, Page, Verdict};

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let mut measures = (Hotspots::default(), Loops::default());
    let mut overview = reader.measure(&mut measures)?;
    overview.require_instructions();
    let (profiles, loops) = (measures.0.finish(), measures.1);
    let outlines: Vec<_> = profiles.iter().map(|profile| loops.outline(profile)).collect();
    let body = Body::new(profiles.iter().zip(&outlines));
    match page.format {
        Format::Text => {
            for (profile, kernel) in profiles.iter().zip(&body.kernels) {
                kernel.text(page, profile, &overview)?;
            }
            page.footer(&overview.shortfalls)?;
        }
        Format::Csv => csv(body.loops.iter()).write_csv(page.out)?,
        Format::Json => page.json(Verdict::of(&overview), body)?,
    }
    Ok(overview.shortfalls)
}

#[derive(Serialize)]
pub struct Body {
    loops: Vec<Loop>,
    kernels: Vec<Kernel>,
}

#[derive(Serialize)]
struct Kernel {
    #[serde(flatten)]
    kernel: KernelKey,
    prologue: Part,
    epilogue: Part,
    called: Part,
    #[serde(skip)]
    loops: Vec<Loop>,
}

#[derive(Clone, Serialize)]
struct Loop {
    #[serde(flatten)]
    kernel: KernelKey,
    code_object: u64,
    start: u64,
    end: u64,
    header: u64,
    depth: u32,
    source: String,
    /// The assembly label at its start, and the called function that holds it.
    label: Option<String>,
    function: Option<String>,
    #[serde(skip)]
    place: String,
    entries: u64,
    iterations: u64,
    cycles_per_iteration: Option<f64>,
    spread: Option<Spread>,
    matrix_use: f64,
    overall_matrix_use: f64,
    matrix_use_by_simd: BTreeMap<u8, f64>,
    #[serde(flatten)]
    part: Part,
}

/// Some of a kernel's code.
#[derive(Clone, Serialize)]
struct Part {
    share: f64,
    #[serde(flatten)]
    total: Cycles,
    classes: BTreeMap<ClassGroup, Cycles>,
}

#[derive(Clone, Copy, Serialize)]
struct Cycles {
    hits: u64,
    issue: u64,
    stall: u64,
    idle: u64,
}

impl Body {
    pub fn new<'a>(outlines: impl Iterator<Item = (&'a Profile, &'a Outline)>) -> Self {
        let kernels: Vec<_> =
            outlines.map(|(profile, outline)| Kernel::new(profile, outline)).collect();
        let loops = kernels.iter().flat_map(|kernel| kernel.loops.iter().cloned()).collect();
        Self { loops, kernels }
    }
}

impl Kernel {
    fn new(profile: &Profile, outline: &Outline) -> Self {
        let kernel = profile.kernel.key();
        let loops = outline.loops.iter().map(|found| Loop {
            kernel: kernel.clone(),
            code_object: found.start.image.id(),
            start: found.start.vaddr,
            end: found.end,
            header: found.header,
            depth: found.depth,
            source: found.source(),
            label: found.start.label().map(str::to_owned),
            function: profile.kernel.callee_at(&found.start),
            place: found.place(&profile.kernel),
            entries: found.entries,
            iterations: found.iterations,
            cycles_per_iteration: found.pass_cycles.map(|spread| spread.median),
            spread: found.pass_cycles,
            matrix_use: found.matrix_use(),
            overall_matrix_use: found.overall_matrix_use(),
            matrix_use_by_simd: found.simds.iter().map(|(&n, simd)| (n, simd.fraction())).collect(),
            part: Part::new(profile, &found.split),
        });
        let [prologue, epilogue, called] =
            [&outline.prologue, &outline.epilogue, &outline.called].map(|s| Part::new(profile, s));
        Self { loops: loops.collect(), kernel, prologue, epilogue, called }
    }

    fn text(&self, page: &mut Page, profile: &Profile, overview: &Overview) -> io::Result<()> {
        page.heading(&profile.kernel, overview)?;
        let waves =
            overview.kernels.get(&profile.kernel).map_or(1, |k| k.wave_counts.detailed_waves);
        let outside = |page: &mut Page, name: &str, part: &Part| {
            if part.total.hits == 0 {
                return Ok(());
            }
            writeln!(page.out, "  {name}: {} of the time", Percent(part.share))?;
            part.text(page, 4, "per wave", waves)
        };
        outside(
            page,
            if self.loops.is_empty() { "no loop ran" } else { "prologue" },
            &self.prologue,
        )?;
        self.loops.iter().try_for_each(|found| found.text(page))?;
        outside(page, "epilogue", &self.epilogue)?;
        outside(page, "called functions", &self.called)
    }
}

impl Loop {
    fn text(&self, page: &mut Page) -> io::Result<()> {
        let Self { start, end, iterations, entries, .. } = *self;
        let pad = "  ".repeat(self.depth as usize);
        let place = match &*self.place {
            "" => String::new(),
            place => format!(" ({})", Printable(place)),
        };
        let share = Percent(self.part.share);
        writeln!(page.out, "{pad}loop {start:#x} to {end:#x}{place}: {share} of the time")?;
        write!(page.out, "{pad}  {} in {}", plural(iterations, "pass"), plural(entries, "visit"))?;
        if let Some(Spread { min, p10, median, p90, max, .. }) = self.spread {
            let [min, p10, median, p90, max] = [min, p10, median, p90, max].map(Grouped::rounded);
            write!(
                page.out,
                "; {median} cycles a pass (80% from {p10} to {p90}, all from {min} to {max})"
            )?;
        }
        writeln!(page.out)?;
        if !self.matrix_use_by_simd.is_empty() {
            let simds = self.matrix_use_by_simd.iter();
            let simds: Vec<_> =
                simds.map(|(n, &busy)| format!("SIMD {n} {}", Percent(busy))).collect();
            let [typical, overall] = [self.matrix_use, self.overall_matrix_use].map(Percent);
            writeln!(
                page.out,
                "{pad}  matrix units {typical} busy in a median pass, {overall} overall ({})",
                simds.join(", ")
            )?;
        }
        self.part.text(page, pad.len() + 2, "per pass", iterations)
    }
}

impl Part {
    fn new(profile: &Profile, split: &Split) -> Self {
        let classes =
            split.classes.iter().map(|(&class, &totals)| (class, totals.into())).collect();
        Self { share: profile.share(split.cycles()), total: split.total.into(), classes }
    }

    /// Its cycles by class, divided by `count`.
    fn text(&self, page: &mut Page, indent: usize, unit: &str, count: u64) -> io::Result<()> {
        let header = [unit, "instructions", "issue", "stall", "idle"];
        let mut table = Table::new(&header);
        let classes = self.classes.iter().map(|(class, cycles)| (class.to_string(), cycles));
        for (name, &Cycles { hits, issue, stall, idle }) in
            classes.chain([("all".into(), &self.total)])
        {
            let each =
                [hits, issue, stall, idle].map(|sum| Cell::Mean(sum as f64 / count.max(1) as f64));
            table.push([&[Cell::Text(name)][..], &each].concat());
        }
        table.write_text(page.out, indent)?;
        writeln!(page.out)
    }
}

impl From<Totals> for Cycles {
    fn from(Totals { hits, latency, stall, idle }: Totals) -> Self {
        Self { hits, issue: latency.saturating_sub(stall), stall, idle }
    }
}

fn csv<'a>(loops: impl Iterator<Item = &'a Loop>) -> Table<'static> {
    let mut table = Table::new(&[
        "kernel",
        "start",
        "end",
        "depth",
        "iterations",
        "cycles_per_iteration",
        "matrix_use",
        "share",
        "issue",
        "stall",
        "idle",
        "source",
        "id",
    ]);
    for found in loops {
        table.push([
            Cell::text(&found.kernel.name),
            Cell::Address(found.start),
            Cell::Address(found.end),
            Cell::Count(found.depth.into()),
            Cell::Count(found.iterations),
            found.cycles_per_iteration.map_or(Cell::Empty, Cell::Mean),
            Cell::Fraction(found.matrix_use),
            Cell::Fraction(found.part.share),
            Cell::Count(found.part.total.issue),
            Cell::Count(found.part.total.stall),
            Cell::Count(found.part.total.idle),
            Cell::text(&found.source),
            Cell::kernel_id(found.kernel.id),
        ]);
    }
    table
}
