//! One context: which dispatches it wants, what it has had, and why it got nothing.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wavetap_capture::{Mishap, Status};
use wavetap_codeobj::{KernelPattern, short_name, shorten_all};
use wavetap_core::{ContextId, Event, GpuId, GpuSet, Service};

use crate::burst::Bursts;
use crate::code::Kernel;
use crate::filter::UNLIMITED;
use crate::frame::OpenFrame;
use crate::framing::Framing;
use crate::gate::{Gate, MOST_NAMES_LISTED};
use crate::trace::Advice;
use crate::{Annotation, InvalidOptions, Options, Selection, What, When};

const RUNTIME_KERNEL_PREFIX: &str = "__amd_rocclr_";
/// A kernel's first trace and its retries.
pub(crate) const MOST_ATTEMPTS: u32 = 4;
/// This many dispatches before a wanted one are followed, so that it can wait for them to end.
const LEAD_IN: u64 = 64;

pub(crate) struct Client {
    pub id: ContextId,
    pub options: Options,
    pub gpus: GpuSet,
    /// Between the client's start and its stop. The core may hear of the stop later.
    pub started: bool,
    /// A stop or destroy that waits for the dispatches that were already selected.
    pub deferred: Option<Event>,
    pub open_brackets: usize,
    pub framing: Option<Framing>,
    pub bursts: Option<Bursts>,
    gate: Gate,
    pattern: Option<KernelPattern>,
    exclusion: Option<KernelPattern>,
    tallies: FxHashMap<u64, Tally>,
    history: History,
}

/// What a context wants with one dispatch, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Wish {
    Nothing,
    /// To know when it runs, since a dispatch that is wanted comes soon.
    Follow,
    /// To take it only if an earlier trace of the kernel turns out to need a retry. Programs
    /// launch ahead, so by then it would be too late to ask.
    Standby,
    Take,
    /// To take it with the rest of its frame.
    Frame {
        standby: bool,
    },
}

/// A context's account of one kernel.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    matches: bool,
    seen: u64,
    open_brackets: u32,
    attempts: u32,
    /// The trace that a retry would replace.
    pub flawed: Option<(u64, Status)>,
    pub advice: Advice,
}

impl Tally {
    /// A retry may yet be needed.
    fn is_undecided(&self) -> bool {
        self.open_brackets > 0 || self.flawed.is_some()
    }
}

/// Enough to say why nothing was selected.
#[derive(Debug, Default)]
struct History {
    started: bool,
    answered: bool,
    gpus_used: BTreeSet<u32>,
    ran: BTreeSet<String>,
    matched: BTreeSet<String>,
    most_dispatches: u64,
}

impl Client {
    pub fn new(id: ContextId, mut options: Options) -> Result<Self, InvalidOptions> {
        if let When::Dispatches(Selection { dispatches, .. }) = &mut options.when
            && dispatches.is_empty()
            && options.what.service() != Service::Trace
        {
            dispatches.push(1..=u64::MAX);
        }
        let ([mut pattern, mut exclusion], mut range, mut framing) = ([None, None], None, None);
        let mut bursts = None;
        match &options.when {
            When::Dispatches(selection) => {
                bursts = selection.consecutive.map(Bursts::new);
                ([pattern, exclusion], range) = (selection.patterns()?, selection.range.clone())
            }
            When::Frames(frames) => {
                framing = Some(Framing::new(frames.clone(), options.trigger.is_some()))
            }
            When::Always => {}
        }
        Ok(Self {
            framing,
            bursts,
            gate: Gate::new(range, options.trigger.clone()),
            id,
            gpus: options.request().gpus,
            options,
            started: false,
            deferred: None,
            open_brackets: 0,
            pattern,
            exclusion,
            tallies: FxHashMap::default(),
            history: History::default(),
        })
    }

    pub fn start(&mut self) {
        (self.started, self.deferred, self.history.started) = (true, None, true);
    }

    /// Says so if that ends a frame in which nothing was launched.
    pub fn stop(&mut self) -> Option<Mishap> {
        self.started = false;
        self.bursts.iter_mut().for_each(Bursts::close_all);
        self.framing.as_mut()?.close().inspect(|_| self.note_answered())
    }

    /// Whether grants must be taken back before it hears this.
    pub fn is_moved_by(&self, annotation: Annotation) -> bool {
        let framing = self.framing.as_ref().filter(|framing| framing.is_boundary(annotation));
        self.gate.is_moved_by(annotation) || framing.is_some_and(Framing::is_near_a_frame)
    }

    pub fn annotate(&mut self, annotation: Annotation) -> Option<Mishap> {
        if annotation == Annotation::Trigger {
            self.options.trigger.as_ref().filter(|_| self.started)?;
            self.framing.iter_mut().for_each(Framing::trigger);
            for tally in self.tallies.values_mut() {
                (tally.seen, tally.attempts, tally.flawed) = (0, 0, None);
            }
        }
        self.gate.annotate(annotation);
        let is_boundary = self.framing.as_ref()?.is_boundary(annotation);
        (is_boundary && self.started).then(|| self.cross_boundary()).flatten()
    }

