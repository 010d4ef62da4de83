//! Views, comparisons and exports. Each lets other Python threads run while it works.

use std::num::NonZero;
use std::path::PathBuf;

use pyo3::prelude::*;
use wavetap_api::analysis::{Options, SourceMove};
use wavetap_api::export::{self, Disclosure};
use wavetap_api::report::{self, Format, Page};
use wavetap_api::{Capture, Reader, Shortfall, Status, View};

use crate::error;

/// Files, or what a `with` block recorded.
#[pyclass(frozen, module = "wavetap._native")]
#[derive(Default)]
pub struct Source {
    paths: Vec<PathBuf>,
    recorded: Option<Capture>,
    options: Options,
    code: Vec<PathBuf>,
    source_map: Vec<SourceMove>,
}

#[pyclass(frozen, module = "wavetap._native")]
pub struct Comparison {
    compared: wavetap_api::Comparison,
    sources: [Py<Source>; 2],
}

/// Why a result is not complete, if it is not.
type Warning = Option<String>;

#[pymethods]
impl Source {
    #[new]
    fn new(
        paths: Vec<PathBuf>,
        kernel: Option<&str>,
        dispatch_id: Option<u64>,
        code: Vec<PathBuf>,
        source_map: Vec<String>,
        threads: Option<NonZero<usize>>,
    ) -> PyResult<Self> {
        if paths.is_empty() {
            return Err(error("name at least one file or folder to read"));
        }
        // Inputs are opened for each view, but a mistyped name should fail where it was typed.
        if !paths.iter().any(|path| path.exists()) {
            Reader::new(&paths).for_each::<report::Error>(|_, _| Ok(())).map_err(error)?;
        }
        let kernel = kernel.map(str::parse).transpose().map_err(error)?;
        let options = Options { kernel, dispatch: dispatch_id, threads, ..Options::default() };
        let source_map =
            source_map.iter().map(|text| text.parse()).collect::<Result<_, _>>().map_err(error)?;
        Ok(Self { paths, recorded: None, options, code, source_map })
    }

    fn render(
        &self,
        python: Python,
        view: &str,
        format: &str,
        top: Option<usize>,
    ) -> PyResult<(String, Warning)> {
        let view: View = view.parse().map_err(error)?;
        let (text, shortfalls) =
            python.detach(|| fill(format, top, |page| view.write(&self.reader(), page)))?;
        Ok((text, warning(&shortfalls)))
    }

    fn export(
        &self,
        python: Python,
        output: PathBuf,
        to: Option<&str>,
        with_command: bool,
        with_paths: bool,
    ) -> PyResult<Warning> {
        let named = export::Format::NAMED;
        let format = match to {
            Some(to) => named.iter().find(|(name, _)| *name == to).map(|&(_, format)| format),
            None => export::Format::of_path(&output),
        };
        let Some(format) = format else {
            return Err(error(format!(
                "give `to` one of {}",
                named.map(|(name, _)| name).join(", ")
            )));
        };
        let shortfalls = python.detach(|| {
            let mut disclosure = Disclosure::new(with_command, with_paths);
            export::export(&self.reader(), format, &output, &mut disclosure)
        });
        Ok(warning(&shortfalls.map_err(error)?))
    }

    fn save(&self, python: Python, output: PathBuf) -> PyResult<Warning> {
        let merged =
            python.detach(|| wavetap_api::merge(&self.reader(), &output)).map_err(error)?;
        Ok(warning(&merged.shortfalls))
    }
}

impl Source {
    pub fn of_capture(capture: Capture) -> Self {
        Self { recorded: Some(capture), ..Self::default() }
    }

    fn reader(&self) -> Reader<'_> {
        let mut reader = match &self.recorded {
            Some(capture) => Reader::of_capture(capture),
            None => Reader::new(&self.paths),
        };
        reader.options = self.options.clone();
        reader.code = &self.code;
        reader.source_map = &self.source_map;
        reader
    }
}

#[pymethods]
impl Comparison {
    #[new]
    fn new(
        python: Python,
        before: Py<Source>,
        after: Py<Source>,
        fail_above: Option<f64>,
    ) -> PyResult<Self> {
        if fail_above.is_some_and(|percent| percent.is_nan() || percent < 0.0) {
            return Err(error("give `fail_above` a percentage from 0 up, such as 2.5"));
        }
        let sources = [before, after];
        let compared = python.detach(|| {
            let [before, after] = sources.each_ref().map(|source| source.get().reader());
            wavetap_api::Comparison::new(&before, &after, fail_above)
        });
        Ok(Self { compared: compared.map_err(error)?, sources })
    }

    fn render(&self, format: &str, top: Option<usize>) -> PyResult<(String, Warning)> {
        let (text, ()) = fill(format, top, |page| self.compared.write(page))?;
        Ok((text, warning(&self.compared.shortfalls)))
    }

    fn export(
        &self,
        python: Python,
        output: PathBuf,
        with_command: bool,
        with_paths: bool,
    ) -> PyResult<()> {
        let written = python.detach(|| {
            let [before, after] = self.sources.each_ref().map(|source| source.get().reader());
            let mut disclosure = Disclosure::new(with_command, with_paths);
            export::export_comparison(&self.compared, &before, &after, &output, &mut disclosure)
        });
        written.map_err(error)
    }
}

/// Has `write` fill a page, and gives the page's text with what `write` returned.
fn fill<T>(
    format: &str,
    top: Option<usize>,
    write: impl FnOnce(&mut Page) -> Result<T, report::Error>,
) -> PyResult<(String, T)> {
    let format = match format {
        "json" => Format::Json,
        "csv" => Format::Csv,
        _ => Format::Text,
    };
    let mut bytes = Vec::new();
    let written = write(&mut Page { top, ..Page::new(&mut bytes, format) }).map_err(error)?;
    Ok((String::from_utf8(bytes)?, written))
}

fn warning(shortfalls: &[Shortfall]) -> Warning {
    let worst = shortfalls.first().filter(|worst| worst.status() != Status::Complete)?;
    Some(format!("{}: {worst}; {}", worst.status(), worst.remedy()))
}
