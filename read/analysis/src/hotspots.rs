//! Hits, latency, stall and idle for each instruction of each kernel.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavetap_codeobj::{Function, demangle};
use wavetap_decode::{Category, Generation, Instruction, Sink, StateSpan, Totals, Wave};
use wavetap_isa::Operation;

use crate::spent::Front;
use crate::{
    Engine, Histogram, Image, Kernel, Location, Measure, Op, SiteTable, Slot, Spent, Spread,
    Unplaced,
};

/// The [`Measure`] that gives each kernel's [`Profile`].
#[derive(Debug, Default)]
pub struct Hotspots {
    kernels: FxHashMap<Kernel, Sums>,
}

/// Where one kernel's waves spent their cycles, in its own code and in functions that it calls.
#[derive(Clone, Debug)]
pub struct Profile {
    pub kernel: Kernel,
    pub generation: Generation,
    /// The instructions that were hit, by address.
    pub rows: Vec<Row>,
    pub total: Totals,
    /// From begin to end, over the waves that were traced whole.
    pub wave_cycles: Option<Spread>,
    /// The same for each kind of wave, the shortest first. Most kernels have one kind.
    pub wave_kinds: Vec<Spread>,
    /// How many waves ran its instructions.
    pub waves: u64,
    pub unplaced: Unplaced,
    wave_time: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub location: Location,
    /// rocprofv3's columns.
    pub totals: Totals,
    pub spent: Spent,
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
    generation: Option<Generation>,
    rows: FxHashMap<Location, SiteSums>,
    waves: WaveSums,
}

#[derive(Clone, Copy, Debug, Default)]
struct SiteSums {
    totals: Totals,
    spent: Spent,
}

#[derive(Debug, Default)]
struct WaveSums {
    count: u64,
    cycles: Histogram,
    unplaced: Unplaced,
}

impl Hotspots {
    /// The kernels that have an instruction, the costliest first.
    pub fn finish(self) -> Vec<Profile> {
        let kernels = self.kernels.into_iter();
        let mut profiles: Vec<_> =
            kernels.filter_map(|(kernel, sums)| sums.profile(kernel)).collect();
        profiles.sort_by_cached_key(|p| (Reverse(p.cycles()), p.kernel.sort_key()));
        profiles
    }
}

impl Sums {
    /// `None` if no instruction was hit.
    fn profile(self, kernel: Kernel) -> Option<Profile> {
        if self.rows.is_empty() {
            return None;
        }
        let row = |(location, SiteSums { totals, spent })| Row { location, totals, spent };
        let rows = Row::sorted(self.rows.into_iter().map(row).collect());
        let unplaced = self.waves.unplaced;
        Some(Profile {
            kernel,
            generation: self.generation?,
            total: Row::sum(&rows),
            wave_cycles: self.waves.cycles.spread(),
            wave_kinds: self.waves.cycles.kinds(),
            waves: self.waves.count,
            unplaced,
            wave_time: rows.iter().map(Row::cycles).fold(unplaced.cycles(), u64::saturating_add),
            rows,
        })
    }
}

impl Profile {
    /// Wave time: the cycles from begin to end, summed over the waves with instructions.
    pub fn cycles(&self) -> u64 {
        self.wave_time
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

    /// `None` if the instruction was never hit.
    pub fn row_at(&self, location: &Location) -> Option<&Row> {
        self.rows_in(&location.image, location.vaddr..location.vaddr.saturating_add(1)).first()
    }

    pub fn totals_at(&self, location: &Location) -> Totals {
        Row::sum(self.row_at(location))
    }

    /// The part of wave time that the instruction at `location` took.
    pub fn cycles_at(&self, location: &Location) -> u64 {
        self.row_at(location).map_or(0, Row::cycles)
    }
}

impl Row {
    /// Its part of wave time.
    pub fn cycles(&self) -> u64 {
        self.spent.cycles()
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
                kept.spent += row.spent;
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

pub struct Probe<'a> {
    engine: &'a Engine<'a>,
    table: SiteTable<SiteSums>,
    waves: FxHashMap<Slot, WaveSums>,
}

#[derive(Default)]
pub struct RunningWave {
    kernel: Slot,
    front: Front,
    /// The `Site::index` of the instruction that ends last so far.
    last_site: Option<u32>,
    unplaced: Unplaced,
}

impl Measure for Hotspots {
    type Probe<'a> = Probe<'a>;

    fn probe<'a>(engine: &'a Engine<'a>) -> Probe<'a> {
        Probe { engine, table: SiteTable::default(), waves: FxHashMap::default() }
    }

    fn absorb(&mut self, Probe { engine, table, waves }: Probe) {
        let entries: Vec<_> = table.into_entries().collect();
        for run in entries.chunk_by(|a, b| a.0 == b.0) {
            let sums = self.kernels.entry(engine.kernel(run[0].0)).or_default();
            sums.generation = Some(engine.generation);
            for &(_, pc, new) in run {
                if let Some(location) = engine.location(pc) {
                    let row = sums.rows.entry(location).or_default();
                    row.totals += new.totals;
                    row.spent += new.spent;
                }
            }
        }
        for (slot, new) in waves {
            let sums = &mut self.kernels.entry(engine.kernel(slot)).or_default().waves;
            sums.count += new.count;
            sums.cycles.merge(new.cycles);
            sums.unplaced += new.unplaced;
        }
    }
}

impl Sink for Probe<'_> {
    type Wave = RunningWave;

    fn begin_wave(&mut self, wave: &Wave) -> RunningWave {
        let (kernel, front) = (self.engine.slot(wave.entry), Front::at(wave.begin));
        RunningWave { kernel, front, ..RunningWave::default() }
    }

    #[inline(always)]
    fn instruction(&mut self, wave: &mut RunningWave, instruction: &Instruction) {
        let spent = wave.front.advance(instruction);
        let Some(site) = &instruction.site else {
            return wave.add_unplaced(instruction.category, spent);
        };
        let sums = self.table.entry(wave.kernel, site, |_, _| SiteSums::default());
        sums.totals += Totals::from(instruction);
        sums.spent += spent;
        if spent.stall | spent.issue != 0 {
            wave.last_site = Some(site.index);
        }
    }

    fn end_wave(&mut self, mut running: RunningWave, wave: &Wave, _: &[StateSpan]) {
        if wave.instructions == 0 {
            return;
        }
        let rest = running.front.distance_to(wave.end);
        let cycles = rest.unsigned_abs();
        match running.last_site.and_then(|index| self.table.get_mut(running.kernel, index)) {
            Some(last) if rest < 0 => last.spent.cut_short(cycles),
            Some(last) if wave.finished => {
                last.spent += Spent { drain: cycles, ..Spent::default() }
            }
            _ => {
                let unresolved = &mut running.unplaced.unresolved;
                *unresolved = unresolved.saturating_add_signed(rest);
            }
        }
        let sums = self.waves.entry(running.kernel).or_default();
        sums.count += 1;
        sums.unplaced += running.unplaced;
        if wave.finished && wave.entry.is_some() {
            sums.cycles.add(wave.end.saturating_sub(wave.begin));
        }
    }
}

impl RunningWave {
    #[cold]
    fn add_unplaced(&mut self, category: Category, spent: Spent) {
        self.last_site = None;
        self.unplaced += match category {
            Category::Context => Unplaced { switched_out: spent.cycles(), unresolved: 0 },
            _ => Unplaced { unresolved: spent.cycles(), switched_out: 0 },
        };
    }
}
