//! Sums for each instruction, without timelines.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use crate::{Instruction, Pc, Sink, StateSpan, Wave};

/// Sums any number of buffers, in memory that depends only on the code that ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Sorted by address.
    rows: Vec<(Pc, Totals)>,
    entries: BTreeMap<Option<Pc>, WaveTotals>,
    /// The buffer being decoded, by `Site::index`.
    open: Vec<Totals>,
}

/// rocprofv3's four columns, in cycles. `latency` includes `stall` but not `idle`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub hits: u64,
    pub latency: u64,
    pub stall: u64,
    pub idle: u64,
}

/// Sums over the traced waves that began at one address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaveTotals {
    pub waves: u64,
    /// The unresolved ones included.
    pub instructions: u64,
    pub unresolved: u64,
    /// From begin to end.
    pub cycles: u64,
}

impl Statistics {
    /// Each instruction that was hit, by address.
    pub fn rows(&self) -> &[(Pc, Totals)] {
        &self.rows
    }

    /// The sums of one instruction, which are zero if it was never hit.
    pub fn at(&self, pc: Pc) -> Totals {
        let row = self.rows.binary_search_by_key(&pc, |row| row.0);
        row.map(|row| self.rows[row].1).unwrap_or_default()
    }

    /// The traced waves by their first instruction, and so by kernel.
    pub fn entries(&self) -> &BTreeMap<Option<Pc>, WaveTotals> {
        &self.entries
    }

    /// Adds the buffers that `other` has summed.
    pub fn merge(&mut self, other: &Self) {
        self.rows.extend_from_slice(&other.rows);
        self.fold_rows();
        for (entry, totals) in &other.entries {
            *self.entries.entry(*entry).or_default() += *totals;
        }
    }

    fn fold_rows(&mut self) {
        // The stable sort is the one that profits from the long sorted runs.
        self.rows.sort_by_key(|row| row.0);
        self.rows.dedup_by(|row, kept| {
            if row.0 == kept.0 {
                kept.1 += row.1;
            }
            row.0 == kept.0
        });
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, index: usize) -> &mut Totals {
        self.open.resize(index + 64, Totals::default());
        &mut self.open[index]
    }
}

impl Sink for Statistics {
    type Wave = ();

    #[inline(always)]
    fn instruction(&mut self, (): &mut (), instruction: &Instruction) {
        let Some(site) = instruction.site else { return };
        let index = site.index as usize;
        let totals = if index < self.open.len() { &mut self.open[index] } else { self.grow(index) };
        *totals += Totals::from(instruction);
    }

    fn end_wave(&mut self, (): (), wave: &Wave, _: &[StateSpan]) {
        *self.entries.entry(wave.entry).or_default() += WaveTotals {
            waves: 1,
            instructions: wave.instructions,
            unresolved: wave.unresolved,
            cycles: wave.end.saturating_sub(wave.begin),
        };
    }

    fn sites(&mut self, pcs: &[Pc]) {
        let rows = pcs.iter().copied().zip(self.open.drain(..));
        self.rows.extend(rows.filter(|row| row.1.hits != 0));
        self.fold_rows();
    }
}

impl From<&Instruction> for Totals {
    #[inline]
    fn from(instruction: &Instruction) -> Self {
        let &Instruction { duration, stall, idle, .. } = instruction;
        Self { hits: 1, latency: duration, stall, idle }
    }
}

// Only a damaged clock makes these sums wrap.
impl AddAssign for Totals {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.hits += other.hits;
        self.latency = self.latency.wrapping_add(other.latency);
        self.stall = self.stall.wrapping_add(other.stall);
        self.idle = self.idle.wrapping_add(other.idle);
    }
}

impl AddAssign for WaveTotals {
    fn add_assign(&mut self, other: Self) {
        self.waves += other.waves;
        self.instructions += other.instructions;
        self.unresolved += other.unresolved;
        self.cycles = self.cycles.wrapping_add(other.cycles);
    }
}
