//! Drives the core where there is neither `std` nor an allocator, as firmware or a driver would.
//!
//! The core decides when the trace unit may be programmed. All that its user supplies is a
//! [`TraceUnit`], which cannot be called without the [`Permit`] that proves the moment is right.

#![no_std]

use wavetap_core::{
    ContextId, Core, Effect, Event, GpuSet, Outcome, Permit, Refusal, Request, Scope, Service,
};

pub trait TraceUnit {
    /// Takes the permit's action: start, stop or read.
    fn program(&mut self, permit: &Permit);
}

/// One GPU, one context and a log of 32 transitions, all held in place.
pub struct Tracer<U> {
    pub unit: U,
    core: Core<1, 1, 32>,
    context: ContextId,
}

impl<U: TraceUnit> Tracer<U> {
    pub fn new(unit: U) -> Result<Self, Refusal> {
        let mut core = Core::new();
        let request = Request { service: Service::Trace, scope: Scope::Device, gpus: GpuSet::ALL };
        let context = core.create_context(request)?;
        Ok(Self { unit, core, context })
    }

    pub fn start(&mut self) -> Result<(), Refusal> {
        self.tell(Event::Start(self.context))
    }

    pub fn stop(&mut self) -> Result<(), Refusal> {
        self.tell(Event::Stop(self.context))
    }

    pub fn runtime_loaded(&mut self) -> Result<(), Refusal> {
        self.tell(Event::RuntimeLoaded)?;
        self.tell(Event::ResourcesBuilt { present: GpuSet::first(1), usable: GpuSet::ALL })
    }

    pub fn queues_interposed(&mut self) -> Result<(), Refusal> {
        self.tell(Event::QueuesInterposed)
    }

    fn tell(&mut self, event: Event) -> Result<(), Refusal> {
        self.core.handle(event)?;
        while let Some(effect) = self.core.poll_effect() {
            if let Effect::Program { permit, .. } = effect {
                self.unit.program(&permit);
                self.core.handle(Event::Finished(permit.ticket(), Outcome::Done))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::vec::Vec;

    use wavetap_core::Action;

    use super::*;

    impl TraceUnit for Vec<Action> {
        fn program(&mut self, permit: &Permit) {
            self.push(permit.action());
        }
    }

    #[test]
    fn an_early_start_reaches_the_unit_only_after_interposition() -> Result<(), Refusal> {
        let mut tracer = Tracer::new(Vec::new())?;
        tracer.start()?;
        tracer.runtime_loaded()?;
        assert_eq!(tracer.unit, []);

        tracer.queues_interposed()?;
        tracer.stop()?;
        assert_eq!(tracer.unit, [Action::Start, Action::Stop, Action::Read]);
        Ok(())
    }
}
