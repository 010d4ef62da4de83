//! Hits, latency, stall and idle for each instruction of each kernel.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavetap_codeobj::{Function, demangle};
use wavetap_decode::{Instruction, Sink, StateSpan, Totals, Wave};
use wavetap_isa::Operation;

use crate::{Engine, Histogram, Image, Kernel, Location, Measure, Op, SiteTable, Slot, Spread};

/// The [`Measure`] that gives each kernel's [`Profile`].
#[derive(Debug, Default)]
pub struct Hotspots {
    kernels: FxHashMap<Kernel, Sums>,
}

/// Where one kernel's waves spent their cycles, in its own code and in functions that it calls.
#[derive(Clone, Debug)]
pub struct Profile {
    pub kernel: Kernel,
    /// The instructions that were hit, by address.
    pub rows: Vec<Row>,
    pub total: Totals,
    /// From begin to end, over the waves that were traced whole.
    pub wave_cycles: Option<Spread>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub location: Location,
    pub totals: Totals,
}

/// A function that was hit, as part of a full listing.
#[derive(Clone, Copy, Debug)]
pub struct Listed<'a> {
    pub image: &'a Arc<Image>,
    pub function: &'a Function,
    rows: &'a [Row],
}

#[derive(Debug, Default)]
struct Sums {
    rows: FxHashMap<Location, Totals>,
    wave_cycles: Histogram,
}

impl Hotspots {
    /// The kernels that have an instruction, the costliest first.
    pub fn finish(self) -> Vec<Profile> {
        let with_rows = self.kernels.into_iter().filter(|(_, sums)| !sums.rows.is_empty());
        let mut profiles: Vec<_> = with_rows.map(|(kernel, sums)| sums.profile(kernel)).collect();
        profiles.sort_by_cached_key(|p| (Reverse(p.cycles()), p.kernel.sort_key()));
        profiles
    }
}

impl Sums {
    fn profile(self, kernel: Kernel) -> Profile {
        let rows = self.rows.into_iter().map(|(location, totals)| Row { location, totals });
        let rows = Row::sorted(rows.collect());
        Profile { kernel, total: Row::sum(&rows), rows, wave_cycles: self.wave_cycles.spread() }
    }
}

impl Profile {
    /// The time of its waves: latency plus idle.
    pub fn cycles(&self) -> u64 {
        cycles(self.total)
    }

    /// `cycles` as a fraction of [`Self::cycles`].
    pub fn share(&self, cycles: u64) -> f64 {
        cycles as f64 / self.cycles().max(1) as f64
    }

    /// The `count` rows with the most cycles, the costliest first.
    pub fn costliest(&self, count: usize) -> Vec<&Row> {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|row| Reverse(row.cycles()));
        rows.truncate(count);
        rows
    }

    /// The rows of `image` whose addresses lie in `range`.
    pub fn rows_in(&self, image: &Image, range: Range<u64>) -> &[Row] {
        let position = |vaddr| {
            self.rows.partition_point(|row| row.location.sort_key() < (image.sort_key(), vaddr))
        };
        &self.rows[position(range.start)..position(range.end.max(range.start))]
    }

    pub fn totals_at(&self, location: &Location) -> Totals {
        Row::sum(self.rows_in(&location.image, location.vaddr..location.vaddr.saturating_add(1)))
    }
}

impl Row {
    /// Latency plus idle.
    pub fn cycles(&self) -> u64 {
        cycles(self.totals)
    }

    pub fn sum<'a>(rows: impl IntoIterator<Item = &'a Self>) -> Totals {
        rows.into_iter().fold(Totals::default(), |mut sum, row| {
            sum += row.totals;
            sum
        })
    }

    /// `rows` by address, with those of one instruction added up.
    pub fn sorted(mut rows: Vec<Self>) -> Vec<Self> {
        rows.sort_unstable_by_key(|row| row.location.sort_key());
        rows.dedup_by(|row, kept| {
            if row.location == kept.location {
                kept.totals += row.totals;
            }
            row.location == kept.location
        });
        rows
    }

    /// The functions that sorted `rows` lie in.
    pub fn functions(rows: &[Self]) -> impl Iterator<Item = Listed<'_>> {
        let index = |row: &Self| row.location.image.function_index(row.location.vaddr);
        let together =
            move |a: &Self, b: &Self| a.location.image == b.location.image && index(a) == index(b);
        rows.chunk_by(together).filter_map(move |rows| {
            let image = &rows[0].location.image;
            Some(Listed { image, function: &image.functions()[index(&rows[0])?], rows })
        })
    }
}

