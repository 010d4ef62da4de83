//! A wave's `vmcnt` and `lgkmcnt`.

use super::ISSUE;

/// When a wave's memory operations return.
#[derive(Debug, Default)]
pub(in crate::compute) struct Outstanding {
    pub(super) vmcnt: Returns<64>,
    pub(super) lgkmcnt: Returns<16>,
}

/// The latest operations on a counter that has `N` values. They return in order.
#[derive(Debug)]
#[repr(C)]
pub(super) struct Returns<const N: usize> {
    issued: usize,
    ring: [u64; N],
}

impl Outstanding {
    pub fn clear(&mut self) {
        (self.vmcnt.issued, self.lgkmcnt.issued) = (0, 0);
    }

    /// When an `s_waitcnt` that is reached at `now` ends.
    #[inline(always)]
    pub fn wait(&self, now: u64, vmcnt: u8, lgkmcnt: u8) -> u64 {
        now.max(self.vmcnt.down_to(vmcnt.into())).max(self.lgkmcnt.down_to(lgkmcnt.into()))
    }

    /// When everything has returned, but not before `now`.
    pub fn all_returned(&self, now: u64) -> u64 {
        self.wait(now, 0, 0)
    }
}

impl<const N: usize> Returns<N> {
    /// When the counter can take one more, but not before `now`.
    #[inline(always)]
    pub fn room(&self, now: u64) -> u64 {
        now.max(self.down_to(N - 2))
    }

    /// Adds an operation whose data an instruction can use at `arrival`. The wait for it ends one
    /// issue slot before that.
    #[inline(always)]
    pub fn expect(&mut self, arrival: u64) {
        self.ring[self.issued % N] = (arrival - ISSUE).max(self.down_to(0));
        self.issued += 1;
    }

    /// When no more than `allowed` operations are outstanding. The counter's largest value asks for
    /// no wait.
    #[inline(always)]
    fn down_to(&self, allowed: usize) -> u64 {
        let waits = allowed < self.issued.min(N - 1);
        if waits { self.ring[(self.issued - allowed - 1) % N] } else { 0 }
    }
}

impl<const N: usize> Default for Returns<N> {
    fn default() -> Self {
        Self { issued: 0, ring: [0; N] }
    }
}
