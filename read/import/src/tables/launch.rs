//! The columns that describe a dispatch, under the names that each tool gives them.

use wavetap_capture::DispatchTime;

use super::{Sheet, TableError};
use crate::rocprofv3::{KernelSymbol, Process};

/// What demanglers make of the ending of a descriptor's symbol.
const DESCRIPTOR_ENDINGS: [&str; 2] = [" [clone .kd]", " (.kd)"];

pub(super) struct LaunchColumns {
    pub dispatch: Option<usize>,
    pub name: usize,
    pub start: Option<usize>,
    pub end: Option<usize>,
    agent: Option<usize>,
    queue: Option<usize>,
    thread: Option<usize>,
    kernel: Option<usize>,
    registers: [Option<usize>; 3],
    /// A table of counters has only the product of the three sides, which counts as the first.
    grid: [Option<usize>; 3],
    workgroup: [Option<usize>; 3],
    lds: Option<usize>,
    scratch: Option<usize>,
}

impl LaunchColumns {
    pub fn of(sheet: &Sheet) -> Result<Self, TableError> {
        let sides = |name: &str| {
            let [x, y, z] = ["X", "Y", "Z"].map(|side| sheet.column(&format!("{name}_{side}")));
            [x.or_else(|| sheet.column(name)), y, z]
        };
        Ok(Self {
            dispatch: sheet.column("Dispatch_Id"),
            name: sheet.required("Kernel_Name")?,
            start: sheet.column("Start_Timestamp"),
            end: sheet.column("End_Timestamp"),
            agent: sheet.any_column(&["Agent_Id", "GPU_ID"]),
            queue: sheet.column("Queue_Id"),
            thread: sheet.any_column(&["Thread_Id", "TID"]),
            kernel: sheet.column("Kernel_Id"),
            registers: [
                sheet.any_column(&["VGPR_Count", "Arch_VGPR"]),
                sheet.any_column(&["Accum_VGPR_Count", "Accum_VGPR"]),
                sheet.any_column(&["SGPR_Count", "SGPR"]),
            ],
            grid: sides("Grid_Size"),
            workgroup: sides("Workgroup_Size"),
            lds: sheet.any_column(&["LDS_Block_Size", "Group_Segment_Size", "LDS_Per_Workgroup"]),
            scratch: sheet.any_column(&[
                "Scratch_Size",
                "Private_Segment_Size",
                "Scratch_Per_Workitem",
            ]),
        })
    }

    /// Every column that is one of these.
    pub fn all(&self) -> Vec<usize> {
        let Self { dispatch, name, start, end, agent, queue, thread, kernel, lds, scratch, .. } =
            *self;
        let single = [dispatch, Some(name), start, end, agent, queue, thread, kernel, lds, scratch];
        [&single[..], &self.registers, &self.grid, &self.workgroup]
            .concat()
            .into_iter()
            .flatten()
            .collect()
    }

    /// Without the column, a grid of 0 does not mean that no wave ran.
    pub fn has_empty_grid(&self, time: &DispatchTime) -> bool {
        self.grid[0].is_some() && time.grid.contains(&0)
    }

    /// The number in `Agent 1` or `GPU 0`. Before ROCm 7 the cell is a bare number.
    pub fn gpu(&self, sheet: &Sheet) -> u32 {
        let agent = sheet.text(self.agent);
        let mut numbers = agent.split(|c: char| !c.is_ascii_digit());
        numbers.find_map(|digits| digits.parse().ok()).unwrap_or(0)
    }

    /// The dispatch of the sheet's current row, but for its times.
    pub fn read(&self, sheet: &Sheet, process: &mut Process) -> Result<DispatchTime, TableError> {
        let mut registers = [None; 3];
        for (count, column) in registers.iter_mut().zip(self.registers) {
            *count = sheet.small(column)?;
        }
        let (name, number) = (kernel_name(&sheet.text(self.name)), sheet.text(self.kernel).into());
        let gpu = self.gpu(sheet);
        Ok(DispatchTime {
            id: sheet.integer(self.dispatch)?.unwrap_or(0),
            gpu,
            queue: sheet.integer(self.queue)?.unwrap_or(0),
            thread: sheet.small(self.thread)?.unwrap_or(0),
            kernel: process
                .kernel(gpu, KernelSymbol { name, number, registers, code_object: None }),
            grid: sides(sheet, self.grid)?,
            workgroup: sides(sheet, self.workgroup)?,
            lds_bytes: sheet.small(self.lds)?.unwrap_or(0),
            scratch_bytes: sheet.small(self.scratch)?.unwrap_or(0),
            ..DispatchTime::default()
        })
    }

    /// For a table of counters, whose counts stay good when a spreadsheet has rounded its time
    /// stamps. The dispatch then has no times.
    pub fn read_counted(
        &self,
        sheet: &Sheet,
        process: &mut Process,
    ) -> Result<DispatchTime, TableError> {
        let mut time = self.read(sheet, process)?;
        // rocprof-compute averages the stamps of its passes, so they may have decimals.
        let stamp = |column: Option<usize>| match sheet.integer(column) {
            Ok(stamp) => stamp,
            Err(_) if sheet.text(column).contains(['e', 'E']) => None,
            Err(_) => sheet.real(column?).ok()?.map(|stamp| stamp as u64),
        };
        if let (Some(start), Some(end)) = (stamp(self.start), stamp(self.end))
            && start < end
        {
            (time.start_ns, time.end_ns) = (start, end);
        }
        Ok(time)
    }
}

pub(super) fn kernel_name(cell: &str) -> String {
    let without_ending = DESCRIPTOR_ENDINGS.iter().find_map(|ending| cell.strip_suffix(ending));
    without_ending.unwrap_or(cell).to_owned()
}

fn sides(sheet: &Sheet, [x, y, z]: [Option<usize>; 3]) -> Result<[u32; 3], TableError> {
    let first = sheet.integer(x)?.unwrap_or(0);
    let [y, z] = [sheet.small(y)?.unwrap_or(1), sheet.small(z)?.unwrap_or(1)];
    if let Ok(x) = u32::try_from(first) {
        return Ok([x, y, z]);
    }
    // A product of three sides may not fit one. Any sides with the same product will do.
    let factor = 1 << first.trailing_zeros().min(31);
    let too_large = || sheet.error(format!("no dispatch has a size of {first}"));
    Ok([factor, u32::try_from(first / u64::from(factor)).map_err(|_| too_large())?, 1])
}
