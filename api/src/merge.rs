//! Joins captures into one file.

use std::io;
use std::path::Path;

use wavetap_analysis::{Prefer, Reader};
use wavetap_capture::{Capture, Shortfall, StatusBuilder, Writer};
use wavetap_export::NewFile;

use crate::export::Error;

/// What a merge wrote.
#[derive(Debug)]
#[non_exhaustive]
pub struct Merged {
    /// How many processes the file holds.
    pub processes: u64,
    /// Why the file is not complete, the worst first.
    pub shortfalls: Vec<Shortfall>,
}

/// Writes every capture of `reader` into one file. An earlier file at `path` is kept as `.old`.
pub fn merge(reader: &Reader, path: &Path) -> Result<Merged, Error> {
    let mut reader = reader.clone();
    reader.prefer = Prefer::Raw;
    let (mut writer, mut status, mut processes) = (None, StatusBuilder::default(), 0);
    let unreadable = reader.for_each(|capture, _| {
        if !capture.is_raw() {
            return Err(Error::NotRaw);
        }
        processes += 1;
        status.add_recorded(capture);
        status.set_input(capture.name.as_deref());
        for lost in append(&mut writer, capture, path).map_err(Error::writing(path))? {
            status.add(&lost);
        }
        Ok(())
    })?;
    let writer = writer.ok_or(Error::NothingToMerge)?;
    finish(writer, &unreadable).map_err(Error::writing(path))?;
    status.set_input(None);
    for shortfall in &unreadable {
        status.add(shortfall);
    }
    Ok(Merged { processes, shortfalls: status.finish() })
}

/// Creates the file with the first capture, so that a mistyped input leaves nothing behind.
/// Returns what could not be read of `capture`.
fn append(
    writer: &mut Option<Writer<NewFile>>,
    capture: &Capture,
    path: &Path,
) -> io::Result<Vec<Shortfall>> {
    let writer = match writer {
        None => writer.insert(Writer::new(NewFile::create(path)?, &capture.run)?),
        Some(writer) => {
            writer.next_process(&capture.run)?;
            writer
        }
    };
    writer.append(capture).map_err(io::Error::other)
}

fn finish(mut writer: Writer<NewFile>, unreadable: &[Shortfall]) -> io::Result<()> {
    for shortfall in unreadable {
        writer.shortfall(shortfall)?;
    }
    writer.finish()?.finish()
}
