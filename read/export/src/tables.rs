//! rocprofv3's CSV files of PC samples and of counters.
//!
//! A capture keeps counts and not single samples, so columns such as the time of a sample stay
//! empty, and which of an instruction's masks went with which stall reason is not known.

use std::io::{self, Write};
use std::iter::repeat_n;

use wavetap_analysis::{Amount, Counters, FlatProfile, Reading, Visit};
use wavetap_capture::Capture;
use wavetap_import::tables::{COUNTER_COLUMNS, ISSUED_PREFIX, SAMPLE_COLUMNS, STALLED_PREFIX};

use crate::{Disclosure, Folder, Sheet};

const HOST_TRAP_COLUMNS: usize = 6;

/// Writes a file for each of the two that `capture` has, under the name that rocprofv3 gives it.
pub(crate) fn write(
    visit: &mut Visit,
    capture: &Capture,
    folder: &Folder,
    disclosure: &mut Disclosure,
) -> io::Result<()> {
    let (pid, mut profile) = (capture.run.pid, FlatProfile::default());
    visit.add_samples(&mut profile);
    if profile.valid > 0 {
        let method = if profile.is_stochastic { "stochastic" } else { "host_trap" };
        let name = format!("{pid}_pc_sampling_{method}.csv");
        folder.write(&name, |out| write_samples(out, &profile, disclosure))?;
    }
    if capture.counts.is_empty() {
        return Ok(());
    }
    folder.write(&format!("{pid}_counter_collection.csv"), |out| {
        let mut table = CounterTable::new(out);
        table.add(visit)?;
        table.finish().map(drop)
    })
}

/// One row for each valid sample.
pub fn write_samples(
    out: impl Write,
    profile: &FlatProfile,
    disclosure: &mut Disclosure,
) -> io::Result<()> {
    let stochastic = profile.is_stochastic;
    let columns =
        if stochastic { &SAMPLE_COLUMNS[..] } else { &SAMPLE_COLUMNS[..HOST_TRAP_COLUMNS] };
    let mut sheet = Sheet::new(out, columns);
    for (location, hits) in profile.kernels().into_iter().flat_map(|kernel| kernel.instructions) {
        let text = location.op().map_or(".long".to_owned(), |op| op.to_string());
        let source = disclosure.source(&location.source());
        let issued = hits.issued.iter().map(|(kind, &n)| (["1", kind, "NONE"], n));
        let stalled = hits.stalled.iter().map(|(reason, &n)| (["0", "NO_INST", reason], n));
        let mut activities =
            issued.chain(stalled).flat_map(|(cells, n)| repeat_n(cells, n as usize));
        let mut masks = hits.exec_masks.iter().flat_map(|(mask, &n)| repeat_n(mask, n as usize));
        for _ in 0..hits.samples {
            match masks.next() {
                Some(mask) => sheet.text("")?.number(mask)?,
                None => sheet.text("")?.text("")?,
            };
            sheet.text("")?.text(&text)?.text(&source)?.text("")?;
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
    sheet.finish().map(drop)
}

/// One row for each reading and counter. One of the whole GPU has its times, and no dispatch.
pub struct CounterTable<W: Write>(Sheet<W>);

impl<W: Write> CounterTable<W> {
    pub fn new(out: W) -> Self {
        Self(Sheet::new(out, &COUNTER_COLUMNS))
    }

    /// Adds the selected counts of a capture.
    pub fn add(&mut self, visit: &mut Visit) -> io::Result<()> {
        visit.stream_counts(&mut Counters::default(), |counters| {
            counters.readings.drain(..).try_for_each(|reading| write_reading(&mut self.0, &reading))
        })
    }

    pub fn finish(self) -> io::Result<W> {
        self.0.finish()
    }
}

fn write_reading(sheet: &mut Sheet<impl Write>, reading: &Reading) -> io::Result<()> {
    let product = |sides: [u32; 3]| sides.map(u128::from).iter().product::<u128>();
    for value in &reading.values {
        for column in COUNTER_COLUMNS {
            match (column, &reading.launch, reading.span_ns) {
                ("Correlation_Id" | "Dispatch_Id", Some(launch), _) => sheet.number(launch.id),
                ("Agent_Id", ..) => sheet.text(format_args!("Agent {}", reading.gpu)),
                ("Queue_Id", Some(launch), _) => sheet.number(launch.queue),
                ("Process_Id", ..) => sheet.number(reading.pid),
                ("Grid_Size", Some(launch), _) => sheet.number(product(launch.grid)),
                ("Kernel_Id", ..) => sheet.text(reading.id.map_or(String::new(), String::from)),
                ("Kernel_Name", ..) => sheet.text(reading.kernel.as_deref().unwrap_or_default()),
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
    Ok(())
}
