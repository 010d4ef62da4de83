//! Turns the names that a user gives into sets of counters, of which a GPU counts one at a time.

use super::{Counter, Figure, Input, Reduction, Refusal, Selection};
use crate::Target;

/// The name that stands for all that the figures of the units and the roofline need.
pub const ALL: &str = "all";

/// What [`ALL`] stands for, on a target that has it. A kernel that runs only once is counted with
/// the first set, so the units' figures come first.
const FIGURES_OF_ALL: &[&str] = &[
    "VALUBusy",
    "MfmaUtil",
    "SALUBusy",
    "LdsUtil",
    "LDSBankConflict",
    "LdsBankConflict",
    "VALUUtilization",
    "MemUnitBusy",
    "L1LookupsPerAccess",
    "L0CacheHit",
    "KernelCycles",
    "FETCH_SIZE",
    "WRITE_SIZE",
    "L2CacheHit",
    "OccupancyPercent",
    "SQ_WAVES",
];

/// The rest of [`ALL`]. The roofline joins the counters of these figures from several dispatches,
/// so they can go wherever a slot is free.
const JOINED_BY_THE_ROOFLINE: &[&str] = &[
    "LdsBytes",
    "L1Bytes",
    "L2Bytes",
    "VectorFlopsF32",
    "VectorFlopsF16",
    "VectorFlopsF64",
    "MfmaFlops",
    "MfmaOpsI8",
    "MfmaFlopsF8",
    "MfmaFlopsF6F4",
];

/// Counters that tell how much work a dispatch did: its instructions, and its look-ups in L1. They
/// are in every one of several sets, so that a report joins only dispatches that did the same work.
/// Of each list, a target takes the first that it has.
pub const WITNESSES: [&[&str]; 2] = [&["SQ_INSTS", "SQ_INSTS_VALU"], &["TCP_TOTAL_CACHE_ACCESSES"]];

/// All that was asked for. The counters of each figure are together in one set.
#[derive(Clone, Debug, PartialEq)]
pub struct CounterSets {
    /// There is at least one.
    pub sets: Vec<Selection>,
    /// The figures that were asked for, and that a report would not show unasked.
    pub wanted: Vec<&'static str>,
}

/// Inputs that must be counted in the same dispatch.
struct Request {
    name: String,
    inputs: Vec<Input>,
    figure: Option<Figure>,
}

