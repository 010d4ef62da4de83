//! One row for each PC sample. A row has an instruction's text and source, but not its address.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Sheet, TableError};
use crate::rocprofv3::{Converted, Marks, SiteCounts, WaveState};
use wavetap_capture::{
    Bytes, Capture, Code, CodeFormat, CodeObject, ListedLine, Listing, RecordingError, Samples,
};

/// Those of a stochastic file; a host-trap file has the first six.
pub const SAMPLE_COLUMNS: [&str; 10] = [
    "Sample_Timestamp",
    "Exec_Mask",
    "Dispatch_Id",
    "Instruction",
    "Instruction_Comment",
    "Correlation_Id",
    "Wave_Issued_Instruction",
    "Instruction_Type",
    "Stall_Reason",
    "Wave_Count",
];
pub const ISSUED_PREFIX: &str = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_TYPE_";
pub const STALLED_PREFIX: &str = "ROCPROFILER_PC_SAMPLING_INSTRUCTION_NOT_ISSUED_REASON_";

const CODE_OBJECT: u64 = 1;

pub(super) fn read(mut sheet: Sheet, file: &Bytes) -> Result<Converted, TableError> {
    let (mask, instruction) = (sheet.required("Exec_Mask")?, sheet.required("Instruction")?);
    let [timestamp, _, dispatch, _, comment, _, issued, kind, reason, _] =
        SAMPLE_COLUMNS.map(|name| sheet.column(name));
    let mut samples = Samples { stochastic: issued.is_some(), ..Samples::default() };
    let mut sites = BTreeMap::<(String, String), SiteCounts>::new();
    let mut marks = Marks::default();
    let (mut dispatches, mut rounding) = (BTreeMap::<u64, u64>::new(), Rounding::default());
    while sheet.advance()? {
        // What wavetap exports from a viewer folder has instructions and no masks.
        let (mask, dispatch) = (sheet.integer(mask)?, sheet.integer(dispatch)?);
        match mask {
            Some(mask) => rounding.note(mask, &sheet),
            None if sheet.text(instruction).is_empty() => {
                return Err(sheet.error("it has no Exec_Mask"));
            }
            None => {}
        }
        let timestamp = sheet.integer(timestamp).ok().flatten().unwrap_or(0);
        marks.samples.add(timestamp, [dispatch.unwrap_or(0), mask.unwrap_or(0)]);
        if let Some(dispatch) = dispatch {
            *dispatches.entry(dispatch).or_default() += 1;
        }
        if sheet.text(instruction).is_empty() {
            samples.invalid += 1;
            continue;
        }
        let (kind, reason) = (sheet.text(kind), sheet.text(reason));
        let state = match &*sheet.text(issued).to_ascii_lowercase() {
            "" => None,
            "0" | "0.0" | "false" => {
                Some(WaveState::Stalled(reason.trim_start_matches(STALLED_PREFIX)))
            }
            "1" | "1.0" | "true" => Some(WaveState::Issued(kind.trim_start_matches(ISSUED_PREFIX))),
            other => {
                return Err(sheet.error(format!("Wave_Issued_Instruction {other:?} is not 0 or 1")));
            }
        };
        let site = (sheet.text(comment).into(), sheet.text(instruction).into());
        sites.entry(site).or_default().add(mask, state);
    }
    rounding.finish()?;

    let mut listing = Listing { has_invented_addresses: true, ..Listing::default() };
    for (vaddr, ((source, text), counts)) in (0..).step_by(4).zip(sites) {
        listing.lines.push(ListedLine { vaddr, size: 4, text, source });
        samples.sites.push(counts.into_site(CODE_OBJECT, vaddr));
    }
    samples.dispatches = dispatches.into_iter().collect();
    if samples.sites.is_empty() {
        samples
            .shortfalls
            .push(RecordingError::NoSamples { gpu: 0, invalid: samples.invalid }.into());
    }
    let code = Code {
        object: CodeObject { id: CODE_OBJECT, ..CodeObject::default() },
        format: CodeFormat::Listing(Arc::new(listing)),
        contents: file.clone().into(),
        unloaded: false,
    };
    let capture = Capture {
        code: [(CODE_OBJECT, code)].into(),
        samples: vec![samples].into(),
        ..Capture::default()
    };
    Ok(Converted { marks, ..Converted::new(capture) })
}

/// Spreadsheets keep fifteen digits, and write zeros for the rest.
#[derive(Default)]
struct Rounding {
    first_suspect: Option<TableError>,
    has_exact_mask: bool,
}

impl Rounding {
    fn note(&mut self, mask: u64, sheet: &Sheet) {
        let Some(dropped @ 2..) = mask.checked_ilog10().and_then(|log| log.checked_sub(14)) else {
            return;
        };
        if !mask.is_multiple_of(10u64.pow(dropped)) {
            self.has_exact_mask = true;
        } else if self.first_suspect.is_none() {
            let problem = format!(
                "a spreadsheet has rounded Exec_Mask {mask}; use the file as rocprofv3 wrote it"
            );
            self.first_suspect = Some(sheet.error(problem));
        }
    }

    fn finish(self) -> Result<(), TableError> {
        self.first_suspect.filter(|_| !self.has_exact_mask).map_or(Ok(()), Err)
    }
}
