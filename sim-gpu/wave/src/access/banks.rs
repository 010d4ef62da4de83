//! How many passes the banks of LDS need for the addresses of one instruction.

use wavetap_hw::chip::{LdsBanks, Phases};

use crate::{AccessKind, LANES, LdsPasses, Row, mask};

const MOST_BANKS: usize = 64;
/// A phase has at most one dword for each bank, or twice as many if its lanes straddle dwords.
const MOST_DWORDS: usize = 2 * MOST_BANKS;
const REMEMBERED_PATTERNS: usize = 256;

/// Moving every address by whole dwords only renames the banks. Kernels repeat a few patterns of
/// addresses at many places, so the passes of each pattern are remembered.
pub struct Banks {
    chip: &'static LdsBanks,
    /// By the hash of the pattern. It is allocated at the first use.
    remembered: Vec<(Pattern, LdsPasses)>,
}

#[derive(Clone, Copy)]
struct Pattern {
    /// From the dword of the first active lane. An inactive lane has 0.
    offsets: Row,
    lanes: u64,
    bytes: usize,
    kind: AccessKind,
}

impl Banks {
    pub fn new(chip: &'static LdsBanks) -> Self {
        Self { chip, remembered: Vec::new() }
    }

    /// Each of `lanes`, of which there is at least one, touches `bytes` at its address.
    #[inline(always)]
    pub fn passes(
        &mut self,
        addresses: &[u64; LANES],
        lanes: u64,
        bytes: usize,
        kind: AccessKind,
    ) -> LdsPasses {
        let origin = addresses[lanes.trailing_zeros() as usize % LANES] as u32 & !3;
        let mut pattern = Pattern { offsets: [0; LANES], lanes, bytes, kind };
        mask::spread(lanes, &mut pattern.offsets);
        for (offset, &address) in pattern.offsets.iter_mut().zip(addresses) {
            *offset &= (address as u32).wrapping_sub(origin);
        }

        if self.remembered.is_empty() {
            let unused = Pattern { lanes: 0, ..pattern };
            self.remembered = vec![(unused, LdsPasses::default()); REMEMBERED_PATTERNS];
        }
        let (known, passes) = &mut self.remembered[pattern.hash() % REMEMBERED_PATTERNS];
        if !known.equals(&pattern) {
            *known = pattern;
            *passes = known.count_passes(self.chip);
        }
        *passes
    }
}

impl Pattern {
    #[inline(always)]
    fn hash(&self) -> usize {
        const GOLDEN: u32 = 0x9e37_79b1;
        let mut sum = self.bytes as u32 + self.kind as u32;
        for (lane, offset) in self.offsets.iter().enumerate() {
            let weight = (lane as u32).wrapping_mul(GOLDEN) >> 8;
            sum = sum.wrapping_add(offset.wrapping_mul(weight));
        }
        (sum.wrapping_mul(GOLDEN) >> 24) as usize
    }

    /// Unlike `==`, this compiles to a few vector instructions and no call.
    #[inline(always)]
    fn equals(&self, other: &Self) -> bool {
        let mut differences = 0;
        for lane in 0..LANES {
            differences |= self.offsets[lane] ^ other.offsets[lane];
        }
        differences == 0
            && (self.lanes, self.bytes, self.kind) == (other.lanes, other.bytes, other.kind)
    }

    #[inline(never)]
    fn count_passes(&self, chip: &LdsBanks) -> LdsPasses {
        let Phases { banks, lanes: phases } = match self.kind {
            AccessKind::Read => chip.reading(self.bytes),
            _ => chip.writing(self.bytes),
        };
        let mut passes = LdsPasses::default();
        for phase in phases {
            if phase & self.lanes != 0 {
                passes += self.count_phase(phase & self.lanes, banks);
            }
        }
        passes
    }

    /// Lanes that read or write one dword share a pass. Those of an atomic need one each.
    fn count_phase(&self, lanes: u64, banks: u32) -> LdsPasses {
        let mut distinct = [0; MOST_DWORDS];
        let mut count = 0;
        let mut distinct_in_bank = [0u8; MOST_BANKS];
        let mut all_in_bank = [0u8; MOST_BANKS];
        let mut repeating_lanes = 0;
        for lane in mask::lanes(lanes) {
            let first = self.offsets[lane] / 4;
            let dwords = (self.offsets[lane] % 4 + self.bytes as u32).div_ceil(4);
            let count_before = count;
            for dword in first..first + dwords {
                let bank = (dword & (banks - 1)) as usize;
                if all_in_bank[bank] == 0 || !distinct[..count].contains(&dword) {
                    distinct[count] = dword;
                    count += 1;
                    distinct_in_bank[bank] += 1;
                }
                all_in_bank[bank] += 1;
            }
            repeating_lanes += u16::from(count == count_before);
        }

        let deepest = |depths: [u8; MOST_BANKS]| u16::from(depths.into_iter().fold(0, u8::max));
        let for_banks = deepest(distinct_in_bank);
        let is_atomic = self.kind == AccessKind::Atomic;
        LdsPasses {
            actual: if is_atomic { deepest(all_in_bank) } else { for_banks },
            ideal: 1,
            bank_conflicts: for_banks - 1,
            collisions: if is_atomic { repeating_lanes } else { 0 },
        }
    }
}
