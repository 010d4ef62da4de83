//! The scheduler, and the truth about everything around it.

use std::collections::BTreeMap;
use std::time::Duration;

use wavetap_core::{
    Action, ContextId, Event as CoreEvent, GpuId, GpuSet, Outcome, Request, Scope, Service, Ticket,
};
use wavetap_schedule::{Event, Patience, PlantedFault, QueueId, Rule, Scheduler, Signal, WindowId};

use super::queues::{Queue, Queues};
use super::times::TimeBook;
use super::{Dispatch, Scenario, Upset};
use crate::invariant::{Checked, Invariant, require};

pub(super) const GPU: GpuId = GpuId(0);

/// A destroyed context keeps its slot until the session has been told. So there is room for the one
/// that times, the first one that selects, and three restarts in a row.
const CONTEXTS: usize = 5;

/// Time passes in seconds here. The second deadline of each kind is then still above zero.
const PATIENCE: Patience =
    Patience { clearing: Duration::from_secs(8), isolation: Duration::from_secs(64) };
/// The first deadline, an eighth of it, and so on.
const MOST_SECONDS_HELD: u32 = 64 + 8 + 1 + 1;

pub(super) fn queue_id(index: usize) -> QueueId {
    QueueId::new(index as u64, GPU)
}

/// One step of the program, the GPU, the session or the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Call,
    AdvanceQueue(usize),
    EndDispatch(usize),
    /// The session carries out an effect, or else observes.
    Drive,
    FinishAction,
    StoreAnswer {
        wants_retry: bool,
    },
    /// Nothing else can move, so time passes until the scheduler acts.
    WaitForDeadline,
    /// A kernel or the program is merely slow.
    DeadlinePassesEarly,
    Upset(Upset),
}

#[derive(Clone, Debug, Hash)]
pub(super) struct World {
    pub scheduler: Scheduler<1, CONTEXTS, 1>,
    pub context: ContextId,
    pub is_interposed: bool,
    pub upset: Option<Upset>,

    pub calls_made: usize,
    pub launched: Vec<Launched>,
    /// The program is inside the boundary that closed this window, and this many deadlines had passed.
    pub boundary_call: Option<(WindowId, u32)>,
    /// By kernel, how many dispatches the session's filter lets pass unseen.
    pub passes: BTreeMap<u64, u64>,

    pub gpu: Queues,
    pub recording: Option<Recording>,
    pub ticket: Option<Ticket>,
    pub answer_in_hand: Option<WindowId>,
    pub windows: BTreeMap<WindowId, WindowBook>,

    pub deadlines_passed: u32,
    passed_early: bool,
    /// The waits that lasted longer than one tick, and the length of all.
    forced_waits: u32,
    seconds_held: u32,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Launched {
    pub dispatch: Dispatch,
    pub window: Option<WindowId>,
    /// The signal that opens the gate after it.
    pub exit: Option<Signal>,
    /// The scheduler can know whether it is running.
    pub is_counted: bool,
    /// Its queue was destroyed before the program saw it end.
    pub is_lost: bool,
    pub has_ended: bool,
    pub time: TimeBook,
}

#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Recording {
    pub window: WindowId,
    pub is_on: bool,
}

#[derive(Clone, Copy, Debug, Default, Hash)]
pub(super) struct WindowBook {
    pub standby_for: Option<WindowId>,
    pub is_candidate: bool,
    /// The signals that the counters' own queue names.
    pub counters_wait_for: Option<[Signal; 2]>,
    pub answers: u32,
    pub is_skipped: bool,
    pub wants_retry: bool,
    /// One of its dispatches started or ended while its hardware was not recording.
    pub ran_unrecorded: bool,
    /// Another dispatch ran beside its own.
    pub had_strangers: bool,
}

