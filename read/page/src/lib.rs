//! A recording, or the comparison of two, as one HTML page that loads nothing.
//!
//! The page holds the JSON of every view, a timeline of the waves, and the source files. It has no
//! analysis of its own: its script, in `web/`, only draws what the views say. `web/types/`
//! describes the data as the script reads it.

#![forbid(unsafe_code)]

mod assets;
mod blocks;
mod json;
mod recording;
mod sources;
mod timeline;

use std::io::Write;

use wavetap_analysis::Reader;
use wavetap_capture::Shortfall;
use wavetap_export::Disclosure;
use wavetap_report::{Comparison, Error};

use crate::blocks::Blocks;

/// Writes the page of what `reader` selects. Returns why it is not complete, if it is not.
pub fn write(
    mut out: impl Write,
    reader: &Reader,
    disclosure: &mut Disclosure,
) -> Result<Vec<Shortfall>, Error> {
    let mut blocks = Blocks::begin(&mut out, disclosure)?;
    let shortfalls = recording::write(&mut blocks, reader, "only")?;
    blocks.finish()?;
    Ok(shortfalls)
}

/// Writes a page with `comparison`, and with all of both recordings that it was made from.
pub fn write_comparison(
    mut out: impl Write,
    comparison: &Comparison,
    before: &Reader,
    after: &Reader,
    disclosure: &mut Disclosure,
) -> Result<(), Error> {
    let mut blocks = Blocks::begin(&mut out, disclosure)?;
    blocks.write_json("diff", &comparison.document())?;
    // A source file without a checksum is left out if it is newer than any recording so far. The
    // later recording goes first, so that the edit between the two does not cost it its source.
    recording::write(&mut blocks, after, "after")?;
    recording::write(&mut blocks, before, "before")?;
    Ok(blocks.finish()?)
}
