//! A GPU's two clocks. Both stand still while it has nothing to do, so neither depends on the host.

use crate::REALTIME_HZ;

/// The shader clock, and the real-time clock that follows from it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    pub cycle: u64,
    /// The real-time clock at cycle 0.
    origin: u64,
    /// With 64 bits of fraction, because a division for each wave's turn would be slow.
    ticks_per_cycle: u64,
}

impl Clock {
    pub fn new(mhz: u64) -> Self {
        let ticks_per_cycle = (u128::from(REALTIME_HZ) << 64).div_ceil(u128::from(mhz) * 1_000_000);
        Self { cycle: 0, origin: REALTIME_HZ, ticks_per_cycle: ticks_per_cycle as u64 }
    }

    pub fn at(self, cycle: u64) -> Self {
        Self { cycle, ..self }
    }

    /// In ticks of [`REALTIME_HZ`].
    pub fn realtime(self) -> u64 {
        self.origin + ((u128::from(self.cycle) * u128::from(self.ticks_per_cycle)) >> 64) as u64
    }

    /// Moves the real-time clock forward, and leaves the shader clock where it is.
    pub fn skip_to(&mut self, realtime: u64) {
        self.origin += realtime.saturating_sub(self.realtime());
    }
}
