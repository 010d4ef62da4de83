//! Opens a capture file: through its index if that is intact, else chunk by chunk.

use std::io;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::chunk::{self, HEADER_LEN, Header};
use crate::fault::{SavedFault, StoredFault};
use crate::lists::Found;
use crate::record::{StoredCode, TransitionBatch};
use crate::{
    Blob, Bytes, Capture, Code, CodeFormat, Counts, Dispatch, Gpu, Samples, Shortfall, Trace,
    Unload,
};

/// Why an input could not be opened at all.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Table(#[from] crate::tables::TableError),
    #[error("it is not a wavetap capture")]
    Foreign,
    #[error("{}", match len {
        0 => "it is empty".to_owned(),
        _ => format!("it ends after {len} bytes, inside the header of a capture"),
    })]
    NoHeader { len: usize },
    #[error("it has format version {found}, and this release reads version {}", chunk::VERSION)]
    Version { found: u32 },
    #[error("it is a merge of {processes} processes")]
    Merged { processes: usize },
    #[error(
        "the folder holds neither rocprofv3's traces, samples or counters nor a viewer's files"
    )]
    NothingInFolder,
    #[error("its name is not of the form PREFIX_GPU_shader_engine_ENGINE_DISPATCH.att")]
    AttName,
    #[error("it is in AMD's newer RDF container, and only the original .rgp format can be read")]
    Rdf,
    #[error("{}: {error}", path.display())]
    InFile { path: PathBuf, error: Box<dyn std::error::Error + Send + Sync> },
}

impl OpenError {
    /// Blames an error on one file of a folder.
    pub(crate) fn in_file<E>(path: &Path) -> impl FnOnce(E) -> Self
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        |error| Self::InFile { path: path.to_owned(), error: error.into() }
    }
}

impl Capture {
    /// Opens the capture file of one process, and reads only its index.
    ///
    /// A cut or damaged file opens as far as it goes, with a shortfall that says so.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::from_bytes(Bytes::map(path.as_ref())?)
    }

    /// Like [`Self::open`], but goes through the records where they lie, and so also reports
    /// damage that the index would have hidden. It touches a page of the file for each chunk.
    pub fn open_checked(path: impl AsRef<Path>) -> Result<Self, OpenError> {
        Self::from_bytes_checked(Bytes::map(path.as_ref())?)
    }

    /// [`Self::open`] for a capture in memory.
    pub fn from_bytes(file: impl Into<Bytes>) -> Result<Self, OpenError> {
        only(Self::all_from_bytes(file)?)
    }

    /// [`Self::open_checked`] for a capture in memory.
    pub fn from_bytes_checked(file: impl Into<Bytes>) -> Result<Self, OpenError> {
        let file = file.into();
        let scanned = only(Reader::new(&file)?.scan())?;
        let mut reader = Reader::new(&file)?;
        if scanned.shortfalls.iter().any(Shortfall::is_damage) && reader.read_index().is_some() {
            // The index has a good copy of what the scan lost.
            let damage = scanned.shortfalls.into_iter().filter(Shortfall::is_damage);
            reader.capture.shortfalls.extend(damage);
            return only(reader.finish());
        }
        Ok(scanned)
    }

    /// Like [`Self::from_bytes`], for a file that may hold several processes, as a merged one does.
    pub fn all_from_bytes(file: impl Into<Bytes>) -> Result<Vec<Self>, OpenError> {
        let file = file.into();
        let mut reader = Reader::new(&file)?;
        match reader.read_index() {
            Some(()) => Ok(reader.finish()),
            None => Ok(Reader::new(&file)?.scan()),
        }
    }
}

fn only(captures: Vec<Capture>) -> Result<Capture, OpenError> {
    let several = |all: Vec<_>| OpenError::Merged { processes: all.len() };
    captures.try_into().map(|[capture]: [Capture; 1]| capture).map_err(several)
}

impl Shortfall {
    fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged { .. })
    }
}

