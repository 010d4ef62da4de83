//! rocprofv3's CSV files of PC samples and of counters.

mod counters;
mod kernels;
mod samples;
mod sheet;

pub use counters::COUNTER_COLUMNS;
pub use samples::{ISSUED_PREFIX, SAMPLE_COLUMNS, STALLED_PREFIX};
use sheet::Sheet;
pub use sheet::TableError;

use wavetap_capture::{Bytes, Capture, OpenError};

/// Whether rocprofv3 gives this name to such a file.
pub(super) fn is_table_name(name: &str) -> bool {
    name.ends_with(".csv") && has_table_stem(name)
}

pub(super) fn has_table_stem(name: &str) -> bool {
    name.contains("counter_collection") || name.contains("pc_sampling_")
}

/// Tells the two kinds apart by their columns. There is one capture for each process.
pub fn read(file: &Bytes) -> Result<Vec<Capture>, OpenError> {
    if let Some(sheet) = Sheet::find(file, "Exec_Mask") {
        Ok(vec![samples::read(sheet, file)?])
    } else if let Some(sheet) = Sheet::find(file, "Counter_Name") {
        Ok(counters::read(sheet)?)
    } else if file.starts_with(b"\xff\xfe") || file.starts_with(b"\xfe\xff") {
        Err(TableError { line: 1, problem: "it is UTF-16; save it as UTF-8".into() }.into())
    } else if file.is_empty() {
        Err(OpenError::NoHeader { len: 0 })
    } else {
        Err(OpenError::Foreign)
    }
}
