//! Gives one GPU's selected dispatches their turns, and holds the other queues meanwhile.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use wavetap_core::machines::turn;
use wavetap_core::{Event, GpuId};

use crate::bracket::{Bracket, FRESH, Follower, Subject, completions};
use crate::frame::Frame;
use crate::{Backend, QueueId, Session, Signal};

pub(crate) struct Lane {
    gpu: GpuId,
    backend: Arc<dyn Backend>,
    /// Each queue's brackets in order. Only the first of each can be ready.
    waiting: BTreeMap<QueueId, VecDeque<Bracket>>,
    pub turn: Option<Turn>,
    /// Open on both sides, but still named by packets.
    leaving: Vec<Bracket>,
    /// Frames that are over, whose signals packets may still name.
    frames: Vec<Arc<Frame>>,
    followers: BTreeMap<QueueId, Follower>,
    /// Since when a frame has been ready, and kept waiting by earlier work.
    deferred_since: Option<Duration>,
    /// Subjects whose brackets have been let go. The driver gives each its result.
    pub closed: Vec<Closed>,
}

/// One subject's time on the GPU.
pub(crate) struct Turn {
    pub subject: Arc<Subject>,
    /// The subject's bracket, and those that had to join it. One that is done may have left.
    members: Vec<Bracket>,
    /// The subjects of those that joined.
    pub guests: Vec<Arc<Subject>>,
    since: Duration,
    /// The followers' counts when the GPU was cleared.
    entered: i64,
    /// How far its frame had come when last seen.
    frame_finished: i64,
    /// Other work ran beside the subject.
    pub shared: bool,
    /// Every member ran to its end.
    pub finished: bool,
    /// Its result is in the capture.
    pub answered: bool,
    /// A member's queue was destroyed under it.
    cut: bool,
}

pub(crate) struct Closed {
    pub subject: Arc<Subject>,
    pub answered: bool,
}

