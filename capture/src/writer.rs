//! Writes a capture as the run goes.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};

use serde::Serialize;
use wavetap_codeobj::Patch;

use crate::chunk::{self, Header, Kind};
use crate::fault::{Fault, StoredFault};
use crate::packed;
use crate::record::{StoredCode, TransitionBatch};
use crate::time_rows::{self, MOST_ROWS, StoredTimes};
use crate::{
    CodeObject, Counts, Dispatch, Gpu, Run, Samples, Shortfall, TimedKernel, Times, Trace,
    Transition, Unload,
};

/// The pending index is written out at this size, so that memory stays flat in a long run.
const INDEX_SEGMENT_BYTES: usize = 256 << 10;

/// Appends records to a capture.
///
/// Each call hands all of its bytes to `W` before it returns, so with a `File` they outlive the
/// process. After one failed write every call fails, and what was written before still opens.
/// Dropping a writer writes nothing: without [`Self::finish`] the capture reads as truncated.
#[derive(Debug)]
pub struct Writer<W> {
    out: W,
    offset: u64,
    failure: Option<io::ErrorKind>,
    index: Vec<u8>,
    last_index_at: u64,
    /// The data chunk of each distinct set of patches, by what it extends and by two hashes.
    elf_chunks: HashMap<(StoredElf, u32, u64), u64>,
}

/// An ELF file, as far as a capture holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoredElf {
    /// The chunk with its latest patches, or 0.
    offset: u64,
    len: u64,
}

impl StoredElf {
    /// A file of `len` bytes of which nothing has been stored.
    pub fn zeros(len: usize) -> Self {
        Self { offset: 0, len: len as u64 }
    }
}

impl<W: Write> Writer<W> {
    /// Starts a capture at the beginning of `out`.
    pub fn new(out: W, run: &Run) -> io::Result<Self> {
        let mut writer = Self {
            out,
            offset: 0,
            failure: None,
            index: Vec::new(),
            last_index_at: 0,
            elf_chunks: HashMap::new(),
        };
        writer.write(&[&chunk::MAGIC[..], &chunk::VERSION.to_le_bytes()].concat())?;
        writer.record(chunk::RUN, run)?;
        Ok(writer)
    }

    /// Begins the records of another process. Ids of any kind start afresh.
    pub fn next_process(&mut self, run: &Run) -> io::Result<()> {
        self.record(chunk::RUN, run)
    }

    /// Describes a GPU. A later record with the same index replaces it.
    pub fn gpu(&mut self, gpu: &Gpu) -> io::Result<()> {
        self.record(chunk::GPU, gpu)
    }

    /// Records a load with the whole of its ELF file.
    pub fn code_object(&mut self, object: &CodeObject, elf: &[u8]) -> io::Result<()> {
        let stored = self.extend_elf(StoredElf::zeros(elf.len()), &packed::patches_of(elf))?;
        self.load(object, stored)
    }

    /// Stores more of an ELF file. Equal files are stored once, however often they are loaded.
    pub fn extend_elf(&mut self, so_far: StoredElf, patches: &[Patch]) -> io::Result<StoredElf> {
        let (mut checksum, mut hasher) = (crc32fast::Hasher::new(), DefaultHasher::new());
        patches.hash(&mut checksum);
        patches.hash(&mut hasher);
        let content = (so_far, checksum.finalize(), hasher.finish());
        let offset = *self.elf_chunks.entry(content).or_insert(self.offset);
        if offset == self.offset {
            self.payload(chunk::DATA, &packed::pack(so_far.offset, patches)?)?;
        }
        Ok(StoredElf { offset, ..so_far })
    }

    /// Records a load. Recording it again gives it the file as that has been extended since.
    pub fn load(&mut self, object: &CodeObject, elf: StoredElf) -> io::Result<()> {
        let (object, elf_at, elf_bytes) = (object.clone(), elf.offset, elf.len);
        self.record(chunk::CODE_OBJECT, &StoredCode { object, elf_at, elf_bytes, packed: true })
    }

    pub fn unload(&mut self, unload: &Unload) -> io::Result<()> {
        self.record(chunk::UNLOAD, unload)
    }

    pub fn dispatch(&mut self, dispatch: &Dispatch) -> io::Result<()> {
        self.record(chunk::DISPATCH, dispatch)
    }

