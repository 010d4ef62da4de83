//! What must hold for packets whose signals have stand-ins.

use wavetap_core::{Event as CoreEvent, GpuSet, Request, Scope, Service};
use wavetap_schedule::{Ended, Event, KernelNumber, KernelSerial, Measured, Rule, Signal, StandIn};

use super::world::{Launched, World};
use crate::invariant::{Checked, Invariant, require};

#[derive(Clone, Copy, Debug, Default, Hash)]
pub(super) struct TimeBook {
    pub stand_in: Option<StandIn>,
    /// For a bystander, the count that its end has not been added to yet.
    pub finished: Option<Signal>,
    /// It ran while the hardware was recording it.
    pub was_recorded: bool,
    /// Its time has been read, or given up.
    is_settled: bool,
}

impl World {
    pub(super) fn start_timing(&mut self) -> Checked {
        let request =
            Request { service: Service::Times, scope: Scope::Dispatch, gpus: GpuSet::ALL };
        let context = self.scheduler.create_context(request, Rule::default());
        let started =
            context.and_then(|it| self.scheduler.handle(Event::Core(CoreEvent::Start(it))));
        require(started.is_ok(), Invariant::RequestsAreAnswered)
    }

    /// A kernel takes as many nanoseconds as its number says.
    pub(super) fn read_times(&mut self, ended: &[Ended]) -> Checked {
        let mut times = Vec::new();
        for &Ended { signal, is_disturbed } in ended {
            let holds_stamps = self.gpu.signals.get(&signal) == Some(&0);
            let launched = self.settle(signal)?;
            let is_honest = is_disturbed || !launched.time.was_recorded;
            require(launched.has_ended && holds_stamps && is_honest, Invariant::OneTimeEach)?;
            let ns = launched.dispatch.kernel;
            times.push(Measured {
                kernel: KernelSerial(ns),
                number: KernelNumber(ns),
                ns,
                is_disturbed,
            });
        }
        self.tell(Event::Timed(times));
        Ok(())
    }

    pub(super) fn abandon_times(&mut self, stand_ins: &[Signal]) -> Checked {
        for &signal in stand_ins {
            let queue = self.settle(signal)?.dispatch.queue;
            require(self.gpu.queues[queue].is_destroyed, Invariant::OneTimeEach)?;
        }
        Ok(())
    }

    /// Whether `count` is the one to which the end of the bystander with this stand-in is owed.
    pub(super) fn take_bystanders_count(&mut self, stand_in: Signal, count: Signal) -> bool {
        self.with_stand_in(stand_in)
            .is_some_and(|it| it.time.finished.take_if(|it| *it == count).is_some())
    }

    /// Whoever sees the end of a packet that keeps its order must also see that of each earlier
    /// packet whose signal we replaced.
    pub(super) fn check_order_of_signals(&self) -> Checked {
        if self.is_upset() {
            return Ok(());
        }
        let mut is_owed = [false; 2];
        for (number, Launched { dispatch, time, .. }) in self.launched.iter().enumerate() {
            if dispatch.has_signal {
                let is_seen = self.has_seen_end_of(number);
                let is_early = is_seen && !dispatch.overlaps && is_owed[dispatch.queue];
                require(!is_early, Invariant::SignalsKeepTheirOrder)?;
                is_owed[dispatch.queue] |= !is_seen && time.stand_in.is_some();
            }
        }
        Ok(())
    }

    pub(super) fn check_that_every_time_is_accounted_for(&self) -> Checked {
        let is_open =
            |time: TimeBook| time.stand_in.is_some_and(|it| it.is_timed) && !time.is_settled;
        require(
            !self.launched.iter().any(|launched| is_open(launched.time)),
            Invariant::OneTimeEach,
        )
    }

    fn settle(&mut self, stand_in: Signal) -> Result<Launched, Invariant> {
        let launched = self.with_stand_in(stand_in).ok_or(Invariant::OneTimeEach)?;
        require(!std::mem::replace(&mut launched.time.is_settled, true), Invariant::OneTimeEach)?;
        Ok(*launched)
    }

    fn with_stand_in(&mut self, signal: Signal) -> Option<&mut Launched> {
        self.launched.iter_mut().find(|it| it.time.stand_in.is_some_and(|it| it.signal == signal))
    }
}
