//! The session's part: it carries out effects, each of which is checked against the books.

use std::time::Duration;

use wavetap_core::{Action, Effect as CoreEffect, Event as CoreEvent, Outcome};
use wavetap_schedule::{Command, Effect, Ending, Event, Observation, Signal, Verdict, WindowId};

use super::Upset;
use super::world::{GPU, Recording, World};
use crate::invariant::{Checked, Invariant, require};

impl World {
    /// Carries out one effect, or observes if there is none. Says whether that changed anything.
    pub(super) fn drive(&mut self) -> Result<bool, Invariant> {
        let before = self.scheduler.core().clone();
        match self.scheduler.poll_effect() {
            Some(effect) => self.carry_out(effect).map(|()| true),
            None => Ok(*self.scheduler.core() != before || self.observe(Duration::ZERO)),
        }
    }

    /// Says whether the scheduler took a step.
    pub(super) fn observe(&mut self, elapsed: Duration) -> bool {
        let read = |signal: Signal| {
            let value = self.gpu.signals.get(&signal).expect("a watched signal exists");
            (signal, (1 - value) as u64)
        };
        let completions = self.scheduler.watched_signals().into_iter().map(read).collect();
        let had_waiting_caller = self.scheduler.has_waiting_caller();
        self.scheduler.observe(&Observation { elapsed, completions })
            || had_waiting_caller != self.scheduler.has_waiting_caller()
    }

    pub(super) fn carry_out(&mut self, effect: Effect) -> Checked {
        match effect {
            Effect::StartWindow { permit, window } => {
                require(self.is_interposed, Invariant::Order)?;
                require(self.recording.is_none(), Invariant::Exclusion)?;
                let book = self.windows.get_mut(&window).ok_or(Invariant::OneAnswerEach)?;
                let standby_for = book.standby_for;
                let retry_is_wanted = |first| self.windows[&first].wants_retry;
                require(standby_for.is_none_or(retry_is_wanted), Invariant::OneAnswerEach)?;
                self.recording = Some(Recording { window, is_on: false });
                self.ticket = Some(permit.ticket());
            }
            Effect::Core(CoreEffect::Program { permit, .. }) => {
                require(self.recording.is_some(), Invariant::Order)?;
                self.ticket = Some(permit.ticket());
            }
            Effect::Core(CoreEffect::Abandoned { .. }) => {
                (self.recording, self.ticket) = (None, None);
            }
            Effect::Core(CoreEffect::Unserved { .. } | CoreEffect::Teardown) => {}
            Effect::Queued(command) => self.obey(command)?,
        }
        Ok(())
    }

    /// The GPU answers the permit that is out.
    pub(super) fn finish_action(&mut self, outcome: Outcome) -> bool {
        let Some((ticket, recording)) = self.ticket.take().zip(self.recording) else {
            return false;
        };
        match (ticket.action, outcome) {
            (Action::Start, Outcome::Done) => {
                self.recording = Some(Recording { is_on: true, ..recording });
                self.note_strangers();
                let started = self.windows[&recording.window].counters_wait_for.map(|it| it[0]);
                self.gpu.complete(started);
            }
            (Action::Stop, Outcome::Done) => {
                self.recording = Some(Recording { is_on: false, ..recording });
            }
            (Action::Read, _) | (Action::Start, Outcome::Failed) => self.recording = None,
            _ => {}
        }
        self.tell(Event::Core(CoreEvent::Finished(ticket, outcome)));
        true
    }

    /// Stores the answer that the scheduler has asked for.
    pub(super) fn store_answer(&mut self, wants_retry: bool) -> bool {
        let Some(window) = self.answer_in_hand.take() else { return false };
        let book = self.windows.entry(window).or_default();
        book.answers += 1;
        let first_attempt = book.standby_for.unwrap_or(window);
        self.windows.entry(first_attempt).or_default().wants_retry = wants_retry;
        self.tell(Event::Answered { gpu: GPU, window, wants_retry });
        true
    }

    fn obey(&mut self, command: Command) -> Checked {
        match command {
            Command::Open(signal) | Command::Shut(signal) => {
                let value =
                    self.gpu.signals.get_mut(&signal).ok_or(Invariant::SignalsAreGivenBack)?;
                *value = i64::from(command == Command::Shut(signal));
            }
            Command::Deliver { ours, programs } => {
                let is_done = self.gpu.signals.get(&ours) == Some(&0);
                let is_new = self.gpu.signals.get(&programs) == Some(&1);
                let is_count = self.gpu.signals.contains_key(&programs)
                    && self.take_bystanders_count(ours, programs);
                require(is_done && (is_new || is_count), Invariant::SignalsAreDeliveredOnce)?;
                self.gpu.complete(Some(programs));
            }
            Command::Answer { window, verdict, .. } => {
                self.check_verdict(window, verdict)?;
                self.answer_in_hand = Some(window);
            }
            Command::Skip(window) => {
                let book = self.windows.get_mut(&window).ok_or(Invariant::OneAnswerEach)?;
                let is_new = book.answers == 0 && !std::mem::replace(&mut book.is_skipped, true);
                let is_optional = book.standby_for.is_some() || book.is_candidate;
                require(is_new && is_optional, Invariant::OneAnswerEach)?;
            }
            Command::ReadTimes(ended) => self.read_times(&ended)?,
            Command::AbandonTimes(stand_ins) => self.abandon_times(&stand_ins)?,
            Command::Share(_) | Command::EmptyFrame { .. } => {}
            // They are not given to the scheduler again, so that a state has one spelling.
            Command::Recycle(signals) | Command::Destroy(signals) => {
                for signal in signals {
                    let ours =
                        self.recording.and_then(|it| self.windows[&it.window].counters_wait_for);
                    let is_named =
                        self.gpu.name(signal) || ours.is_some_and(|it| it.contains(&signal));
                    let existed = self.gpu.signals.remove(&signal).is_some();
                    require(existed && !is_named, Invariant::SignalsAreGivenBack)?;
                }
            }
        }
        Ok(())
    }

    fn check_verdict(&self, window: WindowId, verdict: Verdict) -> Checked {
        let book = self.windows.get(&window).ok_or(Invariant::OneAnswerEach)?;
        require(book.answers == 0 && !book.is_skipped, Invariant::OneAnswerEach)?;
        require(self.recording.is_none_or(|it| it.window != window), Invariant::AnswerComesFirst)?;
        let mut members = self.launched.iter().filter(|launched| launched.window == Some(window));
        let is_whole = members.all(|member| member.has_ended) && !book.ran_unrecorded;
        let has_waited = self.deadlines_passed > 0;
        let is_true = match verdict.ending {
            Ending::Finished if verdict.is_shared => is_whole && (has_waited || self.is_upset()),
            Ending::Finished => is_whole && !book.had_strangers,
            Ending::Guest => has_waited,
            Ending::Interrupted => self.is_upset(),
            Ending::Refused(_) => {
                matches!(self.upset, Some(Upset::GpuFaults | Upset::PacketHangs | Upset::Exit))
            }
        };
        require(is_true, Invariant::VerdictsAreTrue)
    }
}
