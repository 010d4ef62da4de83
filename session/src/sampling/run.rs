//! One use of a GPU's sampler.

use std::sync::Arc;
use std::time::Duration;

use wavetap_capture::RecordingError;
use wavetap_core::{ContextId, GpuId, Permit};

use super::{Collected, Collector, Cut, Profile, SampleOptions};
use crate::code::Code;
use crate::pending_result::PendingResult;
use crate::service::{Measurement, Reading, refusal};
use crate::sync::{Mutex, lock};
use crate::{Backend, BackendError, Hardware, Sampler, Session};

/// Samples go to the capture this often, so that a killed process loses little. Each time, the
/// dispatches that have ended are forgotten.
const CUT_PERIOD: Duration = Duration::from_secs(1);
/// Masks that depend on data can be without number, so a profile of this size is written early.
const MOST_ENTRIES: usize = 1 << 18;

pub(crate) struct SampleRun {
    gpu: GpuId,
    stochastic: bool,
    interval: u64,
    sampler: Box<dyn Sampler>,
    collector: Arc<Collector>,
    /// All that the samples since the last cut can lie in.
    code: Vec<Arc<Code>>,
    /// While a flush is under way, the code that is loaded after it.
    next_code: Option<Vec<Arc<Code>>>,
    next_cut: Duration,
    totals: Totals,
}

/// The samples of the run so far.
#[derive(Clone, Copy, Default)]
struct Totals {
    valid: u64,
    invalid: u64,
    lost: u64,
    unattributed: u64,
}

impl SampleRun {
    pub fn start(
        session: &Session,
        backend: &dyn Backend,
        permit: &Permit,
        hardware: Hardware,
        context: ContextId,
        options: SampleOptions,
        code: Vec<Arc<Code>>,
    ) -> Result<Self, RecordingError> {
        let gpu = permit.gpu();
        let refused = |explanation| refusal(gpu, explanation);
        let offers =
            backend.sampling_offers(gpu).map_err(|denial| refused(denial.of_sampling()))?;
        let interval = options.interval_among(&offers).map_err(refused)?;
        let collected = Mutex::new(Collected {
            profile: Profile::new(hardware.topology.target, options.method()),
            marked: Default::default(),
            launches: Default::default(),
            selected_any: false,
            lost: 0,
            impossible_loss: None,
        });
        let collector = Arc::new(Collector { context, collected });
        let sink = collector.clone();
        let sink = Box::new(move |records: &[u8], lost| sink.deliver(records, lost));
        let sampler = backend.start_sampler(permit, options.method(), interval, sink);
        let sampler = sampler.map_err(|denial| refused(denial.of_sampler()))?;
        let next_cut = backend.now() + CUT_PERIOD;

        let mut state = session.state();
        state.gpus[gpu.index()].collector = Some(collector.clone());
        state.update_watch();
        Ok(Self {
            gpu,
            stochastic: options.stochastic,
            interval,
            sampler,
            collector,
            code,
            next_code: None,
            next_cut,
            totals: Totals::default(),
        })
    }

    fn cut(&mut self) -> Cut {
        let mut collected = lock(&self.collector.collected);
        let mut samples = collected.profile.take(self.code.iter().map(|code| &code.record));
        (samples.stochastic, samples.interval) = (self.stochastic, self.interval);
        samples.lost = std::mem::take(&mut collected.lost);
        self.totals.valid += samples.valid();
        self.totals.invalid += samples.invalid;
        self.totals.lost = self.totals.lost.saturating_add(samples.lost);
        self.totals.unattributed += samples.unattributed;
        let launches =
            samples.dispatches.iter().filter_map(|(id, _)| collected.launches.remove(id));
        let dispatches = launches.map(|(launch, kernel)| launch.record(&kernel)).collect();
        let is_sampled =
            |code: &&Arc<Code>| samples.sites.iter().any(|site| site.code_object == code.record.id);
        let code = self.code.iter().filter(is_sampled).cloned().collect();
        Cut { samples, code, dispatches, is_last: false }
    }