impl World {
    pub fn new(scenario: &Scenario, fault: Option<PlantedFault>) -> Result<Self, Invariant> {
        let mut scheduler = Scheduler::new(PATIENCE);
        if let Some(fault) = fault {
            scheduler.plant(fault);
        }
        // A device-wide start that waits for the runtime shows whether the order is kept.
        let early = Request { service: Service::Trace, scope: Scope::Device, gpus: GpuSet::ALL };
        let context = scheduler.create_context(early, Rule::default()).expect("there is room");
        let mut world = Self {
            scheduler,
            context,
            is_interposed: false,
            upset: None,
            calls_made: 0,
            launched: Vec::new(),
            boundary_call: None,
            passes: BTreeMap::new(),
            gpu: Queues::default(),
            recording: None,
            ticket: None,
            answer_in_hand: None,
            windows: BTreeMap::new(),
            deadlines_passed: 0,
            passed_early: false,
            forced_waits: 0,
            seconds_held: 0,
        };
        let built = CoreEvent::ResourcesBuilt { present: GpuSet::only(GPU), usable: GpuSet::ALL };
        for event in [CoreEvent::Start(context), CoreEvent::RuntimeLoaded, built] {
            world.tell(Event::Core(event));
            world.drive()?;
        }
        world.tell(Event::Core(CoreEvent::Destroy(context)));
        world.tell(Event::Core(CoreEvent::QueuesInterposed));
        world.is_interposed = true;
        while world.drive()? {}
        world.tell(Event::QueueCreated(queue_id(0)));
        world.tell(Event::QueueCreated(queue_id(1)));
        world.start_context(scenario).map_err(|_| Invariant::RequestsAreAnswered)?;
        if scenario.is_timed {
            world.start_timing()?;
        }
        Ok(world)
    }

    pub fn is_upset(&self) -> bool {
        self.upset.is_some()
    }

    /// The moves that need no deadline and no upset. Some may turn out to change nothing.
    pub fn ordinary_moves(&self, scenario: &Scenario) -> Vec<Move> {
        let mut moves = vec![Move::Call];
        if self.answer_in_hand.is_none() {
            moves.push(Move::Drive);
        } else {
            moves.push(Move::StoreAnswer { wants_retry: false });
            let may_retry = scenario.rule.retries || scenario.rule.hottest.is_some();
            moves.extend(may_retry.then_some(Move::StoreAnswer { wants_retry: true }));
        }
        moves.extend(self.ticket.map(|_| Move::FinishAction));
        for (index, queue) in self.gpu.queues.iter().enumerate() {
            moves.extend(queue.waiting.front().map(|_| Move::AdvanceQueue(index)));
            moves.extend(queue.running.iter().filter_map(|it| it.dispatch).map(Move::EndDispatch));
        }
        moves
    }

    /// Says whether the move changed anything.
    pub fn make(&mut self, next: Move, scenario: &Scenario) -> Result<bool, Invariant> {
        let has_moved = match next {
            Move::Call => self.call(scenario)?,
            Move::AdvanceQueue(queue) => self.advance_queue(queue),
            Move::EndDispatch(number) => self.end_dispatch(number, scenario),
            Move::Drive => self.drive()?,
            Move::FinishAction => self.finish_action(Outcome::Done),
            Move::StoreAnswer { wants_retry } => self.store_answer(wants_retry),
            Move::WaitForDeadline => self.wait_for_deadline()?,
            Move::DeadlinePassesEarly => self.pass_deadline_early()?,
            Move::Upset(upset) => self.be_upset(upset),
        };
        self.check_that_answers_come_first()?;
        self.check_order_of_signals()?;
        Ok(has_moved)
    }

