//! Records one stretch of a program, and gives the results of that stretch alone.

use std::time::Duration;

use wavetap_capture::{Capture, RecordingError};

use crate::{Context, Error, Options, Profiler};

/// A stretch of the program that is being recorded. Dropping it stops the recording.
pub struct Section {
    profiler: Profiler,
    contexts: Vec<Context>,
    /// What the process had recorded when the section began.
    earlier: Capture,
}

impl Profiler {
    /// Starts a context for each of `options`.
    pub fn begin(&self, options: Vec<Options>) -> Result<Section, Error> {
        let contexts = options.into_iter().map(|options| self.context(options));
        let contexts = contexts.collect::<Result<Vec<_>, _>>()?;
        let earlier = self.capture()?;
        for context in &contexts {
            context.start()?;
        }
        Ok(Section { profiler: self.clone(), contexts, earlier })
    }
}

impl Section {
    /// As [`Profiler::wait`].
    pub fn wait(&self, patience: Duration) -> bool {
        self.profiler.wait(patience)
    }

    /// Stops recording. A dispatch that was selected and has not ended makes the result incomplete.
    pub fn end(self) -> Result<Capture, Error> {
        for context in &self.contexts {
            context.destroy()?;
        }
        let has_all_results = self.profiler.wait(Duration::ZERO);
        let mut capture = self.profiler.capture()?;
        capture.keep_only_since(&self.earlier);
        if !has_all_results {
            capture.shortfalls.push(RecordingError::StillRunning.into());
        }
        Ok(capture)
    }
}
