//! Each engine's raw trace as bytes and as hexadecimal text, as aqlprofile's tools dump it.

use std::io::{self, Write};

use wavetap_analysis::{Analyzer, StatusOnly};
use wavetap_capture::Capture;

use crate::traces::Places;
use crate::{Disclosure, Folder};

/// Writes `sqtt_dump_N.bin` and `sqtt_dump_N.txt` for each engine N that has data.
pub fn write(
    analyzer: &mut Analyzer,
    capture: &Capture,
    folder: &Folder,
    _: &mut Disclosure,
) -> io::Result<()> {
    crate::traces::require_raw(capture)?;
    let places = Places::new(analyzer, capture, folder);
    analyzer.run_each(capture, &mut StatusOnly, |trace, _, _| {
        let folder = places.folder(trace, "")?;
        for engine in trace.engines.iter().filter(|engine| !engine.data.is_empty()) {
            // The analyzer has reported an engine that cannot be read.
            let Ok(bytes) = engine.data.read() else { continue };
            let name = format!("sqtt_dump_{}", engine.index);
            folder.write(&format!("{name}.bin"), |out| out.write_all(&bytes))?;
            folder.write(&format!("{name}.txt"), |out| write_words(out, &bytes))?;
        }
        Ok(())
    })
}

/// One little-endian 16-bit word a line. An odd last byte is padded with zero.
fn write_words(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    bytes.chunks(2).try_for_each(|word| {
        let (low, high) = (word[0], word.get(1).copied().unwrap_or(0));
        out.write_all(&[
            digit(high >> 4),
            digit(high & 15),
            digit(low >> 4),
            digit(low & 15),
            b'\n',
        ])
    })
}
