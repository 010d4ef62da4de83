//! Each memory instruction's LDS passes or cache lines against the fewest possible, and its cost.

use std::collections::HashMap;
use std::io;

use serde::Serialize;
use wavetap_analysis::{
    Access, Hotspots, Kernel, KernelKey, Location, Overview, Percent, Profile, Space, Wait, Waits,
    short_source,
};
use wavetap_capture::Shortfall;

use crate::table::{Cell, Printable, Table};
use crate::{Error, Format, InstructionJson, Page, Reader, Verdict};

const SHOWN_ACCESSES: usize = 20;

pub fn show(reader: &Reader, page: &mut Page) -> Result<Vec<Shortfall>, Error> {
    let mut measures = <(Hotspots, Waits)>::default();
    let mut overview = reader.with_accesses().measure(&mut measures)?;
    let (hotspots, waits) = measures;
    let profiles = hotspots.finish();
    let waits: Vec<_> = profiles.iter().map(|profile| waits.of(profile)).collect();
    let kernels = join(&overview, profiles.iter().zip(waits.iter().map(Vec::as_slice)));
    if overview.accesses.is_empty() {
        overview.explain_absence("accesses, which only the simulator sees", "`trace` and `sim`");
    } else if !overview.simulated && !kernels.iter().any(|kernel| kernel.has_costs) {
        overview.add_shortfall(Shortfall::NoCodeInCommon);
    }

    if page.format == Format::Text {
        for kernel in &kernels {
            kernel.text(page, &overview)?;
        }
        page.footer(&overview.shortfalls)?;
        return Ok(overview.shortfalls);
    }
    let accesses: Vec<Entry> = kernels.into_iter().flat_map(|kernel| kernel.entries).collect();
    if page.format == Format::Csv {
        csv(&accesses).write_csv(page.out)?;
    } else {
        page.json(Verdict::of(&overview), Body { accesses })?;
    }
    Ok(overview.shortfalls)
}

/// The traced kernels that were also simulated, the costliest first, and then the other simulated ones.
fn join<'a>(
    overview: &Overview,
    traced: impl Iterator<Item = (&'a Profile, &'a [Wait])>,
) -> Vec<KernelAccesses> {
    let mut unjoined = overview.accesses.kernels();
    let mut kernels = Vec::new();
    for (profile, waits) in traced {
        if let Some(simulated) = overview.accesses.simulated_as(&profile.kernel) {
            unjoined.retain(|&kernel| kernel != simulated);
            let costs = Costs::new(profile, waits, overview);
            kernels.push(KernelAccesses::new(&profile.kernel, overview, Some(&costs)));
        }
    }
    for kernel in unjoined {
        kernels.push(KernelAccesses::new(kernel, overview, None));
    }
    kernels
}

#[derive(Serialize)]
pub struct Body {
    accesses: Vec<Entry>,
}

impl Body {
    pub fn new<'a>(
        overview: &Overview,
        traced: impl Iterator<Item = (&'a Profile, &'a [Wait])>,
    ) -> Self {
        let kernels = join(overview, traced).into_iter();
        Self { accesses: kernels.flat_map(|kernel| kernel.entries).collect() }
    }
}

struct KernelAccesses {
    kernel: Kernel,
    /// In the order of the code.
    entries: Vec<Entry>,
    has_costs: bool,
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    kernel: KernelKey,
    #[serde(flatten)]
    place: InstructionJson,
    space: &'static str,
    actual: u64,
    ideal: u64,
    executions: u64,
    /// The mean over the executions.
    active_lanes: f64,
    collisions: u64,
    misaligned: u64,
    l1_hit_rate: Option<f64>,
    l2_hit_rate: Option<f64>,
    /// `None` if no trace has this code.
    cost: Option<Cost>,
}

/// What the traced waves spent on one instruction.
#[derive(Clone, Copy, Serialize)]
struct Cost {
    /// `hardware` or `simulator`.
    timed_on: &'static str,
    hits: u64,
    /// The cycles to issue it, and those of later waits for it.
    latency: u64,
    waited: u64,
    /// Both together, as a fraction of the waves' time.
    share: f64,
}

