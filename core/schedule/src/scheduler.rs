//! The scheduler as a whole: its events, its effects, and the core inside it.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use wavetap_core::machines::window;
use wavetap_core::{ContextId, Core, GpuId, GpuSet, Refusal, Request, Scope};

use crate::gpu::{GpuScheduler, Situation};
use crate::messages::{Command, Commons};
use crate::timer::Timer;
use crate::{
    Effect, Ending, Event, Hottest, KernelSerial, Observation, Patience, PlantedFault, QueueId,
    Rule, Selector, Signal, Takes, WindowId,
};

/// Decides which dispatches are recorded, and who waits for whom.
///
/// Feed it with [`Self::create_context`], [`Self::handle`] and [`Self::launch`]. One thread at a
/// time drains [`Self::poll_effect`], and carries out each effect before it asks for the next. When
/// there is none, that thread reads [`Self::watched_signals`] and gives them to [`Self::observe`].
/// It repeats this for as long as [`Self::is_busy`], and now and then while [`Self::awaits_times`].
#[derive(Clone, Debug, Hash)]
pub struct Scheduler<const GPUS: usize, const CONTEXTS: usize, const LOG: usize> {
    pub(crate) core: Core<GPUS, CONTEXTS, LOG>,
    pub(crate) selectors: Vec<Selector>,
    pub(crate) gpus: BTreeMap<GpuId, GpuScheduler>,
    pub(crate) commons: Commons,
    pub(crate) timer: Timer,
    pub(crate) mode: Mode,
    pub(crate) last_window: WindowId,
    patience: Patience,
}

/// Each life of the runtime begins with the first, and only moves on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Mode {
    Selecting,
    Finishing,
    GivenUp,
}

impl<const GPUS: usize, const CONTEXTS: usize, const LOG: usize> Scheduler<GPUS, CONTEXTS, LOG> {
    pub fn new(patience: Patience) -> Self {
        Self {
            core: Core::new(),
            selectors: Vec::new(),
            gpus: BTreeMap::new(),
            commons: Commons::default(),
            timer: Timer::default(),
            mode: Mode::Selecting,
            last_window: WindowId(0),
            patience,
        }
    }

    #[cfg(feature = "planted-faults")]
    pub fn plant(&mut self, fault: PlantedFault) {
        self.commons.planted = Some(fault);
    }

    /// Makes a stopped context.
    pub fn create_context(&mut self, request: Request, rule: Rule) -> Result<ContextId, Refusal> {
        let context = self.core.create_context(request)?;
        self.commons.hottest.extend(rule.hottest.map(|wanted| (context, Hottest::new(wanted))));
        self.selectors.push(Selector::new(context, request, rule));
        Ok(context)
    }

    /// Only the core refuses anything. An event about something that is gone does nothing.
    pub fn handle(&mut self, event: Event) -> Result<(), Refusal> {
        let Self { core, selectors, gpus, commons, .. } = self;
        match event {
            Event::Core(event) => self.tell_core(event)?,
            Event::KernelMatched(context, kernel, matches) => {
                if let Some(selector) = find(selectors, context) {
                    selector.meet(kernel, matches);
                }
            }
            Event::KernelUnloaded(kernel) => {
                for selector in selectors {
                    selector.forget(kernel);
                }
                commons.hottest.values_mut().for_each(|hottest| hottest.forget(kernel));
            }
            Event::PassesUnused(kernel, count) => self.count_passes(kernel, -(count as i64)),
            Event::RangeEntered(context) | Event::RangeLeft(context) => {
                if let Some(selector) = find(selectors, context) {
                    selector.move_range_depth(if event == Event::RangeLeft(context) {
                        -1
                    } else {
                        1
                    });
                }
            }
            Event::FrameBoundary(context) => {
                let selector = started(selectors, core).find(|it| it.context == context);
                let Some(selector) = selector.filter(|it| it.rule.takes == Takes::Frames) else {
                    return Ok(());
                };
                // The frame's last dispatch is in its queue already, with no gate after it. Only the
                // caller itself can still be kept from seeing the frame end before it is stored.
                for (gpu, window) in selector.cross_boundary(gpus, commons) {
                    gpus.entry(gpu).and_modify(|gpu| gpu.await_answer(window));
                }
            }
            Event::Triggered => {
                for selector in started(selectors, core) {
                    selector.trigger();
                }
            }
            Event::QueueCreated(queue) => {
                let gpu = gpus.entry(queue.gpu).or_insert_with(|| GpuScheduler::new(self.patience));
                gpu.add_queue(queue);
            }
            Event::QueueGone(queue) => {
                gpus.entry(queue.gpu).and_modify(|gpu| gpu.forget_queue(queue, commons));
                self.timer.forget_queue(queue, commons);
            }
            Event::SignalsReady(signals) => commons.spare_signals.extend(signals),
            Event::Answered { gpu, window, wants_retry } => {
                gpus.entry(gpu).and_modify(|gpu| gpu.note_answered(window, wants_retry, commons));
            }
            Event::Timed(times) => {
                commons.hottest.values_mut().for_each(|hottest| hottest.add_times(&times));
            }
            Event::Finishing => {
                self.mode = self.mode.max(Mode::Finishing);
                for selector in selectors {
                    selector.close_early(gpus);
                }
            }
            Event::GiveUp => self.mode = Mode::GivenUp,
            Event::RuntimeGone => self.leave_runtime(),
        }
        self.report_steps();
        Ok(())
    }

