//! The program's calls, and the packets that the session writes for them.

use wavetap_core::{Event as CoreEvent, GpuSet, Request, Scope};
use wavetap_schedule::{
    ANY_NUMBER, Event, KernelSerial, Launch, MOST_SIGNALS_OF_A_LAUNCH, Membership, Need, Route,
    Routed, Signal, StandIn, Takes,
};

use super::queues::Packet;
use super::times::TimeBook;
use super::world::{GPU, Launched, World, queue_id};
use super::{Call, Dispatch, Scenario, Upset};
use crate::invariant::{Checked, Invariant, require};

impl World {
    /// Makes the program's next call, unless that has to wait. Says whether it did.
    pub(super) fn call(&mut self, scenario: &Scenario) -> Result<bool, Invariant> {
        if self.scheduler.has_waiting_caller() {
            return Ok(false);
        }
        // Unless it gave up at a deadline, a boundary's caller goes on only after the answer.
        if let Some((window, deadlines_before)) = self.boundary_call.take() {
            let book = self.windows[&window];
            let is_excused = deadlines_before < self.deadlines_passed || book.is_skipped;
            require(book.answers > 0 || is_excused, Invariant::AnswerComesFirst)?;
            return Ok(true);
        }
        match scenario.program.get(self.calls_made) {
            None => return Ok(false),
            Some(&Call::Synchronize(queue)) if !self.has_seen_all_end_on(queue) => {
                return Ok(false);
            }
            Some(Call::Synchronize(_)) => {}
            Some(&Call::Launch(dispatch)) => self.launch(dispatch)?,
            Some(Call::FrameBoundary) => {
                self.tell(Event::FrameBoundary(self.context));
                let follows_launch =
                    matches!(scenario.program[..self.calls_made].last(), Some(Call::Launch(_)));
                if let Some(Launched { window: Some(window), exit: None, .. }) =
                    self.launched.last()
                    && follows_launch
                    && scenario.rule.takes == Takes::Frames
                    && !self.is_upset()
                {
                    self.boundary_call = Some((*window, self.deadlines_passed));
                }
            }
            Some(Call::Restart) => {
                self.tell(Event::Core(CoreEvent::Destroy(self.context)));
                let restarted = self.start_context(scenario);
                require(restarted.is_ok() || self.is_upset(), Invariant::RequestsAreAnswered)?;
            }
        }
        self.calls_made += 1;
        Ok(true)
    }

    pub(super) fn start_context(
        &mut self,
        scenario: &Scenario,
    ) -> Result<(), wavetap_core::Refusal> {
        let request =
            Request { service: scenario.service, scope: Scope::Dispatch, gpus: GpuSet::ALL };
        self.context = self.scheduler.create_context(request, scenario.rule.clone())?;
        self.passes.clear();
        self.scheduler.handle(Event::Core(CoreEvent::Start(self.context)))
    }

    fn launch(&mut self, dispatch: Dispatch) -> Checked {
        let number = self.launched.len();
        let own_signal = dispatch.has_signal.then_some(Signal(number as u64));
        let is_lost = self.gpu.queues[dispatch.queue].is_destroyed;
        self.launched.push(Launched {
            dispatch,
            window: None,
            exit: None,
            is_counted: false,
            is_lost,
            has_ended: false,
            time: TimeBook::default(),
        });
        if is_lost {
            return Ok(());
        }
        self.gpu.signals.extend(own_signal.map(|signal| (signal, 1)));
        let ordered = Packet { is_ordered: !dispatch.overlaps, ..Packet::BARRIER };
        let Routed { route, stand_in, .. } = self.route(dispatch, number, own_signal);
        self.launched[number].time.stand_in = stand_in;
        let completes = stand_in.map(|stand_in| stand_in.signal).or(own_signal);
        let kernel = Packet { dispatch: Some(number), completes, ..ordered };
        let packets = match route {
            Route::Pass | Route::Unsupported(_) | Route::Unrecorded(_) => vec![kernel],
            Route::Bystander { hold, entered, finished } => {
                let gate =
                    Packet { waits_for: [Some(hold), None], completes: Some(entered), ..ordered };
                self.launched[number].is_counted = own_signal.is_none() || stand_in.is_some();
                match own_signal {
                    _ if stand_in.is_some() => {
                        self.launched[number].time.finished = Some(finished);
                        vec![gate, kernel]
                    }
                    Some(_) => {
                        vec![gate, Packet { completes: Some(finished), ..Packet::BARRIER }, kernel]
                    }
                    None => vec![gate, Packet { completes: Some(finished), ..kernel }],
                }
            }
            Route::Window(membership) => self.join(membership, number, ordered, kernel),
        };
        self.gpu.queues[dispatch.queue].waiting.extend(packets);
        Ok(())
    }

