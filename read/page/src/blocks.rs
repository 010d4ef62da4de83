//! The page as a file: markup, blocks of data that the script finds by id, and the script.

use std::io::{self, BufWriter, Seek, Write};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use tempfile::SpooledTempFile;
use wavetap_export::Disclosure;

use crate::assets;
use crate::json::Strings;

/// A temporary file stays in memory up to this size.
pub const SPOOL_MEMORY_BYTES: usize = 1 << 20;

/// A page that is being written.
///
/// Timelines make up most of a large page. They are "late" blocks, which follow the script, so
/// that a browser shows the page while it is still reading them.
pub struct Blocks<'a> {
    out: &'a mut dyn Write,
    late: BufWriter<SpooledTempFile>,
    strings: Strings<'a>,
}

impl<'a> Blocks<'a> {
    pub fn begin(out: &'a mut dyn Write, disclosure: &'a mut Disclosure) -> io::Result<Self> {
        assets::write_markup(out)?;
        let late = BufWriter::new(SpooledTempFile::new(SPOOL_MEMORY_BYTES));
        Ok(Self { out, late, strings: Strings::new(disclosure) })
    }

    pub fn disclosure(&mut self) -> &mut Disclosure {
        self.strings.disclosure
    }

    pub fn write_json(&mut self, id: &str, data: &impl Serialize) -> io::Result<()> {
        json_block(&mut self.out, &mut self.strings, id, data)
    }

    pub fn write_late_json(&mut self, id: &str, data: &impl Serialize) -> io::Result<()> {
        json_block(&mut self.late, &mut self.strings, id, data).map_err(temporary_file_error)
    }

    pub fn write_late_bytes(&mut self, id: &str, bytes: &[u8]) -> io::Result<()> {
        let text = STANDARD.encode(bytes);
        writeln!(self.late, r#"<script type="text/plain" id="{id}">{text}</script>"#)
            .map_err(temporary_file_error)
    }

    pub fn finish(mut self) -> io::Result<()> {
        let names = self.strings.take_kernel_names();
        self.write_json("names", &names)?;
        assets::write_script(self.out)?;
        let mut late =
            self.late.into_inner().map_err(|it| temporary_file_error(it.into_error()))?;
        late.rewind()?;
        io::copy(&mut late, self.out)?;
        Ok(())
    }
}

pub fn temporary_file_error(error: io::Error) -> io::Error {
    let advice = "set TMPDIR to a folder with room";
    io::Error::other(format!("cannot use a temporary file ({error}); {advice}"))
}

fn json_block(
    out: impl Write,
    strings: &mut Strings,
    id: &str,
    data: &impl Serialize,
) -> io::Result<()> {
    // JSON is written in very small pieces, which a buffer of a known type takes fastest.
    let mut out = BufWriter::new(out);
    write!(out, r#"<script type="application/json" id="{id}">"#)?;
    strings.write_json(&mut out, data)?;
    writeln!(out, "</script>")?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?;
    Ok(())
}