    /// Records a finished trace. Write its GPU, code objects and dispatch first, so that they are
    /// in any prefix of the file that has the trace.
    pub fn trace(&mut self, trace: &Trace<impl AsRef<[u8]>>) -> io::Result<()> {
        self.record(chunk::TRACE, &trace.map_data(|data| data.as_ref().len()))?;
        trace.engines.iter().try_for_each(|engine| self.payload(chunk::DATA, engine.data.as_ref()))
    }

    /// Records samples. Write their code objects and dispatches first.
    pub fn samples(&mut self, samples: &Samples) -> io::Result<()> {
        self.record(chunk::SAMPLES, samples)
    }

    /// Records counts. Write their dispatch first.
    pub fn counts(&mut self, counts: &Counts) -> io::Result<()> {
        self.record(chunk::COUNTS, counts)
    }

    pub fn timed_kernel(&mut self, kernel: &TimedKernel) -> io::Result<()> {
        self.record(chunk::TIMED_KERNEL, kernel)
    }

    /// Records times. Write their kernels first.
    pub fn times(&mut self, times: &Times) -> io::Result<()> {
        let mut dispatch_batches = times.dispatches.chunks(MOST_ROWS);
        let mut range_batches = times.ranges.chunks(MOST_ROWS);
        let mut shortfalls = times.shortfalls.clone();
        loop {
            let dispatches = dispatch_batches.next().unwrap_or_default();
            let ranges = range_batches.next().unwrap_or_default();
            if dispatches.is_empty() && ranges.is_empty() && shortfalls.is_empty() {
                return Ok(());
            }
            let rows = time_rows::pack(dispatches, ranges);
            let stored = StoredTimes {
                dispatches: dispatches.len(),
                ranges: ranges.len(),
                bytes: rows.len() as u64,
                shortfalls: std::mem::take(&mut shortfalls),
            };
            self.record(chunk::TIMES, &stored)?;
            self.payload(chunk::DATA, &rows)?;
        }
    }

    /// Records a fault with its saved waves. Write its code objects first.
    pub fn fault(&mut self, fault: &Fault, state: &[u8]) -> io::Result<()> {
        self.record(
            chunk::FAULT,
            &StoredFault { fault: fault.clone(), state_bytes: state.len() as u64 },
        )?;
        self.payload(chunk::DATA, state)
    }

    /// Records a shortfall of the capture as a whole.
    pub fn shortfall(&mut self, shortfall: &Shortfall) -> io::Result<()> {
        self.record(chunk::SHORTFALL, shortfall)
    }

    /// Appends to the transition log. `overwritten` entries were lost since the previous call.
    pub fn transitions(&mut self, entries: &[Transition], overwritten: u64) -> io::Result<()> {
        self.record(chunk::TRANSITIONS, &TransitionBatch { entries: entries.to_vec(), overwritten })
    }

    /// Writes the index and an end mark, and stays open.
    ///
    /// The capture is whole if nothing follows, and unfinished again from the next record until
    /// the next seal. This suits a runtime that shuts down and may start again.
    pub fn seal(&mut self) -> io::Result<()> {
        self.write_index()?;
        self.payload(chunk::END, &self.last_index_at.to_le_bytes())?;
        self.out.flush()
    }

    /// Seals the capture and gives back the destination.
    pub fn finish(mut self) -> io::Result<W> {
        self.seal()?;
        Ok(self.out)
    }

    fn record(&mut self, kind: Kind, record: &impl Serialize) -> io::Result<()> {
        if self.index.len() >= INDEX_SEGMENT_BYTES {
            self.write_index()?;
        }
        let json = serde_json::to_vec(record)?;
        let offset = self.offset;
        let whole = [&Header::of(kind, &json).encode(offset)[..], &json].concat();
        self.write(&whole)?;
        self.index.extend(offset.to_le_bytes());
        self.index.extend(whole);
        Ok(())
    }

    fn write_index(&mut self) -> io::Result<()> {
        let segment = [&self.last_index_at.to_le_bytes()[..], &self.index].concat();
        self.index.clear();
        self.last_index_at = self.offset;
        self.payload(chunk::INDEX, &segment)
    }

    fn payload(&mut self, kind: Kind, payload: &[u8]) -> io::Result<()> {
        self.write(&Header::of(kind, payload).encode(self.offset))?;
        self.write(payload)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Some(kind) = self.failure {
            return Err(kind.into());
        }
        self.out.write_all(bytes).inspect_err(|error| self.failure = Some(error.kind()))?;
        self.offset += bytes.len() as u64;
        Ok(())
    }
}