    /// The last cut, with what the whole run lacks.
    fn finish(mut self, ending: Option<RecordingError>) -> Reading {
        let mut cut = self.cut();
        let Collected { selected_any, impossible_loss, .. } = *lock(&self.collector.collected);
        let Totals { valid, invalid, lost, unattributed } = self.totals;
        let gpu = self.gpu.0.into();
        let problems = [
            ending,
            impossible_loss.map(|lost| RecordingError::ImpossibleLoss { gpu, lost }),
            (lost > 0).then_some(RecordingError::SamplesLost { gpu, lost }),
            (unattributed > 0).then_some(RecordingError::SamplesUnattributed { gpu, unattributed }),
        ];
        let shortfalls = &mut cut.samples.shortfalls;
        shortfalls.extend(problems.into_iter().flatten().map(Into::into));
        // Where samples were lost or left out, another interval is not the remedy for having none.
        if selected_any && valid == 0 && shortfalls.is_empty() {
            // Beside a GPU that gave samples, one whose kernels were too short is no failure.
            cut.samples.only_listed = invalid == 0;
            shortfalls.push(RecordingError::NoSamples { gpu, invalid }.into());
        }
        Reading::Samples(Cut { is_last: true, ..cut })
    }
}

impl Measurement for SampleRun {
    fn has_answered(&self, _: &dyn Backend) -> bool {
        self.sampler.outcome().is_some()
    }

    fn due_at(&self) -> Option<Duration> {
        let is_large = lock(&self.collector.collected).profile.entries() > MOST_ENTRIES;
        Some(if is_large { Duration::ZERO } else { self.next_cut })
    }

    fn update(&mut self, backend: &dyn Backend, permit: &Permit, loaded: Vec<Arc<Code>>) -> bool {
        let now = backend.now();
        let is_due = self.due_at().is_some_and(|due| due <= now);
        if is_due {
            self.next_cut = now + CUT_PERIOD;
        }
        // Both lists are in the order of their ids.
        let is_loaded = |old: &Arc<Code>| {
            loaded.binary_search_by_key(&old.record.id, |it| it.record.id).is_ok()
        };
        let any_unloaded = !self.code.iter().all(is_loaded);
        let last = self.code.last().map_or(0, |code| code.record.id);
        self.code.extend(loaded.iter().filter(|code| code.record.id > last).cloned());
        // Samples must be tied to their code before its addresses can be used again.
        if is_due || any_unloaded {
            self.next_code = Some(loaded);
            lock(&self.collector.collected).profile.attribution.begin_flush();
            self.sampler.flush(permit);
        }
        true
    }

    fn interim(&mut self) -> Option<Reading> {
        let loaded = self.next_code.take()?;
        let cut = self.cut();
        self.code = loaded;
        // After a flush that failed, the dispatches are kept for the samples that the next delivers.
        if self.sampler.outcome() == Some(Ok(())) {
            let Collected { profile, launches, .. } = &mut *lock(&self.collector.collected);
            profile.attribution.end_flush(|id| _ = launches.remove(&id));
        }
        Some(Reading::Samples(cut))
    }

    fn stop(&mut self, _: &dyn Backend, permit: &Permit) -> Result<(), BackendError> {
        self.sampler.stop(permit);
        Ok(())
    }

    fn read(self: Box<Self>, _: &dyn Backend, _: &PendingResult) -> Reading {
        let failure = self.sampler.outcome().and_then(Result::err);
        let gpu = self.gpu.0.into();
        self.finish(failure.map(|error| RecordingError::NotRead { gpu, why: error.to_string() }))
    }

    fn abandon(self: Box<Self>, _: &PendingResult, why: RecordingError) -> Reading {
        let why = if let RecordingError::GpuFaulted { gpu } = why {
            RecordingError::SamplesCut { gpu }
        } else {
            why
        };
        self.finish(Some(why))
    }
}
