//! The kernel trace, its statistics, and the trace of ROCTx's ranges.

use wavetap_capture::{DispatchTime, Run, Shortfall, TimeTotals};

use super::Sheet;
use super::launch::{LaunchColumns, kernel_name};
use super::processes::{ProcessColumns, Processes};
use crate::rocprofv3::{Converted, KernelSymbol, Process, range_of_call};
use crate::{ImportError, Unsupported};

/// One row for each dispatch.
pub(super) fn read_trace(mut sheet: Sheet, processes: &mut Processes) -> Result<(), ImportError> {
    let (start, end) = (sheet.required("Start_Timestamp")?, sheet.required("End_Timestamp")?);
    let (columns, process_columns) = (LaunchColumns::of(&sheet)?, ProcessColumns::of(&sheet));
    processes.has_kernel_trace = true;
    // Finding every repeated row would take memory for each. These two find a row that was copied,
    // and a table that was joined to itself.
    let (mut first, mut previous) = (None, None);
    while sheet.advance()? {
        if sheet.text(columns.name).is_empty() {
            let problem = "it has no Kernel_Name; if it is a row of totals, remove it";
            return Err(sheet.error(problem).into());
        }
        let position = processes.position(&sheet, &process_columns)?;
        let owner = &mut processes.all[position];
        let mut time = DispatchTime {
            start_ns: sheet.required_integer(start)?,
            end_ns: sheet.required_integer(end)?,
            ..columns.read(&sheet, &mut owner.process)?
        };
        let row = Some((position, time));
        if row == first || row == std::mem::replace(&mut previous, row) {
            let doubled = Shortfall::Doubled { what: "a row of the kernel trace".to_owned() };
            if !owner.process.shortfalls.contains(&doubled) {
                owner.process.shortfalls.push(doubled);
            }
        }
        first = first.or(row);
        time.is_disturbed = owner.counted.binary_search_by_key(&time.id, |it| it.id).is_ok();
        owner.process.add_time(time)?;
    }
    Ok(())
}

/// One row for each kernel name, as rocprofv3 writes them or as `rocpd summary` does.
pub(super) fn read_statistics(mut sheet: Sheet, run: Run) -> Result<Converted, ImportError> {
    let (name, calls) = (sheet.required("Name")?, sheet.required("Calls")?);
    let either = |own, of_rocpd| sheet.column(of_rocpd).map_or_else(|| sheet.required(own), Ok);
    let total = either("TotalDurationNs", "DURATION (nsec)")?;
    let (min, max) = (either("MinNs", "MIN (nsec)")?, either("MaxNs", "MAX (nsec)")?);
    let deviation = sheet.column("StdDev");
    let mut process = Process::new(run)?;
    while sheet.advance()? {
        if sheet.text(name) == "KERNEL_DISPATCH" {
            let (what, instead) = ("rocprofv3's statistics by domain", "its kernel_stats.csv");
            return Err(Unsupported::Other { what, instead }.into());
        }
        let totals = TimeTotals {
            dispatches: sheet.required_integer(calls)?,
            total_ns: sheet.required_integer(total)?,
            min_ns: sheet.required_integer(min)?,
            max_ns: sheet.required_integer(max)?,
            deviation_ns: deviation.map(|it| sheet.real(it)).transpose()?.flatten().unwrap_or(0.0),
        };
        let [least, most] =
            [totals.min_ns, totals.max_ns].map(|ns| ns.saturating_mul(totals.dispatches));
        let adds_up = totals.dispatches > 0 && (least..=most).contains(&totals.total_ns);
        if !adds_up || !totals.deviation_ns.is_finite() || sheet.text(name).is_empty() {
            let problem =
                "its figures are not those of one kernel; if it is a row of totals, remove it";
            return Err(sheet.error(problem).into());
        }
        // A summary by rank has a row for each rank that ran the kernel.
        let symbol = KernelSymbol { name: kernel_name(&sheet.text(name)), ..Default::default() };
        process.add_totals(symbol, totals);
    }
    process.finish(|_| None)
}

/// One row for each API call, of which ROCTx's ranges and marks are kept.
pub(super) fn read_markers(mut sheet: Sheet, processes: &mut Processes) -> Result<(), ImportError> {
    let (domain, function) = (sheet.required("Domain")?, sheet.required("Function")?);
    let (start, end) = (sheet.required("Start_Timestamp")?, sheet.required("End_Timestamp")?);
    let (thread, process_columns) = (sheet.column("Thread_Id"), ProcessColumns::of(&sheet));
    while sheet.advance()? {
        if !sheet.text(domain).starts_with("MARKER_CORE") {
            continue;
        }
        let span_ns = [sheet.required_integer(start)?, sheet.required_integer(end)?];
        let thread = sheet.small(thread)?.unwrap_or(0);
        if let Some(range) = range_of_call(&sheet.text(function), "", thread, span_ns) {
            let position = processes.position(&sheet, &process_columns)?;
            processes.all[position].process.add_range(range)?;
        }
    }
    Ok(())
}