impl Lane {
    pub fn new(gpu: GpuId, backend: Arc<dyn Backend>) -> Self {
        let (waiting, followers) = (BTreeMap::new(), BTreeMap::new());
        Self {
            gpu,
            backend,
            waiting,
            turn: None,
            leaving: Vec::new(),
            frames: Vec::new(),
            followers,
            deferred_since: None,
            closed: Vec::new(),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.turn.is_some() || !self.waiting.is_empty() || !self.leaving.is_empty()
    }

    pub fn add_bracket(&mut self, bracket: Bracket) {
        self.waiting.entry(bracket.subject.queue).or_default().push_back(bracket);
    }

    pub fn add_follower(&mut self, queue: QueueId, follower: Follower) {
        self.followers.insert(queue, follower);
    }

    /// Takes one step if it can, and says whether it did.
    pub fn advance(&mut self, session: &Session) -> bool {
        if !self.is_busy() && self.frames.is_empty() {
            return false;
        }
        let state = session.state().core.turn(self.gpu);
        self.sweep(session)
            | match state {
                turn::State::Open => self.grant_turn(session),
                turn::State::Clearing => self.clear(session),
                turn::State::Held | turn::State::Shared => self.watch(session, state),
                turn::State::Arming | turn::State::Closing => false,
            }
    }

    /// The hardware is running: the subject may go.
    pub fn launch(&mut self) {
        let Some(turn) = &mut self.turn else { return };
        turn.since = self.backend.now();
        turn.members.iter().for_each(|member| member.launch(&*self.backend));
    }

    /// The turn is over.
    pub fn release(&mut self, session: &Session) {
        let Some(Turn { subject, members, guests, answered, .. }) = self.turn.take() else {
            return;
        };
        self.backend.restore_cu_mask(subject.queue);
        self.set_hold(session, 0);
        self.end_frame(&subject);
        members.into_iter().for_each(|member| self.let_go(member));
        let subjects = [subject].into_iter().chain(guests);
        self.closed.extend(subjects.map(|subject| Closed { subject, answered }));
    }

    /// No more turns will be given, so nothing may stay held.
    pub fn dismiss_all(&mut self) {
        for bracket in std::mem::take(&mut self.waiting).into_values().flatten() {
            self.dismiss(bracket);
        }
    }

    /// No packet of this queue will run any more.
    pub fn forget_queue(&mut self, session: &Session, queue: QueueId) {
        self.waiting.remove(&queue).into_iter().flatten().for_each(|bracket| self.dismiss(bracket));
        let running = self.turn.iter().filter_map(|turn| turn.subject.frame.as_ref());
        let counters = running
            .chain(&self.frames)
            .filter_map(|frame| frame.forget_queue(&*self.backend, queue));
        self.recycle(session, &counters.collect::<Vec<_>>());
        let of_queue = |bracket: &mut Bracket| bracket.subject.queue == queue;
        let mut gone: Vec<_> = self.leaving.extract_if(.., of_queue).collect();
        if let Some(turn) = &mut self.turn {
            for member in turn.members.extract_if(.., of_queue) {
                turn.cut |= !member.is_done(&*self.backend);
                gone.push(member);
            }
        }
        for mut bracket in gone {
            bracket.deliver(&*self.backend);
            self.recycle(session, &bracket.into_signals());
        }
        if let Some(Follower { entered, finished }) = self.followers.remove(&queue) {
            let count = self.backend.signal_value(entered) - FRESH;
            self.turn.iter_mut().for_each(|turn| turn.entered -= count);
            self.recycle(session, &[entered, finished]);
        }
    }

    /// Delivers completions, and takes back the signals that no packet names any more.
    fn sweep(&mut self, session: &Session) -> bool {
        let backend = &*self.backend;
        let spent = |bracket: &mut Bracket| bracket.deliver(backend) && bracket.is_passed(backend);
        let mut spent: Vec<_> =
            self.leaving.extract_if(.., spent).flat_map(Bracket::into_signals).collect();
        spent.extend(
            self.frames
                .extract_if(.., |frame| frame.is_drained(backend))
                .flat_map(|frame| frame.take_signals()),
        );
        self.recycle(session, &spent);
        !spent.is_empty()
    }

    fn grant_turn(&mut self, session: &Session) -> bool {
        let Some(bracket) = self.take_due(session) else { return false };
        let subject = bracket.subject.clone();
        let granted = subject.frame.as_ref().is_none_or(|frame| !frame.progress().over) && {
            let mut state = session.state();
            let tally =
                state.client(subject.context).and_then(|client| client.tally(&subject.kernel));
            let wanted = !subject.standby || tally.is_some_and(|tally| tally.flawed.is_some());
            wanted && state.tell(Event::TurnWanted(self.gpu, subject.context))
        };
        if !granted {
            self.dismiss(bracket);
            return true;
        }
        self.set_hold(session, 1);
        self.turn = Some(Turn {
            subject,
            members: vec![bracket],
            guests: Vec::new(),
            since: self.backend.now(),
            entered: 0,
            frame_finished: 0,
            shared: false,
            finished: false,
            answered: false,
            cut: false,
        });
        true
    }

    fn clear(&mut self, session: &Session) -> bool {
        let (backend, entered) = (&*self.backend, self.entered());
        let Some(turn) = &mut self.turn else { return false };
        let idle = self.followers.values().all(|follower| follower.is_idle(backend))
            && self.leaving.iter().all(|bracket| bracket.is_done(backend));
        if !idle && backend.now() - turn.since < session.deadlines.clearing {
            return false;
        }
        (turn.shared, turn.entered) = (!idle, entered);
        session.state().tell(Event::TurnCleared(self.gpu))
    }

    fn watch(&mut self, session: &Session, state: turn::State) -> bool {
        let frame_is_out = self.feed_frame();
        let (backend, entered) = (self.backend.clone(), self.entered());
        let Some(turn) = &mut self.turn else { return false };
        let done = |member: &Bracket| member.is_done(&*backend);
        if frame_is_out && turn.members.iter().all(done) {
            turn.shared |= entered != turn.entered;
            let is_cut = |frame: &Arc<Frame>| frame.progress().cut;
            turn.finished = !turn.cut && !turn.subject.frame.as_ref().is_some_and(is_cut);
            return session.state().tell(Event::TurnFinished(self.gpu));
        }
        // Those that are still running may be waiting for what follows one that is done.
        let finished: Vec<_> = turn.members.extract_if(.., |member| done(member)).collect();
        let overdue = backend.now() - turn.since >= session.deadlines.isolation;
        let moved = overdue || !finished.is_empty();
        finished.into_iter().for_each(|member| self.let_go(member));
        if overdue {
            if state == turn::State::Held {
                session.state().tell(Event::TurnOverdue(self.gpu));
            }
            self.end_isolation(session);
        }
        moved
    }

    /// Lets the rest of the turn's frame run, and says whether only its members are left.
    fn feed_frame(&mut self) -> bool {
        let Some(turn) = &mut self.turn else { return true };
        let Some(frame) = turn.subject.frame.clone() else { return true };
        let backend = &*self.backend;
        let belongs =
            |subject: &Subject| subject.frame.as_ref().is_some_and(|own| Arc::ptr_eq(own, &frame));
        for brackets in self.waiting.values_mut() {
            let joining = brackets.pop_front_if(|bracket| belongs(&bracket.subject));
            turn.guests.extend(joining.iter().map(|bracket| bracket.subject.clone()));
            turn.members.extend(joining);
        }
        self.waiting.retain(|_, brackets| !brackets.is_empty());
        for member in &turn.members {
            member.launch(backend);
            member.resume(backend);
        }
        // The deadline is for a frame that is stuck, not for one that is long.
        let finished = frame.finished_so_far(backend);
        if std::mem::replace(&mut turn.frame_finished, finished) != finished {
            turn.since = backend.now();
        }
        let joined = 1 + turn.guests.iter().filter(|guest| belongs(guest)).count();
        let is_drained = frame.is_drained(backend);
        // It is over already only if a queue went before its bracket could join.
        let mut progress = frame.progress();
        progress.cut |= progress.over;
        is_drained && (progress.over || progress.brackets == joined)
    }

    /// Says whether the subject's frame, if it has one, was already over.
    fn end_frame(&mut self, subject: &Subject) -> bool {
        let Some(frame) = &subject.frame else { return false };
        let was_over = std::mem::replace(&mut frame.progress().over, true);
        self.frames.extend((!was_over).then(|| frame.clone()));
        was_over
    }

    /// The subject may be waiting for something that we hold, so all of that goes.
    fn end_isolation(&mut self, session: &Session) {
        self.set_hold(session, 0);
        let joining: Vec<_> = std::iter::from_fn(|| self.take_ready(|_, _| true)).collect();
        let Some(turn) = &mut self.turn else { return };
        self.backend.restore_cu_mask(turn.subject.queue);
        turn.since = self.backend.now();
        turn.shared |= !joining.is_empty();
        turn.guests.extend(joining.iter().map(|bracket| bracket.subject.clone()));
        turn.members.extend(joining);
        for member in &turn.members {
            member.launch(&*self.backend);
            let overlaps =
                session.state().queues.get(&member.subject.queue).is_some_and(|q| q.overlaps);
            if overlaps {
                member.resume(&*self.backend);
            }
        }
    }

    /// A frame's turn would hold up earlier work that the frame's other queues stand behind, so it
    /// waits for that work. Not for ever: the work may be waiting for the frame.
    fn take_due(&mut self, session: &Session) -> Option<Bracket> {
        let now = self.backend.now();
        let is_overdue =
            self.deferred_since.is_some_and(|since| now - since >= session.deadlines.isolation);
        let is_due = |lane: &Self, subject: &Subject| {
            is_overdue || subject.frame.as_ref().is_none_or(|frame| lane.is_past_all_before(frame))
        };
        let due = self.take_ready(is_due);
        let is_deferring = due.is_none() && self.ready().next().is_some();
        self.deferred_since = is_deferring.then(|| self.deferred_since.unwrap_or(now));
        due
    }

    fn is_past_all_before(&self, frame: &Frame) -> bool {
        let has_finished = |(queue, count): &(QueueId, i64)| {
            self.followers
                .get(queue)
                .is_none_or(|it| completions(&*self.backend, it.finished) >= *count)
        };
        let mut first = self.waiting.values().filter_map(VecDeque::front);
        frame.earlier.iter().all(has_finished)
            && first.all(|bracket| bracket.subject.dispatch.id >= frame.first_dispatch)
    }

    /// The dispatches that nothing but our gate holds up.
    fn ready(&self) -> impl Iterator<Item = &Subject> {
        let first = self.waiting.values().filter_map(VecDeque::front);
        first.filter(|bracket| bracket.is_ready(&*self.backend)).map(|bracket| &*bracket.subject)
    }

    /// The earliest of those that `may_go`.
    fn take_ready(&mut self, may_go: impl Fn(&Self, &Subject) -> bool) -> Option<Bracket> {
        let ready = self.ready().filter(|subject| may_go(self, subject));
        let queue = ready.min_by_key(|subject| subject.dispatch.id)?.queue;
        let bracket = self.waiting.get_mut(&queue)?.pop_front();
        self.waiting.retain(|_, brackets| !brackets.is_empty());
        bracket
    }

    fn dismiss(&mut self, bracket: Bracket) {
        let answered = self.end_frame(&bracket.subject);
        self.closed.push(Closed { subject: bracket.subject.clone(), answered });
        self.let_go(bracket);
    }

    fn let_go(&mut self, mut bracket: Bracket) {
        bracket.launch(&*self.backend);
        bracket.deliver(&*self.backend);
        bracket.resume(&*self.backend);
        self.leaving.push(bracket);
    }

    /// Changes whenever a follower starts a dispatch.
    fn entered(&self) -> i64 {
        self.followers.values().map(|one| self.backend.signal_value(one.entered) - FRESH).sum()
    }

    fn set_hold(&self, session: &Session, value: i64) {
        let hold = session.state().gpus[self.gpu.index()].hold;
        hold.into_iter().for_each(|hold| self.backend.set_signal(hold, value));
    }

    fn recycle(&self, session: &Session, signals: &[Signal]) {
        if !signals.is_empty() {
            signals.iter().for_each(|&signal| self.backend.set_signal(signal, FRESH));
            session.state().spare_signals.extend(signals);
        }
    }
}