/// The costs of one kernel's instructions.
struct Costs<'a> {
    profile: &'a Profile,
    waited: HashMap<Location, u64>,
    timed_on: &'static str,
}

impl<'a> Costs<'a> {
    fn new(profile: &'a Profile, waits: &[Wait], overview: &Overview) -> Self {
        let mut waited = HashMap::new();
        for cause in waits.iter().flat_map(|wait| &wait.causes) {
            let sum: &mut u64 = waited.entry(cause.location.clone()).or_default();
            *sum = sum.saturating_add(cause.stall);
        }
        Self {
            profile,
            waited,
            timed_on: if overview.simulated { "simulator" } else { "hardware" },
        }
    }

    fn at(&self, location: &Location) -> Cost {
        let totals = self.profile.totals_at(location);
        let waited = self.waited.get(location).copied().unwrap_or(0);
        Cost {
            timed_on: self.timed_on,
            hits: totals.hits,
            latency: totals.latency,
            waited,
            share: self.profile.share(totals.latency.saturating_add(waited)),
        }
    }
}

impl KernelAccesses {
    fn new(kernel: &Kernel, overview: &Overview, costs: Option<&Costs>) -> Self {
        let key = kernel.key();
        let rate = |hits: u64, requests: u64| (requests > 0).then(|| hits as f64 / requests as f64);
        let mut entries = Vec::new();
        for Access { location, space, totals } in overview.accesses.of(kernel) {
            entries.push(Entry {
                kernel: key.clone(),
                place: InstructionJson::new(&location),
                space: space.name(),
                actual: totals.actual,
                ideal: totals.ideal,
                executions: totals.executions,
                active_lanes: totals.lanes as f64 / totals.executions.max(1) as f64,
                collisions: totals.collisions,
                misaligned: totals.misaligned,
                l1_hit_rate: rate(totals.l1_hits, totals.l1_requests),
                l2_hit_rate: rate(totals.l2_hits, totals.l2_requests),
                cost: costs.map(|costs| costs.at(&location)),
            });
        }
        Self { kernel: kernel.clone(), entries, has_costs: costs.is_some() }
    }

    fn text(&self, page: &mut Page, overview: &Overview) -> io::Result<()> {
        let target = self.kernel.start.as_ref().and_then(|start| start.image.target());
        let origin = match (self.has_costs, overview.simulated) {
            (true, true) => "simulated accesses and timings",
            (true, false) => "simulated accesses, real timings",
            (false, _) => "simulated accesses, no trace of this code",
        };
        page.heading_with(&self.kernel.key(), overview, &[target, Some(origin)])?;

        let mut ranked: Vec<&Entry> = self.entries.iter().collect();
        ranked.sort_by(|a, b| b.rank().partial_cmp(&a.rank()).expect("no rank is NaN"));
        for line in headline(&ranked).lines() {
            writeln!(page.out, "  {}", Printable(line))?;
        }
        writeln!(page.out)?;

        let top = page.top.unwrap_or(SHOWN_ACCESSES);
        let mut table = Table::new(&[
            "share",
            "actual",
            "ideal",
            "ratio",
            "lanes",
            "L1 hits",
            "L2 hits",
            "space",
            "address",
            "instruction",
            "source",
        ]);
        for entry in ranked.iter().take(top) {
            table.push([
                fraction(entry.cost.map(|cost| cost.share)),
                Cell::Count(entry.actual),
                Cell::Count(entry.ideal),
                Cell::Mean(entry.ratio()),
                Cell::Mean(entry.active_lanes),
                fraction(entry.l1_hit_rate),
                fraction(entry.l2_hit_rate),
                Cell::text(entry.space),
                Cell::Address(entry.place.vaddr),
                Cell::text(&entry.place.text),
                Cell::Text(short_source(&entry.place.source)),
            ]);
        }
        table.write_text(page.out, 2)?;
        if ranked.len() > top {
            writeln!(page.out, "  and {} more", ranked.len() - top)?;
        }
        writeln!(page.out)
    }
}

impl Entry {
    fn ratio(&self) -> f64 {
        self.actual as f64 / self.ideal.max(1) as f64
    }

    /// A scalar load has no lanes that a kernel could arrange better.
    fn is_wasteful(&self) -> bool {
        self.space != Space::Scalar.name() && (self.actual > self.ideal || self.collisions > 0)
    }

