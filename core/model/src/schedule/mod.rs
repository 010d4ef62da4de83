//! An independent account of what the scheduler may do, and a search of its states.
//!
//! A [`Scenario`] is a small program and a context that selects from it. [`search`] runs it beside a
//! model of a GPU's queues and of the session, in every order in which the three can take their
//! steps. Any deadline may pass at any time, and one [`Upset`] may come at any point.

mod program;
mod queues;
mod session;
mod times;
mod world;

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use wavetap_core::Service;
use wavetap_schedule::{PlantedFault, Rule};

pub use self::world::Move;
use self::world::World;
use crate::Invariant;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub service: Service,
    pub rule: Rule,
    /// A second context times every dispatch.
    pub is_timed: bool,
    pub program: Vec<Call>,
    /// The dispatches, numbered from 0, that each window must hold if nothing upsets the run.
    /// Standbys are among them. With `None`, any are accepted.
    pub windows: Option<Vec<Vec<usize>>>,
    pub upsets: Vec<Upset>,
}

/// One thing that the program does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    Launch(Dispatch),
    /// Waits until the program has seen the end of all that it gave this queue.
    Synchronize(usize),
    FrameBoundary,
    /// Stops and destroys the context, and starts an equal one.
    Restart,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dispatch {
    /// 0 or 1.
    pub queue: usize,
    pub kernel: u64,
    /// The context asked for this kernel, or it ends a frame.
    pub matches: bool,
    pub has_signal: bool,
    pub overlaps: bool,
    /// It polls a flag, which the program sets once it has made its last call and has seen every
    /// other dispatch end.
    pub polls: bool,
    /// It is some other packet with a signal, such as the barrier that HIP waits for.
    pub is_no_kernel: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Upset {
    StartFails,
    PacketHangs,
    GpuFaults,
    SignalsRunOut,
    QueueIsDestroyed(usize),
    ContextIsDestroyed,
    /// The process begins to exit, and its other threads go on.
    Exit,
    SessionGivesUp,
}

impl Upset {
    pub const ALL: [Self; 9] = [
        Self::StartFails,
        Self::PacketHangs,
        Self::GpuFaults,
        Self::SignalsRunOut,
        Self::QueueIsDestroyed(0),
        Self::QueueIsDestroyed(1),
        Self::ContextIsDestroyed,
        Self::Exit,
        Self::SessionGivesUp,
    ];
}

/// The moves that lead to a broken promise.
#[derive(Debug)]
pub struct Counterexample {
    pub broken: Invariant,
    pub moves: Vec<Move>,
}

/// What a search that found nothing wrong has seen.
#[derive(Clone, Copy, Debug, Default)]
pub struct Explored {
    pub states: usize,
    /// The fewest and the most deadlines that had to pass in a run that nothing upset, and in which
    /// no deadline passed while anything else could still move.
    pub forced_waits: [u32; 2],
}

/// Visits every state that the scenario can reach, depth first.
///
/// A state from which nothing but an upset can follow is checked for work left undone, and no path
/// may return to a state that it has passed. So every run ends, and ends well.
pub fn search(
    scenario: &Scenario,
    fault: Option<PlantedFault>,
) -> Result<Explored, Counterexample> {
    let mut search =
        Search { scenario, is_on_path: FxHashMap::default(), path: Vec::new(), waits: None };
    let outcome = World::new(scenario, fault).and_then(|world| search.visit(&world));
    match outcome {
        Ok(()) => Ok(Explored {
            states: search.is_on_path.len(),
            forced_waits: search.waits.expect("some run is not upset"),
        }),
        Err(broken) => Err(Counterexample { broken, moves: search.path }),
    }
}

struct Search<'a> {
    scenario: &'a Scenario,
    /// Has every state that has been met, by its hash.
    is_on_path: FxHashMap<u64, bool>,
    path: Vec<Move>,
    waits: Option<[u32; 2]>,
}

impl Search<'_> {
    fn visit(&mut self, world: &World) -> Result<(), Invariant> {
        let own_hash = FxBuildHasher.hash_one(world);
        self.is_on_path.insert(own_hash, true);
        let mut can_move = false;
        for next_move in world.ordinary_moves(self.scenario) {
            can_move |= self.follow(world, next_move)?;
        }
        if can_move {
            self.follow(world, Move::DeadlinePassesEarly)?;
        } else if !self.follow(world, Move::WaitForDeadline)?
            && let Some(waits) = world.clone().judge_end(self.scenario)?
        {
            let [fewest, most] = self.waits.unwrap_or([waits; 2]);
            self.waits = Some([fewest.min(waits), most.max(waits)]);
        }
        for &upset in self.scenario.upsets.iter().filter(|_| !world.is_upset()) {
            self.follow(world, Move::Upset(upset))?;
        }
        self.is_on_path.insert(own_hash, false);
        Ok(())
    }

    /// Says whether the move changes anything.
    fn follow(&mut self, world: &World, next_move: Move) -> Result<bool, Invariant> {
        self.path.push(next_move);
        let mut next = world.clone();
        let has_moved = next.make(next_move, self.scenario)?;
        if has_moved {
            let hash = FxBuildHasher.hash_one(&next);
            match self.is_on_path.get(&hash) {
                Some(true) => return Err(Invariant::WorkEnds),
                Some(false) => {}
                None => self.visit(&next)?,
            }
        }
        self.path.pop();
        Ok(has_moved)
    }
}
