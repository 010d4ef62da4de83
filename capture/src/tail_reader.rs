//! A capture that is still being written.

use crate::chunk::{self, Header};
use crate::reader::{Lying, Reader, only};
use crate::{Bytes, Capture, OpenError, Transition};

/// Opens a capture again and again as it grows, and each time reads only what is new.
#[derive(Default)]
pub struct TailReader {
    capture: Capture,
    /// The last index segment that was read, and the checksums of that and of the first chunk.
    known: Option<(u64, [Option<u32>; 2])>,
}

/// What a [`TailReader`] found.
pub struct Growth {
    pub capture: Capture,
    /// False if it is not the capture of last time, or cannot be followed.
    pub continues: bool,
    /// Those since last time if it continues, and otherwise all.
    pub transitions: Vec<Transition>,
}

impl TailReader {
    pub fn advance(&mut self, file: Bytes) -> Result<Growth, OpenError> {
        let Self { capture, known } = std::mem::take(self);
        let checksums = |segment| {
            [chunk::FIRST_CHUNK as u64, segment].map(|at| Some(Header::at(&file, at)?.checksum))
        };
        let known = known.filter(|&(segment, sums)| checksums(segment) == sums);
        let mut reader = Reader::new(&file)?;
        if known.is_some() {
            reader.capture = capture;
        }
        let logged = reader.capture.transitions.places();
        let Some(last) = reader.read_index(known.map_or(0, |(segment, _)| segment)) else {
            let capture = Capture::from_bytes(file.clone())?;
            let transitions = capture.transitions.since(0).collect();
            return Ok(Growth { capture, continues: false, transitions });
        };
        let capture = only(reader.finish(Lying::InIndex))?;
        *self = Self { capture: capture.clone(), known: Some((last, checksums(last))) };
        let transitions = capture.transitions.since(logged).collect();
        Ok(Growth { capture, continues: known.is_some(), transitions })
    }
}