impl CounterSets {
    /// Takes [`ALL`], and names of counters and figures in either case. A counter's name may have
    /// one of rocprofv3's suffixes, `_sum`, `_max`, `_min` or `_avr`.
    pub fn new(
        target: Target,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, Refusal> {
        let requests = requests(target, names)?;
        let mut passes = pack(&requests, &Selection::empty(target));
        if passes.len() > 1 {
            let first_known = |names: &&[&str]| names.iter().find_map(|it| Input::find(target, it));
            let witnesses: Vec<_> = WITNESSES.iter().filter_map(first_known).collect();
            passes = pack(&requests, &Selection::empty(target).with(&witnesses));
        }
        Ok(Self::of(&requests, passes))
    }

    /// Like [`Self::new`], for a recording in which sets cannot take turns.
    pub fn in_one_pass(
        target: Target,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, Refusal> {
        let requests = requests(target, names)?;
        let passes = pack(&requests, &Selection::empty(target));
        if passes.len() > 1 {
            let passes = passes.into_iter().map(|pass| pass.names).collect();
            return Err(Refusal::SeveralPasses { passes });
        }
        Ok(Self::of(&requests, passes))
    }

    /// The counters of all sets, each once.
    pub fn counter_names(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for counter in self.sets.iter().flat_map(|set| &set.counters) {
            if !names.iter().any(|name| name == counter.name) {
                names.push(counter.name.to_owned());
            }
        }
        names
    }

    /// The set for a dispatch that has `earlier` dispatches of its kernel and shape before it.
    ///
    /// Each round starts one set later than the last. Otherwise a program that alternates between
    /// two sizes would always meet the even sets with one size, and the odd sets with the other.
    pub fn turn(&self, earlier: u64) -> usize {
        let sets = self.sets.len() as u64;
        ((earlier % sets + earlier / sets) % sets) as usize
    }

    fn of(requests: &[Request], passes: Vec<Pass>) -> Self {
        let mut wanted = Vec::new();
        for figure in requests.iter().filter_map(|request| request.figure) {
            if !figure.is_shown_unasked {
                wanted.push(figure.name);
            }
        }
        Self { sets: passes.into_iter().map(|pass| pass.selection).collect(), wanted }
    }
}

struct Pass {
    names: Vec<String>,
    selection: Selection,
}

/// Puts each request into the pass to which it adds the fewest counters, or else into a new one.
/// Each pass starts as `base`.
fn pack(requests: &[Request], base: &Selection) -> Vec<Pass> {
    let mut passes: Vec<Pass> = Vec::new();
    for request in requests {
        let mut best: Option<(usize, &mut Pass)> = None;
        for pass in &mut passes {
            let larger = pass.selection.with(&request.inputs);
            let added = larger.counters.len() - pass.selection.counters.len();
            if larger.fits() && best.as_ref().is_none_or(|(fewest, _)| added < *fewest) {
                best = Some((added, pass));
            }
        }
        let pass = match best {
            Some((_, pass)) => pass,
            None => passes.push_mut(Pass { names: Vec::new(), selection: base.clone() }),
        };
        pass.selection = pass.selection.with(&request.inputs);
        pass.names.push(request.name.clone());
    }
    passes
}

/// One for each different thing that `names` ask for.
fn requests(
    target: Target,
    names: impl IntoIterator<Item: AsRef<str>>,
) -> Result<Vec<Request>, Refusal> {
    let mut requests: Vec<Request> = Vec::new();
    let mut previous = String::new();
    for name in names {
        let asked = match name.as_ref().trim() {
            "" => continue,
            name if name.eq_ignore_ascii_case(ALL) => requests_of_all(target),
            name => {
                let request = Request::typed(target, name)?;
                vec![request.as_accumulator_of(target, &previous).unwrap_or(request)]
            }
        };
        for request in asked {
            previous.clone_from(&request.name);
            if requests.iter().all(|other| other.name != request.name) {
                requests.push(request);
            }
        }
    }
    if requests.is_empty() { Err(Refusal::Nothing) } else { Ok(requests) }
}

fn requests_of_all(target: Target) -> Vec<Request> {
    let mut requests: Vec<_> =
        FIGURES_OF_ALL.iter().filter_map(|name| Request::named(target, name)).collect();
    for figure in JOINED_BY_THE_ROOFLINE.iter().filter_map(|name| Figure::find(target, name)) {
        requests.extend(figure.inputs().iter().copied().map(Request::of_input));
    }
    requests
}

impl Request {
    fn of_input(input: Input) -> Self {
        Self { name: input.name(), inputs: vec![input], figure: None }
    }

    /// `name` is spelt as the tables spell it.
    fn named(target: Target, name: &str) -> Option<Self> {
        let Some(figure) = Figure::find(target, name) else {
            return Input::find(target, name).map(Self::of_input);
        };
        let mut inputs = figure.inputs().to_vec();
        if inputs.is_empty() {
            // A size such as `CU_NUM` needs no counter, but a reading needs one.
            inputs.extend(Input::find(target, "GRBM_COUNT"));
        }
        Some(Self { name: figure.name.to_owned(), inputs, figure: Some(figure) })
    }

    /// Case is ignored only where the exact spelling is no name, since AMD has both
    /// `LDSBankConflict` and `LdsBankConflict`.
    fn in_any_case(target: Target, typed: &str) -> Option<Self> {
        if let Some(request) = Self::named(target, typed) {
            return Some(request);
        }
        let lowercase = typed.to_ascii_lowercase();
        let (stem, reduction) = Reduction::split(&lowercase);
        let whole = if reduction == Reduction::Sum { stem } else { &lowercase };
        if let Some(figure) = Figure::all(target).find(|it| it.name.eq_ignore_ascii_case(whole)) {
            return Self::named(target, figure.name);
        }
        Self::named(target, &whole.to_ascii_uppercase()).or_else(|| {
            let counter = Counter::find(target, &stem.to_ascii_uppercase())?;
            Some(Self::of_input(Input { counter, reduction }))
        })
    }

    fn typed(target: Target, typed: &str) -> Result<Self, Refusal> {
        if let Some(request) = Self::in_any_case(target, typed) {
            return Ok(request);
        }
        let elsewhere = Target::ALL.into_iter().find_map(|other| Self::in_any_case(other, typed));
        if let Some(Self { name, .. }) = elsewhere {
            return Err(Refusal::NotOnTarget { name, target });
        }
        let wanted: String = Reduction::split(typed).0.to_uppercase().chars().take(64).collect();
        let likeness =
            |name: &str| strsim::normalized_damerau_levenshtein(&name.to_uppercase(), &wanted);
        let counters = Counter::all(target).map(|counter| counter.name);
        let offered = counters.chain(Figure::all(target).map(|figure| figure.name));
        let closest = offered.max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let suggestion = closest.filter(|name| likeness(name) >= 0.5);
        Err(Refusal::UnknownName { name: typed.to_owned(), suggestion })
    }

    /// In rocprofv3's lists, `SQ_ACCUM_PREV_HIRES` adds up the level that is named before it. The
    /// pair becomes one counter with a name of its own, so that no split into sets can part them.
    fn as_accumulator_of(&self, target: Target, level: &str) -> Option<Self> {
        match self.name.as_str() {
            "SQ_ACCUM_PREV_HIRES" => Self::named(target, &format!("{level}_ACCUM")),
            "SQ_ACCUM_PREV" => Self::named(target, &format!("{level}_ACCUM_LOW_RES")),
            _ => None,
        }
    }
}
