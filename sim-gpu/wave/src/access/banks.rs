//! How many passes the banks of LDS need for the addresses of one instruction.

use wavetap_hw::chip::{LdsBanks, Phases};

use crate::{AccessKind, LANES, LdsPasses, Row, each_lane, mask};

const MOST_BANKS: usize = 64;
const REMEMBERED_PATTERNS: usize = 1024;
/// The largest alignment that an instruction needs.
const ALIGNMENT: u32 = 16;

/// What each lane's offset is multiplied by in a hash. They must have no order of their own, or
/// swizzles that permute the same offsets would get the same hash.
const WEIGHTS: Row = {
    let mut weights = [0; LANES];
    let (mut lane, mut random) = (0, 1u32);
    while lane < LANES {
        random ^= random << 13;
        random ^= random >> 17;
        random ^= random << 5;
        weights[lane] = random;
        lane += 1;
    }
    weights
};

/// Moving every address by a multiple of 16 bytes only renames the banks. Kernels repeat a few patterns of
/// addresses at many places, so the passes of each pattern are remembered.
pub struct Banks {
    chip: &'static LdsBanks,
    /// By the hash of the pattern. It is allocated at the first use.
    remembered: Vec<(Pattern, LdsPasses)>,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Pattern {
    /// From the 16 bytes that hold the first active lane. An inactive lane has 0.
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
        let origin = addresses[lanes.trailing_zeros() as usize % LANES] as u32 & !(ALIGNMENT - 1);
        let mut pattern = Pattern { offsets: [0; LANES], lanes, bytes, kind };
        let offsets = each_lane(addresses, |address| (address as u32).wrapping_sub(origin));
        if lanes == u64::MAX {
            pattern.offsets = offsets;
        } else {
            mask::blend(&mut pattern.offsets, &offsets, lanes);
        }

        if self.remembered.is_empty() {
            let unused = Pattern { lanes: 0, ..pattern };
            self.remembered = vec![(unused, LdsPasses::default()); REMEMBERED_PATTERNS];
        }
        let (known, passes) = &mut self.remembered[pattern.hash()];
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
        let mut sum = (self.bytes as u32 + self.kind as u32).wrapping_mul(0x9e37_79b1);
        for (offset, weight) in self.offsets.iter().zip(&WEIGHTS) {
            sum = sum.wrapping_add(offset.wrapping_mul(*weight));
        }
        (sum >> (32 - REMEMBERED_PATTERNS.ilog2())) as usize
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
    ///
    /// A lane whose address is not a multiple of its size gets a pass to itself. That is inferred: an
    /// MI350 counts no bank conflict for such a lane, even where it overlaps the banks of another.
    fn count_phase(&self, lanes: u64, banks: u32) -> LdsPasses {
        let alignment = self.bytes.next_power_of_two() as u32;
        // Aligned lanes that share one bank share all their banks, so the first dword stands for all.
        let mut distinct = [0; LANES];
        let mut count = 0;
        let mut distinct_in_bank = [0u8; MOST_BANKS];
        let mut all_in_bank = [0u8; MOST_BANKS];
        let (mut repeating, mut misaligned) = (0, 0);
        for lane in mask::lanes(lanes) {
            if self.offsets[lane] & (alignment - 1) != 0 {
                misaligned += 1;
                continue;
            }
            let dword = self.offsets[lane] / 4;
            let bank = (dword & (banks - 1)) as usize;
            if all_in_bank[bank] > 0 && distinct[..count].contains(&dword) {
                repeating += 1;
            } else {
                distinct[count] = dword;
                count += 1;
                distinct_in_bank[bank] += 1;
            }
            all_in_bank[bank] += 1;
        }

        let deepest = |depths: [u8; MOST_BANKS]| u16::from(depths.into_iter().fold(0, u8::max));
        let for_banks = deepest(distinct_in_bank);
        let is_atomic = self.kind == AccessKind::Atomic;
        let address_conflicts = if is_atomic { deepest(all_in_bank) - for_banks } else { 0 };
        LdsPasses {
            actual: for_banks + address_conflicts + u16::from(misaligned),
            ideal: 1,
            bank_conflicts: for_banks.saturating_sub(1),
            address_conflicts,
            collisions: if is_atomic { repeating } else { 0 },
            misaligned,
        }
    }
}
