//! Each kernel's few largest costs, in plain sentences.

use std::cmp::Reverse;

use crate::{
    Cause, ClassGroup, Coverage, Engine, Grouped, Hotspots, Location, Loop, Loops, Measure,
    Occupancy, Outline, Overview, Percent, Profile, Row, Wait, Waits, plural, short_source,
};

/// A smaller share of a kernel's time gets no sentence.
const NOTABLE_SHARE: f64 = 0.03;
const MAX_COSTS: usize = 4;
/// An inner loop with this much of its outer loop's time is named in its place.
const DOMINANT_SHARE: f64 = 0.8;

type Parts = (Hotspots, (Loops, Waits));

/// The [`Measure`] that gives each kernel's [`Summary`].
#[derive(Debug, Default)]
pub struct Summaries(Parts);

/// The main answers about one kernel.
#[derive(Clone, Debug)]
pub struct Summary {
    pub profile: Profile,
    pub outline: Outline,
    pub waits: Vec<Wait>,
    pub coverage: Coverage,
    /// `None` also if it differs between the launches.
    pub occupancy: Option<Occupancy>,
}

impl Summaries {
    /// The costliest kernel first. `overview` comes from the same analyzer.
    pub fn finish(self, overview: &Overview) -> Vec<Summary> {
        let (hotspots, (loops, waits)) = self.0;
        let summary = |profile: Profile| {
            let coverage = overview.kernels.get(&profile.kernel).cloned().unwrap_or_default();
            Summary {
                outline: loops.outline(&profile),
                waits: waits.of(&profile),
                occupancy: Occupancy::of_all(&profile.kernel, &coverage.launches),
                coverage,
                profile,
            }
        };
        hotspots.finish().into_iter().map(summary).collect()
    }
}

impl Measure for Summaries {
    type Probe<'a> = <Parts as Measure>::Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Self::Probe<'a> {
        Parts::probe(engine)
    }

    fn absorb(&mut self, probe: Self::Probe<'_>) {
        self.0.absorb(probe);
    }
}

impl Summary {
    /// How much was traced, the main loop, the largest costs, and what limits occupancy.
    pub fn sentences(&self, overview: &Overview) -> Vec<String> {
        let mut sentences = vec![self.traced()];
        sentences.extend(self.main_loop().map(|found| self.describe_loop(found)));
        sentences.extend(self.costs());
        sentences.extend(self.coverage.launch_sentences(&self.profile.kernel));
        sentences.extend(overview.slowest(&self.profile.kernel.key()).map(|slowest| {
            format!(
                "The slowest is {}, at {} cycles a wave against {} for the others.",
                overview.label(slowest.input),
                Grouped(slowest.highest),
                Grouped(slowest.others)
            )
        }));
        sentences
    }

    fn traced(&self) -> String {
        let Coverage { tally, traces, launched, .. } = self.coverage;
        let whole = match launched {
            Some(launched) => plural(launched, "wave"),
            None if tally.started < tally.waves => "an unknown number of waves".to_owned(),
            None => format!("the {} on the traced engines", plural(tally.started, "wave")),
        };
        let median = self.profile.wave_cycles.map_or(String::new(), |spread| {
            format!(" The median wave took {} cycles.", Grouped::rounded(spread.median))
        });
        format!(
            "Traced {} of {whole}: {} in {}.{median}",
            Grouped(tally.detailed_waves),
            plural(tally.instructions, "instruction"),
            plural(traces, "trace")
        )
    }

    fn main_loop(&self) -> Option<&Loop> {
        let loops = || self.outline.loops.iter();
        let longest = loops().map(|found| found.split.cycles()).max()?;
        let dominant =
            loops().filter(|l| l.split.cycles() as f64 >= longest as f64 * DOMINANT_SHARE);
        let main = dominant.max_by_key(|found| (found.depth, found.split.cycles()));
        main.filter(|found| self.profile.share(found.split.cycles()) >= NOTABLE_SHARE)
    }

    fn describe_loop(&self, found: &Loop) -> String {
        let pass = found.pass_cycles.map_or(String::new(), |spread| {
            format!(" of {} cycles (median)", Grouped::rounded(spread.median))
        });
        let matrix = match found.simds.is_empty() {
            true => String::new(),
            false => format!(", with the matrix units {} busy", Percent(found.matrix_use())),
        };
        format!(
            "{} of the time is in the loop from {:#x} to {:#x}{}: {}{pass}{matrix}.",
            Percent(self.profile.share(found.split.cycles())),
            found.start.vaddr,
            found.end,
            bracketed(&found.source()),
            plural(found.iterations, "pass")
        )
    }

