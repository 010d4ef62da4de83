//! Makes a capture of one process's rows, in memory that does not grow with their number.
//!
//! The rows go into a capture file of our own, in a temporary file. Every error in the input thus
//! shows when it is opened, and views can read the rows as often as they need to.

use std::collections::BTreeSet;
use std::io::{self, BufWriter};

use tempfile::{SpooledData, SpooledTempFile};
use wavetap_capture::{
    Activity, Bytes, Capture, Counts, DispatchTime, Gpu, RecordingError, Run, Shortfall,
    TimeTotals, TimedRange, Times, Writer,
};

use super::kernels::{KernelSymbol, Kernels};
use super::seen::Marks;
use crate::ImportError;

/// A smaller capture stays in memory.
const MEMORY_BYTES: usize = 1 << 20;
const ROWS_PER_BATCH: usize = 4096;

/// One process, while its rows are being read.
pub(crate) struct Process {
    pub run: Run,
    pub shortfalls: Vec<Shortfall>,
    pub marks: Marks,
    pub(super) kernels: Kernels,
    writer: Writer<BufWriter<SpooledTempFile>>,
    batch: Times,
    gpus: BTreeSet<u32>,
    /// The numbers of the kernels that have a time.
    timed: BTreeSet<u64>,
    impossible_times: u64,
}

/// One process, with what is needed to join it to the other files of its run.
pub(crate) struct Converted {
    pub capture: Capture,
    pub marks: Marks,
    /// The handles by which the names of trace files call its GPUs.
    pub handles: Vec<u32>,
    /// The GPU's handle and the dispatch of each thread trace that it says was written.
    pub listed_traces: BTreeSet<(u32, u64)>,
}

impl Process {
    pub fn new(run: Run) -> Result<Self, ImportError> {
        let file = BufWriter::new(SpooledTempFile::new(MEMORY_BYTES));
        Ok(Self {
            writer: Writer::new(file, &run).map_err(ImportError::TemporaryFile)?,
            run,
            shortfalls: Vec::new(),
            marks: Marks::default(),
            kernels: Kernels::default(),
            batch: Times::default(),
            gpus: BTreeSet::new(),
            timed: BTreeSet::new(),
            impossible_times: 0,
        })
    }

    /// The number by which a [`DispatchTime`] names this kernel.
    pub fn kernel(&mut self, gpu: u32, symbol: KernelSymbol) -> u64 {
        self.gpus.insert(gpu);
        self.kernels.number(gpu, symbol)
    }

    pub fn add_time(&mut self, time: DispatchTime) -> Result<(), ImportError> {
        if time.end_ns < time.start_ns || time.end_ns == 0 {
            self.impossible_times += 1;
            return Ok(());
        }
        self.marks.times.add(time.start_ns, [time.id, time.thread.into()]);
        self.marks.totals.add(1, time.duration_ns());
        self.timed.insert(time.kernel);
        self.batch.dispatches.push(time);
        self.write_full_batch()
    }

    /// Adds a kernel of which only the sums are known.
    pub fn add_totals(&mut self, symbol: KernelSymbol, totals: TimeTotals) {
        let kernel = self.kernels.number(0, symbol);
        self.kernels.all[kernel as usize].totals.push(totals);
        self.timed.insert(kernel);
        self.marks.totals.add(totals.dispatches, totals.total_ns);
        self.marks.has_only_totals = true;
    }

    pub fn add_range(&mut self, range: TimedRange) -> Result<(), ImportError> {
        // A range that the program never ended has no end.
        if range.start_ns <= range.end_ns {
            self.batch.ranges.push(range);
        }
        self.write_full_batch()
    }

    /// Keeps the launch of a dispatch that a trace or a reading refers to.
    pub fn add_dispatch(&mut self, time: &DispatchTime) -> Result<(), ImportError> {
        let dispatch = self.kernels.all[time.kernel as usize].dispatch(time);
        self.writer.dispatch(&dispatch).map_err(ImportError::TemporaryFile)
    }