struct Reader<'a> {
    file: &'a Bytes,
    earlier: Vec<Capture>,
    capture: Capture,
    damaged: bool,
}

impl<'a> Reader<'a> {
    fn new(file: &'a Bytes) -> Result<Self, OpenError> {
        if !file.iter().zip(chunk::MAGIC).all(|(&found, expected)| found == expected) {
            return Err(OpenError::Foreign);
        }
        let version = file.get(chunk::MAGIC.len()..).and_then(|rest| rest.first_chunk());
        match u32::from_le_bytes(*version.ok_or(OpenError::NoHeader { len: file.len() })?) {
            chunk::VERSION => {
                Ok(Self { file, earlier: Vec::new(), capture: Capture::default(), damaged: false })
            }
            found => Err(OpenError::Version { found }),
        }
    }

    fn finish(mut self) -> Vec<Capture> {
        self.earlier.push(self.capture);
        self.earlier.iter_mut().for_each(|capture| capture.dispatches.sort());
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

    fn read_index(&mut self) -> Option<()> {
        let (mut limit, mut offset) = self.end_mark()?;
        let mut segments = Vec::new();
        while offset != 0 {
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
                self.add(header, offset, json, Found { file: self.file, at, is_copy: true })?;
                self.file.note_read(json.len());
                entries = &copy[HEADER_LEN + json.len()..];
            }
        }
        Some(())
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
                let found = Found { file, at: offset, is_copy: false };
                if json.and_then(|json| self.add(header, offset, json, found)).is_none() {
                    self.note_damage(offset);
                }
            }
            file.note_read((end.min(len) - offset) as usize);
            offset = end;
        }
        if !self.is_sealed() {
            self.capture.shortfalls.push(Shortfall::Unfinished);
        }
        self.finish()
    }

    fn note_damage(&mut self, offset: u64) {
        if !std::mem::replace(&mut self.damaged, true) {
            self.capture.shortfalls.push(Shortfall::Damaged { offset });
        }
    }

    /// Adds the record that lies at `offset`, or gives `None` if it does not parse.
    fn add(&mut self, header: Header, offset: u64, json: &[u8], found: Found) -> Option<()> {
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
                let StoredCode { object, elf_at, elf_bytes } = parse(json)?;
                let contents = Blob::of_chunk(self.file, elf_at, elf_bytes);
                let code = Code { object, format: CodeFormat::Elf, contents, unloaded: false };
                capture.code.insert(code.object.id, code);
            }
            chunk::UNLOAD => {
                let Unload { code_object } = parse(json)?;
                capture.code.entry(code_object).and_modify(|code| code.unloaded = true);
            }
            chunk::DISPATCH => {
                capture.dispatches.shelve(found, parse::<Dispatch>(json)?.id, parse_one);
            }
            chunk::TRACE => {
                parse::<Trace<u64>>(json)?;
                capture.traces.shelve(found, 1, |json, file, data_at| {
                    Some(vec![with_data(file, &parse(json)?, data_at)])
                });
            }
            chunk::SAMPLES => {
                parse::<Samples>(json)?;
                capture.samples.shelve(found, 1, parse_one);
            }
            chunk::COUNTS => {
                parse::<Counts>(json)?;
                capture.counts.shelve(found, 1, parse_one);
            }
            chunk::FAULT => {
                let StoredFault { fault, state_bytes } = parse(json)?;
                let state =
                    Blob::of_chunk(self.file, chunk::end_of(offset, header.len), state_bytes);
                capture.faults.push(SavedFault { fault, state });
            }
            chunk::SHORTFALL => capture.shortfalls.push(parse(json)?),
            chunk::TRANSITIONS => {
                let TransitionBatch { entries, overwritten } = parse(json)?;
                capture.transitions.shelve(found, entries.len(), |json, _, _| {
                    Some(parse::<TransitionBatch>(json)?.entries)
                });
                capture.transitions_overwritten =
                    capture.transitions_overwritten.saturating_add(overwritten);
            }
            _ => {}
        }
        Some(())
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
