//! Which lanes of an LDS instruction compete for which banks.
//!
//! LDS serves a wave in phases, each a fixed set of lanes. In one pass, each bank gives one dword to
//! all the lanes of a phase that want it. Lanes of different phases never conflict.
//!
//! | Name | Source |
//! |---|---|
//! | HipKittens | `SQ_LDS_BANK_CONFLICT` of every pair of lanes on gfx950 (github.com/HazyResearch/HipKittens) |
//! | SHARK | Latencies of pairs of lanes on MI300X and MI350X (github.com/nod-ai/amd-shark-ai, `docs/empirical-lds`) |
//! | CK | Composable Kernel's page on bank conflicts |

/// The phases of each LDS instruction of a chip, for lanes of up to 4, 8, 12 and 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LdsBanks {
    reads: [Phases; 4],
    writes: [Phases; 4],
}

/// How LDS serves one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Phases {
    /// Successive dwords lie in successive banks, of which the instruction uses this many.
    pub banks: u32,
    /// For each phase, a bit for each of its lanes.
    pub lanes: &'static [u64],
}

impl LdsBanks {
    /// `bytes` is what one lane reads at one address, so 4 for `ds_read2_b32`.
    pub fn reading(&self, bytes: usize) -> Phases {
        self.reads[bytes.div_ceil(4) - 1]
    }

    /// The same for writes and atomics.
    pub fn writing(&self, bytes: usize) -> Phases {
        self.writes[bytes.div_ceil(4) - 1]
    }
}

const WHOLE_WAVE: &[u64] = &[u64::MAX];
const HALVES: &[u64] = &[0xffff_ffff, 0xffff_ffff << 32];
const QUARTERS: &[u64] = &[0xffff, 0xffff << 16, 0xffff << 32, 0xffff << 48];
const EIGHTHS: &[u64] =
    &[0xff, 0xff << 8, 0xff << 16, 0xff << 24, 0xff << 32, 0xff << 40, 0xff << 48, 0xff << 56];
/// The first phase has lanes 0-3 and 20-23.
const MIXED_EIGHTHS: &[u64] = &[
    0x00f0_000f,
    0x000f_00f0,
    0xf000_0f00,
    0x0f00_f000,
    0x00f0_000f << 32,
    0x000f_00f0 << 32,
    0xf000_0f00 << 32,
    0x0f00_f000 << 32,
];
/// The first phase has lanes 0-3, 12-15 and 20-27.
const MIXED_QUARTERS: &[u64] = &[0x0ff0_f00f, 0xf00f_0ff0, 0x0ff0_f00f << 32, 0xf00f_0ff0 << 32];

const fn phases(banks: u32, lanes: &'static [u64]) -> Phases {
    Phases { banks, lanes }
}

/// Reads of 4, 8 and 16 bytes are SHARK's, and writes of 16 bytes are CK's. Reads of 12 bytes and
/// writes of 8 are taken from gfx950, which still uses 32 banks for them. The other writes are
/// assumed to take neighbouring lanes too.
pub(super) const GFX90A: LdsBanks = LdsBanks {
    reads: [
        phases(32, HALVES),
        phases(32, QUARTERS),
        phases(32, MIXED_EIGHTHS),
        phases(32, MIXED_EIGHTHS),
    ],
    writes: [phases(32, HALVES), phases(32, QUARTERS), phases(32, EIGHTHS), phases(32, EIGHTHS)],
};

/// Reads of 4 bytes are SHARK's. The other reads, and writes of 8 bytes, are HipKittens'.
pub(super) const GFX950: LdsBanks = LdsBanks {
    reads: [
        phases(64, WHOLE_WAVE),
        phases(64, HALVES),
        phases(32, MIXED_EIGHTHS),
        phases(64, MIXED_QUARTERS),
    ],
    writes: GFX90A.writes,
};
