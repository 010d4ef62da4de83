//! Planted faults, each of which the search must catch.

use wavetap_core::{Action, Event, Outcome, Refusal, Service};

use crate::World;

/// A fault planted between the world and the core, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sabotage {
    /// Replays starts while resources are being built: the order that hung real GPUs.
    EarlyOrder,
    HideShutdown,
    HideStop,
    /// Says that a stop is done when it has failed.
    PretendStopped,
    /// Says that an action failed, and so never ran, when it was done.
    PretendFailed,
    /// Asks for a trace when the client wants counters.
    MisnameCounters,
    /// Passes a late answer off as the answer to the current action.
    RenewTickets,
    HideFault,
    HideFork,
    DropUnserved,
    HideWindowEnd,
    HideExit,
    /// Asks for another update whenever an action ends.
    UpdateForever,
}

impl World {
    pub(crate) fn tell_core(&mut self, event: Event) -> Result<(), Refusal> {
        use Sabotage::*;
        let Some(sabotage) = self.sabotage else { return self.core.handle(event) };
        let told = match (sabotage, event) {
            (EarlyOrder, Event::ResourcesBuilt { .. }) => {
                self.core.handle(event).map(|()| Event::QueuesInterposed)?
            }
            (PretendStopped, Event::Finished(ticket, Outcome::Failed))
                if ticket.action == Action::Stop =>
            {
                Event::Finished(ticket, Outcome::Done)
            }
            (PretendFailed, Event::Finished(ticket, Outcome::Done)) => {
                Event::Finished(ticket, Outcome::Failed)
            }
            (MisnameCounters, Event::Finished(mut ticket, outcome)) => {
                ticket.service = self.misname(ticket.service);
                Event::Finished(ticket, outcome)
            }
            (MisnameCounters, Event::UpdateWanted(gpu, service)) => {
                Event::UpdateWanted(gpu, self.misname(service))
            }
            (HideShutdown, Event::Shutdown)
            | (HideStop, Event::Stop(_))
            | (HideFault, Event::GpuFaulted(_))
            | (HideWindowEnd, Event::WindowEnded(_))
            | (HideFork, Event::Forked)
            | (HideExit, Event::Exit) => return Ok(()),
            _ => event,
        };
        self.core.handle(told)
    }

    /// Turns the client's name for a service into the core's, and back.
    pub(crate) fn misname(&self, service: Service) -> Service {
        match (self.sabotage, service) {
            (Some(Sabotage::MisnameCounters), Service::Counters) => Service::Trace,
            (Some(Sabotage::MisnameCounters), Service::Trace) => Service::Counters,
            _ => service,
        }
    }
}
