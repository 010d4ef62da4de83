//! Which files belong to one run, as their names say, and which reader each one needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wavetap_capture::Bytes;

use super::description::Neighbours;
use super::{Converted, Traced, json, rocpd};
use crate::att::{CodeName, TraceName};
use crate::tables::Tables;
use crate::{ImportError, Unsupported, file_name, folder_of, sorted_entries};

/// What a file's name says that it holds. Where a run is there in several forms, the first in this
/// order is used. The tables are read in this order too, because later ones refer to earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    Json,
    Database,
    Counters,
    KernelTrace,
    Markers,
    HostTrapSamples,
    OtherSamples,
    Statistics,
    Agents,
}

/// What follows the prefix in the name of each kind of table.
const TABLE_STEMS: [(&str, Form); 10] = [
    ("counter_collection", Form::Counters),
    ("pmc_perf.", Form::Counters),
    ("kernel_trace", Form::KernelTrace),
    ("marker_api_trace", Form::Markers),
    ("regions_trace", Form::Markers),
    ("pc_sampling_host_trap", Form::HostTrapSamples),
    ("pc_sampling_", Form::OtherSamples),
    ("kernel_stats", Form::Statistics),
    ("kernels_summary.", Form::Statistics),
    ("agent_info", Form::Agents),
];
/// The tables that describe the GPUs: rocprofv3's, which has the run's prefix, and rocprof-compute's.
const AGENT_TABLES: [&str; 2] = ["agent_info.csv", "sysinfo.csv"];

pub(crate) struct RunName {
    pub run: RunKey,
    pub form: Form,
}

/// What the names of one run's files have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RunKey {
    folder: PathBuf,
    /// With its last underscore. It is the process id unless the user chose another.
    prefix: String,
}

/// The files of one run, at most one of each form.
#[derive(Clone, Debug)]
pub(crate) struct RunFiles {
    /// `None` for a file whose name says nothing.
    key: Option<RunKey>,
    files: BTreeMap<Form, PathBuf>,
    /// The contents of the only file, if it has been opened. A pipe cannot be opened again.
    contents: Option<Bytes>,
}

impl RunName {
    pub fn of(path: &Path) -> Option<Self> {
        let name = file_name(path);
        let before = |ending: &str| name.strip_suffix(ending);
        let (prefix, form) =
            if let Some(prefix) = before("results.json").or(before("results.json.gz")) {
                (prefix, Form::Json)
            } else if let Some(prefix) = before("results.db").or(before(".db")) {
                (prefix, Form::Database)
            } else if name.ends_with(".csv") && Unsupported::by_name(&name).is_none() {
                let found = |&(stem, form)| Some((&name[..name.rfind(stem)?], form));
                TABLE_STEMS.iter().find_map(found)?
            } else {
                return None;
            };
        let run = RunKey { folder: folder_of(path).to_owned(), prefix: prefix.to_owned() };
        Some(Self { run, form })
    }

    /// Whether the name has the stem of a table of results.
    pub fn has_table_stem(name: &str) -> bool {
        TABLE_STEMS.iter().any(|&(stem, form)| form != Form::Agents && name.contains(stem))
    }
}

impl RunFiles {
    pub fn new(name: RunName, path: &Path) -> Self {
        Self { key: Some(name.run), files: [(name.form, path.to_owned())].into(), contents: None }
    }

    /// A file of any name. Its contents choose the reader, so its form does not matter.
    pub fn of_contents(path: &Path, contents: Bytes) -> Self {
        Self { key: None, files: [(Form::Json, path.to_owned())].into(), contents: Some(contents) }
    }

    pub fn has(&self, form: Form) -> bool {
        self.files.contains_key(&form)
    }

    pub fn add(&mut self, form: Form, path: &Path) {
        self.files.insert(form, path.to_owned());
    }

    pub fn best_form(&self) -> Form {
        *self.files.keys().next().expect("a run has a file")
    }

    pub fn best_path(&self) -> &Path {
        &self.files[&self.best_form()]
    }

    /// The run's folder and its files of thread trace and code, if it has a database or JSON.
    pub fn traces_beside(&self) -> Option<(&Path, Vec<PathBuf>)> {
        let key = self.key.as_ref().filter(|_| self.best_form() <= Form::Database)?;
        let mut paths = sorted_entries(&key.folder).ok()?;
        paths.retain(|path| {
            let name = file_name(path);
            let of_code = CodeName::parse(&name).map(|name| name.prefix);
            let prefix = TraceName::parse(&name).map(|name| name.prefix).or(of_code);
            prefix.is_some() && prefix == key.prefix.strip_suffix('_')
        });
        let has_trace = paths.iter().any(|path| TraceName::parse(&file_name(path)).is_some());
        has_trace.then_some((&key.folder, paths))
    }

    /// Gives the processes of every form, and each file that could not be read.
    pub fn read(&self, traced: &Traced) -> (Vec<Converted>, Vec<(PathBuf, ImportError)>) {
        let (mut processes, mut failures) = (Vec::new(), Vec::new());
        let pid = self.key.as_ref().and_then(|key| key.prefix.strip_suffix('_')?.parse().ok());
        let mut tables = Tables::new(pid.unwrap_or(0));
        for path in self.files.values() {
            match self.read_file(path, traced, &mut tables) {
                Ok(converted) => processes.extend(converted),
                Err(error) => failures.push((path.clone(), error)),
            }
        }
        if let Some(key) = &self.key
            && !self.has(Form::Agents)
        {
            // Without these the results are the same, but for the GPU's name and peak rates.
            for name in AGENT_TABLES {
                if let Ok(file) = Bytes::map(&key.folder.join(format!("{}{name}", key.prefix))) {
                    tables.add_agents(&file);
                }
            }
        }
        match tables.finish() {
            Ok(converted) => processes.extend(converted),
            Err(error) => failures.push((self.best_path().to_owned(), error)),
        }
        if processes.is_empty() && failures.is_empty() {
            let (what, instead) =
                ("a table of GPUs", "the other files of its run, or their folder");
            failures
                .push((self.best_path().to_owned(), Unsupported::Other { what, instead }.into()));
        }
        (processes, failures)
    }

    fn read_file(
        &self,
        path: &Path,
        traced: &Traced,
        tables: &mut Tables,
    ) -> Result<Vec<Converted>, ImportError> {
        let file = match &self.contents {
            Some(contents) => contents.clone(),
            None => Bytes::map(path)?,
        };
        let neighbours = || Neighbours { code: self.code_beside(), traced };
        if file.starts_with(rocpd::MAGIC) {
            return rocpd::read(path, &neighbours());
        }
        if json::is_json(&file) {
            return json::read(&file, &neighbours());
        }
        if let Some(unsupported) = Unsupported::by_contents(&file) {
            return Err(unsupported.into());
        }
        tables.add(&file)?;
        Ok(Vec::new())
    }

    /// By id, the code objects that rocprofv3 saved.
    fn code_beside(&self) -> BTreeMap<u64, PathBuf> {
        let mut code = BTreeMap::new();
        let Some(key) = &self.key else { return code };
        for path in sorted_entries(&key.folder).unwrap_or_default() {
            if let Some(name) = CodeName::parse(&file_name(&path))
                && !name.is_listing
                && Some(name.prefix) == key.prefix.strip_suffix('_')
            {
                code.insert(name.id, path.clone());
            }
        }
        code
    }
}
