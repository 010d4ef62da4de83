//! Long paths through the core's model, on which serials and generations have their real values.

use arbitrary::{Arbitrary, Unstructured};
use wavetap_core::{GpuId, GpuSet, Outcome, Request, Scope, Service};
use wavetap_core_model::{Input, Invariant, Sabotage, World};

/// Two contexts' requests, and the moves to make with them.
#[derive(Debug)]
pub struct Walk {
    requests: [Wanted; 2],
    gpus_answer_at_exit: bool,
    moves: Vec<u8>,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
struct Wanted {
    service: u8,
    around_dispatches: bool,
    gpus: u8,
}

impl Walk {
    /// Makes the moves and then exits. Gives the first promise that is broken.
    pub fn run(&self, sabotage: Option<Sabotage>) -> Result<(), Invariant> {
        let mut world = World::new(self.requests.map(Wanted::request), sabotage);
        // Nothing follows these two, so they come once, at the end.
        let mut inputs = Input::all();
        inputs.retain(|input| !matches!(input, Input::Exit | Input::Fork));
        for &choice in &self.moves {
            // Numbers past the list poll, as a driver does between most events.
            world.apply(inputs.get(usize::from(choice % 96)).copied().unwrap_or(Input::Poll))?;
        }
        world.clone().apply(Input::Fork)?;
        world.apply(Input::Exit)?;
        world.run_down(if self.gpus_answer_at_exit { Outcome::Done } else { Outcome::TimedOut })
    }
}

impl<'a> Arbitrary<'a> for Walk {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let (requests, gpus_answer_at_exit) = input.arbitrary()?;
        Ok(Self { requests, gpus_answer_at_exit, moves: input.bytes(input.len())?.to_vec() })
    }
}

impl Wanted {
    fn request(self) -> Request {
        // The model has two GPUs, so the last set names none of them.
        let [first, second, absent] = [0, 1, 2].map(|gpu| GpuSet::only(GpuId(gpu)));
        Request {
            service: Service::ALL[usize::from(self.service) % Service::ALL.len()],
            scope: if self.around_dispatches { Scope::Dispatch } else { Scope::Device },
            gpus: [GpuSet::ALL, first, second, absent][usize::from(self.gpus % 4)],
        }
    }
}
