//! Gives one GPU's windows their turns, and holds the other queues meanwhile.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;
use core::time::Duration;

use wavetap_core::machines::unit;
use wavetap_core::machines::window::{Event, State};

use crate::messages::{Command, Commons};
use crate::window::Window;
use crate::{
    Ending, KernelSerial, Launch, Membership, Observation, Patience, PlantedFault, QueueId, Route,
    Signal, WindowId,
};

/// Each deadline that passes divides the later ones by this.
const PATIENCE_DIVISOR: u32 = 8;

#[derive(Clone, Debug, Hash)]
pub(crate) struct GpuScheduler {
    queues: BTreeMap<QueueId, Queue>,
    /// The windows that wait for a turn. There can be thousands, so none is visited without need.
    queued: BTreeMap<WindowId, Window>,
    turn: Option<Window>,
    /// The windows that have had their turn or will get none, and whose packets have not all run.
    leaving: BTreeMap<WindowId, Window>,
    /// Bystanders wait while this is set. It is made for the first one, or the first window.
    hold: Option<Signal>,
    /// The frame whose answer a call of the program's is waiting for.
    awaited: Option<WindowId>,

    patience: Patience,
    /// For how long something has been held while nothing has moved.
    waited: Duration,
    overdue_kernels: BTreeSet<KernelSerial>,
}

#[derive(Clone, Debug, Default, Hash)]
struct Queue {
    /// It has had a dispatch that need not wait for the one before.
    overlaps: bool,
    /// The queued windows that have an entry here, in order. Only the first can have arrived.
    windows: VecDeque<WindowId>,
    bystanders: Option<Bystanders>,
}

/// Counts one queue's bystanders.
#[derive(Clone, Copy, Debug, Hash)]
struct Bystanders {
    entered: Signal,
    finished: Signal,
    launched: u64,
    /// The value of `launched` after the last one that need not wait for the dispatch before it.
    last_overlapping: u64,
    /// How many had entered when the GPU was cleared for the present turn.
    entered_before_turn: u64,
    /// This many were running at a deadline, and no window waits for them again.
    written_off: u64,
}

/// What the core and the scheduler as a whole say about the GPU.
#[derive(Clone, Copy)]
pub(crate) struct Situation {
    /// The state of the unit that runs for the turn.
    pub unit: Option<unit::State>,
    pub gives_turns: bool,
}

/// The launching thread's side.
impl GpuScheduler {
    pub fn new(patience: Patience) -> Self {
        Self {
            queues: BTreeMap::new(),
            queued: BTreeMap::new(),
            turn: None,
            leaving: BTreeMap::new(),
            hold: None,
            awaited: None,
            patience,
            waited: Duration::ZERO,
            overdue_kernels: BTreeSet::new(),
        }
    }

    pub fn add_queue(&mut self, queue: QueueId) {
        self.queues.insert(queue, Queue::default());
    }

    pub fn queues(&self) -> impl Iterator<Item = QueueId> {
        self.queues.keys().copied()
    }

    pub fn has_queue(&self, queue: QueueId) -> bool {
        self.queues.contains_key(&queue)
    }

    pub fn has_several_queues(&self) -> bool {
        self.queues.len() > 1
    }

    pub fn note_launch(&mut self, launch: Launch) {
        self.queues.entry(launch.queue).or_default().overlaps |= launch.overlaps;
    }

    pub fn add_bystander(&mut self, launch: Launch, commons: &mut Commons) -> Route {
        let hold = self.hold_signal(commons);
        let counts = &mut self.queues.entry(launch.queue).or_default().bystanders;
        let counts = counts.get_or_insert_with(|| Bystanders {
            entered: commons.take_signal(),
            finished: commons.take_signal(),
            launched: 0,
            last_overlapping: 0,
            entered_before_turn: 0,
            written_off: 0,
        });
        counts.launched += 1;
        if launch.overlaps {
            counts.last_overlapping = counts.launched;
        }
        Route::Bystander { hold, entered: counts.entered, finished: counts.finished }
    }

    pub fn add_window(&mut self, mut window: Window, commons: &mut Commons) {
        self.hold_signal(commons);
        if window.single_kernel.is_none() {
            let launched = self.bystanders().map(|(queue, counts)| (queue, counts.launched));
            window.earlier_bystanders = launched.collect();
        }
        self.queued.insert(window.id, window);
    }

