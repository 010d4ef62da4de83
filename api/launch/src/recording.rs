//! What each process of a launched program records.

use std::ops::RangeInclusive;

use wavetap_handover::Triggers;
use wavetap_session::{InvalidOptions, Mismatch, Options, Selection, What, When};

use crate::{Error, Machine};

/// What each process of the program is to record.
#[derive(Clone, Default)]
pub struct Recording {
    /// Each is started before the program's `main`. With none, the program makes its own.
    pub contexts: Vec<Options>,
    /// Records nothing until the program calls `roctxProfilerResume`.
    pub paused: bool,
    pub triggers: Triggers,
    /// Under a rank launcher, the ranks that record. `None` means all.
    pub ranks: Option<Vec<RangeInclusive<u64>>>,
}

impl Recording {
    /// Traces the first dispatch of each kernel.
    pub fn of_first_dispatches() -> Self {
        let options =
            Options { when: When::Dispatches(Selection::default()), ..Options::default() };
        Self { contexts: vec![options], ..Self::default() }
    }

    /// Refuses, before the program runs, what is impossible or what `machine` cannot do.
    pub fn check(&self, machine: &Machine) -> Result<(), Error> {
        if self.contexts.is_empty() {
            machine.gpus()?;
        }
        for options in &self.contexts {
            if let Err(error) = options.validate() {
                return Err(Error::refused(
                    error.to_string(),
                    format!("change {}", at_fault(&error)),
                ));
            }
            machine.check(options)?;
        }
        Ok(())
    }

    /// Whether a signal that ends the program would lose results. Only the trace of a single
    /// dispatch is on disk as soon as the program sees the kernel end.
    pub(crate) fn keeps_results_on_gpu(&self) -> bool {
        self.contexts.is_empty() || !self.contexts.iter().all(traces_single_dispatches)
    }
}

fn traces_single_dispatches(options: &Options) -> bool {
    let is_single = matches!(&options.when, When::Dispatches(it) if it.consecutive.is_none() && it.hottest.is_none());
    is_single && matches!(options.what, What::Trace | What::CountedTrace(_))
}

/// The setting that `error` is about.
fn at_fault(error: &InvalidOptions) -> &'static str {
    match error {
        InvalidOptions::Pattern(_) => "`kernel` or `exclude_kernel`",
        InvalidOptions::Dispatches => "`dispatch`",
        InvalidOptions::Gpu(_) => "`gpu`",
        InvalidOptions::Mismatch(Mismatch::Frames) => "`frame`",
        InvalidOptions::Mismatch(Mismatch::CountedDeviceTrace) => "`from_start`",
        InvalidOptions::Mismatch(Mismatch::Hottest) => "`hottest`",
        InvalidOptions::Mismatch(_) => "`interval`",
        InvalidOptions::Trace(why) => why.setting(),
    }
}
