//! Opens a capture file: through its index if that is intact, else chunk by chunk.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::chunk::{self, HEADER_LEN, Header};
use crate::fault::{SavedFault, StoredFault};
use crate::record::{StoredCode, TransitionBatch};
use crate::time_rows::StoredTimes;
use crate::{
    Blob, Bytes, Capture, Code, CodeFormat, Counts, Dispatch, Gpu, OpenError, Records, Samples,
    Shortfall, TimedKernel, Trace, Unload,
};

impl Capture {
    /// Opens the capture file of one process, and reads only its index.
    ///
    /// A cut or damaged file opens as far as it goes, with a shortfall that says so.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::from_bytes(Bytes::map(path.as_ref())?)
    }

    /// [`Self::open`] for a capture in memory.
    pub fn from_bytes(file: impl Into<Bytes>) -> Result<Self, OpenError> {
        only(Self::all_from_bytes(file)?)
    }

    /// Like [`Self::from_bytes`], for a file that may hold several processes, as a merged one does.
    pub fn all_from_bytes(file: impl Into<Bytes>) -> Result<Vec<Self>, OpenError> {
        let file = file.into();
        let mut reader = Reader::new(&file)?;
        match reader.read_index(0) {
            Some(_) => Ok(reader.finish(Lying::InIndex)),
            None => Ok(Reader::new(&file)?.scan()),
        }
    }
}

pub fn only(captures: Vec<Capture>) -> Result<Capture, OpenError> {
    let several = |all: Vec<_>| OpenError::Merged { processes: all.len() };
    captures.try_into().map(|[capture]: [Capture; 1]| capture).map_err(several)
}

/// Where the records are that a reader noted.
#[derive(Clone, Copy)]
pub enum Lying {
    InPlace,
    /// There each follows the offset of its original.
    InIndex,
}

pub struct Reader<'a> {
    file: &'a Bytes,
    earlier: Vec<Capture>,
    pub capture: Capture,
    damaged: bool,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a Bytes) -> Result<Self, OpenError> {
        if !file.iter().zip(chunk::MAGIC).all(|(&found, expected)| found == expected) {
            return Err(OpenError::Foreign);
        }
        let version = file.get(chunk::MAGIC.len()..).and_then(|rest| rest.first_chunk());
        match u32::from_le_bytes(*version.ok_or(OpenError::NoHeader { len: file.len() })?) {
            chunk::FIRST_VERSION..=chunk::VERSION => {
                Ok(Self { file, earlier: Vec::new(), capture: Capture::default(), damaged: false })
            }
            found => Err(OpenError::Version { found }),
        }
    }

    pub fn finish(mut self, lying: Lying) -> Vec<Capture> {
        self.earlier.push(self.capture);
        for capture in &mut self.earlier {
            capture.file = Some(self.file.clone());
            capture.dispatches.sort();
            lying.serve(&mut capture.dispatches.stored, self.file, parse_one);
            lying.serve(&mut capture.samples, self.file, parse_one);
            lying.serve(&mut capture.counts, self.file, parse_one);
            lying.serve(&mut capture.times, self.file, |json, file, data_at| {
                Some(vec![parse::<StoredTimes>(json)?.read(file, data_at)])
            });
            lying.serve(&mut capture.traces, self.file, |json, file, data_at| {
                Some(vec![with_data(file, &parse(json)?, data_at)])
            });
            lying.serve(&mut capture.transitions, self.file, |json, _, _| {
                Some(parse::<TransitionBatch>(json)?.entries)
            });
        }
        self.earlier
    }

    fn is_sealed(&self) -> bool {
        self.end_mark().is_some()
    }

    /// The offset of the end mark, and that of the last index segment.
    fn end_mark(&self) -> Option<(u64, u64)> {
        let offset = self.file.len().checked_sub(HEADER_LEN + size_of::<u64>())? as u64;
        Some((offset, split_u64(self.intact_payload(offset, chunk::END)?)?.0))
    }

    fn intact_payload(&self, offset: u64, kind: chunk::Kind) -> Option<&'a [u8]> {
        let header = Header::at(self.file, offset).filter(|header| header.kind == kind)?;
        header.payload(&self.file[offset as usize..])
    }

    /// Reads the segments after the one at `known`, which is 0 for all, and gives the last's offset.
    pub fn read_index(&mut self, known: u64) -> Option<u64> {
        let (mut limit, last) = self.end_mark()?;
        let (mut segments, mut offset) = (Vec::new(), last);
        while offset != known {
            // Segments lie in order and apart, which bounds the work by the size of the file.
            Header::at(self.file, offset).filter(|h| chunk::end_of(offset, h.len) <= limit)?;
            let (previous, entries) = split_u64(self.intact_payload(offset, chunk::INDEX)?)?;
            self.file.note_read(entries.len());
            segments.push(entries);
            (limit, offset) = (offset, previous);
        }
        for mut entries in segments.into_iter().rev() {
            while let Some((offset, copy)) = split_u64(entries) {
                let header = Header::decode(copy, offset)?;
                let json = header.payload(copy)?;
                let at = (copy.as_ptr().addr() - self.file.as_ptr().addr()) as u64;
                self.add(header, offset, json, at)?;
                self.file.note_read(json.len());
                entries = &copy[HEADER_LEN + json.len()..];
            }
        }
        Some(last)
    }

    fn scan(mut self) -> Vec<Capture> {
        let file = self.file;
        let len = file.len() as u64;
        let mut offset = chunk::FIRST_CHUNK as u64;
        while chunk::end_of(offset, 0) <= len {
            let Some(header) = Header::at(file, offset) else {
                self.note_damage(offset);
                offset += 1;
                continue;
            };
            let end = chunk::end_of(offset, header.len);
            if end <= len && header.kind != chunk::DATA {
                let json = header.payload(&file[offset as usize..]);
                if json.and_then(|json| self.add(header, offset, json, offset)).is_none() {
                    self.note_damage(offset);
                }
            }
            file.note_read((end.min(len) - offset) as usize);
            offset = end;
        }
        if !self.is_sealed() {
            self.capture.shortfalls.push(Shortfall::Unfinished);
        }
        self.finish(Lying::InPlace)
    }

    fn note_damage(&mut self, offset: u64) {
        if !std::mem::replace(&mut self.damaged, true) {
            self.capture.shortfalls.push(Shortfall::Damaged { offset });
        }
    }

    /// Adds the record of the chunk at `offset`, as found `at` some place, or gives `None` if it does not parse.
    fn add(&mut self, header: Header, offset: u64, json: &[u8], at: u64) -> Option<()> {
        let capture = &mut self.capture;
        match header.kind {
            chunk::RUN => {
                if offset != chunk::FIRST_CHUNK as u64 {
                    self.earlier.push(std::mem::take(capture));
                }
                capture.run = parse(json)?;
            }
            chunk::GPU => {
                let gpu: Gpu = parse(json)?;
                capture.gpus.insert(gpu.index, gpu);
            }
            chunk::CODE_OBJECT => {
                let StoredCode { object, elf_at, elf_bytes, packed } = parse(json)?;
                let contents = match packed {
                    true => Blob::of_patches(self.file, elf_at, elf_bytes),
                    false => Blob::of_chunk(self.file, elf_at, elf_bytes),
                };
                // A later record of the same load only leads to more of its file.
                let unloaded = capture.code.get(&object.id).is_some_and(|code| code.unloaded);
                let code = Code { object, format: CodeFormat::Elf, contents, unloaded };
                capture.code.insert(code.object.id, code);
            }
            chunk::UNLOAD => {
                let Unload { code_object } = parse(json)?;
                capture.code.entry(code_object).and_modify(|code| code.unloaded = true);
            }
            chunk::DISPATCH => capture.dispatches.stored.note(parse::<Dispatch>(json)?.id, at),
            chunk::TRACE => capture.traces.note(parse::<Trace<u64>>(json)?.id, at),
            chunk::SAMPLES => parse::<Samples>(json).map(|_| capture.samples.note(0, at))?,
            chunk::COUNTS => parse::<Counts>(json).map(|_| capture.counts.note(0, at))?,
            chunk::TIMED_KERNEL => {
                let kernel: TimedKernel = parse(json)?;
                capture.timed_kernels.insert(kernel.number, kernel);
            }
            chunk::TIMES => parse::<StoredTimes>(json).map(|_| capture.times.note(0, at))?,
            chunk::FAULT => {
                let StoredFault { fault, state_bytes } = parse(json)?;
                let state =
                    Blob::of_chunk(self.file, chunk::end_of(offset, header.len), state_bytes);
                capture.faults.push(SavedFault { fault, state });
            }
            chunk::SHORTFALL => capture.shortfalls.push(parse(json)?),
            chunk::TRANSITIONS => {
                // The log is most of a long run's records, and few readers want it.
                if !json.ends_with(br#","overwritten":0}"#) {
                    let lost = &mut capture.transitions_overwritten;
                    *lost = lost.saturating_add(parse::<TransitionBatch>(json)?.overwritten);
                }
                capture.transitions.note(0, at);
            }
            _ => {}
        }
        Some(())
    }
}