    /// Checks a state from which nothing follows. Gives the number of its waits, if its run was an
    /// ordinary one.
    pub fn judge_end(mut self, scenario: &Scenario) -> Result<Option<u32>, Invariant> {
        let has_ended = self.calls_made == scenario.program.len()
            && self.gpu.queues.iter().all(Queue::is_empty);
        require(has_ended, Invariant::QueuesAreLetGo)?;
        let mut numbers = 0..self.launched.len();
        require(numbers.all(|it| self.has_seen_end_of(it)), Invariant::SignalsAreDeliveredOnce)?;
        let is_ordinary = !self.is_upset() && !self.passed_early;

        // The runtime shuts down as the session has it do, which ends a frame that is still open.
        self.upset.get_or_insert(Upset::Exit);
        for event in [Event::Finishing, Event::Core(CoreEvent::Shutdown)] {
            self.tell(event);
            self.run_session_down()?;
        }
        for index in 0..self.gpu.queues.len() {
            self.tell(Event::QueueGone(queue_id(index)));
        }
        self.run_session_down()?;
        require(!self.scheduler.is_busy(), Invariant::WorkEnds)?;
        self.tell(Event::RuntimeGone);
        self.run_session_down()?;

        let has_its_answer = |book: &WindowBook| book.answers + u32::from(book.is_skipped) == 1;
        require(self.windows.values().all(has_its_answer), Invariant::OneAnswerEach)?;
        self.check_that_every_time_is_accounted_for()?;
        let is_programs = |signal: &Signal| signal.0 < self.launched.len() as u64;
        let may_leak = matches!(self.upset, Some(Upset::GpuFaults | Upset::PacketHangs));
        require(
            may_leak || self.gpu.signals.keys().all(is_programs),
            Invariant::SignalsAreGivenBack,
        )?;
        if is_ordinary && let Some(expected) = &scenario.windows {
            self.check_windows(expected, scenario.rule.retries)?;
        }
        Ok(is_ordinary.then_some(self.forced_waits))
    }

    pub fn tell(&mut self, event: Event) {
        // The core's own search judges its refusals.
        let _ = self.scheduler.handle(event);
    }

    /// Marks the recording window if anything that the scheduler can see runs beside its dispatches.
    pub fn note_strangers(&mut self) {
        let Some(Recording { window, is_on: true }) = self.recording else { return };
        let running = self.gpu.queues.iter().flat_map(|queue| &queue.running);
        let mut running = running.filter_map(|packet| packet.dispatch).map(|it| self.launched[it]);
        let has_stranger = running.any(|other| other.is_counted && other.window != Some(window));
        let mut members = self.launched.iter().filter(|launched| launched.window == Some(window));
        let is_unfinished = members.any(|member| !member.has_ended);
        self.windows.entry(window).or_default().had_strangers |= has_stranger && is_unfinished;
    }

    fn advance_queue(&mut self, queue: usize) -> bool {
        let Some(packet) = self.gpu.advance(queue) else { return false };
        if let Some(number) = packet.dispatch {
            self.note_activity(number);
            self.note_strangers();
        }
        true
    }

    fn end_dispatch(&mut self, number: usize, scenario: &Scenario) -> bool {
        let dispatch = self.launched[number].dispatch;
        let is_seen =
            |other: usize| self.launched[other].dispatch.polls || self.has_seen_end_of(other);
        let flag_is_set = self.calls_made == scenario.program.len()
            && !self.scheduler.has_waiting_caller()
            && (0..self.launched.len()).all(is_seen);
        if dispatch.polls && !flag_is_set {
            return false;
        }
        self.gpu.end_dispatch(dispatch.queue, number);
        self.launched[number].has_ended = true;
        self.note_activity(number);
        true
    }

    fn note_activity(&mut self, number: usize) {
        let Some(window) = self.launched[number].window else { return };
        let is_recorded = self.recording.is_some_and(|it| it.window == window && it.is_on);
        self.windows.entry(window).or_default().ran_unrecorded |= !is_recorded;
        self.launched[number].time.was_recorded |= is_recorded;
    }