    pub fn join_window(
        &mut self,
        id: WindowId,
        launch: Launch,
        is_last: bool,
        commons: &mut Commons,
    ) -> Membership {
        let window = self.window_mut(id).expect("only a window that is open is joined");
        let membership = window.join(launch, is_last, commons);
        if membership.entry.is_some() && window.state == State::Queued {
            self.queues.entry(launch.queue).or_default().windows.push_back(id);
        }
        membership
    }

    pub fn is_open(&self, id: WindowId) -> bool {
        let turn = self.turn.as_ref().filter(|window| window.id == id);
        turn.or(self.queued.get(&id)).is_some_and(|window| window.is_open)
    }

    pub fn close_window(&mut self, id: WindowId) {
        if let Some(window) = self.window_mut(id) {
            window.is_open = false;
        }
    }

    /// A dispatch that belongs to the window could not join it.
    pub fn note_missed_dispatch(&mut self, id: WindowId) {
        if let Some(window) = self.window_mut(id) {
            window.verdict.ending = Ending::Interrupted;
        }
    }

    pub fn await_answer(&mut self, id: WindowId) {
        self.awaited = Some(id);
    }

    pub fn forget_queue(&mut self, id: QueueId, commons: &mut Commons) {
        let Some(queue) = self.queues.remove(&id) else { return };
        if let Some(counts) = queue.bystanders {
            commons.ask(Command::Recycle([counts.entered, counts.finished].into()));
            // Its signals will not be read again, so any bystander that could have run is taken to.
            if let Some(turn) = self.turn.as_mut().filter(|turn| turn.state == State::Shared) {
                turn.verdict.is_shared |= counts.launched > counts.entered_before_turn;
            }
        }
        for window in self.turn.iter_mut().chain(self.leaving.values_mut()) {
            window.forget_queue(id);
        }
        for window_id in queue.windows {
            let Some(window) = self.queued.get_mut(&window_id) else { continue };
            window.forget_queue(id);
            if window.arrivals.is_empty() {
                self.dismiss(window_id, |window| window.refuse(Ending::Interrupted, commons));
            }
        }
    }

    /// The hold signal, unless a queue that outlives the runtime may still name it.
    pub fn into_unnamed_hold(self) -> Option<Signal> {
        self.hold.filter(|_| self.queues.is_empty())
    }

    fn hold_signal(&mut self, commons: &mut Commons) -> Signal {
        *self.hold.get_or_insert_with(|| {
            let hold = commons.take_signal();
            commons.ask(Command::Open(hold));
            hold
        })
    }

    fn window_mut(&mut self, id: WindowId) -> Option<&mut Window> {
        self.turn.as_mut().filter(|window| window.id == id).or(self.queued.get_mut(&id))
    }
}

/// Questions.
impl GpuScheduler {
    pub fn has_unanswered_windows(&self) -> bool {
        self.unanswered_windows().next().is_some()
    }

    pub fn unanswered_windows(&self) -> impl Iterator<Item = &Window> {
        let answering = self.leaving.values().filter(|window| window.state == State::Answering);
        self.turn.iter().chain(self.queued.values()).chain(answering)
    }

    pub fn has_turn(&self) -> bool {
        self.turn.is_some()
    }

    /// The queues in which a candidate is next.
    pub fn queues_at_a_candidate(&self, seen: &Observation) -> impl Iterator<Item = QueueId> {
        let candidates = self.arrived_windows(seen).filter(|window| window.is_candidate);
        candidates.flat_map(|window| window.arrivals.keys().copied())
    }

    pub fn is_busy(&self) -> bool {
        self.turn.is_some() || !self.queued.is_empty() || !self.leaving.is_empty()
    }

    pub fn has_unfinished_on(&self, id: QueueId) -> bool {
        let mut started = self.turn.iter().chain(self.leaving.values());
        self.queues.get(&id).is_some_and(|queue| !queue.windows.is_empty())
            || started.any(|window| window.has_unfinished_on(id))
    }

