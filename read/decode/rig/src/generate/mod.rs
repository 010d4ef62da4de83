//! Seeded traces of random programs, for the cases and GPUs that no public capture shows.

mod gfx9;
mod kernel;
mod rdna;

use std::collections::BTreeMap;

use fastrand::Rng;
use kernel::Kernel;
use wavetap_decode::{Generation, Load, Pc, WaveSlot};

use crate::Listing;

const LOAD: Load = Load { code_object: 7, base: 0x7f12_3400_0000, size: 1 << 24 };

#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub generation: Generation,
    pub seed: u64,
    /// How many waves the traced unit runs.
    pub waves: usize,
    /// How often each wave goes round the kernel's loop.
    pub passes: usize,
    /// Adds what is rare in real traces: calls, traps, replays, other units, samples and markers.
    pub rarities: bool,
}

pub struct Generated {
    pub bytes: Vec<u8>,
    pub listing: Listing,
    /// What each wave ran, less the instructions that leave no trace, in the order of starting.
    pub ran: BTreeMap<WaveSlot, Vec<Vec<Pc>>>,
}

impl Recipe {
    pub fn generate(self) -> Generated {
        let mut rng = Rng::with_seed(self.seed);
        let kernel = Kernel::new(&self, &mut rng);
        let mut ran = BTreeMap::new();
        let bytes = match self.generation {
            Generation::Gfx9 => gfx9::trace(&self, &kernel, rng, &mut ran),
            _ => rdna::trace(&self, &kernel, rng, &mut ran),
        };
        Generated { bytes, listing: kernel.listing(), ran }
    }
}

type Ran = BTreeMap<WaveSlot, Vec<Vec<Pc>>>;

/// The words that announce `LOAD`, a reference clock of 100 MHz and counters every 256 cycles.
fn marker_words() -> Vec<u32> {
    let mut words =
        vec![u32::from_le_bytes(*b"\0ROC"), 0x80201, 100_000 << 12 | 6, 256 << 12 | 0x106];
    let fields = [(1, LOAD.size), (4, 0), (2, LOAD.base), (3, LOAD.base >> 32)];
    for (kind, value) in fields.into_iter().chain([(0, LOAD.code_object << 2 | 2)]) {
        words.extend([kind << 8 | 4, value as u32]);
    }
    words
}
