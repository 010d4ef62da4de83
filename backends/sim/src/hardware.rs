//! The simulated machine and its clock, which outlive any one runtime.

use std::sync::Arc;
use std::time::Duration;

use wavetap_session::HostClock;
use wavetap_session::sync::{Mutex, lock};
use wavetap_sim_gpu::{Config, Faults, Machine, Progress};

/// What the host's clock gains while the GPUs take a step, and while they cannot.
const STEP: Duration = Duration::from_micros(100);
const STALL: Duration = Duration::from_millis(250);

/// Some simulated GPUs. Clones share them.
#[derive(Clone)]
pub struct Hardware {
    board: Arc<Mutex<Board>>,
    pub(crate) faults: Faults,
}

struct Board {
    machine: Machine,
    now: Duration,
}

impl Hardware {
    pub fn new(config: &Config, gpus: usize) -> Self {
        let board = Board { machine: Machine::new(config, gpus), now: Duration::ZERO };
        Self { board: Arc::new(Mutex::new(board)), faults: config.faults.clone() }
    }

    /// Reaches the machine directly, unseen by any session.
    pub fn with<T>(&self, work: impl FnOnce(&mut Machine) -> T) -> T {
        work(&mut lock(&self.board).machine)
    }

    /// Advances the GPUs and the clock, and says whether any GPU got anywhere.
    pub fn step(&self) -> bool {
        let mut board = lock(&self.board);
        let advanced = board.machine.step() == Progress::Advanced;
        board.now += if advanced { STEP } else { STALL };
        advanced
    }

    pub fn now(&self) -> Duration {
        lock(&self.board).now
    }
}

impl HostClock for Hardware {
    fn now_ns(&self) -> u64 {
        self.now().as_nanos() as u64
    }

    fn thread(&self) -> u32 {
        0
    }
}
