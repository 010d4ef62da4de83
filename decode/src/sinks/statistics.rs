//! Sums for each instruction, without timelines.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use crate::{Instruction, Outcome, Pc, Sink, Site, StateSpan, Wave};

/// Sums any number of buffers, in memory that depends only on the code that ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// Sorted by address.
    rows: Vec<(Pc, Totals)>,
    entries: BTreeMap<Option<Pc>, WaveTotals>,
    /// The buffer being decoded, by `Site::index`.
    open: Vec<(Pc, Totals)>,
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
    fn first_hit(&mut self, site: Site, totals: Totals) {
        let index = site.index as usize;
        if index >= self.open.len() {
            self.open.resize(index + 64, Default::default());
        }
        self.open[index] = (site.pc, totals);
    }
}

impl Sink for Statistics {
    type Wave = ();

    #[inline(always)]
    fn instruction(&mut self, (): &mut (), instruction: &Instruction) {
        let Some(site) = instruction.site else { return };
        match self.open.get_mut(site.index as usize) {
            Some((_, totals)) if totals.hits != 0 => *totals += Totals::from(instruction),
            _ => self.first_hit(site, Totals::from(instruction)),
        }
    }

    fn end_wave(&mut self, (): (), wave: &Wave, _: &[StateSpan]) {
        *self.entries.entry(wave.entry).or_default() += WaveTotals {
            waves: 1,
            instructions: wave.instructions,
            unresolved: wave.unresolved,
            cycles: wave.end.saturating_sub(wave.begin),
        };
    }

    fn finish(&mut self, _: &Outcome) {
        self.rows.extend(self.open.drain(..).filter(|row| row.1.hits != 0));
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