    pub fn has_waiting_caller(&self) -> bool {
        self.awaited.is_some_and(|id| self.unanswered_windows().any(|window| window.id == id))
    }

    /// The window that waits for a permit to start.
    pub fn ready_window(&mut self) -> Option<&mut Window> {
        self.turn.as_mut().filter(|window| window.state == State::Ready)
    }

    /// A queue's `finished` comes before its `entered`, so that a bystander that starts between the
    /// two readings is taken to be running.
    pub fn list_watched_signals(&self, signals: &mut Vec<Signal>) {
        if !self.is_busy() {
            return;
        }
        for window in self.turn.iter().chain(self.leaving.values()) {
            signals.extend(window.watched_signals());
        }
        signals.extend(self.bystanders().flat_map(|(_, counts)| [counts.finished, counts.entered]));
        signals.extend(self.first_windows().map(|(_, arrival)| arrival));
    }

    fn bystanders(&self) -> impl Iterator<Item = (QueueId, Bystanders)> {
        self.queues.iter().filter_map(|(&id, queue)| Some((id, queue.bystanders?)))
    }

    /// Each queue's first queued window, and the signal that tells of its arrival.
    fn first_windows(&self) -> impl Iterator<Item = (&Window, Signal)> {
        self.queues.iter().filter_map(|(id, queue)| {
            let window = &self.queued[queue.windows.front()?];
            Some((window, window.arrivals[id]))
        })
    }

    /// The windows that nothing but our own gate holds up.
    fn arrived_windows(&self, seen: &Observation) -> impl Iterator<Item = &Window> {
        let arrived = self.first_windows().filter(|&(_, arrival)| seen.is_complete(arrival));
        arrived.map(|(window, _)| window)
    }

    /// A window of many dispatches spans queues. On some of them it may stand behind earlier work,
    /// which its turn would hold up. So it waits for all that was launched before it.
    fn is_due(&self, window: &Window, seen: &Observation) -> bool {
        let has_finished = |(queue, count): (&QueueId, &u64)| {
            let counts = self.queues.get(queue).and_then(|queue| queue.bystanders);
            counts.is_none_or(|it| seen.count(it.finished).max(it.written_off) >= *count)
        };
        let is_oldest = self.queued.keys().next() == Some(&window.id);
        window.single_kernel.is_some()
            || (is_oldest && window.earlier_bystanders.iter().all(has_finished))
    }

    /// Whether anything but the turn's window is running. What has been written off counts only if
    /// `with_written_off`.
    fn others_are_running(&self, seen: &Observation, with_written_off: bool) -> bool {
        let bystander_runs = self.bystanders().any(|(_, counts)| {
            let entered = seen.count(counts.entered);
            seen.count(counts.finished) < entered
                && (with_written_off || counts.written_off < entered)
        });
        let mut counted = self.leaving.values().filter(|it| with_written_off || !it.is_written_off);
        bystander_runs || counted.any(|window| window.is_running(seen))
    }

    /// Whether the turn keeps anything waiting that would otherwise run.
    fn is_holding_others(&self, turn: &Window, seen: &Observation) -> bool {
        let bystander_waits = self.bystanders().any(|(queue, counts)| {
            let entered = seen.count(counts.entered);
            let earlier = turn.earlier_bystanders.get(&queue).copied().unwrap_or(0);
            let is_behind_window = turn.has_unfinished_on(queue) && entered >= earlier;
            if is_behind_window {
                // A bystander that keeps its order would be waiting for the window in any case.
                entered < counts.last_overlapping
            } else {
                entered < counts.launched
            }
        });
        bystander_waits
            || self.arrived_windows(seen).next().is_some()
            || turn.may_need_its_exit(seen, exit_queue_overlaps(&self.queues, turn))
    }
}

fn exit_queue_overlaps(queues: &BTreeMap<QueueId, Queue>, window: &Window) -> bool {
    window.exit_queue().and_then(|queue| queues.get(&queue)).is_some_and(|queue| queue.overlaps)
}