    /// The fraction of its passes, lines or atomic lanes that a better pattern would not need.
    fn waste(&self) -> f64 {
        let lanes = (self.active_lanes * self.executions as f64).max(1.0);
        let by_collisions =
            if self.space == Space::Lds.name() { 0.0 } else { self.collisions as f64 / lanes };
        (1.0 - 1.0 / self.ratio().max(1.0)).max(by_collisions)
    }

    /// Wasteful accesses come first, by the time that their waste may have taken.
    fn rank(&self) -> (bool, f64, u64, f64) {
        let share = self.cost.map_or(0.0, |cost| cost.share);
        if !self.is_wasteful() {
            return (false, 0.0, 0, share);
        }
        (true, share * self.waste(), self.actual.saturating_sub(self.ideal), share)
    }

    fn problem(&self) -> String {
        let ratio = self.ratio();
        if self.space == Space::Lds.name() {
            let cause = if self.misaligned > 0 {
                "are not aligned to their size"
            } else if self.collisions > 0 {
                "update the same addresses"
            } else {
                "conflict on banks"
            };
            return format!("takes {ratio:.1}x the fewest LDS passes, because its lanes {cause}");
        }
        let lanes = self.active_lanes * self.executions as f64;
        let colliding = self.collisions as f64 / lanes.max(1.0);
        if colliding >= self.waste() {
            return format!("has {} of its lanes on the address of another", Percent(colliding));
        }
        format!("touches {ratio:.1}x the cache lines that its bytes would fill")
    }
}

/// Names the first of `ranked` if it is wasteful. An unrolled loop has many such instructions, so it
/// also says what all of them cost.
fn headline(ranked: &[&Entry]) -> String {
    let wasteful: Vec<_> = ranked.iter().filter(|entry| entry.is_wasteful()).collect();
    let Some(worst) = wasteful.first() else {
        return "Every vector access takes the fewest LDS passes or cache lines possible."
            .to_owned();
    };
    let name = worst.place.text.split(' ').next().unwrap_or_default();
    let mut sentences = format!("{name} at {:#x} {}.", worst.place.vaddr, worst.problem());
    if let Some(cost) = worst.cost {
        sentences +=
            &format!("\nIt and the waits for it take {} of the waves' time.", Percent(cost.share));
        if wasteful.len() > 1 {
            let all = wasteful.iter().filter_map(|entry| entry.cost).map(|cost| cost.share).sum();
            sentences +=
                &format!(" All {} wasteful accesses take {}.", wasteful.len(), Percent(all));
        }
    }
    sentences
}

fn fraction(value: Option<f64>) -> Cell {
    value.map_or(Cell::Empty, Cell::Fraction)
}

fn csv(entries: &[Entry]) -> Table<'static> {
    let mut table = Table::new(&[
        "kernel",
        "vaddr",
        "text",
        "source",
        "space",
        "actual",
        "ideal",
        "executions",
        "active_lanes",
        "collisions",
        "misaligned",
        "l1_hit_rate",
        "l2_hit_rate",
        "timed_on",
        "hits",
        "latency",
        "waited",
        "share",
        "id",
    ]);
    for entry in entries {
        let mut row = vec![
            Cell::text(&entry.kernel.name),
            Cell::Address(entry.place.vaddr),
            Cell::text(&entry.place.text),
            Cell::text(&entry.place.source),
            Cell::text(entry.space),
            Cell::Count(entry.actual),
            Cell::Count(entry.ideal),
            Cell::Count(entry.executions),
            Cell::Mean(entry.active_lanes),
            Cell::Count(entry.collisions),
            Cell::Count(entry.misaligned),
            fraction(entry.l1_hit_rate),
            fraction(entry.l2_hit_rate),
        ];
        row.extend(match entry.cost {
            Some(cost) => [
                Cell::text(cost.timed_on),
                Cell::Count(cost.hits),
                Cell::Count(cost.latency),
                Cell::Count(cost.waited),
                Cell::Fraction(cost.share),
            ],
            None => [const { Cell::Empty }; 5],
        });
        row.push(Cell::kernel_id(entry.kernel.id));
        table.push(row);
    }
    table
}
