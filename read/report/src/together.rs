//! The JSON of every view, from one reading of the inputs. The HTML page is made of it.

use std::collections::{HashMap, HashSet};
use std::io;

use serde::Serialize;
use serde_json::Value;
use wavetap_analysis::{
    Counters, FlatProfile, Hidden, KernelKey, KernelTimes, Location, Measure, Overview, Summaries,
    WaveRow, Waves,
};
use wavetap_capture::{Capture, Shortfall, Trace};
use wavetap_export::source_files::SourceFiles;

use crate::summary::Findings;
use crate::{Error, Format, Page, Reader, Verdict, View};
use crate::{
    accesses, advice, counters, instructions, kernels, lines, loops, samples, summary, waits, waves,
};

/// The view of waves grows with the trace, so only this many of its rows are kept.
const MAX_WAVES_OF_A_KERNEL: usize = 2_000;
const MAX_WAVES: usize = 50_000;

/// All that the views say of some inputs.
///
/// The two lists that grow with the number of dispatches are left out: the summary's `traces`, and
/// the `counters` of each dispatch.
pub struct AllViews {
    /// The whole fault view, if a GPU crashed.
    pub fault: Option<Value>,
    /// Why the views are not complete, the worst first.
    pub shortfalls: Vec<Shortfall>,
    found: Findings,
    hidden: Hidden,
    waves: FirstWaves,
}

/// Receives the views.
pub trait ViewSink {
    /// `json` is the view's own, without the status that all views share.
    fn view(&mut self, view: View, json: &impl Serialize) -> io::Result<()>;

    /// Where the view of lines gets the text of each line.
    fn source_files(&mut self) -> &mut SourceFiles;
}

/// A kernel that some view has rows of.
pub struct ListedKernel<'a> {
    /// `None` stands for the whole GPU, which counters may be of.
    pub key: Option<KernelKey>,
    /// Its instructions that were traced or sampled.
    pub instructions: Vec<&'a Location>,
}

#[derive(Default)]
struct FirstWaves {
    rows: Vec<WaveRow>,
    counts: HashMap<wavetap_analysis::Kernel, usize>,
}

impl AllViews {
    /// Decodes each trace once. The caller's own measure takes part, and is handed to `end_trace`
    /// after each trace.
    pub fn read<Own: Measure + Default>(
        reader: &Reader,
        mut end_trace: impl FnMut(&Capture, &Trace, &mut Own) -> io::Result<()>,
    ) -> Result<Self, Error> {
        let mut measures = <(Summaries, (Counters, (Waves, Own)))>::default();
        let (mut samples, mut times) = (FlatProfile::default(), KernelTimes::default());
        let (mut first_waves, mut has_fault) = (FirstWaves::default(), false);
        let reader = reader.keeping_only_sums().with_accesses();
        let overview = reader.analyze::<Error>(|analyzer, capture, _| {
            has_fault |= !capture.faults.is_empty();
            let (_, (counters, _)) = &mut measures;
            let mut visit = analyzer.begin(capture);
            visit.add_samples(&mut samples).add_counts(counters);
            visit.each_trace(&mut measures, |trace, _, (_, (_, (waves, own)))| {
                first_waves.add(waves);
                end_trace(capture, trace, own)
            })?;
            visit.add_times(&mut times);
            Ok(())
        })?;

        let (summaries, (counters, _)) = measures;
        let hidden = summaries.hidden().clone();
        let shortfalls = overview.shortfalls.clone();
        let found = Findings::new(overview, summaries, samples, counters, &times);
        let mut all = Self { fault: None, shortfalls, found, hidden, waves: first_waves };
        if has_fault {
            all.add_fault(&reader)?;
        }
        Ok(all)
    }

    pub fn overview(&self) -> &Overview {
        &self.found.overview
    }

    /// The status, as each view's JSON gives it.
    pub fn verdict(&self) -> impl Serialize + use<> {
        Verdict::new(&self.shortfalls, self.found.overview.simulated)
    }

