//! One window: its dispatches, the gates around them, and the signals that it withholds.

use alloc::collections::BTreeMap;
use alloc::collections::btree_map::Entry;
use alloc::vec::Vec;

use wavetap_core::machines::window::{self, State};
use wavetap_core::{ContextId, GpuId, Service, Step};

use crate::messages::{Command, Commons};
use crate::{
    Ending, Gate, Hottest, KernelSerial, Launch, Membership, Observation, PlantedFault, QueueId,
    Selector, Signal, Takes, Verdict, WindowId,
};

#[derive(Clone, Debug, Hash)]
pub(crate) struct Window {
    pub id: WindowId,
    pub gpu: GpuId,
    pub context: ContextId,
    pub service: Service,
    pub state: State,
    pub verdict: Verdict,
    pub standby_for: Option<WindowId>,
    /// It is skipped unless its kernel turns out to be among the hottest.
    pub is_candidate: bool,
    frame: Option<u64>,
    /// The kernel of a window that takes a single dispatch.
    pub single_kernel: Option<KernelSerial>,
    /// More dispatches may join.
    pub is_open: bool,
    /// How many bystanders each queue had been given when the window was opened.
    pub earlier_bystanders: BTreeMap<QueueId, u64>,
    /// Its dispatches have missed a deadline, so no other window waits for them.
    pub is_written_off: bool,
    /// Its hardware was given up, so packets of our own may name its signals for ever.
    pub is_abandoned: bool,

    /// Opens the entry on every queue.
    entry: Signal,
    started: Option<Signal>,
    /// By queue, the signal that says that the queue has reached its entry.
    pub arrivals: BTreeMap<QueueId, Signal>,
    /// The dispatches that have not ended, or whose end the program may not see yet.
    unfinished: Vec<Member>,
    exit: Option<Exit>,
    /// Signals that have done their work, but that packets may name until the window has left.
    spent: Vec<Signal>,
}

#[derive(Clone, Copy, Debug, Hash)]
struct Member {
    queue: QueueId,
    done: Signal,
    withheld: Option<Signal>,
    is_last: bool,
}

#[derive(Clone, Copy, Debug, Hash)]
struct Exit {
    queue: QueueId,
    gate: Gate,
    is_open: bool,
}

impl Window {
    pub fn new(
        id: WindowId,
        launch: Launch,
        selector: &Selector,
        standby_for: Option<WindowId>,
        commons: &mut Commons,
    ) -> Self {
        let service = selector.request.service;
        let is_single =
            matches!(selector.rule.takes, Takes::Dispatches(length) if length.get() == 1);
        let entry = commons.take_signal();
        let started = (service == Service::Counters).then(|| commons.take_signal());
        Self {
            id,
            gpu: launch.queue.gpu,
            context: selector.context,
            service,
            state: window::INITIAL,
            verdict: Verdict { ending: Ending::Finished, is_shared: false },
            standby_for,
            is_candidate: selector.rule.hottest.is_some(),
            frame: selector.frame_number(),
            single_kernel: is_single.then_some(launch.kernel),
            is_open: true,
            earlier_bystanders: BTreeMap::new(),
            is_written_off: false,
            is_abandoned: false,
            entry,
            started,
            arrivals: BTreeMap::new(),
            unfinished: Vec::new(),
            exit: None,
            spent: started.into_iter().chain([entry]).collect(),
        }
    }

    pub fn join(&mut self, launch: Launch, is_last: bool, commons: &mut Commons) -> Membership {
        let queue = launch.queue;
        let mut entry = None;
        if let Entry::Vacant(arrival) = self.arrivals.entry(queue) {
            let reached = *arrival.insert(commons.take_signal());
            self.spent.push(reached);
            entry = Some(Gate { open: self.entry, reached });
        }
        let done = commons.take_signal();
        self.unfinished.push(Member { queue, done, withheld: launch.signal, is_last });
        let mut exit = None;
        if is_last {
            let gate = Gate { open: commons.take_signal(), reached: commons.take_signal() };
            self.exit = Some(Exit { queue, gate, is_open: false });
            // The counters' own queue waits for `done` too, so it is kept as long as the gates.
            self.spent.extend([gate.open, gate.reached, done]);
            exit = Some(gate);
        }
        let Self { id: window, context, frame, standby_for, started, .. } = *self;
        Membership { window, context, frame, standby_for, entry, started, done, exit }
    }

    /// Takes one step of the table, and does what entering the new state calls for.
    pub fn step(&mut self, event: window::Event, commons: &mut Commons) {
        let step = Step::take(&mut self.state, event, window::next);
        assert!(step.to.is_some(), "a window cannot take {step:?}");
        commons.steps.push((self.gpu, step));
        if core::mem::take(&mut self.is_candidate)
            && let Some((hottest, kernel)) = self.ranking(commons)
        {
            hottest.remove_candidate(kernel);
        }
        match event {
            window::Event::Interrupted => self.verdict.ending = Ending::Interrupted,
            window::Event::Admitted => self.verdict.ending = Ending::Guest,
            window::Event::Overdue => commons.ask(Command::Share(self.id)),
            window::Event::Skipped => commons.ask(Command::Skip(self.id)),
            _ => {}
        }
        match self.state {
            State::Isolated | State::Leaving => commons.ask(Command::Open(self.entry)),
            State::Answering => {
                let (gpu, window, verdict) = (self.gpu, self.id, self.verdict);
                commons.ask(Command::Answer { gpu, window, verdict });
            }
            _ => {}
        }
        self.is_open &= !matches!(self.state, State::Stopping | State::Answering | State::Leaving);
    }

