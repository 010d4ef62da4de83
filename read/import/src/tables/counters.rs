//! One row for each dispatch and counter.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::kernels::Kernels;
use super::{Sheet, TableError};
use wavetap_capture::VECTOR_INSTRUCTIONS;
use wavetap_capture::{Activity, Capture, Counts, Dispatch, RecordingError, Shortfall};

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

/// What is kept of a row. Records are made from these when they are read.
struct Row {
    pid: u32,
    gpu: u32,
    subject: CountedSpan,
    /// Positions in [`Kernels`] and in [`Names`].
    kernel: u32,
    counter: u32,
    grid: u32,
    workgroup: u32,
    lds_bytes: u32,
    scratch_bytes: u32,
    value: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum CountedSpan {
    WholeGpu { span_ns: [u64; 2] },
    Dispatch(u64),
}

#[derive(Default)]
struct Names {
    all: Vec<String>,
    positions: HashMap<String, u32>,
}

struct Table {
    /// Those of one reading lie together.
    rows: Vec<Row>,
    names: Vec<String>,
    kernels: Kernels,
    /// Without the column, a row's grid of 0 does not mean that no wave ran.
    has_grids: bool,
    /// Each process and GPU for which some row counts a vector instruction.
    counts_vector_instructions: HashSet<(u32, u32)>,
    /// The reading in which the file ends, if it lacks counters that all the others have.
    cut_reading: Option<(u32, CountedSpan, u32)>,
}

pub(super) fn read(mut sheet: Sheet) -> Result<Vec<Capture>, TableError> {
    let (name, value) = (sheet.required("Counter_Name")?, sheet.required("Counter_Value")?);
    let (dispatch, kernel) = (sheet.required("Dispatch_Id")?, sheet.required("Kernel_Name")?);
    let [agent, process, grid, workgroup, start, end] = [
        "Agent_Id",
        "Process_Id",
        "Grid_Size",
        "Workgroup_Size",
        "Start_Timestamp",
        "End_Timestamp",
    ]
    .map(|name| sheet.column(name));

    let [lds, scratch] = ["LDS_Block_Size", "Scratch_Size"].map(|name| sheet.column(name));

    let mut kernels = Kernels::new(&sheet, kernel);
    let (mut rows, mut names) = (Vec::new(), Names::default());
    while sheet.advance()? {
        if sheet.text(name).is_empty() {
            return Err(sheet.error("it has no Counter_Name; if it is a row of totals, remove it"));
        }
        let subject = match sheet.integer(dispatch)? {
            Some(id) => CountedSpan::Dispatch(id),
            None => {
                let span = sheet.integer(start)?.zip(sheet.integer(end)?);
                let span = span.filter(|_| sheet.text(kernel).is_empty());
                let span = span.ok_or_else(|| sheet.error("it has no Dispatch_Id"))?;
                CountedSpan::WholeGpu { span_ns: span.into() }
            }
        };
        // `Agent 1`, or before ROCm 7 a bare number.
        let agent = sheet.text(agent).trim_start_matches(|c: char| !c.is_ascii_digit()).parse();
        let small = |column| Ok(sheet.integer(column)?.unwrap_or(0) as u32);
        let (pid, gpu) = (small(process)?, agent.unwrap_or(0));
        rows.push(Row {
            pid,
            gpu,
            subject,
            kernel: kernels.position(&sheet, pid, gpu)?,
            counter: names.position(&sheet.text(name)),
            grid: small(grid)?,
            workgroup: small(workgroup)?,
            lds_bytes: small(lds)?,
            scratch_bytes: small(scratch)?,
            value: sheet.real(value)?.ok_or_else(|| sheet.error("it has no Counter_Value"))?,
        });
    }
    let cut_reading = cut_reading(&rows);
    let vector_instructions = names.positions.get(VECTOR_INSTRUCTIONS).copied();
    let mut counts_vector_instructions = HashSet::new();
    for row in &rows {
        if Some(row.counter) == vector_instructions && row.value > 0.0 {
            counts_vector_instructions.insert((row.pid, row.gpu));
        }
    }
    rows.sort_by_key(Row::reading);
    let (names, has_grids) = (names.all, grid.is_some());
    let table = Table { rows, names, kernels, has_grids, counts_vector_instructions, cut_reading };
    Ok(Arc::new(table).captures())
}

/// `rows` are in the order of the file. A file that was cut at the end of a line shows it only by
/// a last reading that has fewer counters than every other reading of its process and GPU.
fn cut_reading(rows: &[Row]) -> Option<(u32, CountedSpan, u32)> {
    let last = rows.last()?;
    let mut counters = HashMap::<CountedSpan, BTreeSet<u32>>::new();
    for row in rows {
        if (row.pid, row.gpu) == (last.pid, last.gpu) {
            counters.entry(row.subject).or_default().insert(row.counter);
        }
    }
    let own = counters.remove(&last.subject)?;
    let has_more = |other: &BTreeSet<u32>| own.is_subset(other) && own.len() < other.len();
    if !counters.is_empty() && counters.values().all(has_more) {
        Some(last.reading())
    } else {
        None
    }
}

impl Row {
    fn reading(&self) -> (u32, CountedSpan, u32) {
        (self.pid, self.subject, self.gpu)
    }
}

impl Names {
    fn position(&mut self, name: &str) -> u32 {
        self.positions.get(name).copied().unwrap_or_else(|| {
            let position = self.all.len() as u32;
            self.positions.insert(name.to_owned(), position);
            self.all.push(name.to_owned());
            position
        })
    }
}

impl Table {
    fn captures(self: &Arc<Self>) -> Vec<Capture> {
        let (mut captures, mut place) = (Vec::new(), 0);
        for rows in self.rows.chunk_by(|a, b| a.pid == b.pid) {
            let mut capture = Capture::default();
            capture.run.pid = rows[0].pid;
            for reading in rows.chunk_by(|a, b| a.reading() == b.reading()) {
                if let CountedSpan::Dispatch(id) = reading[0].subject {
                    capture.dispatches.stored.note(id, place);
                }
                capture.counts.note(0, place);
                place += reading.len() as u64;
            }
            let [one, other] = [self, self].map(Arc::clone);
            capture.counts.set_source(move |place| Some(vec![one.counts(place as usize)]));
            let dispatch = move |place| Some(vec![other.dispatch(place as usize)?]);
            capture.dispatches.stored.set_source(dispatch);
            captures.push(capture);
        }
        if captures.is_empty() { vec![Capture::default()] } else { captures }
    }

