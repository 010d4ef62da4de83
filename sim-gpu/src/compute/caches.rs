//! Takes each memory instruction through the banks or caches of an XCC, and says what it asked of
//! them. It also counts their events, and logs the access. How long that takes is not decided here.

use wavetap_hw::chip::{Chip, Rates};
use wavetap_hw::trace::accesses::{AccessTotals, Space};
use wavetap_sim_wave::{Access, AccessKind, Event, LaneRun, LdsPasses, Step, Stretch};

use super::access_log::AccessLog;
use super::cache::Cache;
use super::coalescer::{self, HALF_BYTES, LINE_BYTES, Line, Sharing};
use super::l2::{L2, count_halves};
use crate::counters::{EventCounts, Quantity, UNITS_PER_ENGINE};

/// Two neighbouring units share a scalar cache, and an instruction cache too.
pub(super) const UNITS_PER_SHARED_CACHE: usize = 2;

/// The caches of one XCC. L1 and the scalar caches write through, and only loads fill them.
#[derive(Debug)]
pub(super) struct Caches {
    /// By the unit's row.
    l1: Vec<Cache>,
    l1_line_bytes: u64,
    scalar: Vec<Cache>,
    l2: L2,
    /// See [`Rates::unjoined_reads_per_mille`]. A pair stays apart whenever the sum passes 1,000.
    unjoined_per_mille: u32,
    unjoined_sum: u32,
    /// Kept only while a trace of instructions runs.
    pub log: Option<AccessLog>,
    /// Those of the latest instruction. They are kept here so that none has to allocate.
    lines: Vec<Line>,
    is_gfx90a: bool,
}

/// An instruction that issues now. Each must be given to [`Caches`] exactly once.
pub(super) struct Issued<'a> {
    pub stretch: &'a Stretch,
    pub index: usize,
    /// The unit's row in `event_counts`, and whether the SQ counters see this wave.
    pub row: usize,
    pub is_counted: bool,
    pub event_counts: &'a mut EventCounts,
}

/// What one instruction asked of the caches and of memory.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Traffic {
    /// The lanes that are in range, and the bytes that they move, duplicates included.
    pub lanes: u32,
    pub bytes: u32,
    pub distinct_bytes: u32,
    /// L1 looks up each line once for each group of lanes that touches it.
    pub lookups: u32,
    /// The distinct lines of L1 or of the scalar cache, and those that a load found there.
    pub lines: u32,
    pub l1_hits: u32,
    pub l2_requests: u32,
    pub l2_misses: u32,
    pub l2_read_bytes: u32,
    pub l2_write_bytes: u32,
    pub memory_read_bytes: u32,
    pub memory_write_bytes: u32,
    /// Zeros, unless it is an atomic.
    pub sharing: Sharing,
    /// Of the lanes of a `flat_` instruction that reach LDS.
    pub lds_passes: u32,
    pub level: Level,
}

/// The farthest that an instruction had to go. A store goes to L2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    #[default]
    L1,
    L2,
    Memory,
}

/// What a vector instruction does with each of its lines.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Load,
    LoadPastL1,
    Store,
    Atomic,
}

impl Caches {
    pub fn new(chip: &Chip, rates: &Rates) -> Self {
        let rows = chip.layout.engines_per_xcc as usize * UNITS_PER_ENGINE;
        Self {
            l1: vec![Cache::new(rates.l1); rows],
            l1_line_bytes: rates.l1.line_bytes,
            scalar: vec![Cache::new(rates.scalar_cache); rows / UNITS_PER_SHARED_CACHE],
            l2: L2::new(chip, rates),
            unjoined_per_mille: rates.unjoined_reads_per_mille,
            unjoined_sum: 0,
            log: None,
            lines: Vec::new(),
            is_gfx90a: chip.target == wavetap_hw::Target::GFX90A,
        }
    }

