//! The parts that the JSON of several views shares.

use serde::Serialize;
use wavetap_analysis::{Location, Overview, Totals};
use wavetap_capture::{Shortfall, Status};

/// What every JSON view has.
#[derive(Serialize)]
pub struct Verdict {
    status: Status,
    reason: Option<String>,
    remedy: Option<String>,
    /// What bears on the timings although nothing is missing.
    notes: Vec<String>,
    /// Every reason why the status is not complete, the worst first.
    shortfalls: Vec<ShortfallJson>,
    simulated: bool,
}

/// A shortfall, in JSON.
#[derive(Serialize)]
struct ShortfallJson {
    input: Option<String>,
    status: Status,
    reason: String,
    remedy: String,
}

impl ShortfallJson {
    fn new(shortfall: &Shortfall) -> Self {
        Self {
            input: shortfall.input().map(str::to_owned),
            status: shortfall.status(),
            reason: shortfall.cause().to_string(),
            remedy: shortfall.remedy(),
        }
    }
}

impl Verdict {
    /// `shortfalls` has the worst first.
    pub fn new(shortfalls: &[Shortfall], simulated: bool) -> Self {
        let (notes, faults): (Vec<_>, Vec<_>) =
            shortfalls.iter().partition(|s| s.status() == Status::Complete);
        Self {
            status: Status::of(shortfalls),
            reason: faults.first().map(|fault| fault.to_string()),
            remedy: faults.first().map(|fault| fault.remedy()),
            notes: notes.into_iter().map(Shortfall::to_string).collect(),
            shortfalls: faults.into_iter().map(ShortfallJson::new).collect(),
            simulated,
        }
    }

    pub fn of(overview: &Overview) -> Self {
        Self::new(&overview.shortfalls, overview.simulated)
    }
}

#[derive(Serialize)]
pub struct Document<Body> {
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(flatten)]
    pub body: Body,
}

/// An instruction, in JSON.
#[derive(Serialize)]
pub struct InstructionJson {
    pub code_object: u64,
    pub vaddr: u64,
    pub text: String,
    pub source: String,
}

impl InstructionJson {
    pub fn new(location: &Location) -> Self {
        Self {
            code_object: location.image.id(),
            vaddr: location.vaddr,
            text: location.op().map(|op| op.to_string()).unwrap_or_default(),
            source: location.source(),
        }
    }
}

/// rocprofv3's four columns, in JSON.
#[derive(Clone, Copy, Serialize)]
pub struct Sums {
    pub hits: u64,
    pub latency: u64,
    pub stall: u64,
    pub idle: u64,
}

impl From<Totals> for Sums {
    fn from(Totals { hits, latency, stall, idle }: Totals) -> Self {
        Self { hits, latency, stall, idle }
    }
}