    /// Ends a window whose hardware will not start.
    pub fn refuse(&mut self, ending: Ending, commons: &mut Commons) {
        self.verdict.ending = ending;
        let event =
            if self.is_optional() { window::Event::Skipped } else { window::Event::Refused };
        self.step(event, commons);
    }

    /// A standby and a candidate are owed no answer.
    pub fn is_optional(&self) -> bool {
        self.standby_for.is_some() || self.is_candidate
    }

    /// Decides whether the window, which is next in its queue, is recorded after all.
    pub fn is_still_wanted(&self, commons: &mut Commons) -> bool {
        if self.is_candidate {
            return self.ranking(commons).is_some_and(|(it, kernel)| it.accept_candidate(kernel));
        }
        self.standby_for.is_none_or(|first| commons.retries.get(&first) == Some(&true))
    }

    /// The ranking of the context that opened the window, if it has one, and the window's kernel.
    pub fn ranking<'a>(&self, commons: &'a mut Commons) -> Option<(&'a mut Hottest, KernelSerial)> {
        commons.hottest.get_mut(&self.context).zip(self.single_kernel)
    }

    /// The signals of a window that is no longer queued.
    pub fn watched_signals(&self) -> impl Iterator<Item = Signal> {
        let exit = self.exit.map(|exit| exit.gate.reached);
        self.unfinished.iter().map(|member| member.done).chain(exit)
    }

    pub fn has_unfinished_on(&self, queue: QueueId) -> bool {
        self.unfinished.iter().any(|member| member.queue == queue)
    }

    pub fn is_running(&self, seen: &Observation) -> bool {
        self.unfinished.iter().any(|member| !seen.is_complete(member.done))
    }

    /// Whether a dispatch that is still running may be waiting for what follows the last one: for
    /// its signal, or for a later packet of its queue that need not wait for it.
    pub fn may_need_its_exit(&self, seen: &Observation, exit_queue_overlaps: bool) -> bool {
        let last_is_done = self.last().is_some_and(|last| seen.is_complete(last.done));
        self.is_running(seen) && (last_is_done || exit_queue_overlaps)
    }

    pub fn exit_queue(&self) -> Option<QueueId> {
        self.exit.map(|exit| exit.queue)
    }

    /// Lets the program see the end of each dispatch that it may see. Says whether any was let go.
    pub fn release(
        &mut self,
        seen: &Observation,
        exit_queue_overlaps: bool,
        commons: &mut Commons,
    ) -> bool {
        let must_yield =
            self.state == State::Shared && self.may_need_its_exit(seen, exit_queue_overlaps);
        let may_end = self.state == State::Leaving
            || must_yield
            || commons.has_planted(PlantedFault::EarlyDelivery);
        let has_ended =
            |member: &mut Member| seen.is_complete(member.done) && (may_end || !member.is_last);
        let ended: Vec<_> = self.unfinished.extract_if(.., has_ended).collect();
        for member in &ended {
            if let Some(programs) = member.withheld {
                commons.ask(Command::Deliver { ours: member.done, programs });
            }
            if !member.is_last {
                commons.ask(Command::Recycle([member.done].into()));
            }
        }
        // In a queue that keeps its order, a signal completes before the next packet does.
        let owes_signal = self.last().is_some_and(|last| last.withheld.is_some());
        if let Some(exit) = self.exit.as_mut().filter(|exit| may_end && !exit.is_open)
            && (exit_queue_overlaps || !owes_signal)
        {
            exit.is_open = true;
            commons.ask(Command::Open(exit.gate.open));
        }
        !ended.is_empty()
    }

    /// Gives the window's signals, once no packet names them any more.
    pub fn leave(&mut self, seen: &Observation, commons: &mut Commons) -> Option<Vec<Signal>> {
        let is_past_exit = self.exit.is_none_or(|exit| seen.is_complete(exit.gate.reached))
            || commons.has_planted(PlantedFault::EarlyRecycling);
        if self.state != State::Leaving || !self.unfinished.is_empty() || !is_past_exit {
            return None;
        }
        self.step(window::Event::Left, commons);
        Some(core::mem::take(&mut self.spent))
    }

    /// Stops waiting for a queue that has been destroyed.
    pub fn forget_queue(&mut self, queue: QueueId) {
        self.arrivals.remove(&queue);
        self.exit.take_if(|exit| exit.queue == queue);
        let is_owed_more = !matches!(self.state, State::Stopping | State::Answering);
        for member in self.unfinished.extract_if(.., |member| member.queue == queue) {
            if is_owed_more {
                self.verdict.ending = Ending::Interrupted;
            }
            if !member.is_last {
                self.spent.push(member.done);
            }
        }
    }

    fn last(&self) -> Option<&Member> {
        self.unfinished.last().filter(|member| member.is_last)
    }
}
