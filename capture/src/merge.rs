//! Copies whole captures into one file, and recognises one that comes twice.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};

use crate::{Bytes, Capture, CodeFormat, Shortfall, Unload, Writer};

const TRANSITIONS_PER_CHUNK: usize = 2048;

/// Equal for two copies of one recording, wherever each is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

/// Why a capture could not be copied.
#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it holds disassembly or decoded waves, and a capture file only raw traces and code")]
    NotRaw,
}

impl Capture {
    /// Reads the traces of a folder, but of a capture file only their stored checksums.
    pub fn fingerprint(&self) -> Fingerprint {
        let mut hasher = DefaultHasher::new();
        self.run.hash(&mut hasher);
        for trace in self.traces.stream() {
            (trace.id, trace.gpu, trace.dispatch).hash(&mut hasher);
            for engine in &trace.engines {
                (engine.index, engine.data.len(), engine.data.checksum()).hash(&mut hasher);
            }
        }
        for engine in self.decoded.values().flat_map(|trace| &trace.engines) {
            engine.waves.iter().for_each(|wave| (wave.begin, wave.end).hash(&mut hasher));
        }
        for samples in self.samples.stream() {
            (samples.gpu, samples.valid()).hash(&mut hasher);
            for site in &samples.sites {
                (site.vaddr, &site.exec_masks, site.without_mask).hash(&mut hasher);
            }
        }
        for counts in self.counts.stream() {
            (counts.dispatch, &counts.values).hash(&mut hasher);
            counts.figures.iter().for_each(|(name, x)| (name, x.to_bits()).hash(&mut hasher));
        }
        for times in self.times.stream() {
            times.dispatches.iter().for_each(|dispatch| dispatch.hash(&mut hasher));
            times.ranges.iter().for_each(|range| range.hash(&mut hasher));
        }
        for totals in self.timed_kernels.values().flat_map(|kernel| &kernel.totals) {
            (totals.dispatches, totals.total_ns).hash(&mut hasher);
        }
        Fingerprint(hasher.finish())
    }

    /// Whether a capture file can hold it.
    pub fn is_raw(&self) -> bool {
        self.decoded.is_empty() && self.code.values().all(|code| code.format == CodeFormat::Elf)
    }
}

impl<W: Write> Writer<W> {
    /// Copies all of `capture` but its [`Run`](crate::Run) into the current process.
    ///
    /// Data that cannot be read is replaced by a shortfall; those are also returned.
    pub fn append(&mut self, capture: &Capture) -> Result<Vec<Shortfall>, AppendError> {
        if !capture.is_raw() {
            return Err(AppendError::NotRaw);
        }
        // Without `..`, a new kind of record does not compile until it is copied here.
        let Capture {
            name: _,
            file: _,
            run: _,
            decoded: _,
            source_copies: _,
            gpus,
            code,
            dispatches,
            traces,
            faults,
            samples,
            counts,
            timed_kernels,
            times,
            shortfalls,
            transitions,
            transitions_overwritten,
        } = capture;
        let mut lost = Vec::new();
        gpus.values().try_for_each(|gpu| self.gpu(gpu))?;
        for code in code.values() {
            // A trace that needs the missing code says so when it is decoded.
            let Ok(elf) = code.contents.read() else { continue };
            self.code_object(&code.object, &elf)?;
            if code.unloaded {
                self.unload(&Unload { code_object: code.object.id })?;
            }
        }
        dispatches.stream().try_for_each(|dispatch| self.dispatch(&dispatch))?;
        for trace in traces.stream() {
            let before = lost.len();
            let mut copy = trace.map_data(|data| {
                data.read().unwrap_or_else(|error| {
                    lost.push(error.into());
                    Bytes::from(Vec::new())
                })
            });
            copy.shortfalls.extend_from_slice(&lost[before..]);
            self.trace(&copy)?;
        }
        samples.stream().try_for_each(|samples| self.samples(&samples))?;
        counts.stream().try_for_each(|counts| self.counts(&counts))?;
        timed_kernels.values().try_for_each(|kernel| self.timed_kernel(kernel))?;
        for batch in times.stream() {
            let is_damage = |lack: &&Shortfall| matches!(lack, Shortfall::Damaged { .. });
            lost.extend(batch.shortfalls.iter().filter(is_damage).cloned());
            self.times(&batch)?;
        }
        for saved in faults {
            let mut fault = saved.fault.clone();
            let state = saved.state.read().unwrap_or_else(|error| {
                fault.missing.push(error.to_string());
                lost.push(error.into());
                Bytes::from(Vec::new())
            });
            self.fault(&fault, &state)?;
        }
        shortfalls.iter().try_for_each(|shortfall| self.shortfall(shortfall))?;
        self.transitions(&[], *transitions_overwritten)?;
        let mut log = transitions.stream().map(Cow::into_owned).peekable();
        while log.peek().is_some() {
            self.transitions(&Vec::from_iter(log.by_ref().take(TRANSITIONS_PER_CHUNK)), 0)?;
        }
        Ok(lost)
    }
}