    /// Whether a dispatch of the kernel ends a frame.
    pub fn is_marked_by(&self, kernel: &Kernel) -> bool {
        self.framing.is_some() && self.tally(kernel).is_some_and(|tally| tally.matches)
    }

    pub fn cross_boundary(&mut self) -> Option<Mishap> {
        let undecided = self.framing.as_ref()?.is_near_a_frame()
            && self.tallies.values().any(Tally::is_undecided);
        self.framing.as_mut()?.cross_boundary(undecided).inspect(|_| self.note_answered())
    }

    pub fn has_all_its_frames(&self) -> bool {
        let undecided = || self.tallies.values().any(Tally::is_undecided);
        self.open_brackets == 0
            && self.framing.as_ref().is_some_and(|it| it.is_past_its_frames(undecided()))
    }

    pub fn names_a_kernel(&self) -> bool {
        self.pattern.is_some()
    }

    pub fn selection(&self) -> Option<&Selection> {
        match &self.options.when {
            When::Dispatches(selection) => Some(selection),
            When::Always | When::Frames(_) => None,
        }
    }

    /// What it wants with the kernel's next dispatch. This counts nothing.
    pub fn wish(&mut self, gpu: GpuId, kernel: &Kernel) -> Wish {
        self.meet(gpu, kernel);
        if let Some(framing) = &self.framing {
            return framing.wish();
        }
        let alone = self.wish_alone(kernel);
        let is_in_burst = |bursts: &mut Bursts| bursts.takes(gpu, alone == Wish::Take);
        if self.bursts.as_mut().is_some_and(is_in_burst) {
            Wish::Frame { standby: false }
        } else {
            alone
        }
    }

    /// The frame or burst that the GPU's next dispatch would join.
    pub fn open_frame(&mut self, gpu: GpuId) -> Option<&mut OpenFrame> {
        self.framing.as_mut().and_then(Framing::frame).or_else(|| self.bursts.as_mut()?.frame(gpu))
    }

    fn wish_alone(&self, kernel: &Kernel) -> Wish {
        let (Some(selection), Some(tally)) = (self.selection(), self.matching(kernel)) else {
            return if self.follows_all() { Wish::Follow } else { Wish::Nothing };
        };
        if self.options.what.service() == Service::Sampling {
            return Wish::Nothing;
        }

        let may_retry = self.retries() && tally.attempts + tally.open_brackets < MOST_ATTEMPTS;
        match selection.next_after(tally.seen).map(|next| next - tally.seen) {
            Some(1) => Wish::Take,
            Some(..=LEAD_IN) => Wish::Follow,
            _ if tally.is_undecided() && may_retry => Wish::Standby,
            _ if self.follows_all() => Wish::Follow,
            _ => Wish::Nothing,
        }
    }

    /// Whether the samples of the kernel's next dispatch are wanted. This counts nothing.
    pub fn selects(&mut self, gpu: GpuId, kernel: &Kernel) -> bool {
        let is_next = |selection: &Selection| {
            self.matching(kernel)
                .is_some_and(|tally| selection.next_after(tally.seen) == Some(tally.seen + 1))
        };
        let selects = self.gpus.contains(gpu) && self.selection().is_none_or(is_next);
        self.history.answered |= selects;
        selects
    }

    /// How many of the kernel's next dispatches it need not see.
    pub fn indifference(&self, kernel: &Kernel) -> u64 {
        if self.follows_all()
            || self.is_marked_by(kernel)
            || self.framing.as_ref().is_some_and(|f| f.wish() != Wish::Nothing)
        {
            return 0;
        }
        let (Some(selection), Some(tally)) = (self.selection(), self.matching(kernel)) else {
            return UNLIMITED;
        };
        if tally.is_undecided() {
            return 0;
        }
        let before_lead_in =
            |next: u64| (next - tally.seen).saturating_sub(LEAD_IN).min(UNLIMITED - 1);
        selection.next_after(tally.seen).map_or(UNLIMITED, before_lead_in)
    }

    /// Counts dispatches, or with a negative number takes back some that were granted.
    pub fn count(&mut self, kernel: &Kernel, dispatches: i64) {
        if let Some(tally) = self.tallies.get_mut(&kernel.serial).filter(|_| self.gate.is_open()) {
            tally.seen = tally.seen.saturating_add_signed(dispatches);
        }
    }

    pub fn open_bracket(&mut self, kernel: &Kernel) {
        self.open_brackets += 1;
        self.note_answered();
        self.tallies.entry(kernel.serial).or_default().open_brackets += 1;
    }

    pub fn close_bracket(&mut self, kernel: &Kernel) {
        self.open_brackets -= 1;
        if let Some(tally) = self.tally_mut(kernel) {
            tally.open_brackets -= 1;
        }
    }