    /// The next thing to do, if there is any.
    pub fn poll_effect(&mut self) -> Option<Effect> {
        if let Some(command) = self.commons.commands.pop_front() {
            return Some(Effect::Queued(command));
        }
        if let Some(effect) = self.core.poll_effect() {
            if let wavetap_core::Effect::Abandoned { gpu, .. } = effect {
                self.gpus.entry(gpu).and_modify(GpuScheduler::note_abandoned_run);
            }
            return Some(Effect::Core(effect));
        }
        let effect = self.start_a_window();
        self.report_steps();
        effect.or_else(|| self.commons.commands.pop_front().map(Effect::Queued))
    }

    /// The signals to read for the next observation, in this order.
    pub fn watched_signals(&self) -> Vec<Signal> {
        let mut signals = Vec::new();
        for gpu in self.gpus.values() {
            gpu.list_watched_signals(&mut signals);
        }
        self.timer.list_watched_signals(&mut signals);
        signals
    }

    /// Says whether anything has moved. If so, poll and observe again at once.
    pub fn observe(&mut self, seen: &Observation) -> bool {
        let gives_turns = self.core.is_interposed() && self.mode != Mode::GivenUp;
        let owed_before = self.timer.gpus_owed_signals();
        let turns = self.gpus.iter().filter(|(_, gpu)| gpu.has_turn()).map(|(&id, _)| id);
        self.timer.observe(seen, turns.collect(), &mut self.commons);
        for (&id, gpu) in &mut self.gpus {
            // A candidate is judged only once the dispatches before it have their times.
            if gpu.queues_at_a_candidate(seen).any(|queue| self.timer.has_just_seen_end_on(queue)) {
                continue;
            }
            let situation = Situation { unit: self.core.window_unit(id), gives_turns };
            gpu.observe(seen, situation, &mut self.commons);
        }
        let has_moved = !self.commons.steps.is_empty()
            || !self.commons.commands.is_empty()
            || self.timer.gpus_owed_signals() != owed_before;
        self.report_steps();
        has_moved
    }

    pub fn core(&self) -> &Core<GPUS, CONTEXTS, LOG> {
        &self.core
    }

    pub fn selector(&self, context: ContextId) -> Option<&Selector> {
        self.selectors.iter().find(|selector| selector.context == context)
    }

    pub fn hottest(&self, context: ContextId) -> Option<&Hottest> {
        self.commons.hottest.get(&context)
    }

    /// Whether there is a command to carry out, or a signal to watch for which something waits.
    pub fn is_busy(&self) -> bool {
        !self.commons.commands.is_empty()
            || self.gpus.values().any(GpuScheduler::is_busy)
            || self.owes_timed_signals()
            || (self.mode == Mode::Finishing && self.awaits_times())
    }

    /// Whether the program may be waiting for a signal that a stand-in has replaced.
    pub fn owes_timed_signals(&self) -> bool {
        !self.timer.gpus_owed_signals().is_empty()
    }

    /// Whether any packet with a stand-in has not been seen to end.
    pub fn awaits_times(&self) -> bool {
        self.timer.has_unfinished()
    }

    /// Whether the last observation may have left times that were ready.
    pub fn is_behind_with_times(&self) -> bool {
        self.timer.is_behind()
    }

    /// Whether there is a context that takes times, started or not.
    pub fn may_take_times(&self) -> bool {
        self.selectors.iter().any(Selector::takes_times)
    }

    pub fn is_taking_times(&self) -> bool {
        self.listeners().any(Selector::takes_times)
    }

    pub fn has_given_up(&self) -> bool {
        self.mode == Mode::GivenUp
    }

    /// Whether a context that is started may put the GPU's next dispatch into a window with counters.
    pub fn counts_dispatches_on(&self, gpu: GpuId) -> bool {
        self.listeners().any(|&Selector { request: Request { service, scope, gpus }, .. }| {
            service.uses_counters() && scope == Scope::Dispatch && gpus.contains(gpu)
        })
    }

    /// The GPUs on which every dispatch must be shown to [`Self::launch`].
    pub fn watched_gpus(&self) -> GpuSet {
        let owed_signals = self.timer.gpus_owed_signals();
        let is_watched = |id: &GpuId| {
            owed_signals.contains(*id)
                || self.gpus[id].has_unanswered_windows()
                || self.listeners().any(|selector| selector.watches(*id, &self.commons))
        };
        self.gpus.keys().copied().filter(is_watched).collect()
    }

    /// The program's queues that have not been destroyed.
    pub fn queues(&self) -> impl Iterator<Item = QueueId> {
        self.gpus.values().flat_map(GpuScheduler::queues)
    }