/// The side that moves windows on.
impl GpuScheduler {
    /// Takes every step that the observation allows, but at most one of the turn's. The commands of
    /// that step must have been carried out before the next one can be judged.
    pub fn observe(&mut self, seen: &Observation, situation: Situation, commons: &mut Commons) {
        let steps_before = commons.steps.len();
        let has_released = self.release_dispatches(seen, commons);
        if !situation.gives_turns {
            while let Some(&id) = self.queued.keys().next() {
                self.dismiss(id, |window| window.refuse(Ending::Interrupted, commons));
            }
        }
        if self.turn.is_some() {
            self.advance_turn(seen, situation, commons);
        } else {
            let due = self.arrived_windows(seen).filter(|window| self.is_due(window, seen));
            if let Some(id) = due.map(|window| window.id).min() {
                self.grant_turn(id, commons);
            }
        }

        let has_moved = has_released || commons.steps.len() > steps_before;
        match self.deadline(seen) {
            Some(deadline) if !has_moved => {
                self.waited = self.waited.saturating_add(seen.elapsed);
                if self.waited >= deadline {
                    self.stop_waiting(seen, deadline, commons);
                }
            }
            _ => self.waited = Duration::ZERO,
        }
    }

    pub fn note_answered(&mut self, id: WindowId, wants_retry: bool, commons: &mut Commons) {
        let turn = self.turn.as_mut().filter(|window| window.id == id);
        let Some(window) = turn.or(self.leaving.get_mut(&id)) else { return };
        window.step(Event::Answered, commons);
        let first_attempt = window.standby_for.unwrap_or(id);
        if wants_retry {
            commons.retries.entry(first_attempt).and_modify(|is_wanted| *is_wanted = true);
            if let Some((hottest, kernel)) = window.ranking(commons) {
                hottest.want_retry(kernel);
            }
        } else {
            commons.retries.remove(&first_attempt);
        }
        self.end_turn_if_leaving(commons);
    }

    /// The GPU faulted or missed a deadline while it was recording.
    pub fn note_abandoned_run(&mut self) {
        if let Some(turn) = &mut self.turn {
            turn.is_abandoned = true;
        }
    }

    pub fn end_turn_if_leaving(&mut self, commons: &mut Commons) {
        let Some(window) = self.turn.take_if(|window| window.state == State::Leaving) else {
            return;
        };
        self.leaving.insert(window.id, window);
        if !commons.has_planted(PlantedFault::HoldKept) {
            commons.commands.extend(self.hold.map(Command::Open));
        }
    }

    /// Says whether any dispatch was let go.
    fn release_dispatches(&mut self, seen: &Observation, commons: &mut Commons) -> bool {
        let mut has_released = false;
        for window in self.turn.iter_mut().chain(self.leaving.values_mut()) {
            has_released |=
                window.release(seen, exit_queue_overlaps(&self.queues, window), commons);
        }
        self.leaving.retain(|_, window| {
            let Some(signals) = window.leave(seen, commons) else { return true };
            // A GPU that missed a deadline may yet wake up, and complete a signal that we gave it.
            if !window.is_abandoned {
                commons.ask(Command::Recycle(signals));
            }
            false
        });
        has_released
    }

    fn grant_turn(&mut self, id: WindowId, commons: &mut Commons) {
        if !self.queued[&id].is_still_wanted(commons) {
            return self.dismiss(id, |window| window.step(Event::Skipped, commons));
        }
        let mut window = self.dequeue(id);
        window.step(Event::Granted, commons);
        commons.commands.extend(self.hold.map(Command::Shut));
        self.turn = Some(window);
    }

    fn advance_turn(&mut self, seen: &Observation, situation: Situation, commons: &mut Commons) {
        let is_clear = !self.others_are_running(seen, false);
        let bystander_entered =
            self.bystanders().any(|(_, it)| seen.count(it.entered) > it.entered_before_turn);
        let guest = self.arrived_windows(seen).map(|window| window.id).min();
        let is_recording = situation.gives_turns
            && matches!(situation.unit, Some(unit::State::Running | unit::State::Updating));
        let Some(turn) = &mut self.turn else { return };
        match turn.state {
            State::Clearing | State::Ready if !situation.gives_turns => {
                turn.refuse(Ending::Interrupted, commons);
                self.end_turn_if_leaving(commons);
            }
            State::Clearing if is_clear => self.end_clearing(seen, commons),
            State::Starting if situation.unit == Some(unit::State::Starting) => {}
            State::Starting | State::Isolated | State::Shared if !is_recording => {
                turn.step(Event::Interrupted, commons);
            }
            State::Starting => turn.step(Event::Started, commons),
            State::Isolated | State::Shared => {
                turn.verdict.is_shared |= bystander_entered;
                if !turn.is_open && !turn.is_running(seen) {
                    turn.step(Event::Finished, commons);
                } else if let Some(guest) = guest.filter(|_| turn.state == State::Shared) {
                    turn.verdict.is_shared = true;
                    self.dismiss(guest, |window| match window.is_optional() {
                        true => window.step(Event::Skipped, commons),
                        false => window.step(Event::Admitted, commons),
                    });
                }
            }
            State::Stopping if situation.unit.is_none() => turn.step(Event::Stopped, commons),
            _ => {}
        }
    }

