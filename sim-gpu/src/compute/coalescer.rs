//! Gathers the lanes of a vector memory instruction into the lines that they touch.

use wavetap_sim_wave::{Access, LANES, LaneRun};

/// Of L2. A write request, and a line of gfx90a's L1, is half of this.
pub(super) const LINE_BYTES: u64 = 128;
pub(super) const HALF_BYTES: u64 = LINE_BYTES / 2;

/// What one instruction touches of one line.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    pub number: u64,
    /// For each half, a bit for each byte.
    pub bytes: [u64; 2],
    /// For each half, a bit for each group of lanes that L1 looks up together.
    pub groups: [u16; 2],
}

impl Line {
    /// A bit for each half that is touched.
    #[inline(always)]
    pub fn halves(&self) -> u32 {
        u32::from(self.bytes[0] != 0) | u32::from(self.bytes[1] != 0) << 1
    }
}

/// How many neighbouring lanes L1 looks up together, as a power of two. It takes 16 lanes of up to a
/// dword each, and 4 of wider ones.
#[inline(always)]
pub(super) fn group_shift(run: &LaneRun) -> u32 {
    if run.bytes_per_lane <= 4 { 4 } else { 2 }
}

/// Replaces `lines` by those of `accesses`, each once, in the order of their first lanes.
pub(super) fn coalesce(accesses: &[Access], lines: &mut Vec<Line>) {
    lines.clear();
    // A bit for the hash of each line so far, so that most new lines need no search.
    let mut seen = [0u64; 8];
    for run in accesses.iter().filter_map(Access::run) {
        let group_at = |offset: u32| {
            let lane = u32::from(run.first_lane) + offset / u32::from(run.bytes_per_lane);
            lane >> group_shift(run)
        };
        let mut offset = 0;
        while offset < run.bytes() {
            let address = run.address.wrapping_add(offset.into());
            let start = (address % HALF_BYTES) as u32;
            let length = (run.bytes() - offset).min(HALF_BYTES as u32 - start);
            let (first_group, last_group) = (group_at(offset), group_at(offset + length - 1));

            let line = find_or_add(lines, &mut seen, address / LINE_BYTES);
            let half = (address / HALF_BYTES % 2) as usize;
            line.bytes[half] |= u64::MAX >> (64 - length) << start;
            line.groups[half] |= ((2u32 << last_group) - (1 << first_group)) as u16;
            offset += length;
        }
    }
}

#[inline(always)]
fn find_or_add<'a>(lines: &'a mut Vec<Line>, seen: &mut [u64; 8], number: u64) -> &'a mut Line {
    let hash = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 55;
    let (word, bit) = (&mut seen[hash as usize / 64], 1 << (hash % 64));
    if *word & bit != 0
        && let Some(index) = lines.iter().rposition(|line| line.number == number)
    {
        return &mut lines[index];
    }
    *word |= bit;
    lines.push_mut(Line { number, bytes: [0; 2], groups: [0; 2] })
}

/// How the lanes of an atomic share addresses.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sharing {
    /// The lanes whose address an earlier lane has too.
    pub collisions: u32,
    pub most_on_one_address: u32,
}

impl Sharing {
    pub fn of(accesses: &[Access]) -> Self {
        let mut addresses = Vec::with_capacity(LANES);
        for run in accesses.iter().filter_map(Access::run) {
            for offset in (0..run.bytes()).step_by(run.bytes_per_lane.into()) {
                addresses.push(run.address.wrapping_add(offset.into()));
            }
        }
        addresses.sort_unstable();
        let mut sharing = Self::default();
        for equal in addresses.chunk_by(u64::eq) {
            sharing.collisions += equal.len() as u32 - 1;
            sharing.most_on_one_address = sharing.most_on_one_address.max(equal.len() as u32);
        }
        sharing
    }
}
