//! What a compute unit has to give: four SIMDs of eight wave slots, their registers, and LDS.

use wavetap_hw::chip::ComputeUnit;
use wavetap_sim_wave::Launch;

/// The chips whose kernels execute differ only in their LDS.
const UNIT: ComputeUnit = ComputeUnit::GFX90A;
pub(super) const SIMDS: usize = UNIT.simds as usize;
/// Slot `n` is on SIMD `n % SIMDS`.
pub(super) const SLOTS: usize = SIMDS * UNIT.wave_slots as usize;

/// What is free.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resources {
    /// By SIMD, a bit for each slot.
    slots: [u8; SIMDS],
    vgprs: [u32; SIMDS],
    pub lds_bytes: usize,
    /// The SIMD to try first.
    cursor: usize,
}

impl Resources {
    pub fn new(lds_bytes: usize) -> Self {
        Self { slots: [u8::MAX; SIMDS], vgprs: [UNIT.vgprs; SIMDS], lds_bytes, cursor: 0 }
    }

    /// Takes all that a workgroup needs, or nothing. Returns a bit for each slot taken.
    pub fn claim(&mut self, launch: &Launch, id: [u32; 3]) -> Option<u32> {
        let waves = launch.waves_in(id);
        u32::from_le_bytes(self.slots).count_ones().checked_sub(waves)?;
        let mut left = *self;
        left.lds_bytes = left.lds_bytes.checked_sub(launch.lds_bytes())?;
        let vgprs = launch.vgprs();
        let mut taken = 0;
        for _ in 0..waves {
            let mut simds = (0..SIMDS).map(|offset| (left.cursor + offset) % SIMDS);
            let simd = simds.find(|&simd| left.slots[simd] != 0 && left.vgprs[simd] >= vgprs)?;
            let slot = left.slots[simd].trailing_zeros() as usize;
            left.slots[simd] &= !(1 << slot);
            left.vgprs[simd] -= vgprs;
            left.cursor = simd + 1;
            taken |= 1 << (slot * SIMDS + simd);
        }
        *self = left;
        Some(taken)
    }

    pub fn release_wave(&mut self, slot: usize, vgprs: u32) {
        self.slots[slot % SIMDS] |= 1 << (slot / SIMDS);
        self.vgprs[slot % SIMDS] += vgprs;
    }
}

/// The slots whose bits are set.
pub(super) fn slots_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let slot = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(slot)
    })
}