    /// Adds the reading of a dispatch. `counts` has its GPU and any shortfalls, and no values yet.
    pub fn add_reading<'a>(
        &mut self,
        time: &DispatchTime,
        counts: Counts,
        values: impl IntoIterator<Item = (&'a str, f64)>,
        activity: Activity,
    ) -> Result<(), ImportError> {
        self.add_dispatch(time)?;
        self.marks.counts.add(time.start_ns, [time.id, time.thread.into()]);
        let duration_ns = Some(time.duration_ns()).filter(|&duration| duration > 0);
        let counts = Counts { dispatch: Some(time.id), duration_ns, ..counts };
        self.add_counts(counts, values, activity)
    }

    pub fn add_counts<'a>(
        &mut self,
        mut counts: Counts,
        values: impl IntoIterator<Item = (&'a str, f64)>,
        activity: Activity,
    ) -> Result<(), ImportError> {
        self.gpus.insert(counts.gpu);
        for (counter, value) in values {
            add_value(&mut counts, counter.to_owned(), value);
        }
        counts.reject_impossible(activity);
        self.writer.counts(&counts).map_err(ImportError::TemporaryFile)
    }

    /// `gpu_at` describes each GPU that was used, where the files do.
    pub fn finish(mut self, gpu_at: impl Fn(u32) -> Option<Gpu>) -> Result<Converted, ImportError> {
        self.writer.times(&self.batch).map_err(ImportError::TemporaryFile)?;
        let file = bytes_of(self.writer).map_err(ImportError::TemporaryFile)?;
        let mut capture = Capture::from_bytes(file)?;
        capture.run = self.run;
        capture.shortfalls.extend(self.shortfalls);
        if self.impossible_times > 0 {
            capture
                .shortfalls
                .push(Shortfall::ImpossibleTimes { dispatches: self.impossible_times });
        }
        for index in self.gpus {
            capture.gpus.extend(gpu_at(index).map(|gpu| (index, Gpu { index, ..gpu })));
        }
        let timed = self.kernels.all.into_iter().filter(|it| self.timed.contains(&it.number));
        capture.timed_kernels = timed.map(|kernel| (kernel.number, kernel)).collect();
        Ok(Converted { marks: self.marks, ..Converted::new(capture) })
    }

    fn write_full_batch(&mut self) -> Result<(), ImportError> {
        if self.batch.dispatches.len() + self.batch.ranges.len() < ROWS_PER_BATCH {
            return Ok(());
        }
        self.writer.times(&std::mem::take(&mut self.batch)).map_err(ImportError::TemporaryFile)
    }
}

impl Converted {
    pub fn new(capture: Capture) -> Self {
        let (marks, handles, listed_traces) = Default::default();
        Self { capture, marks, handles, listed_traces }
    }

    /// Whether the thread traces in `other` were taken in this process.
    pub fn has_traces_of(&self, other: &Capture) -> bool {
        [0, self.capture.run.pid].contains(&other.run.pid)
            && other.traces.iter().any(|trace| self.handles.contains(&trace.gpu))
    }
}

fn bytes_of(writer: Writer<BufWriter<SpooledTempFile>>) -> io::Result<Bytes> {
    match writer.finish()?.into_inner()?.into_inner() {
        SpooledData::InMemory(buffer) => Ok(buffer.into_inner().into()),
        SpooledData::OnDisk(file) => Bytes::start_of(file, u64::MAX),
    }
}

fn add_value(counts: &mut Counts, counter: String, value: f64) {
    if !(0.0..u64::MAX as f64).contains(&value) {
        let (gpu, why) = (counts.gpu, format!("is {value}"));
        counts.shortfalls.push(RecordingError::ImpossibleCount { gpu, counter, why }.into());
    } else if value.fract() == 0.0 {
        counts.values.push((counter, value as u64));
    } else {
        counts.figures.push((counter, value));
    }
}

/// What a counted dispatch must have done. These files have no code, and a kernel without vector
/// instructions is rare. One is therefore believed only where another dispatch on its GPU shows
/// that the counter of vector instructions works.
pub(crate) fn activity(has_empty_grid: bool, gpu_counts_vector_instructions: bool) -> Activity {
    if has_empty_grid {
        Activity::Nothing
    } else if gpu_counts_vector_instructions {
        Activity::Waves
    } else {
        Activity::VectorInstructions
    }
}
