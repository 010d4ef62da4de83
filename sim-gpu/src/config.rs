//! What to simulate.

use std::num::NonZero;
use std::sync::Arc;

use wavetap_hw::Target;

use crate::Faults;

/// The clock that stamps signals and samples.
pub const REALTIME_HZ: u64 = 100_000_000;

/// Describes all the GPUs of one machine.
#[derive(Clone, Debug)]
pub struct Config {
    /// Kernels execute on gfx90a, gfx942 and gfx950. Elsewhere a dispatch only completes.
    pub target: Target,
    /// The real part, with fused-off units, in place of two engines of two units each.
    pub full_size: bool,
    pub seed: u64,
    /// How many threads may simulate the XCCs of a GPU. No result depends on it.
    pub threads: NonZero<usize>,
    pub faults: Faults,
    /// Journal every instruction of each traced wave, and where sampled waves spent their time.
    pub record_waves: bool,
    /// By shader engine, what a trace holds on a target whose kernels do not execute.
    pub replay: Arc<[Vec<u8>]>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            target: Target::GFX942,
            full_size: false,
            seed: 0,
            threads: NonZero::<usize>::MIN,
            faults: Faults::default(),
            record_waves: false,
            replay: Arc::default(),
        }
    }
}
