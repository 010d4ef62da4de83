//! Turns the names that a user gives into events.

use super::{Accumulate, Block, Counter, Event, Figure, Plan, Refusal};
use crate::{CuBitmap, Generation, Target, Topology};

/// Counters that a target can count in one pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    target: Target,
    /// Those asked for and the inputs of the figures, each once, in the order first named.
    pub counters: Vec<Counter>,
    pub figures: Vec<Figure>,
}

impl Selection {
    /// Takes names of counters and figures in either case. rocprofv3's suffix `_sum` changes
    /// nothing, since every count is a sum.
    pub fn new(
        target: Target,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, Refusal> {
        // First fit: with one pass, that is the answer, and with more it is the advice.
        let mut passes: Vec<(Vec<&'static str>, Self)> = Vec::new();
        for name in names.into_iter().filter(|name| !name.as_ref().trim().is_empty()) {
            let name = canonical(target, name.as_ref().trim())?;
            if passes.iter().any(|(names, _)| names.contains(&name)) {
                continue;
            }
            let room = passes.iter().position(|(_, pass)| pass.clone().with(name).fits());
            let empty = Self { target, counters: Vec::new(), figures: Vec::new() };
            let (mut names, pass) = room.map_or((Vec::new(), empty), |index| passes.remove(index));
            names.push(name);
            passes.insert(room.unwrap_or(passes.len()), (names, pass.with(name)));
        }
        if passes.len() > 1 {
            let passes = passes.into_iter().map(|(names, _)| names).collect();
            return Err(Refusal::SeveralPasses { passes });
        }
        passes.pop().map(|(_, only)| only).ok_or(Refusal::Nothing)
    }

    /// Counts each counter in every instance of its block. See [`Plan::new`] for `bitmap`.
    pub fn plan(&self, gpu: Topology, bitmap: Option<CuBitmap>) -> Result<Plan, Refusal> {
        let events: Vec<_> =
            self.counters.iter().flat_map(|counter| self.events(counter)).collect();
        Plan::new(gpu, &events, bitmap)
    }

    /// Each counter's sum over the GPU, as rocprofv3 gives it. `plan` is this selection's.
    pub fn totals(&self, plan: &Plan, output: &[u8]) -> Vec<(&'static str, u64)> {
        let mut indices = 0..;
        let total = |counter: &Counter| {
            let parts =
                self.events(counter).zip(&mut indices).map(|(_, at)| plan.total(at, output));
            (counter.name, parts.fold(0, u64::saturating_add))
        };
        self.counters.iter().map(total).collect()
    }

    /// The same counters as the events of a thread trace's [`Counters`](crate::trace::Counters).
    pub fn trace_events(&self) -> Result<Vec<(u32, u32)>, Refusal> {
        const ALL_SIMDS: u32 = 0xf;
        let event = |counter: &Counter| match (counter.block, self.target.generation) {
            (Block::Sq, Generation::Gfx9) => Ok((counter.number, ALL_SIMDS)),
            (Block::Sq, _) => {
                Err(Refusal::NotOnTarget { name: "counting in a trace", target: self.target })
            }
            _ => Err(Refusal::NotInTrace(counter.name)),
        };
        self.counters.iter().map(event).collect()
    }

    fn with(mut self, name: &'static str) -> Self {
        let figure = Figure::all(self.target).find(|figure| figure.name == name);
        let inputs = figure.into_iter().flat_map(Figure::inputs).chain([name]);
        for counter in inputs.flat_map(|name| Counter::find(self.target, name)) {
            if !self.counters.contains(&counter) {
                self.counters.push(counter);
            }
        }
        self.figures.extend(figure);
        self
    }

    fn fits(&self) -> bool {
        Block::ALL.into_iter().all(|block| {
            let slots = block.layout(self.target).map_or(0, |layout| layout.slots.len());
            self.counters.iter().filter(|counter| counter.block == block).count() <= slots
        })
    }

    fn events(
        &self,
        &Counter { block, number, .. }: &Counter,
    ) -> impl Iterator<Item = Event> + use<> {
        let instances = block.layout(self.target).map_or(0, |layout| layout.instances);
        (0..instances).map(move |instance| Event {
            block,
            instance,
            number,
            accumulate: Accumulate::No,
        })
    }
}

/// The table's spelling of `typed`.
fn canonical(target: Target, typed: &str) -> Result<&'static str, Refusal> {
    let wanted = typed.to_uppercase();
    let wanted = wanted.strip_suffix("_SUM").unwrap_or(&wanted);
    let is_wanted = |name: &&str| name.eq_ignore_ascii_case(wanted);
    let offered = || {
        let counters = Counter::all(target).map(|counter| counter.name);
        counters.chain(Figure::all(target).map(|figure| figure.name))
    };
    if let Some(name) = offered().find(is_wanted) {
        return Ok(name);
    }
    if let Some(name) = Counter::names().chain(Figure::names()).find(is_wanted) {
        return Err(Refusal::NotOnTarget { name, target });
    }
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&name.to_uppercase(), wanted);
    let closest = offered().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let suggestion = closest.filter(|name| likeness(name) >= 0.5);
    Err(Refusal::UnknownName { name: typed.to_owned(), suggestion })
}