impl<'a> Listed<'a> {
    /// The demangled name, which is empty for code without a symbol.
    pub fn name(&self) -> String {
        demangle(&self.function.name)
    }

    pub fn location(&self, vaddr: u64) -> Location {
        Location { image: self.image.clone(), vaddr }
    }

    /// Its instructions by address, those without a hit included. Code that has no symbol may be
    /// of any size, so there it runs from the first hit to the last.
    pub fn instructions(self) -> Vec<(Op<'a>, Totals)> {
        let hit = self.rows[0].location.vaddr..self.rows[self.rows.len() - 1].location.vaddr;
        let range = match &*self.function.name {
            "" => hit.start..hit.end.saturating_add(1),
            _ => self.function.vaddr..self.function.end(),
        };
        let (mut all, mut rows) = (Vec::new(), self.rows.iter().peekable());
        // Data among the code can make a linear pass miss where a branch lands.
        let stray = |row: &'a Row| Some((row.location.op()?, row.totals));
        for op in self.image.ops(range) {
            while let Some(row) = rows.next_if(|row| row.location.vaddr < op.vaddr) {
                all.extend(stray(row));
            }
            let row = rows.next_if(|row| row.location.vaddr == op.vaddr);
            all.push((op, row.map(|row| row.totals).unwrap_or_default()));
        }
        all.extend(rows.filter_map(stray));
        // A symbol without a size reaches to the end of the padding.
        while all
            .pop_if(|(op, totals)| {
                totals.hits == 0 && matches!(op.operation(), Operation::Padding | Operation::Nop)
            })
            .is_some()
        {}
        all
    }
}

fn cycles(totals: Totals) -> u64 {
    totals.latency.saturating_add(totals.idle)
}

pub struct Probe<'a> {
    engine: &'a Engine<'a>,
    table: SiteTable<Totals>,
    wave_cycles: FxHashMap<Slot, Histogram>,
}

impl Measure for Hotspots {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        Probe { engine, table: SiteTable::default(), wave_cycles: FxHashMap::default() }
    }

    fn absorb(&mut self, Probe { engine, table, wave_cycles }: Probe) {
        let entries: Vec<_> = table.into_entries().collect();
        for run in entries.chunk_by(|a, b| a.0 == b.0) {
            let sums = self.kernels.entry(engine.kernel(run[0].0)).or_default();
            for &(_, pc, totals) in run {
                if let Some(location) = engine.location(pc) {
                    *sums.rows.entry(location).or_default() += totals;
                }
            }
        }
        for (slot, histogram) in wave_cycles {
            self.kernels.entry(engine.kernel(slot)).or_default().wave_cycles.merge(histogram);
        }
    }
}

impl Sink for Probe<'_> {
    type Wave = Slot;

    fn begin_wave(&mut self, wave: &Wave) -> Slot {
        self.engine.slot(wave.entry)
    }

    #[inline(always)]
    fn instruction(&mut self, kernel: &mut Slot, instruction: &Instruction) {
        if let Some(site) = &instruction.site {
            *self.table.entry(*kernel, site, |_, _| Totals::default()) += Totals::from(instruction);
        }
    }

    fn end_wave(&mut self, kernel: Slot, wave: &Wave, _: &[StateSpan]) {
        if wave.finished && wave.entry.is_some() && wave.instructions > 0 {
            self.wave_cycles.entry(kernel).or_default().add(wave.end.saturating_sub(wave.begin));
        }
    }
}