    fn dispatch(&self, first: usize) -> Option<Dispatch> {
        let Row { gpu, subject, kernel, grid, workgroup, lds_bytes, scratch_bytes, .. } =
            self.rows[first];
        let CountedSpan::Dispatch(id) = subject else { return None };
        let (kernel, kernel_id) = self.kernels.get(kernel);
        let (grid, workgroup) = ([grid, 1, 1], [workgroup, 1, 1]);
        Some(Dispatch {
            id,
            gpu,
            kernel,
            kernel_id: Some(kernel_id),
            grid,
            workgroup,
            lds_bytes,
            scratch_bytes,
            ..Dispatch::default()
        })
    }

    fn counts(&self, first: usize) -> Counts {
        let (head, rest) = (&self.rows[first], &self.rows[first..]);
        let mut counts = Counts { gpu: head.gpu, ..Counts::default() };
        match head.subject {
            CountedSpan::WholeGpu { span_ns } => counts.span_ns = Some(span_ns),
            CountedSpan::Dispatch(id) => counts.dispatch = Some(id),
        }
        let subject = match head.subject {
            CountedSpan::WholeGpu { span_ns: [start, _] } => format!("the interval at {start} ns"),
            CountedSpan::Dispatch(id) => format!("dispatch {id}"),
        };
        let mut seen = HashSet::new();
        for row in rest.iter().take_while(|row| row.reading() == head.reading()) {
            let counter = self.names[row.counter as usize].clone();
            if seen.insert(row.counter) {
                add(&mut counts, counter, row.value);
            } else {
                let what = format!("{counter} of {subject}");
                counts.shortfalls.push(Shortfall::Doubled { what });
            }
        }
        if self.cut_reading == Some(head.reading()) {
            let what = format!("the table ends early: a counter of {subject}");
            counts.shortfalls.push(Shortfall::Missing { what });
        }
        counts.reject_impossible(self.activity(head));
        counts
    }

    /// A table has no code. A kernel without vector instructions is rare, so it is believed only
    /// where another dispatch shows that the counter works.
    fn activity(&self, row: &Row) -> Activity {
        if matches!(row.subject, CountedSpan::WholeGpu { .. }) {
            Activity::Time
        } else if self.has_grids && row.grid == 0 {
            Activity::Nothing
        } else if self.counts_vector_instructions.contains(&(row.pid, row.gpu)) {
            Activity::Waves
        } else {
            Activity::VectorInstructions
        }
    }
}

fn add(counts: &mut Counts, counter: String, value: f64) {
    if !(0.0..u64::MAX as f64).contains(&value) {
        let (gpu, why) = (counts.gpu, format!("is {value}"));
        counts.shortfalls.push(RecordingError::ImpossibleCount { gpu, counter, why }.into());
    } else if value.fract() == 0.0 {
        counts.values.push((counter, value as u64));
    } else {
        counts.figures.push((counter, value));
    }
}
