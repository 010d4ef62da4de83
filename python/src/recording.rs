//! Records a stretch of the Python program.

use std::time::{Duration, Instant};

use pyo3::prelude::*;
use wavetap_api::Profiler;
use wavetap_api::launch::{Machine, Settings};

use crate::reading::Source;
use crate::{TooLateError, error};

/// How often a wait looks for Ctrl-C.
const SIGNAL_POLL: Duration = Duration::from_millis(100);

#[pyclass(module = "wavetap._native")]
pub struct Section(Option<wavetap_api::Section>);

#[pymethods]
impl Section {
    /// Starts recording. `settings` has the name of each option, with its value as text.
    #[new]
    fn new(python: Python, settings: Vec<(String, String)>) -> PyResult<Self> {
        let mut parsed = Settings::default();
        for (name, value) in &settings {
            parsed.set(name, value).map_err(error)?;
        }
        let machine = Machine::of_this_process();
        if !machine.has_gpu() {
            return Err(error(
                "no AMD GPU can be used; run `wavetap doctor`, or for a simulated GPU start Python \
                 as `wavetap run --sim -- python`",
            ));
        }
        let recording = parsed.recording(&machine).map_err(error)?;
        let begin = || Profiler::of_this_process()?.keeping_no_capture().begin(recording.contexts);
        match python.detach(begin) {
            Ok(section) => Ok(Self(Some(section))),
            Err(wavetap_api::Error::TooLate(_)) => Err(TooLateError::new_err(
                "the GPU was in use before wavetap was imported, or before this process was forked, \
                 so its queues cannot be seen; put `import wavetap` first and restart Python, or \
                 start Python as `wavetap run -- python`",
            )),
            Err(other) => Err(error(other)),
        }
    }

    /// Stops recording, after waiting up to `timeout` seconds for the selected dispatches.
    fn end(&mut self, python: Python, timeout: f64) -> PyResult<Source> {
        let section = self.0.take().ok_or_else(|| error("this block has ended already"))?;
        let began = Instant::now();
        while began.elapsed().as_secs_f64() < timeout
            && !python.detach(|| section.wait(SIGNAL_POLL))
        {
            python.check_signals()?;
        }
        python.detach(|| section.end()).map(Source::of_capture).map_err(error)
    }
}
