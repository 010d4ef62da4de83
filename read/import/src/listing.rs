//! Disassembly in CSV, which stands in for a code object that was not kept.

use wavetap_capture::{ListedKernel, Listing};

/// Reads CSV with the columns `vaddr`, `size`, `text` and, optionally, `source`.
pub fn read_listing(csv: &[u8], kernels: Vec<ListedKernel>) -> Result<Listing, csv::Error> {
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(csv);
    Ok(Listing::new(reader.deserialize().collect::<Result<_, _>>()?, kernels))
}
