//! Gives each cycle of a wave to exactly one instruction.
//!
//! rocprofv3's columns do not add up to a wave's time. From gfx10 on, a wave issues its next
//! instruction while the last still executes, and both get those cycles. Here the earlier
//! instruction keeps them.

use std::ops::AddAssign;

use wavetap_decode::Instruction;

/// The part of wave time that one instruction took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spent {
    /// Before the first attempt to issue it.
    pub idle: u64,
    /// From that attempt until it issued.
    pub stall: u64,
    pub issue: u64,
    /// After it, until its wave ended. Only a wave's last instruction has any.
    pub drain: u64,
}

/// The wave time that belongs to no instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unplaced {
    /// Instructions that could not be found in the code, and the end of a wave that was cut off.
    pub unresolved: u64,
    /// Time in a trap handler, or off the GPU.
    pub switched_out: u64,
}

/// The time up to which one wave's cycles have been given out.
///
/// Only a damaged clock makes its arithmetic wrap.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Front(i64);

impl Front {
    pub fn at(time: u64) -> Self {
        Self(time as i64)
    }

    /// Gives `instruction` the cycles up to its end that no earlier one has.
    #[inline(always)]
    pub fn advance(&mut self, instruction: &Instruction) -> Spent {
        let time = instruction.time as i64;
        Spent {
            idle: self.advance_to(time),
            stall: self.advance_to(time.wrapping_add_unsigned(instruction.stall)),
            issue: self.advance_to(time.wrapping_add_unsigned(instruction.duration)),
            drain: 0,
        }
    }

    /// How far `time` lies ahead. It is negative if `time` has been passed.
    pub fn distance_to(self, time: u64) -> i64 {
        (time as i64).wrapping_sub(self.0)
    }

    #[inline(always)]
    fn advance_to(&mut self, time: i64) -> u64 {
        let before = self.0;
        self.0 = before.max(time);
        self.0.wrapping_sub(before) as u64
    }
}

impl Spent {
    pub fn cycles(&self) -> u64 {
        [self.idle, self.stall, self.issue, self.drain].into_iter().fold(0, u64::saturating_add)
    }

    /// Takes back the `cycles` by which the instruction seemed to outlast its wave.
    pub(crate) fn cut_short(&mut self, mut cycles: u64) {
        for part in [&mut self.issue, &mut self.stall, &mut self.idle] {
            let taken = cycles.min(*part);
            *part -= taken;
            cycles -= taken;
        }
    }
}

impl AddAssign for Spent {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.idle = self.idle.wrapping_add(other.idle);
        self.stall = self.stall.wrapping_add(other.stall);
        self.issue = self.issue.wrapping_add(other.issue);
        self.drain = self.drain.wrapping_add(other.drain);
    }
}

impl Unplaced {
    pub fn cycles(&self) -> u64 {
        self.unresolved.saturating_add(self.switched_out)
    }
}

impl AddAssign for Unplaced {
    fn add_assign(&mut self, other: Self) {
        self.unresolved = self.unresolved.saturating_add(other.unresolved);
        self.switched_out = self.switched_out.saturating_add(other.switched_out);
    }
}