    fn costs<'a>(&'a self) -> Vec<String> {
        let mut costs: Vec<_> = self.waited_for().into_iter().chain(self.stalled_at()).collect();
        costs.extend(self.idle());
        costs.sort_by_key(|cost| Reverse(cost.cycles));
        costs.retain(|cost| self.profile.share(cost.cycles) >= NOTABLE_SHARE);
        costs.truncate(MAX_COSTS);
        let sentence = |Cost { cycles, what, worst, worst_cycles }: Cost<'a>| {
            let share = |cycles| Percent(self.profile.share(cycles));
            let name = worst.op().map_or("the instruction", |op| op.mnemonic());
            let place = format!("{name} at {:#x}{}", worst.vaddr, bracketed(&worst.source()));
            match worst_cycles == cycles {
                true => format!("{what} takes {}, all of it due to {place}.", share(cycles)),
                false => format!(
                    "{what} takes {}; {place} leads with {}.",
                    share(cycles),
                    share(worst_cycles)
                ),
            }
        };
        costs.into_iter().map(sentence).collect()
    }

    fn waited_for(&self) -> Vec<Cost<'_>> {
        let charges = || self.waits.iter().flat_map(|wait| &wait.causes);
        let sums = Cause::sum(charges().map(|cause| (&cause.location, cause.stall)));
        let kinds = [
            (ClassGroup::VectorMemory, "Waiting for vector memory"),
            (ClassGroup::ScalarMemory, "Waiting for scalar memory"),
            (ClassGroup::Lds, "Waiting for LDS"),
        ];
        let cost = |(class, what)| {
            let of_class: Vec<_> =
                sums.iter().filter(|cause| class_of(&cause.location) == class).collect();
            let worst = charges()
                .find(|cause| Some(&cause.location) == of_class.first().map(|c| &c.location))?;
            let cycles = of_class.iter().map(|cause| cause.stall).fold(0, u64::saturating_add);
            Some(Cost { cycles, what, worst: &worst.location, worst_cycles: of_class[0].stall })
        };
        kinds.into_iter().filter_map(cost).collect()
    }

    fn stalled_at(&self) -> Vec<Cost<'_>> {
        let kinds = [
            (ClassGroup::Barrier, "Waiting at barriers"),
            (ClassGroup::Matrix, "Waiting to issue matrix instructions"),
            (ClassGroup::Vector, "Waiting to issue vector instructions"),
            (ClassGroup::VectorMemory, "Waiting to issue vector memory instructions"),
            (ClassGroup::Lds, "Waiting to issue LDS instructions"),
        ];
        let stalled = self.profile.rows.iter().filter(|row| row.totals.stall > 0);
        let stalled: Vec<_> = stalled.map(|row| (class_of(&row.location), row)).collect();
        let cost = |(class, what)| {
            let rows = stalled.iter().filter(move |(of, _)| *of == class).map(|&(_, row)| row);
            Cost::of(what, rows, |row| row.totals.stall)
        };
        kinds.into_iter().filter_map(cost).collect()
    }

    fn idle(&self) -> Option<Cost<'_>> {
        let what = "Idling before instructions (launch, fetch, dependencies)";
        Cost::of(what, self.profile.rows.iter(), |row| row.totals.idle)
    }
}

/// Cycles of one kind, and the instruction with most of them.
struct Cost<'a> {
    cycles: u64,
    what: &'static str,
    worst: &'a Location,
    worst_cycles: u64,
}

impl<'a> Cost<'a> {
    fn of(
        what: &'static str,
        rows: impl Iterator<Item = &'a Row> + Clone,
        cycles: fn(&Row) -> u64,
    ) -> Option<Self> {
        let worst = rows.clone().min_by_key(|row| Reverse(cycles(row)))?;
        let all = rows.map(cycles).fold(0, u64::saturating_add);
        Some(Self { cycles: all, what, worst: &worst.location, worst_cycles: cycles(worst) })
    }
}

fn class_of(location: &Location) -> ClassGroup {
    location.op().map_or(ClassGroup::Other, |op| op.group())
}

fn bracketed(source: &str) -> String {
    if source.is_empty() { String::new() } else { format!(" ({})", short_source(source)) }
}
