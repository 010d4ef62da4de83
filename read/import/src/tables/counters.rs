//! One row for each dispatch and counter.

use std::collections::{BTreeSet, HashMap, HashSet};

use wavetap_capture::{Activity, Counts, DispatchTime, Shortfall, VECTOR_INSTRUCTIONS};

use super::launch::LaunchColumns;
use super::processes::{ProcessColumns, Processes};
use super::{Sheet, TableError};
use crate::ImportError;
use crate::rocprofv3::activity;

pub const COUNTER_COLUMNS: [&str; 19] = [
    "Correlation_Id",
    "Dispatch_Id",
    "Agent_Id",
    "Queue_Id",
    "Process_Id",
    "Thread_Id",
    "Grid_Size",
    "Kernel_Id",
    "Kernel_Name",
    "Workgroup_Size",
    "LDS_Block_Size",
    "Scratch_Size",
    "VGPR_Count",
    "Accum_VGPR_Count",
    "SGPR_Count",
    "Counter_Name",
    "Counter_Value",
    "Start_Timestamp",
    "End_Timestamp",
];

/// The rows may be in any order, as after sorting in a spreadsheet, so all of them are kept.
#[derive(Default)]
struct Table {
    /// Each row, in the order of the file.
    values: Vec<Value>,
    readings: Vec<Reading>,
    reading_positions: HashMap<ReadingKey, u32>,
    names: Vec<String>,
    name_positions: HashMap<String, u32>,
}

struct Value {
    /// Positions in [`Table::readings`] and in [`Table::names`].
    reading: u32,
    counter: u32,
    amount: f64,
}

