//! `wavetap._native`, the extension module. It converts arguments and errors, and `wavetap-api`
//! does the work. The classes that users see are in `package/wavetap`.

#![forbid(unsafe_code)]

mod reading;
mod recording;

use pyo3::create_exception;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use wavetap_api::{Profiler, View};

create_exception!(wavetap, Error, PyException, "wavetap could not do what was asked.");
create_exception!(wavetap, TooLateError, Error, "The GPU was in use before wavetap was imported.");

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // The runtime looks for its tools only once, so ours is loaded now. If that fails, files can
    // still be read, and `profile` tries again and reports why.
    let _ = Profiler::of_this_process();

    module.add("Error", module.py().get_type::<Error>())?;
    module.add("TooLateError", module.py().get_type::<TooLateError>())?;
    module.add("VIEWS", View::all().map(View::name).collect::<Vec<_>>())?;
    module.add_class::<reading::Source>()?;
    module.add_class::<reading::Comparison>()?;
    module.add_class::<recording::Section>()
}

fn error(cause: impl ToString) -> PyErr {
    Error::new_err(cause.to_string())
}
