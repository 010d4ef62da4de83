//! rocprofv3's CSV files of PC samples and of counters.
//!
//! A capture keeps counts and not single samples, so columns such as the time of a sample stay
//! empty, and which of an instruction's masks went with which stall reason is not known.

use std::io::{self, Write};
use std::iter::repeat_n;

use wavetap_analysis::{Amount, FlatProfile, Reading, Sources};
use wavetap_capture::tables::{COUNTER_COLUMNS, ISSUED_PREFIX, SAMPLE_COLUMNS, STALLED_PREFIX};

use crate::{Folder, Sheet};

const HOST_TRAP_COLUMNS: usize = 6;

/// Writes a file for each of the two that has data, under the name that rocprofv3 gives it.
pub fn write(
    pid: u32,
    profile: &FlatProfile,
    readings: &[Reading],
    folder: &Folder,
) -> io::Result<()> {
    if profile.valid > 0 {
        let method = if profile.is_stochastic { "stochastic" } else { "host_trap" };
        folder
            .write(&format!("{pid}_pc_sampling_{method}.csv"), |out| write_samples(out, profile))?;
    }
    if !readings.is_empty() {
        folder
            .write(&format!("{pid}_counter_collection.csv"), |out| write_counters(out, readings))?;
    }
    Ok(())
}

/// One row for each valid sample.
pub fn write_samples(out: impl Write, profile: &FlatProfile) -> io::Result<()> {
    let stochastic = profile.is_stochastic;
    let columns =
        if stochastic { &SAMPLE_COLUMNS[..] } else { &SAMPLE_COLUMNS[..HOST_TRAP_COLUMNS] };
    let (mut sheet, mut sources) = (Sheet::new(out, columns)?, Sources::default());
    for (location, hits) in profile.kernels().into_iter().flat_map(|kernel| kernel.instructions) {
        let text = location.op().map_or(".long".to_owned(), |op| op.to_string());
        let source = sources.of(location);
        let issued = hits.issued.iter().map(|(kind, &n)| (["1", kind, "NONE"], n));
        let stalled = hits.stalled.iter().map(|(reason, &n)| (["0", "NO_INST", reason], n));
        let mut activities =
            issued.chain(stalled).flat_map(|(cells, n)| repeat_n(cells, n as usize));
        for mask in hits.exec_masks.iter().flat_map(|(mask, &n)| repeat_n(mask, n as usize)) {
            sheet.text("")?.number(mask)?.text("")?.text(&text)?.text(&source)?.text("")?;
            match activities.next().filter(|_| stochastic) {
                Some([issued, kind, reason]) => {
                    sheet.number(issued)?.text(format_args!("{ISSUED_PREFIX}{kind}"))?;
                    sheet.text(format_args!("{STALLED_PREFIX}{reason}"))?.text("")?;
                }
                None => columns[HOST_TRAP_COLUMNS..]
                    .iter()
                    .try_for_each(|_| sheet.text("").map(drop))?,
            }
            sheet.end_row()?;
        }
    }
    sheet.finish()
}

/// One row for each reading and counter. One of the whole GPU has its times, and no dispatch.
pub fn write_counters(out: impl Write, readings: &[Reading]) -> io::Result<()> {
    let mut sheet = Sheet::new(out, &COUNTER_COLUMNS)?;
    let product = |sides: [u32; 3]| sides.map(u128::from).iter().product::<u128>();
    for reading in readings {
        for value in &reading.values {
            for column in COUNTER_COLUMNS {
                match (column, &reading.launch, reading.span_ns) {
                    ("Correlation_Id" | "Dispatch_Id", Some(launch), _) => sheet.number(launch.id),
                    ("Agent_Id", ..) => sheet.text(format_args!("Agent {}", reading.gpu)),
                    ("Queue_Id", Some(launch), _) => sheet.number(launch.queue),
                    ("Process_Id", ..) => sheet.number(reading.pid),
                    ("Grid_Size", Some(launch), _) => sheet.number(product(launch.grid)),
                    ("Kernel_Name", ..) => {
                        sheet.text(reading.kernel.as_deref().unwrap_or_default())
                    }
                    ("Workgroup_Size", Some(launch), _) => sheet.number(product(launch.workgroup)),
                    ("LDS_Block_Size", Some(launch), _) => sheet.number(launch.lds_bytes),
                    ("Scratch_Size", Some(launch), _) => sheet.number(launch.scratch_bytes),
                    ("Counter_Name", ..) => sheet.text(&value.name),
                    ("Counter_Value", ..) => match value.amount {
                        Amount::Count(count) => sheet.number(format_args!("{count}.000000")),
                        Amount::Figure(figure) => sheet.number(format_args!("{figure:.6}")),
                    },
                    ("Start_Timestamp", _, Some([start, _])) => sheet.number(start),
                    ("End_Timestamp", _, Some([_, end])) => sheet.number(end),
                    _ => sheet.text(""),
                }?;
            }
            sheet.end_row()?;
        }
    }
    sheet.finish()
}
