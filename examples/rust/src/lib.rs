//! A small profiler frontend: it traces a stretch of a program and names its costliest instruction.
//!
//! It takes any [`Profiler`]. In a tool's shared library that is `wavetap_full::profiler()`, and in
//! the tests it is that of a simulation.

use wavetap_api::{Context, Error, Options, Profiler, Results, Status, TraceOptions};

pub struct Frontend {
    profiler: Profiler,
    context: Context,
}

impl Frontend {
    /// Starts tracing every GPU. The runtime need not exist yet.
    pub fn begin(profiler: &Profiler, buffer_size: Option<u64>) -> Result<Self, Error> {
        let trace = TraceOptions { buffer_size, ..TraceOptions::default() };
        let context = profiler.context(Options { trace, ..Options::default() })?;
        context.start()?;
        Ok(Self { profiler: profiler.clone(), context })
    }

    pub fn end(self) -> Result<Results, Error> {
        self.context.stop()?;
        self.profiler.results()
    }
}

/// One line for the user. Results that are not complete say why, in place of a figure.
pub fn verdict(results: &Results) -> String {
    let costliest = results.profiles.first().and_then(|profile| {
        let row = *profile.costliest(1).first()?;
        Some((profile, row, row.location.op()?))
    });
    match (results.status(), results.shortfalls().first(), costliest) {
        (Status::Complete, _, Some((profile, row, instruction))) => {
            let percent = 100.0 * profile.share(row.cycles());
            format!("{}: {percent:.0}% of the cycles are at {instruction}", profile.kernel.name())
        }
        (status, Some(shortfall), _) => format!("{status}: {shortfall}; {}", shortfall.remedy()),
        (status, None, _) => format!("{status}: no instruction was traced"),
    }
}
