//! The views of `wavetap report`, each in text, CSV and JSON.
//!
//! A view is a function from an [`Input`] and a [`Page`] to the shortfalls that decide its status.

pub mod counters;
pub mod diff;
pub mod fault;
pub mod instructions;
pub mod loops;
mod rows;
pub mod samples;
pub mod summary;
pub mod table;
pub mod transitions;
pub mod waits;
pub mod waves;

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use wavetap_analysis::{Kernel, KernelKey, Location, Overview, Totals};
use wavetap_capture::{Shortfall, Status};

use crate::exit::Exit;
use crate::input::Input;
use table::Printable;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Csv,
    Json,
}

/// Where and how a view is written.
pub struct Page<'a> {
    pub out: &'a mut dyn Write,
    pub format: Format,
    /// How many rows a ranked list shows as text, if the user chose.
    pub top: Option<usize>,
}

pub type View = fn(&Input, &mut Page) -> anyhow::Result<Vec<Shortfall>>;

/// Writes `view` to standard output, then its shortfalls to standard error.
pub fn print(
    view: View,
    input: &Input,
    format: Format,
    top: Option<usize>,
) -> anyhow::Result<Exit> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let shortfalls = view(input, &mut Page { out: &mut out, format, top })?;
    out.flush()?;
    Ok(Exit::of_shortfalls(&shortfalls))
}

/// What every JSON view has.
#[derive(Serialize)]
pub struct Verdict {
    status: Status,
    reason: Option<String>,
    remedy: Option<String>,
    /// What bears on the timings although nothing is missing.
    notes: Vec<String>,
    /// Every reason why the status is not complete, the worst first.
    shortfalls: Vec<Lack>,
    simulated: bool,
}

/// A shortfall, in JSON.
#[derive(Serialize)]
struct Lack {
    input: Option<String>,
    status: Status,
    reason: String,
    remedy: String,
}

impl Lack {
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
            shortfalls: faults.into_iter().map(Lack::new).collect(),
            simulated,
        }
    }

    pub fn of(overview: &Overview) -> Self {
        Self::new(&overview.shortfalls, overview.simulated)
    }
}

#[derive(Serialize)]
struct Document<Body> {
    #[serde(flatten)]
    verdict: Verdict,
    #[serde(flatten)]
    body: Body,
}

impl Page<'_> {
    /// Writes one JSON object with the fields of `verdict` and then those of `body`.
    pub fn json(&mut self, verdict: Verdict, body: impl Serialize) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *self.out, &Document { verdict, body })?;
        writeln!(self.out)
    }

    /// The line that opens a kernel's part of a text view.
    pub fn heading(&mut self, kernel: &Kernel, overview: &Overview) -> io::Result<()> {
        let target = kernel.start.as_ref().and_then(|start| start.image.target());
        let notes = [target, overview.simulated.then_some("simulated timings")];
        self.heading_with(&kernel.key(), overview, &notes)
    }

    fn heading_with(
        &mut self,
        kernel: &KernelKey,
        overview: &Overview,
        notes: &[Option<&str>],
    ) -> io::Result<()> {
        let distinction = overview.titles.distinction(kernel);
        let notes: Vec<_> =
            distinction.as_deref().into_iter().chain(notes.iter().flatten().copied()).collect();
        let notes =
            if notes.is_empty() { String::new() } else { format!("  [{}]", notes.join(", ")) };
        writeln!(self.out, "{}{notes}", Printable(&overview.titles.short_name(&kernel.name)))
    }

    /// Ends a text view, so that a saved copy says when it is not the whole truth.
    pub fn footer(&mut self, shortfalls: &[Shortfall]) -> io::Result<()> {
        writeln!(self.out, "Status: {}", Status::of(shortfalls))
    }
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