    /// Takes in how a trace of the kernel went. `advice` is given if other settings may do better.
    pub fn learn(&mut self, kernel: &Kernel, best: (u64, Status), advice: Option<Advice>) {
        let retries = self.retries();
        let Some(tally) = self.tally_mut(kernel) else { return };
        tally.attempts += 1;
        let worthwhile = retries && advice.is_some() && tally.attempts < MOST_ATTEMPTS;
        tally.flawed = worthwhile.then_some(best);
        tally.advice = advice.unwrap_or(tally.advice);
    }

    pub fn tally(&self, kernel: &Kernel) -> Option<&Tally> {
        self.tallies.get(&kernel.serial)
    }

    /// The kernel was unloaded. Its grant must have been taken back.
    pub fn forget(&mut self, kernel: &Kernel) {
        let tally = self.tallies.remove(&kernel.serial).filter(|tally| tally.matches);
        self.history.most_dispatches =
            self.history.most_dispatches.max(tally.map_or(0, |t| t.seen));
    }

    /// It has a result, or a reason for having none.
    pub fn note_answered(&mut self) {
        self.history.answered = true;
    }

    /// Why it selected nothing, unless that has been said. All grants must have been taken back.
    pub fn explain_emptiness(&mut self) -> Option<Mishap> {
        let answered = std::mem::replace(&mut self.history.answered, true);
        let history = &self.history;
        if answered || !history.started || self.options.when == When::Always {
            return None;
        }
        let names = |names: &BTreeSet<String>| shorten_all(&Vec::from_iter(names));
        let matching = self.tallies.values().filter(|tally| tally.matches);
        let most = matching.map(|tally| tally.seen).fold(history.most_dispatches, u64::max);
        let ran = names(&(&history.matched | &history.ran));
        let shut = self.gate.explain(ran.clone());
        Some(if history.gpus_used.is_empty() {
            Mishap::NothingLaunched
        } else if !history.gpus_used.iter().any(|&gpu| self.gpus.contains(GpuId(gpu as u8))) {
            Mishap::OtherGpus { used: history.gpus_used.iter().copied().collect() }
        } else if let Some(framing) = &mut self.framing {
            shut.unwrap_or_else(|| {
                framing.explain(self.gate.names.iter().cloned().chain(ran).collect())
            })
        } else if let Some(shut) = shut.filter(|_| most == 0 && !history.matched.is_empty()) {
            shut
        } else if !history.matched.is_empty() {
            Mishap::DispatchPastLast {
                wanted: self.selection()?.next_after(0)?,
                most,
                ran: names(&history.matched),
            }
        } else if let Some(pattern) = self.selection()?.describe() {
            Mishap::NoKernelMatched { pattern, ran: names(&history.ran) }
        } else {
            Mishap::OnlyRuntimeKernels
        })
    }

    /// The caches count every kernel's work, so a counted dispatch waits for all that came before.
    fn follows_all(&self) -> bool {
        self.selection()
            .is_some_and(|it| it.serialize_all || matches!(self.options.what, What::Counters(_)))
            && self.gate.is_open()
    }

    fn retries(&self) -> bool {
        self.selection().is_some_and(|it| it.dispatches.is_empty() && it.consecutive.is_none())
            || self.framing.as_ref().is_some_and(Framing::retries)
    }

    fn tally_mut(&mut self, kernel: &Kernel) -> Option<&mut Tally> {
        self.tallies.get_mut(&kernel.serial)
    }

    fn matching(&self, kernel: &Kernel) -> Option<&Tally> {
        self.tally(kernel).filter(|tally| tally.matches && self.gate.is_open())
    }

    /// Opens an account for a kernel at its first dispatch.
    fn meet(&mut self, gpu: GpuId, kernel: &Kernel) {
        if self.options.when == When::Always || self.tallies.contains_key(&kernel.serial) {
            return;
        }
        let named = |pattern: &KernelPattern| pattern.matches(&kernel.name);
        let by_name = match &self.pattern {
            // A loose pattern such as "copy" means the program's kernels.
            pattern if kernel.name.starts_with(RUNTIME_KERNEL_PREFIX) => {
                pattern.as_ref().is_some_and(|p| p.as_str().contains("rocclr") && named(p))
            }
            pattern => pattern.as_ref().is_none_or(named),
        };
        let matches = match &self.framing {
            Some(framing) => framing.is_marker_kernel(kernel),
            None => {
                by_name && !self.exclusion.as_ref().is_some_and(named) && self.gpus.contains(gpu)
            }
        };
        self.tallies.insert(kernel.serial, Tally { matches, ..Tally::default() });

        self.history.gpus_used.insert(gpu.0.into());
        let names = if matches { &mut self.history.matched } else { &mut self.history.ran };
        if names.len() < MOST_NAMES_LISTED {
            names.insert(short_name(&kernel.name));
        }
    }
}