    /// What the fence at the start of a dispatch does. `rows` are those of the XCC's units.
    pub fn begin_dispatch(
        &mut self,
        rows: impl Iterator<Item = usize>,
        event_counts: &mut EventCounts,
    ) {
        for row in rows {
            self.l1[row].invalidate();
            self.scalar[row / UNITS_PER_SHARED_CACHE].invalidate();
            // An MI210 counts none of these.
            event_counts.add(row, Quantity::L1Invalidations, u64::from(!self.is_gfx90a));
        }
        self.l2.begin_dispatch();
    }

    /// An instruction that touches no bank, such as a permute, takes no passes.
    #[inline(always)]
    pub fn lds(&mut self, mut issued: Issued) -> LdsPasses {
        self.use_banks(&mut issued)
    }

    #[inline(always)]
    pub fn scalar(&mut self, issued: Issued) -> Traffic {
        let mut traffic = Traffic::default();
        let [Access::Memory(run)] = issued.accesses() else { return traffic };
        let is_load = issued.step().event == Event::Memory(AccessKind::Read);
        let cache = &mut self.scalar[issued.row / UNITS_PER_SHARED_CACHE];
        let last_byte = run.address.saturating_add(u64::from(run.bytes()) - 1);
        for half in run.address / HALF_BYTES..last_byte / HALF_BYTES + 1 {
            traffic.lines += 1;
            if !is_load {
                continue;
            }
            if cache.touch(half) {
                traffic.l1_hits += 1;
            } else {
                self.l2.read(half / 2, 1 << (half % 2), &mut traffic, issued.event_counts);
            }
        }
        if !is_load {
            self.write_scalar(
                issued.accesses(),
                issued.action(self.is_gfx90a),
                &mut traffic,
                issued.event_counts,
            );
        }
        (traffic.lanes, traffic.bytes, traffic.distinct_bytes) = (1, run.bytes(), run.bytes());

        if issued.is_counted {
            issued.event_counts.add(issued.row, Quantity::ScalarCacheRequests, 1);
            if is_load {
                let of_its_size = match run.bytes() / 4 {
                    ..=1 => Quantity::ScalarLoads1,
                    2 => Quantity::ScalarLoads2,
                    3..=4 => Quantity::ScalarLoads4,
                    5..=8 => Quantity::ScalarLoads8,
                    _ => Quantity::ScalarLoads16,
                };
                issued.event_counts.add(issued.row, of_its_size, 1);
            }
        }
        if let Some(log) = &mut self.log {
            log.add(&issued, Space::Scalar, traffic.totals(1, HALF_BYTES, is_load));
        }
        traffic
    }

    /// For `global_`, `buffer_`, `scratch_` and `flat_` instructions.
    #[inline(always)]
    pub fn vector(&mut self, mut issued: Issued) -> Traffic {
        let action = issued.action(self.is_gfx90a);
        let mut traffic = Traffic::default();
        match issued.accesses() {
            [Access::Memory(run)] if action != Action::Atomic && fills_its_lines(run) => {
                let first = run.address / LINE_BYTES;
                for number in first..first + u64::from(run.bytes()) / LINE_BYTES {
                    let line = Line { number, bytes: [u64::MAX; 2], groups: [0; 2] };
                    self.serve(&line, action, &mut issued, &mut traffic);
                }
                traffic.lanes = run.lanes.into();
                traffic.lookups = traffic.lanes >> coalescer::group_shift(run);
                (traffic.bytes, traffic.distinct_bytes) = (run.bytes(), run.bytes());
            }
            _ => traffic = self.serve_scattered(action, &mut issued),
        }
        if issued.event_counts.is_running || self.log.is_some() {
            self.count_and_log(action, issued, &traffic);
        }
        traffic
    }

