//! Decodes shader engines in parallel.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;

use wavetap_capture::DecodedEngine;
use wavetap_capture::{Blob, Dispatch, RecordingError, Shortfall, Trace};
use wavetap_decode::{NotATrace, Outcome, Progress, decode, decode_on_two_threads, excess_padding};

use super::cuts::{self, Ending};
use super::process::{Launched, Placed, Placement, Process};
use super::wave_counter::WaveCounter;
use super::{Engine, Measure, Options, Testimony, locate, replay};
use crate::Kernel;

/// Less trace than this for each thread decodes faster than a thread starts.
const BYTES_PER_THREAD: u64 = 128 << 10;

/// One trace, while its engines are being decoded.
pub struct Task<'a> {
    pub trace: &'a Trace,
    pub dispatch: Option<Dispatch>,
    /// The kernel that the dispatch names.
    pub kernel: Option<Kernel>,
    stated: Placement,
    /// Worked out when the first wave turns up that `stated` and the markers do not cover.
    located: OnceLock<Placement>,
    testimonies: Mutex<Vec<(u32, Testimony)>>,
}

/// What decoding one trace showed, apart from what a measure asked.
pub struct Decoded {
    pub dispatch: Option<Dispatch>,
    pub kernel: Option<Kernel>,
    /// By engine.
    pub testimonies: Vec<Testimony>,
    /// Why some waves have no code.
    pub unplaced: Vec<Shortfall>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Raw(u32, &'a Blob),
    Decoded(&'a DecodedEngine),
}

impl<'a> Task<'a> {
    pub fn new(process: &Process, trace: &'a Trace, launched: &mut Launched) -> Self {
        let stated = process.stated_placement(trace);
        let dispatch = process.capture.dispatch_of(trace).map(Cow::into_owned);
        let kernel =
            dispatch.as_ref().and_then(|it| launched.find(process, it)).map(|it| it.0.clone());
        Self {
            trace,
            dispatch,
            kernel,
            stated,
            located: OnceLock::new(),
            testimonies: Mutex::default(),
        }
    }

    pub fn finish(self) -> Decoded {
        let mut testimonies = self.testimonies.into_inner().unwrap_or_else(PoisonError::into_inner);
        testimonies.sort_by_key(|(engine, _)| *engine);
        cuts::name_cut_engines(self.trace, &mut testimonies);
        let unplaced = self.located.into_inner().unwrap_or_default().shortfalls;
        let testimonies = testimonies.into_iter().map(|(_, testimony)| testimony).collect();
        Decoded { dispatch: self.dispatch, kernel: self.kernel, testimonies, unplaced }
    }
}

impl Source<'_> {
    fn index(self) -> u32 {
        match self {
            Self::Raw(index, _) => index,
            Self::Decoded(engine) => engine.index,
        }
    }

    /// Roughly how many bytes there are to read.
    fn weight(self) -> u64 {
        match self {
            Self::Raw(_, blob) => blob.len(),
            Self::Decoded(engine) => engine.waves.len() as u64 * BYTES_PER_THREAD / 4,
        }
    }
}

/// How the threads are shared out among some engines.
#[derive(Debug, PartialEq)]
struct Threads {
    /// Each of these takes one engine after another.
    workers: usize,
    /// This many of the first engines get a second thread.
    helpers: usize,
}

impl Threads {
    /// `weights` are those of the engines, the largest first.
    fn share(weights: &[u64], allowed: Option<NonZero<usize>>) -> Self {
        let total: u64 = weights.iter().sum();
        let useful = (total / BYTES_PER_THREAD) as usize;
        if useful < 2 {
            return Self { workers: 1, helpers: 0 };
        }
        let allowed = allowed.or_else(|| thread::available_parallelism().ok());
        let threads = allowed.map_or(1, NonZero::get).min(useful);
        // A helper gains less than a worker does, so it goes only to an engine that would keep the
        // others waiting: one with half as much again as a thread's fair share.
        let is_large = |weight: &&u64| **weight >= total / threads as u64 * 3 / 2;
        let helpers = weights.iter().take(threads / 2).take_while(is_large).count();
        Self { workers: (threads - helpers).min(weights.len()), helpers }
    }
}

/// Decodes the engines of some traces of one capture.
pub struct Batch<'a> {
    pub input: usize,
    pub process: &'a Process<'a>,
    pub options: &'a Options,
}