    pub fn has_queue(&self, queue: QueueId) -> bool {
        self.gpus.get(&queue.gpu).is_some_and(|gpu| gpu.has_queue(queue))
    }

    /// Whether the queue has a dispatch that is timed or in a window, and has not been seen to end.
    pub fn has_unfinished_on(&self, queue: QueueId) -> bool {
        self.timer.has_unfinished_on(queue)
            || self.gpus.get(&queue.gpu).is_some_and(|gpu| gpu.has_unfinished_on(queue))
    }

    /// Whether the caller of an [`Event::FrameBoundary`] must still wait.
    pub fn has_waiting_caller(&self) -> bool {
        self.gpus.values().any(GpuScheduler::has_waiting_caller)
    }

    /// Whether a window of some stopped context would lose its units if this context started now.
    pub fn would_displace_a_window(&self, context: ContextId) -> bool {
        let Some(&Selector { request, .. }) = self.selector(context) else { return false };
        let gpus = self.gpus.iter().filter(|&(&id, _)| request.gpus.contains(id));
        let mut windows = gpus.flat_map(|(_, gpu)| gpu.unanswered_windows());
        request.scope == Scope::Device
            && windows.any(|window| {
                let is_stopped = self.listeners().all(|other| other.context != window.context);
                is_stopped && window.service.excludes(request.service)
            })
    }

    /// Whether the context takes frames, and the last one that it wants has its final answer.
    pub fn has_all_its_frames(&self, context: ContextId) -> bool {
        let mut windows = self.gpus.values().flat_map(GpuScheduler::unanswered_windows);
        self.selector(context).is_some_and(|it| it.is_past_its_frames(&self.commons))
            && windows.all(|window| window.context != context)
    }

    pub(crate) fn listeners(&self) -> impl Iterator<Item = &Selector> {
        self.selectors.iter().filter(|selector| self.core.is_started(selector.context))
    }

    pub(crate) fn count_passes(&mut self, kernel: KernelSerial, dispatches: i64) {
        for selector in started(&mut self.selectors, &self.core) {
            selector.count(kernel, dispatches);
        }
    }

    fn tell_core(&mut self, event: wavetap_core::Event) -> Result<(), Refusal> {
        use wavetap_core::Event::{Destroy, QueuesInterposed, ResourcesBuilt, Stop};
        self.core.handle(event)?;
        if let Stop(context) | Destroy(context) = event
            && let Some(selector) = find(&mut self.selectors, context)
        {
            selector.close_all(&mut self.gpus, &mut self.commons);
        }
        if let Destroy(context) = event {
            self.selectors.retain(|selector| selector.context != context);
            self.commons.hottest.remove(&context);
        }
        if matches!(event, ResourcesBuilt { .. })
            && self.commons.has_planted(PlantedFault::EarlyOrder)
        {
            self.core.handle(QueuesInterposed)?;
        }
        Ok(())
    }

    /// A permit is asked for at the moment of programming, and so here and not in `observe`.
    fn start_a_window(&mut self) -> Option<Effect> {
        for (&id, gpu) in &mut self.gpus {
            let Some(window) = gpu.ready_window() else { continue };
            match self.core.start_window(id, window.service, window.context) {
                Ok(Some(permit)) => {
                    window.step(window::Event::Permitted, &mut self.commons);
                    return Some(Effect::StartWindow { permit, window: window.id });
                }
                Ok(None) => {}
                Err(cause) => {
                    window.refuse(Ending::Refused(cause), &mut self.commons);
                    gpu.end_turn_if_leaving(&mut self.commons);
                }
            }
        }
        None
    }

    fn report_steps(&mut self) {
        for (gpu, step) in self.commons.steps.drain(..) {
            self.core.log_window(gpu, step);
            if step.to == Some(window::State::Stopping) {
                // The core refuses this if the run has already ended, by a fault or a failed start.
                let _ = self.core.handle(wavetap_core::Event::WindowEnded(gpu));
            }
        }
    }

    fn leave_runtime(&mut self) {
        let mut signals = core::mem::take(&mut self.commons.spare_signals);
        let gpus = core::mem::take(&mut self.gpus).into_values();
        signals.extend(gpus.filter_map(GpuScheduler::into_unnamed_hold));
        self.commons.ask(Command::Destroy(signals));
        self.commons.retries.clear();
        self.timer = Timer::default();
        for selector in &mut self.selectors {
            selector.leave_runtime();
        }
        self.mode = Mode::Selecting;
    }
}

fn find(selectors: &mut [Selector], context: ContextId) -> Option<&mut Selector> {
    selectors.iter_mut().find(|selector| selector.context == context)
}

/// The selectors of the contexts that are started.
pub(crate) fn started<'a, const GPUS: usize, const CONTEXTS: usize, const LOG: usize>(
    selectors: &'a mut [Selector],
    core: &Core<GPUS, CONTEXTS, LOG>,
) -> impl Iterator<Item = &'a mut Selector> {
    selectors.iter_mut().filter(|selector| core.is_started(selector.context))
}