    #[inline(always)]
    fn use_banks(&mut self, issued: &mut Issued) -> LdsPasses {
        let mut passes = LdsPasses::default();
        for access in issued.accesses() {
            if let Access::Lds(part) = access {
                passes += *part;
            }
        }
        if issued.is_counted {
            let mut add = |quantity, amount: u16| {
                issued.event_counts.add(issued.row, quantity, amount.into())
            };
            add(Quantity::LdsCycles, passes.actual);
            add(Quantity::LdsConflictCycles, passes.bank_conflicts);
            add(Quantity::LdsAddressConflictCycles, passes.address_conflicts);
        }
        if let Some(log) = &mut self.log
            && passes.actual > 0
        {
            let totals = AccessTotals {
                executions: 1,
                lanes: issued.active_lanes(),
                actual: passes.actual.into(),
                ideal: passes.ideal.into(),
                collisions: passes.collisions.into(),
                misaligned: passes.misaligned.into(),
                ..AccessTotals::default()
            };
            log.add(issued, Space::Lds, totals);
        }
        passes
    }

    #[cold]
    fn write_scalar(
        &mut self,
        accesses: &[Access],
        action: Action,
        traffic: &mut Traffic,
        event_counts: &mut EventCounts,
    ) {
        coalescer::coalesce(accesses, &mut self.lines);
        for line in &self.lines {
            match action {
                Action::Atomic => self.l2.update(line, traffic, event_counts),
                _ => self.l2.write(line, traffic, event_counts),
            }
        }
    }

    #[inline(never)]
    fn serve_scattered(&mut self, action: Action, issued: &mut Issued) -> Traffic {
        let accesses = issued.accesses();
        let mut traffic = Traffic::default();
        let mut lanes = 0u64;
        for access in accesses {
            match access {
                Access::Memory(run) => {
                    lanes |= u64::MAX >> (64 - run.lanes) << run.first_lane;
                    traffic.bytes += run.bytes();
                }
                Access::Lds(_) => traffic.lds_passes = self.use_banks(issued).actual.into(),
            }
        }
        traffic.lanes = lanes.count_ones();
        if action == Action::Atomic {
            traffic.sharing = Sharing::of(accesses);
        }

        let mut lines = std::mem::take(&mut self.lines);
        coalescer::coalesce(accesses, &mut lines);
        for line in &lines {
            self.serve(line, action, issued, &mut traffic);
            let [low, high] = line.groups;
            traffic.lookups += if self.l1_line_bytes == HALF_BYTES {
                (u32::from(low) | u32::from(high) << 16).count_ones()
            } else {
                (low | high).count_ones()
            };
            traffic.distinct_bytes += line.bytes[0].count_ones() + line.bytes[1].count_ones();
        }
        self.lines = lines;
        traffic
    }

    #[inline(always)]
    fn serve(&mut self, line: &Line, action: Action, issued: &mut Issued, traffic: &mut Traffic) {
        let has_short_lines = self.l1_line_bytes == HALF_BYTES;
        traffic.lines += if has_short_lines { count_halves(line.halves()) } else { 1 };
        match action {
            Action::Store => return self.l2.write(line, traffic, issued.event_counts),
            Action::Atomic => return self.l2.update(line, traffic, issued.event_counts),
            Action::Load | Action::LoadPastL1 => {}
        }

        let l1 = &mut self.l1[issued.row];
        let mut missing = if has_short_lines { line.halves() } else { 0b11 };
        if action == Action::Load && has_short_lines {
            for half in 0..2 {
                if missing >> half & 1 == 1 && l1.touch(2 * line.number + half) {
                    missing ^= 1 << half;
                    traffic.l1_hits += 1;
                }
            }
        } else if action == Action::Load && l1.touch(line.number) {
            missing = 0;
            traffic.l1_hits += 1;
        }
        if has_short_lines && missing == 0b11 && self.stay_apart(issued) {
            self.l2.read(line.number, 0b01, traffic, issued.event_counts);
            missing = 0b10;
        }
        if missing != 0 {
            self.l2.read(line.number, missing, traffic, issued.event_counts);
        }
    }

    /// Whether the requests for the two halves of a line reach L2 as two, and not joined.
    #[inline(always)]
    fn stay_apart(&mut self, issued: &Issued) -> bool {
        if !matches!(issued.accesses()[0], Access::Memory(LaneRun { bytes_per_lane: 5.., .. })) {
            return false;
        }
        self.unjoined_sum = self.unjoined_sum % 1000 + self.unjoined_per_mille;
        self.unjoined_sum >= 1000
    }

