//! rocprofv3's CSV files of kernel times, of their statistics, and of ROCTx ranges.

use std::io::{self, Write};

use wavetap_analysis::{Durations, KernelKey, KernelTime, KernelTimes, Visit};
use wavetap_capture::{Capture, DispatchTime, TimedKernel};

use crate::{Folder, Sheet};

const TRACE_COLUMNS: [&str; 22] = [
    "Kind",
    "Agent_Id",
    "Queue_Id",
    "Stream_Id",
    "Thread_Id",
    "Dispatch_Id",
    "Kernel_Id",
    "Kernel_Name",
    "Correlation_Id",
    "Start_Timestamp",
    "End_Timestamp",
    "LDS_Block_Size",
    "Scratch_Size",
    "VGPR_Count",
    "Accum_VGPR_Count",
    "SGPR_Count",
    "Workgroup_Size_X",
    "Workgroup_Size_Y",
    "Workgroup_Size_Z",
    "Grid_Size_X",
    "Grid_Size_Y",
    "Grid_Size_Z",
];
const STATISTICS_COLUMNS: [&str; 8] =
    ["Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage", "MinNs", "MaxNs", "StdDev"];
const RANGE_COLUMNS: [&str; 7] = [
    "Domain",
    "Function",
    "Process_Id",
    "Thread_Id",
    "Correlation_Id",
    "Start_Timestamp",
    "End_Timestamp",
];

/// Writes each of the three that `capture` has rows for, under the name that rocprofv3 gives it.
pub(crate) fn write(visit: &mut Visit, capture: &Capture, folder: &Folder) -> io::Result<()> {
    let (pid, mut times) = (capture.run.pid, KernelTimes::default());
    if capture.timed_kernels.is_empty() {
        visit.add_times(&mut times);
    } else {
        folder.write(&format!("{pid}_kernel_trace.csv"), |out| {
            let mut table = KernelTrace::new(out);
            table.add(visit, capture, &mut times)?;
            table.finish().map(drop)
        })?;
        folder.write(&format!("{pid}_kernel_stats.csv"), |out| write_statistics(out, &times))?;
    }
    if capture.times.stream().any(|batch| !batch.ranges.is_empty()) {
        folder.write(&format!("{pid}_marker_api_trace.csv"), |out| write_ranges(out, capture))?;
    }
    Ok(())
}

/// One row for each timed dispatch.
pub struct KernelTrace<W: Write>(Sheet<W>);

impl<W: Write> KernelTrace<W> {
    pub fn new(out: W) -> Self {
        Self(Sheet::new(out, &TRACE_COLUMNS))
    }

    /// Adds the selected dispatches of a capture, to the table and to `times`.
    pub fn add(
        &mut self,
        visit: &mut Visit,
        capture: &Capture,
        times: &mut KernelTimes,
    ) -> io::Result<()> {
        visit.stream_times(times, |time, key| {
            self.row(time, key, capture.timed_kernels.get(&time.kernel))
        })
    }

    pub fn finish(self) -> io::Result<W> {
        self.0.finish()
    }

    /// The runtime's queues do not show HIP's streams, and no API call is traced. So the stream is
    /// 0, as rocprofv3 has it for a dispatch without one, and a dispatch correlates with itself.
    fn row(
        &mut self,
        time: &DispatchTime,
        key: &KernelKey,
        kernel: Option<&TimedKernel>,
    ) -> io::Result<()> {
        let sheet = &mut self.0;
        sheet.text("KERNEL_DISPATCH")?.text(format_args!("Agent {}", time.gpu))?;
        sheet.number(time.queue)?.number(0)?.number(time.thread)?.number(time.id)?;
        sheet.text(key.id.map_or(String::new(), String::from))?.text(&key.name)?;
        sheet.number(time.id)?.number(time.start_ns)?.number(time.end_ns)?;
        sheet.number(time.lds_bytes)?.number(time.scratch_bytes)?;
        for registers in kernel.map_or([None; 3], |it| [it.vgprs, it.accum_vgprs, it.sgprs]) {
            match registers {
                Some(count) => sheet.number(count)?,
                None => sheet.text("")?,
            };
        }
        for side in time.workgroup.into_iter().chain(time.grid) {
            sheet.number(side)?;
        }
        sheet.end_row()
    }
}

fn write_statistics(out: impl Write, times: &KernelTimes) -> io::Result<()> {
    let mut sheet = Sheet::new(out, &STATISTICS_COLUMNS);
    for KernelTime { key, durations, total_ns, share, .. } in times.ranked() {
        let Durations { dispatches, ns, deviation_ns, .. } = durations;
        sheet.text(&key.name)?.number(dispatches)?.number(total_ns)?;
        sheet.number(format_args!("{:.6}", total_ns as f64 / dispatches as f64))?;
        let percent = share * 100.0;
        let decimals = if percent >= 1.0 { 2 } else { 4 };
        sheet.number(format_args!("{percent:.decimals$}"))?.number(ns.min)?.number(ns.max)?;
        sheet.number(format_args!("{deviation_ns:.6}"))?.end_row()?;
    }
    sheet.finish().map(drop)
}

fn write_ranges(out: impl Write, capture: &Capture) -> io::Result<()> {
    let (mut sheet, mut number) = (Sheet::new(out, &RANGE_COLUMNS), 0_u64);
    for batch in capture.times.stream() {
        for range in &batch.ranges {
            number += 1;
            sheet.text("MARKER_CORE_API")?.text(&range.name)?;
            sheet.number(capture.run.pid)?.number(range.thread)?.number(number)?;
            sheet.number(range.start_ns)?.number(range.end_ns)?.end_row()?;
        }
    }
    sheet.finish().map(drop)
}