    /// Asks the scheduler, unless the session's filter would have let the dispatch pass unseen.
    fn route(&mut self, dispatch: Dispatch, number: usize, signal: Option<Signal>) -> Routed {
        if let Some(signal) = signal.filter(|_| dispatch.is_no_kernel) {
            return Routed {
                stand_in: self.follow_other_packet(dispatch, number, signal),
                ..Routed::PASS
            };
        }
        let kernel = KernelSerial(dispatch.kernel);
        let passes = self.passes.remove(&dispatch.kernel).unwrap_or(0);
        if passes > 0 && !self.scheduler.watched_gpus().contains(GPU) {
            self.passes.insert(dispatch.kernel, passes - u64::from(passes != ANY_NUMBER));
            return Routed::PASS;
        } else if passes != ANY_NUMBER {
            self.tell(Event::PassesUnused(kernel, passes));
        }
        let (queue, overlaps) = (queue_id(dispatch.queue), dispatch.overlaps);
        let mut launch = Launch { queue, kernel, signal, overlaps, lacks_signals: false };
        loop {
            match self.scheduler.launch(launch) {
                Ok(routed) => {
                    self.passes.insert(dispatch.kernel, routed.may_pass);
                    return routed;
                }
                Err(Need::Match(context)) => {
                    self.tell(Event::KernelMatched(context, kernel, dispatch.matches));
                }
                Err(Need::Signals(_)) if self.upset == Some(Upset::SignalsRunOut) => {
                    launch.lacks_signals = true;
                }
                Err(Need::Signals(count)) => self.create_signals(number, count),
            }
        }
    }

    fn follow_other_packet(
        &mut self,
        packet: Dispatch,
        number: usize,
        signal: Signal,
    ) -> Option<StandIn> {
        while self.scheduler.watched_gpus().contains(GPU) {
            match self.scheduler.launch_other_packet(
                queue_id(packet.queue),
                signal,
                packet.overlaps,
            ) {
                Ok(stand_in) => return stand_in.map(|signal| StandIn { signal, is_timed: false }),
                Err(Need::Signals(count)) if self.upset != Some(Upset::SignalsRunOut) => {
                    self.create_signals(number, count);
                }
                Err(_) => break,
            }
        }
        None
    }

    /// They are numbered by their launch, so that the order of other steps leaves no mark.
    fn create_signals(&mut self, launch: usize, count: usize) {
        let first = (100 + launch * MOST_SIGNALS_OF_A_LAUNCH) as u64;
        let signals: Vec<_> = (first..).take(count).map(Signal).collect();
        self.gpu.signals.extend(signals.iter().map(|&signal| (signal, 1)));
        self.tell(Event::SignalsReady(signals));
    }

    fn join(
        &mut self,
        member: Membership,
        number: usize,
        ordered: Packet,
        kernel: Packet,
    ) -> Vec<Packet> {
        self.launched[number].window = Some(member.window);
        self.launched[number].is_counted = true;
        self.launched[number].exit = member.exit.map(|exit| exit.open);
        let book = self.windows.entry(member.window).or_default();
        book.standby_for = member.standby_for;
        book.is_candidate = self.scheduler.hottest(member.context).is_some();
        book.counters_wait_for = member.started.map(|started| [started, member.done]);

        let mut packets = Vec::new();
        if let Some(entry) = member.entry {
            packets.push(Packet { completes: Some(entry.reached), ..ordered });
            packets
                .push(Packet { waits_for: [Some(entry.open), member.started], ..Packet::BARRIER });
        }
        packets.push(Packet { completes: Some(member.done), ..kernel });
        if let Some(exit) = member.exit {
            let waits_for = [Some(exit.open), None];
            packets.push(Packet { waits_for, completes: Some(exit.reached), ..Packet::BARRIER });
        }
        packets
    }

    /// A program learns of an end from the dispatch's signal, or else from a later packet.
    pub(super) fn has_seen_end_of(&self, number: usize) -> bool {
        let Launched { dispatch, has_ended, is_lost, .. } = self.launched[number];
        if dispatch.has_signal {
            return is_lost || self.gpu.signals[&Signal(number as u64)] <= 0;
        }
        let exit = self.launched[number].exit;
        is_lost || (has_ended && exit.is_none_or(|exit| !self.gpu.name(exit)))
    }

    fn has_seen_all_end_on(&self, queue: usize) -> bool {
        let mut on_queue =
            (0..self.launched.len()).filter(|&it| self.launched[it].dispatch.queue == queue);
        on_queue.all(|number| self.has_seen_end_of(number))
    }
}
