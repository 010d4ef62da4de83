//! A small profiler frontend: it traces a stretch of a program and names its costliest instruction.
//!
//! It takes any [`Profiler`]. On a real GPU that is [`Profiler::of_this_process`], and in the
//! tests it is that of a simulation.

use wavetap_api::{
    Context, Error, Options, Profiler, Results, SampleOptions, Status, TraceOptions, What,
};

pub struct Frontend {
    profiler: Profiler,
    context: Context,
}

impl Frontend {
    /// Starts tracing every GPU. The runtime need not exist yet.
    pub fn begin(profiler: &Profiler, buffer_size: Option<u64>) -> Result<Self, Error> {
        let trace = TraceOptions { buffer_size, ..TraceOptions::default() };
        Self::start(profiler, Options { trace, ..Options::default() })
    }

    /// Starts sampling every GPU instead.
    pub fn begin_sampling(profiler: &Profiler, microseconds: u64) -> Result<Self, Error> {
        let what = What::Samples(SampleOptions { stochastic: false, interval: Some(microseconds) });
        Self::start(profiler, Options { what, ..Options::default() })
    }

    fn start(profiler: &Profiler, options: Options) -> Result<Self, Error> {
        let context = profiler.context(options)?;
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
