//! Writes the library's views to standard output.

use std::io::{self, BufWriter, Write};

use wavetap_api::report::{self, Format, Page};
use wavetap_api::{Reader, View};

use crate::exit::Exit;
use crate::flags::with_flags;

/// Writes `view` to standard output, then its shortfalls to standard error.
pub fn print_view(
    view: View,
    reader: &Reader,
    format: Format,
    top: Option<usize>,
) -> anyhow::Result<Exit> {
    let shortfalls = print(format, top, |page| view.write(reader, page))?;
    Ok(Exit::of_shortfalls(&shortfalls))
}

/// Has `write` fill a page that goes to standard output.
pub fn print<T>(
    format: Format,
    top: Option<usize>,
    write: impl FnOnce(&mut Page) -> Result<T, report::Error>,
) -> anyhow::Result<T> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut Page { out: &mut out, format, top, spell_settings: with_flags }) {
        Ok(written) => {
            out.flush()?;
            Ok(written)
        }
        // The cause is kept as it is, so that a closed pipe can be told from a failure.
        Err(report::Error::Write(cause)) => Err(cause.into()),
        Err(error) => Err(error.into()),
    }
}
