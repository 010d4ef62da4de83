//! The processes that the rows of one run's tables belong to.

use std::collections::HashMap;

use wavetap_capture::{DispatchTime, Run};

use super::Sheet;
use super::agents::Agents;
use crate::ImportError;
use crate::rocprofv3::{Converted, Process};

const MOST_PROCESSES: usize = 4096;

pub(super) struct Processes {
    pub all: Vec<TableProcess>,
    pub has_kernel_trace: bool,
    default_pid: u32,
    positions: HashMap<Identity, usize>,
}

pub(super) struct TableProcess {
    pub process: Process,
    /// The dispatches that a table of counters has. Once that is read, they are sorted by id.
    pub counted: Vec<DispatchTime>,
}

/// Containers repeat process ids, so `rocpd convert` adds a UUID. A kernel trace has no id.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity {
    Uuid(String),
    Pid(u32),
    Unknown,
}

/// The columns that name a row's process.
pub(super) struct ProcessColumns {
    uuid: Option<usize>,
    pid: Option<usize>,
}

impl ProcessColumns {
    pub fn of(sheet: &Sheet) -> Self {
        Self { uuid: sheet.column("Guid"), pid: sheet.any_column(&["Process_Id", "PID"]) }
    }
}

impl Processes {
    pub fn new(default_pid: u32) -> Self {
        Self { all: Vec::new(), has_kernel_trace: false, default_pid, positions: HashMap::new() }
    }

    pub fn default_run(&self) -> Run {
        Run { pid: self.default_pid, ..Run::default() }
    }

    /// The position in [`Self::all`] of the process of the sheet's current row.
    pub fn position(
        &mut self,
        sheet: &Sheet,
        columns: &ProcessColumns,
    ) -> Result<usize, ImportError> {
        let (uuid, pid) = (sheet.text(columns.uuid), sheet.small(columns.pid)?);
        let identity = match pid {
            _ if !uuid.is_empty() => Identity::Uuid(uuid.into_owned()),
            Some(pid) => Identity::Pid(pid),
            None if self.all.len() == 1 => return Ok(0),
            None => Identity::Unknown,
        };
        let position = match self.positions.get(&identity) {
            Some(&position) => position,
            None => self.add(identity, sheet)?,
        };
        if let Some(pid) = pid {
            self.all[position].process.run.pid = pid;
        }
        Ok(position)
    }

    fn add(&mut self, identity: Identity, sheet: &Sheet) -> Result<usize, ImportError> {
        // If an earlier table of the run named no process, its rows are of the first that is named.
        let position = self.positions.remove(&Identity::Unknown).unwrap_or(self.all.len());
        if position == MOST_PROCESSES {
            let problem = format!("the table has more than {MOST_PROCESSES} processes; split it");
            return Err(sheet.error(problem).into());
        }
        if position == self.all.len() {
            let process = Process::new(self.default_run())?;
            self.all.push(TableProcess { process, counted: Vec::new() });
        }
        self.positions.insert(identity, position);
        Ok(position)
    }

    /// In the order of their ids.
    pub fn finish(self, agents: &Agents) -> Result<Vec<Converted>, ImportError> {
        let mut converted = Vec::new();
        for TableProcess { mut process, counted } in self.all {
            // Without a kernel trace, the counters have the only times.
            if !self.has_kernel_trace {
                process.marks.times_are_of_counts = true;
                for time in counted.into_iter().filter(|time| time.start_ns != 0) {
                    process.add_time(DispatchTime { is_disturbed: true, ..time })?;
                }
            }
            converted.push(process.finish(|index| agents.find(index))?);
        }
        converted.sort_by_key(|process| process.capture.run.pid);
        Ok(converted)
    }
}