    fn wait_for_deadline(&mut self) -> Result<bool, Invariant> {
        for seconds in 1..=PATIENCE.isolation.as_secs() as u32 {
            if self.observe(Duration::from_secs(1)) {
                self.deadlines_passed += 1;
                self.forced_waits += u32::from(seconds > 1);
                self.seconds_held += seconds;
                require(self.seconds_held <= MOST_SECONDS_HELD, Invariant::HoldingIsBounded)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Happens once in a run, and only where the session would observe and find nothing new.
    fn pass_deadline_early(&mut self) -> Result<bool, Invariant> {
        if self.passed_early || self.answer_in_hand.is_some() || self.drive()? {
            return Ok(false);
        }
        (self.passed_early, self.deadlines_passed) = (true, self.deadlines_passed + 1);
        Ok(self.observe(PATIENCE.isolation))
    }

    fn be_upset(&mut self, upset: Upset) -> bool {
        self.upset = Some(upset);
        match upset {
            Upset::StartFails => {
                let is_starting = self.ticket.is_some_and(|ticket| ticket.action == Action::Start);
                return is_starting && self.finish_action(Outcome::Failed);
            }
            Upset::PacketHangs => return self.finish_action(Outcome::TimedOut),
            Upset::GpuFaults => self.tell(Event::Core(CoreEvent::GpuFaulted(GPU))),
            Upset::SignalsRunOut => {}
            Upset::QueueIsDestroyed(index) => {
                for number in 0..self.launched.len() {
                    let is_seen = self.has_seen_end_of(number);
                    let launched = &mut self.launched[number];
                    launched.is_lost |= launched.dispatch.queue == index && !is_seen;
                }
                self.gpu.queues[index] = Queue { is_destroyed: true, ..Queue::default() };
                self.tell(Event::QueueGone(queue_id(index)));
            }
            Upset::ContextIsDestroyed => self.tell(Event::Core(CoreEvent::Destroy(self.context))),
            Upset::Exit => {
                self.tell(Event::Finishing);
                self.tell(Event::Core(CoreEvent::Exit));
                self.is_interposed = false;
            }
            Upset::SessionGivesUp => self.tell(Event::GiveUp),
        }
        true
    }

    /// A window's last dispatch is seen to end early only if a deadline has made us let it go.
    fn check_that_answers_come_first(&self) -> Checked {
        for (number, launched) in self.launched.iter().enumerate() {
            let Some(book) = launched.window.map(|window| self.windows[&window]) else { continue };
            let is_seen =
                launched.exit.is_some() && !launched.is_lost && self.has_seen_end_of(number);
            let members = self.launched.iter().filter(|other| other.window == launched.window);
            let may_be_needed =
                members.count() > 1 || self.launched.iter().any(|it| it.dispatch.overlaps);
            let is_excused = book.is_skipped || (self.deadlines_passed > 0 && may_be_needed);
            require(!is_seen || book.answers > 0 || is_excused, Invariant::AnswerComesFirst)?;
        }
        Ok(())
    }

    /// A standby takes dispatches only while a retry may be needed, so the last ones may be absent.
    fn check_windows(&self, expected: &[Vec<usize>], has_standbys: bool) -> Checked {
        let needs_retry = self.windows.values().any(|book| book.wants_retry);
        let may_lack_some = has_standbys && !needs_retry && !self.windows.is_empty();
        let is_counted = self.windows.len() == expected.len()
            || (may_lack_some && self.windows.len() < expected.len());
        require(is_counted, Invariant::OneAnswerEach)?;
        for ((&window, book), expected) in self.windows.iter().zip(expected) {
            let is_member = |number: &usize| self.launched[*number].window == Some(window);
            let members: Vec<_> = (0..self.launched.len()).filter(is_member).collect();
            let is_right = match book.standby_for {
                Some(first) if book.is_skipped => {
                    expected.starts_with(&members) && !self.windows[&first].wants_retry
                }
                _ => members == *expected,
            };
            require(is_right, Invariant::OneAnswerEach)?;
        }
        Ok(())
    }

    fn run_session_down(&mut self) -> Checked {
        while self.store_answer(false) || self.drive()? || self.finish_action(Outcome::Done) {}
        Ok(())
    }
}