impl Batch<'_> {
    pub fn run<M: Measure>(&self, tasks: &[Task], measure: &mut M) {
        let mut jobs = Vec::new();
        for task in tasks {
            let raw = task.trace.engines.iter().map(|e| Source::Raw(e.index, &e.data));
            let decoded = self.process.capture.decoded.get(&task.trace.id);
            let decoded = decoded.into_iter().flat_map(|trace| &trace.engines).map(Source::Decoded);
            jobs.extend(raw.chain(decoded).map(|source| (task, source)));
        }
        // With the largest first, the threads end together. Small ones keep the order of the file.
        jobs.sort_by_key(|(_, source)| Reverse(source.weight() / BYTES_PER_THREAD));

        let weights: Vec<_> = jobs.iter().map(|(_, source)| source.weight()).collect();
        let threads = Threads::share(&weights, self.options.threads);
        let (next, measure) = (AtomicUsize::new(0), Mutex::new(measure));
        let work = || {
            while let position = next.fetch_add(1, Ordering::Relaxed)
                && let Some(&(task, source)) = jobs.get(position)
            {
                let has_helper = position < threads.helpers;
                let read = || match source {
                    Source::Raw(index, blob) => {
                        self.decode(task, index, blob, has_helper, &measure)
                    }
                    Source::Decoded(engine) => self.replay(task, engine, &measure),
                };
                // A bug that one engine's data runs into must not cost the other results.
                let testimony = catch_unwind(AssertUnwindSafe(read))
                    .unwrap_or_else(|_| only(RecordingError::Bug.into()));
                lock(&task.testimonies).push((source.index(), testimony));
                if let (Some(progress), Source::Raw(_, blob)) = (&self.options.progress, source) {
                    progress(blob.len());
                }
            }
        };
        thread::scope(|scope| {
            for _ in 1..threads.workers {
                // If the system refuses a thread, the others do its share.
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
    }

    fn decode<M: Measure>(
        &self,
        task: &Task,
        index: u32,
        blob: &Blob,
        has_helper: bool,
        measure: &Mutex<&mut M>,
    ) -> Testimony {
        let bytes = match blob.read() {
            Ok(bytes) if bytes.is_empty() => return Testimony::default(),
            Ok(bytes) => bytes,
            Err(error) => return only(error.into()),
        };
        let generation = match wavetap_decode::generation_of(&bytes) {
            Ok(generation) => generation,
            // A cut header is no sign of a foreign file.
            Err(NotATrace::TooShort { .. }) => {
                return Testimony { ending: Ending::Cut, ..Testimony::default() };
            }
            Err(NotATrace::NewerChip) => return only(Shortfall::NewerChip),
            Err(why) => return only(Shortfall::NotATrace { engine: index, why: why.to_string() }),
        };
        loop {
            let located = task.located.get();
            let code = Placed { process: self.process, placement: located.unwrap_or(&task.stated) };
            let engine = Engine::new(self.input, task, index, generation, code, self.options);
            let witness = WaveCounter::new(&engine, M::probe(&engine));
            let mut sinks = (witness, Progress(bytes.page_releaser()));
            let decode = if has_helper { decode_on_two_threads } else { decode };
            let outcome = decode(&bytes, &code, &code.placement.loads, &mut sinks)
                .expect("the header was checked");
            let witness = sinks.0;
            if located.is_none() && witness.saw_unplaced_wave() {
                let locate = || locate::locate(self.process, task.trace, &task.stated);
                let found = task.located.get_or_init(locate);
                if found.loads != task.stated.loads || !found.stand_ins.is_empty() {
                    continue;
                }
            }
            let mut testimony = conclude(index, witness, &outcome, measure);
            if task.trace.lengths_unknown {
                testimony.ending = Ending::of(&outcome, bytes.len());
            }
            let padding =
                excess_padding(&bytes).map(|bytes| Shortfall::OnlyPadding { engine: index, bytes });
            testimony.shortfalls.extend(padding);
            return testimony;
        }
    }

    fn replay<M: Measure>(
        &self,
        task: &Task,
        source: &DecodedEngine,
        measure: &Mutex<&mut M>,
    ) -> Testimony {
        let trace = &self.process.capture.decoded[&task.trace.id];
        let code = Placed { process: self.process, placement: &task.stated };
        let generation = replay::generation_of(trace);
        let engine = Engine::new(self.input, task, source.index, generation, code, self.options);
        let mut witness = WaveCounter::new(&engine, M::probe(&engine));
        let (outcome, unreadable) = replay::replay(trace, source, &mut witness);
        let mut testimony = conclude(source.index, witness, &outcome, measure);
        testimony.shortfalls.extend(unreadable);
        testimony.traced_cu.take_if(|_| outcome.waves == 0);
        testimony
    }
}

fn only(shortfall: Shortfall) -> Testimony {
    Testimony { shortfalls: vec![shortfall], ..Testimony::default() }
}

fn conclude<M: Measure>(
    engine: u32,
    witness: WaveCounter<M::Probe<'_>>,
    outcome: &Outcome,
    measure: &Mutex<&mut M>,
) -> Testimony {
    let runtime_waves = witness.runtime_waves();
    let (probe, kernels) = witness.into_parts();
    lock(measure).absorb(probe);
    let damage = outcome.damage.map(|why| Shortfall::BadTokens { engine, why: why.to_string() });
    let lost = (outcome.packet_losses > 0).then_some(Shortfall::PacketsLost { engine });
    let cut = (outcome.unfinished_waves > 0).then_some(Shortfall::WavesCut { engine });
    // The code that ran has no misfit. A lost packet can cause a few.
    let is_wrong =
        outcome.misfits > outcome.instructions / 100 && lost.is_none() && damage.is_none();
    let wrong = is_wrong.then_some(Shortfall::WrongCode { engine, misfits: outcome.misfits });
    let drawn = (outcome.waves_during_draws > 0).then_some(Shortfall::WavesDuringDraws);
    let shortfalls = [damage.or(cut), lost, wrong, drawn].into_iter().flatten().collect();
    let (traced_cu, trace_stalls) = (Some(outcome.traced_cu), outcome.trace_stalls);
    Testimony {
        kernels,
        shortfalls,
        traced_cu,
        trace_stalls,
        runtime_waves,
        ..Testimony::default()
    }
}

/// A panic that poisons a lock has already made the result invalid.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_engine_that_would_keep_the_others_waiting_gets_a_helper() {
        const MIB: u64 = 1 << 20;
        for (weights, allowed, workers, helpers) in [
            (&[8 * MIB][..], 1, 1, 0),
            (&[8 * MIB], 2, 1, 1),
            (&[8 * MIB, MIB], 2, 1, 1),
            (&[8 * MIB, 7 * MIB], 2, 2, 0),
            (&[8 * MIB, 7 * MIB], 64, 2, 2),
            (&[100_000], 64, 1, 0),
        ] {
            let threads = Threads::share(weights, NonZero::new(allowed));
            assert_eq!(threads, Threads { workers, helpers }, "{weights:?} on {allowed}");
        }
    }
}