struct Reading {
    key: ReadingKey,
    /// For a dispatch, its position among the counted dispatches of its process.
    dispatch: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ReadingKey {
    process: u32,
    span: CountedSpan,
    gpu: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum CountedSpan {
    WholeGpu { span_ns: [u64; 2] },
    Dispatch(u64),
}

pub(super) fn read(mut sheet: Sheet, processes: &mut Processes) -> Result<(), ImportError> {
    let (name, value) = (sheet.required("Counter_Name")?, sheet.required("Counter_Value")?);
    sheet.required("Dispatch_Id")?;
    let (columns, process_columns) = (LaunchColumns::of(&sheet)?, ProcessColumns::of(&sheet));
    let mut table = Table::default();
    while sheet.advance()? {
        if sheet.text(name).is_empty() {
            let problem = "it has no Counter_Name; if it is a row of totals, remove it";
            return Err(sheet.error(problem).into());
        }
        let process = processes.position(&sheet, &process_columns)?;
        let span = span(&sheet, &columns)?;
        let key = ReadingKey { process: process as u32, span, gpu: columns.gpu(&sheet) };
        let reading = *table.reading_positions.entry(key).or_insert(table.readings.len() as u32);
        if reading as usize == table.readings.len() {
            let owner = &mut processes.all[process];
            table.readings.push(Reading { key, dispatch: owner.counted.len() });
            if let CountedSpan::Dispatch(_) = span {
                owner.counted.push(columns.read_counted(&sheet, &mut owner.process)?);
            }
        }
        let counter = table.name_position(&sheet.text(name));
        let amount = sheet.real(value)?.ok_or_else(|| sheet.error("it has no Counter_Value"))?;
        table.values.push(Value { reading, counter, amount });
    }
    table.write(processes, &columns)
}

fn span(sheet: &Sheet, columns: &LaunchColumns) -> Result<CountedSpan, TableError> {
    if let Some(id) = sheet.integer(columns.dispatch)? {
        return Ok(CountedSpan::Dispatch(id));
    }
    match (sheet.integer(columns.start)?, sheet.integer(columns.end)?) {
        (Some(start), Some(end)) if sheet.text(columns.name).is_empty() => {
            Ok(CountedSpan::WholeGpu { span_ns: [start, end] })
        }
        _ => Err(sheet.error("it has no Dispatch_Id")),
    }
}

impl Table {
    fn name_position(&mut self, name: &str) -> u32 {
        self.name_positions.get(name).copied().unwrap_or_else(|| {
            let position = self.names.len() as u32;
            self.name_positions.insert(name.to_owned(), position);
            self.names.push(name.to_owned());
            position
        })
    }

    fn write(
        mut self,
        processes: &mut Processes,
        columns: &LaunchColumns,
    ) -> Result<(), ImportError> {
        self.reading_positions = HashMap::new();
        let last_reading = self.values.last().map(|value| value.reading);
        let readings = &self.readings;
        self.values.sort_by_key(|value| readings[value.reading as usize].key);
        let cut_reading = last_reading.filter(|&last| self.is_cut(last));
        let counts_vector_instructions = self.gpus_that_count_vector_instructions();

        for rows in self.values.chunk_by(|a, b| a.reading == b.reading) {
            let Reading { key, dispatch } = self.readings[rows[0].reading as usize];
            let mut counts = Counts { gpu: key.gpu, ..Counts::default() };
            let (mut values, mut seen) = (Vec::new(), HashSet::new());
            for row in rows {
                let counter = self.names[row.counter as usize].as_str();
                if seen.insert(row.counter) {
                    values.push((counter, row.amount));
                } else {
                    let what = format!("{counter} of {}", key.span.describe());
                    counts.shortfalls.push(Shortfall::Doubled { what });
                }
            }
            if cut_reading == Some(rows[0].reading) {
                let what = format!("the table ends early: a counter of {}", key.span.describe());
                counts.shortfalls.push(Shortfall::Missing { what });
            }
            let owner = &mut processes.all[key.process as usize];
            if let CountedSpan::WholeGpu { span_ns } = key.span {
                counts.span_ns = Some(span_ns);
                owner.process.add_counts(counts, values, Activity::Time)?;
            } else {
                let time: &DispatchTime = &owner.counted[dispatch];
                let counter_works = counts_vector_instructions.contains(&(key.process, key.gpu));
                let activity = activity(columns.has_empty_grid(time), counter_works);
                owner.process.add_reading(time, counts, values, activity)?;
            }
        }
        for owner in &mut processes.all {
            owner.counted.sort_unstable_by_key(|time| time.id);
        }
        Ok(())
    }

    /// A file that was cut at the end of a line shows it only by a last reading that has fewer
    /// counters than every other reading of its process and GPU. The values must be sorted.
    fn is_cut(&self, last: u32) -> bool {
        let place = |reading: u32| {
            let ReadingKey { process, gpu, .. } = self.readings[reading as usize].key;
            (process, gpu)
        };
        let counters = |rows: &[Value]| BTreeSet::from_iter(rows.iter().map(|row| row.counter));
        let all = || self.values.chunk_by(|a, b| a.reading == b.reading);
        let Some(own) = all().find(|rows| rows[0].reading == last).map(counters) else {
            return false;
        };
        let is_other =
            |rows: &&[Value]| rows[0].reading != last && place(rows[0].reading) == place(last);
        let mut others = all().filter(is_other).map(counters).peekable();
        others.peek().is_some() && others.all(|other| own.is_subset(&other) && own != other)
    }

    /// Each process and GPU for which some row counts a vector instruction.
    fn gpus_that_count_vector_instructions(&self) -> HashSet<(u32, u32)> {
        let wanted = self.name_positions.get(VECTOR_INSTRUCTIONS).copied();
        let mut gpus = HashSet::new();
        for value in &self.values {
            if Some(value.counter) == wanted && value.amount > 0.0 {
                let ReadingKey { process, gpu, .. } = self.readings[value.reading as usize].key;
                gpus.insert((process, gpu));
            }
        }
        gpus
    }
}

impl CountedSpan {
    fn describe(self) -> String {
        match self {
            Self::WholeGpu { span_ns: [start, _] } => format!("the interval at {start} ns"),
            Self::Dispatch(id) => format!("dispatch {id}"),
        }
    }
}