impl Lying {
    /// `parse` gets a chunk's JSON, the file, and the offset of the next chunk.
    fn serve<T: 'static>(
        self,
        records: &mut Records<T>,
        file: &Bytes,
        parse: fn(&[u8], &Bytes, u64) -> Option<Vec<T>>,
    ) {
        let file = file.clone();
        records.set_source(move |at| {
            let (before, chunk) = file.split_at_checked(at as usize)?;
            let offset = match self {
                Self::InPlace => at,
                Self::InIndex => u64::from_le_bytes(*before.last_chunk()?),
            };
            let len = Header::decode(chunk, offset)?.len;
            let json = &file[chunk::payload_range(&file, at, len)];
            file.note_read(HEADER_LEN + json.len());
            parse(json, &file, chunk::end_of(offset, len))
        });
    }
}

/// Ties a trace that gives its engines' lengths to the data chunks that start at `offset`.
fn with_data(file: &Bytes, stored: &Trace<u64>, mut offset: u64) -> Trace {
    let mut trace = stored.map_data(|&len| {
        let data = Blob::of_chunk(file, offset, len);
        offset = chunk::end_of(offset, len);
        data
    });
    let cut =
        trace.engines.iter().zip(&stored.engines).find(|(got, all)| got.data.len() < all.data);
    if let Some((engine, _)) = cut {
        trace.shortfalls.push(Shortfall::EngineCut { engine: engine.index });
        // Half a retry must not hide the whole attempt before it.
        trace.supersedes = None;
    }
    trace
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Option<T> {
    serde_json::from_slice(json).ok()
}

fn parse_one<T: DeserializeOwned>(json: &[u8], _: &Bytes, _: u64) -> Option<Vec<T>> {
    Some(vec![parse(json)?])
}

fn split_u64(bytes: &[u8]) -> Option<(u64, &[u8])> {
    bytes.split_first_chunk().map(|(word, rest)| (u64::from_le_bytes(*word), rest))
}