    #[inline(never)]
    fn count_and_log(&mut self, action: Action, issued: Issued, traffic: &Traffic) {
        let is_load = matches!(action, Action::Load | Action::LoadPastL1);
        if issued.event_counts.is_running {
            let mut add = |quantity, amount: u32| {
                issued.event_counts.add(issued.row, quantity, amount.into())
            };
            add(Quantity::L1Accesses, traffic.lookups);
            add(Quantity::L1Lanes, traffic.lanes);
            if is_load {
                add(Quantity::L1ReadLanes, traffic.lanes);
                add(Quantity::L1ReadMisses, traffic.lines - traffic.l1_hits);
            } else if action == Action::Store {
                add(Quantity::L1WriteLanes, traffic.lanes);
                add(Quantity::L1Writes, traffic.l2_requests);
            } else {
                add(Quantity::L1AtomicLanes, traffic.lanes);
                add(Quantity::L1Atomics, traffic.l2_requests);
            }
        }
        if let Some(log) = &mut self.log
            && let Some(first) = issued.accesses().iter().find_map(Access::run)
        {
            let space = if first.is_scratch { Space::Scratch } else { Space::Global };
            let totals = traffic.totals(issued.active_lanes(), self.l1_line_bytes, is_load);
            log.add(&issued, space, totals);
        }
    }
}

/// Whether `run` is whole lines, none of which shares a group of lanes with another. Most are.
#[inline(always)]
fn fills_its_lines(run: &LaneRun) -> bool {
    (run.address | u64::from(run.bytes())).is_multiple_of(LINE_BYTES)
        && run.first_lane == 0
        && run.bytes_per_lane != 12
}

impl Traffic {
    #[inline(always)]
    fn totals(&self, active_lanes: u64, line_bytes: u64, is_load: bool) -> AccessTotals {
        AccessTotals {
            executions: 1,
            lanes: active_lanes,
            actual: self.lines.into(),
            ideal: self.distinct_bytes.div_ceil(line_bytes as u32).into(),
            bytes: self.distinct_bytes.into(),
            collisions: self.sharing.collisions.into(),
            misaligned: 0,
            l1_requests: if is_load { self.lines.into() } else { 0 },
            l1_hits: self.l1_hits.into(),
            l2_requests: self.l2_requests.into(),
            l2_hits: (self.l2_requests - self.l2_misses).into(),
        }
    }
}

impl<'a> Issued<'a> {
    #[inline(always)]
    pub fn step(&self) -> &'a Step {
        self.stretch.step(self.index)
    }

    #[inline(always)]
    fn accesses(&self) -> &'a [Access] {
        self.stretch.accesses(self.index)
    }

    fn active_lanes(&self) -> u64 {
        self.stretch.exec(self.index).count_ones().into()
    }

    #[inline(always)]
    fn action(&self, is_gfx90a: bool) -> Action {
        let step = self.step();
        match step.event {
            Event::Memory(AccessKind::Write) => Action::Store,
            Event::Memory(AccessKind::Atomic) => Action::Atomic,
            _ if step.words[0] & bits_that_pass_l1(step, is_gfx90a) != 0 => Action::LoadPastL1,
            _ => Action::Load,
        }
    }
}

/// The bits with which a load asks not to use L1: `glc` and `slc` on gfx90a, and `sc1` and `nt` later.
#[inline(always)]
fn bits_that_pass_l1(step: &Step, is_gfx90a: bool) -> u32 {
    const SLC_OR_NT: u32 = 1 << 17;
    let coherence_bit = match (crate::trace::has_flat_encoding(step), is_gfx90a) {
        (true, true) => 16,
        (true, false) => 25,
        (false, true) => 14,
        (false, false) => 15,
    };
    SLC_OR_NT | 1 << coherence_bit
}