    /// The costliest first.
    pub fn kernels(&self) -> Vec<ListedKernel<'_>> {
        let Findings { overview, ranking, summaries, waves_only, samples, counters } = &self.found;
        let mut instructions = HashMap::<KernelKey, Vec<&Location>>::new();
        let timed = ranking.kernels.iter().filter(|kernel| kernel.time.is_some());
        let mut keys: Vec<_> = timed.map(|kernel| Some(kernel.key.clone())).collect();
        for summary in summaries {
            let key = summary.profile.kernel.key();
            let ran = summary.profile.rows.iter().map(|row| &row.location);
            instructions.entry(key.clone()).or_default().extend(ran);
            keys.push(Some(key));
        }
        keys.extend(waves_only.iter().map(|it| Some(it.kernel.key())));
        for sampled in samples.kernels() {
            let key = sampled.kernel.key();
            let ran = sampled.instructions.iter().map(|&(location, _)| location);
            instructions.entry(key.clone()).or_default().extend(ran);
            keys.push(Some(key));
        }
        keys.extend(counters.kernels.iter().map(|counted| counted.key()));
        keys.extend(overview.accesses.kernels().into_iter().map(|kernel| Some(kernel.key())));
        let mut others: Vec<_> = overview.reported_kernels().cloned().map(Some).collect();
        others.sort();
        keys.append(&mut others);

        let mut seen = HashSet::new();
        keys.retain(|key| seen.insert(key.clone()));
        let listed = keys.into_iter().map(|key| {
            let instructions = key.as_ref().and_then(|key| instructions.remove(key));
            ListedKernel { key, instructions: instructions.unwrap_or_default() }
        });
        listed.collect()
    }

    /// Hands over each view that has anything to say, but for [`Self::fault`].
    pub fn write(&self, sink: &mut impl ViewSink) -> io::Result<()> {
        let found @ Findings { overview, summaries, samples, counters, .. } = &self.found;
        let profiles = || summaries.iter().map(|summary| &summary.profile);
        sink.view(View::Summary, &summary::Body::new(found, summary::HOTSPOTS))?;
        if !found.ranking.kernels.is_empty() {
            sink.view(View::Kernels, &kernels::Body::new(&found.ranking, overview))?;
        }
        if !summaries.is_empty() {
            sink.view(View::Advice, &advice::Body::new(found))?;
            sink.view(View::Instructions, &instructions::Body::new(profiles(), samples))?;
            let outlines = summaries.iter().map(|it| (&it.profile, &it.outline));
            sink.view(View::Loops, &loops::Body::new(outlines))?;
            let mut stalls = waits::Body::default();
            for it in summaries {
                stalls.add(&it.profile, &it.waits, &it.barriers, &self.hidden);
            }
            sink.view(View::Waits, &stalls)?;
        }
        if !summaries.is_empty() || samples.valid > 0 {
            let accounts = summaries.iter().map(|it| (&it.profile, &it.account));
            let mut lines = lines::Body::new(accounts, samples);
            lines.read_texts(sink.source_files());
            sink.view(View::Lines, &lines)?;
        }
        if !self.waves.rows.is_empty() || !found.waves_only.is_empty() {
            sink.view(View::Waves, &waves::Body::new(&self.waves.rows))?;
        }
        if !overview.accesses.is_empty() {
            let waits = summaries.iter().map(|it| (&it.profile, &it.waits[..]));
            sink.view(View::Accesses, &accesses::Body::new(overview, waits))?;
        }
        if samples.was_sampled {
            sink.view(View::Samples, &samples::Body::new(samples, overview))?;
        }
        if !counters.kernels.is_empty() {
            sink.view(View::Counters, &counters::Body { kernels: &counters.kernels })?;
        }
        Ok(())
    }

    fn add_fault(&mut self, reader: &Reader) -> Result<(), Error> {
        let mut json = Vec::new();
        let shortfalls = View::Fault.write(reader, &mut Page::new(&mut json, Format::Json))?;
        self.fault = Some(serde_json::from_slice(&json).map_err(io::Error::from)?);
        // A capture that was made only to explain a crash lacks nothing by having no trace.
        if self.kernels().is_empty() {
            self.shortfalls = shortfalls;
        }
        Ok(())
    }
}

impl FirstWaves {
    fn add(&mut self, waves: &mut Waves) {
        for row in waves.drain().flatten() {
            if self.rows.len() == MAX_WAVES {
                return;
            }
            if !self.counts.contains_key(&*row.kernel) {
                self.counts.insert((*row.kernel).clone(), 0);
            }
            if let Some(count @ ..MAX_WAVES_OF_A_KERNEL) = self.counts.get_mut(&*row.kernel) {
                *count += 1;
                self.rows.push(row);
            }
        }
    }
}
