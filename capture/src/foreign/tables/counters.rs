//! One row for each dispatch and counter.

use std::collections::BTreeMap;

use super::{Sheet, TableError};
use crate::{Capture, Counts, Dispatch, Mishap};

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

/// By dispatch, or for the whole GPU by its number and the interval.
type Rows = BTreeMap<(Option<u64>, u32, Option<[u64; 2]>), (Option<Dispatch>, Counts)>;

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

    let mut processes = BTreeMap::<u64, Rows>::new();
    while sheet.advance()? {
        if sheet.text(name).is_empty() {
            return Err(sheet.error("it has no Counter_Name; if it is a row of totals, remove it"));
        }
        let id = sheet.integer(dispatch)?;
        let span_ns = match id {
            Some(_) => None,
            None => {
                let span = sheet
                    .integer(start)?
                    .zip(sheet.integer(end)?)
                    .filter(|_| sheet.text(kernel).is_empty());
                Some(span.ok_or_else(|| sheet.error("it has no Dispatch_Id"))?.into())
            }
        };
        // `Agent 1`, or before ROCm 7 a bare number.
        let agent = sheet.text(agent).trim_start_matches(|c: char| !c.is_ascii_digit()).parse();
        let size = |column| Ok([sheet.integer(column)?.map_or(0, |size| size as u32), 1, 1]);
        let (gpu, grid, workgroup) = (agent.unwrap_or(0), size(grid)?, size(workgroup)?);

        let dispatches = processes.entry(sheet.integer(process)?.unwrap_or(0)).or_default();
        let (_, counts) = dispatches.entry((id, gpu, span_ns)).or_insert_with(|| {
            let kernel = sheet.text(kernel).into();
            let dispatch =
                id.map(|id| Dispatch { id, gpu, kernel, grid, workgroup, ..Dispatch::default() });
            (dispatch, Counts { gpu, dispatch: id, span_ns, ..Counts::default() })
        });
        let value = sheet.real(value)?.ok_or_else(|| sheet.error("it has no Counter_Value"))?;
        add(counts, sheet.text(name).into(), value);
    }
    let capture = |(pid, dispatches): (u64, Rows)| {
        let mut capture = Capture::default();
        capture.run.pid = pid as u32;
        for (dispatch, counts) in dispatches.into_values() {
            capture.dispatches.extend(dispatch.map(|dispatch| (dispatch.id, dispatch)));
            capture.counts.push(counts);
        }
        capture
    };
    let captures: Vec<_> = processes.into_iter().map(capture).collect();
    Ok(if captures.is_empty() { vec![Capture::default()] } else { captures })
}

fn add(counts: &mut Counts, counter: String, value: f64) {
    if !(0.0..u64::MAX as f64).contains(&value) {
        let (gpu, why) = (counts.gpu, format!("is {value}"));
        counts.shortfalls.push(Mishap::ImpossibleCount { gpu, counter, why }.into());
    } else if value.fract() == 0.0 {
        counts.values.push((counter, value as u64));
    } else {
        counts.figures.push((counter, value));
    }
}
