//! Everything that can happen next.

use wavetap_core::{GpuId, GpuSet, Outcome, Service};

use crate::{CONTEXTS, GPUS};

/// One move of the client, the runtime, a GPU or the driver. Contexts are named by number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// The driver takes one effect. Any other input may come between two of these.
    Poll,
    Create(usize),
    Start(usize),
    Stop(usize),
    Destroy(usize),
    /// Starts a context by the name of one that was destroyed.
    StartDestroyed,
    RuntimeLoaded,
    ResourcesBuilt {
        present: GpuSet,
        usable: GpuSet,
    },
    QueuesInterposed,
    SetupFailed,
    Shutdown,
    Exit,
    Fork,
    Finish(GpuId, Service, Outcome),
    /// Answers the last ticket of this unit that was already answered or given up.
    FinishLate(GpuId, Service),
    UpdateWanted(GpuId, Service),
    Fault(GpuId),
    /// A scheduler asks for hardware for a window of this context, which may be gone by now.
    StartWindow(GpuId, usize),
    WindowEnded(GpuId),
}

impl Input {
    /// Every input, whether or not it fits the current state.
    pub fn all() -> Vec<Self> {
        let (both, first) = (GpuSet::first(GPUS), GpuSet::first(1));
        let mut inputs = vec![
            Self::Poll,
            Self::StartDestroyed,
            Self::RuntimeLoaded,
            Self::ResourcesBuilt { present: both, usable: both },
            Self::ResourcesBuilt { present: both, usable: first },
            Self::ResourcesBuilt { present: first, usable: both },
            Self::QueuesInterposed,
            Self::SetupFailed,
            Self::Shutdown,
            Self::Exit,
            Self::Fork,
        ];
        for context in 0..CONTEXTS {
            inputs.extend(
                [Self::Create, Self::Start, Self::Stop, Self::Destroy].map(|input| input(context)),
            );
            inputs.extend(both.iter().map(|gpu| Self::StartWindow(gpu, context)));
        }
        for gpu in both.iter() {
            inputs.extend([Self::Fault(gpu), Self::WindowEnded(gpu)]);
            for service in Service::ALL {
                let outcomes = [Outcome::Done, Outcome::Failed, Outcome::TimedOut];
                inputs.extend(outcomes.map(|outcome| Self::Finish(gpu, service, outcome)));
                inputs.extend([Self::FinishLate(gpu, service), Self::UpdateWanted(gpu, service)]);
            }
        }
        inputs
    }
}