    fn end_clearing(&mut self, seen: &Observation, commons: &mut Commons) {
        let is_shared = self.others_are_running(seen, true);
        for counts in self.queues.values_mut().filter_map(|queue| queue.bystanders.as_mut()) {
            counts.entered_before_turn = seen.count(counts.entered);
        }
        if let Some(turn) = &mut self.turn {
            turn.verdict.is_shared = is_shared;
            turn.step(Event::Cleared, commons);
        }
    }

    /// How long the present wait may last, if the program is being held for work of its own.
    fn deadline(&self, seen: &Observation) -> Option<Duration> {
        let Patience { clearing, isolation } = self.patience;
        let is_holding = match &self.turn {
            None => self.arrived_windows(seen).next().is_some(),
            Some(turn) => match turn.state {
                State::Clearing => return Some(clearing),
                State::Isolated if self.is_holding_others(turn, seen) => {
                    let was_overdue = |kernel| self.overdue_kernels.contains(&kernel);
                    if turn.single_kernel.is_some_and(was_overdue) {
                        return Some(Duration::ZERO);
                    }
                    true
                }
                State::Isolated | State::Shared => false,
                // These wait for packets of our own, which have a deadline of their own.
                _ => return None,
            },
        };
        (is_holding || self.has_waiting_caller()).then_some(isolation)
    }

    /// The work that we waited for may be waiting for what we hold, so all of that goes.
    fn stop_waiting(&mut self, seen: &Observation, deadline: Duration, commons: &mut Commons) {
        if !deadline.is_zero() && !commons.has_planted(PlantedFault::EndlessPatience) {
            self.patience.clearing /= PATIENCE_DIVISOR;
            self.patience.isolation /= PATIENCE_DIVISOR;
        }
        self.waited = Duration::ZERO;
        self.awaited = None;
        match &mut self.turn {
            Some(turn) if turn.state == State::Clearing => {
                self.write_off_others(seen);
                self.end_clearing(seen, commons);
            }
            Some(turn) if turn.state == State::Isolated => {
                self.overdue_kernels.extend(turn.single_kernel);
                turn.step(Event::Overdue, commons);
                commons.commands.extend(self.hold.map(Command::Open));
            }
            Some(_) => {}
            None => {
                if let Some(id) = self.arrived_windows(seen).map(|window| window.id).min() {
                    self.write_off_others(seen);
                    self.grant_turn(id, commons);
                }
            }
        }
    }

    fn write_off_others(&mut self, seen: &Observation) {
        for counts in self.queues.values_mut().filter_map(|queue| queue.bystanders.as_mut()) {
            counts.written_off = seen.count(counts.entered);
        }
        for window in self.leaving.values_mut() {
            window.is_written_off = true;
        }
    }

    /// Lets a queued window go without a turn, by the step that `end` takes.
    fn dismiss(&mut self, id: WindowId, end: impl FnOnce(&mut Window)) {
        let mut window = self.dequeue(id);
        end(&mut window);
        self.leaving.insert(id, window);
    }

    fn dequeue(&mut self, id: WindowId) -> Window {
        let window = self.queued.remove(&id).expect("a queued window is in the map");
        for queue in window.arrivals.keys() {
            let windows = &mut self.queues.entry(*queue).or_default().windows;
            if let Some(place) = windows.iter().position(|&queued| queued == id) {
                windows.remove(place);
            }
        }
        window
    }
}
