//! The CSV files of rocprofv3, of `rocpd convert` and of rocprof-compute.

mod agents;
mod counters;
mod launch;
mod processes;
mod samples;
mod sheet;
mod times;
mod wide;

pub use counters::COUNTER_COLUMNS;
pub use samples::{ISSUED_PREFIX, SAMPLE_COLUMNS, STALLED_PREFIX};
pub use sheet::TableError;
use wavetap_capture::{Bytes, Capture, OpenError, Shortfall};

use self::agents::Agents;
use self::processes::Processes;
use self::sheet::Sheet;
use crate::rocprofv3::Converted;
use crate::{ImportError, Unsupported};

/// Reads one table of any kind. There is one capture for each process.
pub fn read(file: &Bytes) -> Result<Vec<Capture>, ImportError> {
    let mut tables = Tables::new(0);
    tables.add(file)?;
    Ok(tables.finish()?.into_iter().map(|process| process.capture).collect())
}

/// The tables of one run. Add counters before the kernel trace, which then knows the dispatches
/// that counting disturbed.
pub(crate) struct Tables {
    processes: Processes,
    agents: Agents,
    samples: Vec<Converted>,
    statistics: Option<Converted>,
    /// Whether a table of dispatches was read to its end, even one without rows.
    has_whole_table: bool,
}

impl Tables {
    /// `pid` is that of rows which name no process.
    pub fn new(pid: u32) -> Self {
        let (agents, samples, statistics) = Default::default();
        Self { processes: Processes::new(pid), agents, samples, statistics, has_whole_table: false }
    }

    /// Tells the kinds of table apart by their columns.
    pub fn add(&mut self, file: &Bytes) -> Result<(), ImportError> {
        let with = |column| Sheet::find(file, column);
        if let Some(sheet) = with("Exec_Mask") {
            self.samples.push(samples::read(sheet, file)?);
        } else if let Some(sheet) = with("Counter_Name") {
            counters::read(sheet, &mut self.processes)?;
            self.has_whole_table = true;
        } else if with("BeginNs").is_some() || with("gpu-id").is_some_and(|it| it.has("grd")) {
            return Err(Unsupported::Rocprofv1.into());
        } else if let Some(sheet) = with("Kernel_Name") {
            if sheet.has("GPU_ID") {
                wide::read(sheet, &mut self.processes)?;
            } else {
                times::read_trace(sheet, &mut self.processes)?;
            }
            self.has_whole_table = true;
        } else if let Some(sheet) = with("Calls").filter(|sheet| sheet.has("Name")) {
            self.statistics = Some(times::read_statistics(sheet, self.processes.default_run())?);
        } else if let Some(sheet) = with("Function").filter(|sheet| sheet.has("Domain")) {
            times::read_markers(sheet, &mut self.processes)?;
            self.has_whole_table = true;
        } else if !self.add_agents(file) {
            return Err(why_no_table(file));
        }
        Ok(())
    }

    /// Says whether `file` is a table of GPUs.
    pub fn add_agents(&mut self, file: &Bytes) -> bool {
        self.agents.add(file)
    }

    pub fn finish(self) -> Result<Vec<Converted>, ImportError> {
        let has_kernel_trace = self.processes.has_kernel_trace;
        let mut all = self.processes.finish(&self.agents)?;
        // The rows before a bad one count only beside a table that is whole.
        if !self.has_whole_table {
            all.clear();
        } else if all.is_empty() {
            all.push(Converted::new(Capture::default()));
        }
        match self.statistics {
            Some(statistics) if has_kernel_trace && !all.is_empty() => {
                let listed: u64 = all.iter().map(|process| process.marks.totals.dispatches).sum();
                let summed = statistics.marks.totals.dispatches;
                if listed < summed {
                    let what = format!(
                        "the kernel trace has {listed} dispatches and its statistics {summed}; \
                         the rest"
                    );
                    all[0].capture.shortfalls.push(Shortfall::Missing { what });
                }
            }
            statistics => all.extend(statistics),
        }
        all.extend(self.samples);
        Ok(all)
    }
}

fn why_no_table(file: &Bytes) -> ImportError {
    let other = |what, instead| Unsupported::Other { what, instead }.into();
    if file.starts_with(b"\xff\xfe") || file.starts_with(b"\xfe\xff") {
        TableError { line: 1, problem: "it is UTF-16; save it as UTF-8".into() }.into()
    } else if file.is_empty() {
        OpenError::NoHeader { len: 0 }.into()
    } else if Sheet::find(file, "Hitcount").is_some() {
        other("a table of the totals of one thread trace", "the trace, or rocprofv3's whole folder")
    } else if Sheet::find(file, "Operation").is_some() || Sheet::find(file, "Direction").is_some() {
        other("a trace of memory operations", "the kernel trace of the same run")
    } else {
        ImportError::Foreign
    }
}
