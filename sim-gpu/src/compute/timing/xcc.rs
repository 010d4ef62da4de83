//! What the compute units of one XCC share: L2, the way to memory, and the launch of workgroups.
//!
//! An XCC gets the share of the real part's rates that its compute units are of the real part's. A
//! small GPU is therefore short of bandwidth when the full-size one is. No XCC waits for another,
//! and each has its own random numbers, so the order in which they are simulated changes no time.

use wavetap_hw::chip::pipeline::{
    ATOMIC, BYTES_IN_FLIGHT, ISSUE, PAGE_BYTES, TRANSLATION_MISS, WAVE_LAUNCH, WORKGROUP_LAUNCH,
};
use wavetap_hw::chip::{Chip, Rates};

use super::arrivals::Arrivals;
use super::shared_caches::{Lookup, SharedCaches};
use crate::compute::caches::{Level, Traffic, UNITS_PER_SHARED_CACHE};
use crate::counters::UNITS_PER_ENGINE;
use crate::random::Random;

/// Code is fetched in blocks of about the length of a stretch.
pub(in crate::compute) const CODE_BLOCK_BYTES: u64 = 512;
/// A translation is not forgotten before 8 GiB of other pages have been touched.
const TRANSLATIONS: u64 = 4096;
/// The bits of fraction in the times and costs of a [`Resource`].
const FRACTION: u32 = 16;

#[derive(Debug)]
pub(in crate::compute) struct XccTiming {
    pub rates: &'static Rates,
    /// The start of the step that the units are running. They run one after another, so their
    /// requests do not come in the order of time. All count as made at this time.
    pub step_start: u64,
    costs: Costs,
    l2: Resource,
    memory: Resource,
    /// One for each channel of L2.
    atomics: Vec<Resource>,
    launcher: Resource,
    translations: Arrivals,
    /// The code that L2 holds.
    code: Arrivals,
    /// One for each pair of rows.
    shared_caches: Vec<SharedCaches>,
    random: Random,
}

/// For how long each thing holds its [`Resource`].
#[derive(Debug)]
struct Costs {
    l2_read_byte: u64,
    l2_write_byte: u64,
    memory_byte: u64,
    atomic: u64,
    /// A cycle of one shader engine's launcher.
    launch_cycle: u64,
}

/// Something with a rate, which serves requests in order.
#[derive(Clone, Debug, Default)]
struct Resource {
    free: u64,
    /// How much idle time it can save up for a later burst.
    credit: u64,
}

impl Resource {
    /// Returns the cycle at which the earlier requests have been served. The request's own cost only
    /// delays later ones, so that on an idle GPU a load takes the published latency.
    #[inline(always)]
    fn take(&mut self, now: u64, cost: u64) -> u64 {
        let start = self.free.max((now << FRACTION).saturating_sub(self.credit));
        self.free = start + cost;
        (start >> FRACTION) / ISSUE * ISSUE
    }
}

impl XccTiming {
    pub fn new(chip: &Chip, rates: &'static Rates, units: usize, random: Random) -> Self {
        let share = units.max(1) as f64 / f64::from(chip.compute_units());
        let cost = |per_cycle_on_real_part: f64| {
            (f64::from(1 << FRACTION) / (per_cycle_on_real_part * share)).round() as u64
        };
        let byte_cost = |gb_per_s: u64| cost(1000.0 * gb_per_s as f64 / chip.clock_mhz as f64);
        let xccs = f64::from(chip.layout.xccs);
        let costs = Costs {
            l2_read_byte: byte_cost(rates.l2_sustained.read_gb_per_s),
            l2_write_byte: byte_cost(rates.l2_sustained.write_gb_per_s),
            memory_byte: byte_cost(rates.memory.sustained_gb_per_s),
            atomic: cost(xccs / ATOMIC as f64),
            launch_cycle: cost(xccs * f64::from(chip.layout.engines_per_xcc)),
        };
        // On the real part, a unit's burst of requests uses the bandwidth that other units leave while
        // they compute. A small GPU lacks those units, so it may save up its own share instead.
        let missing_units = (1.0 - share * xccs).max(0.0);
        let burst_bytes = (missing_units * BYTES_IN_FLIGHT as f64) as u64;
        let bandwidth = |byte_cost: u64| Resource { free: 0, credit: burst_bytes * byte_cost };
        let pairs =
            chip.layout.engines_per_xcc as usize * UNITS_PER_ENGINE / UNITS_PER_SHARED_CACHE;
        Self {
            rates,
            step_start: 0,
            l2: bandwidth(costs.l2_read_byte),
            memory: bandwidth(costs.memory_byte),
            costs,
            atomics: vec![Resource::default(); rates.l2_channels as usize],
            launcher: Resource::default(),
            translations: Arrivals::default(),
            code: Arrivals::default(),
            shared_caches: (0..pairs).map(|_| SharedCaches::default()).collect(),
            random,
        }
    }

    /// At the start of a dispatch every unit of the real part asks for data at once, so the bandwidth
    /// that was left idle before it is of no use to it.
    pub fn begin_dispatch(&mut self, cycle: u64) {
        for bandwidth in [&mut self.l2, &mut self.memory] {
            bandwidth.free = bandwidth.free.max(cycle << FRACTION);
        }
    }

    /// The cycle at which the next workgroup can start.
    pub fn next_launch(&self) -> u64 {
        self.launcher.clone().take(self.step_start, 0)
    }

    pub fn launch_workgroup(&mut self, waves: u32) {
        let cycles = WORKGROUP_LAUNCH.max(WAVE_LAUNCH * u64::from(waves));
        self.launcher.take(self.step_start, cycles * self.costs.launch_cycle);
    }

    /// Those of the unit in this row.
    #[inline(always)]
    pub(super) fn shared_caches(&mut self, row: usize) -> &mut SharedCaches {
        &mut self.shared_caches[row / UNITS_PER_SHARED_CACHE]
    }

    /// When a wave that enters a block of code at `now` has its instructions. Its unit, which is in
    /// `row`, also starts to fetch the block after it.
    pub fn fetch_code(&mut self, row: usize, block: u64, now: u64) -> (u64, Lookup) {
        let Rates { instruction_cache, l2, memory, .. } = self.rates;
        let mut from_l2 = |block| {
            let in_l2 = self.code.get(block, l2.bytes / CODE_BLOCK_BYTES, || now + memory.latency);
            in_l2.max(now + l2.latency)
        };
        let cache = &mut self.shared_caches[row / UNITS_PER_SHARED_CACHE].code;
        let capacity = instruction_cache.bytes / CODE_BLOCK_BYTES;
        cache.get(block + 1, capacity, || from_l2(block + 1));
        let mut lookup = Lookup::Duplicate;
        let arrival = cache.get(block, capacity, || {
            lookup = Lookup::Miss;
            from_l2(block)
        });
        (arrival, if arrival <= now { Lookup::Hit } else { lookup })
    }

    /// When the answer arrives to requests that left a compute unit at `sent`. The first is for
    /// `address`.
    #[inline(always)]
    pub(super) fn serve(&mut self, traffic: &Traffic, address: u64, mut sent: u64) -> u64 {
        let (now, costs) = (self.step_start, &self.costs);
        if traffic.l2_misses > 0 {
            let page = address / PAGE_BYTES;
            sent = sent.max(self.translations.get(page, TRANSLATIONS, || sent + TRANSLATION_MISS));
        }

        let l2_cost = u64::from(traffic.l2_read_bytes) * costs.l2_read_byte
            + u64::from(traffic.l2_write_bytes) * costs.l2_write_byte;
        let mut served = sent.max(self.l2.take(now, l2_cost));
        let memory_bytes = u64::from(traffic.memory_read_bytes + traffic.memory_write_bytes);
        if memory_bytes > 0 {
            served = served.max(self.memory.take(now, memory_bytes * costs.memory_byte));
        }
        if traffic.sharing.most_on_one_address > 0 {
            served = self.serve_atomic(traffic.sharing.most_on_one_address.into(), address, served);
        }

        if traffic.level == Level::Memory {
            served + self.memory_latency(traffic.l2_misses)
        } else {
            served + self.rates.l2.latency
        }
    }

    /// A channel works on different addresses together, and on one address lane by lane.
    #[inline(never)]
    fn serve_atomic(&mut self, lanes: u64, address: u64, now: u64) -> u64 {
        let channel = (address / self.rates.l2.line_bytes) as usize % self.atomics.len();
        let start = self.atomics[channel].take(self.step_start, lanes * self.costs.atomic);
        now.max(start) + lanes * ATOMIC / ISSUE * ISSUE
    }

    /// The latency of the slowest of `lines`.
    ///
    /// One line in ten is late. Half of the late ones are more than one `spread` late, a quarter more
    /// than two, and so on, which makes `spread` the distance from the median to the 95th percentile.
    #[inline(always)]
    fn memory_latency(&mut self, lines: u32) -> u64 {
        const RANGE: u32 = 1 << 16;
        let memory = self.rates.memory;
        let spread = memory.latency_p95 - memory.latency;
        let draw = 10 * (1 + self.random.below(RANGE));
        let spreads = log2(lines * RANGE).saturating_sub(log2(draw));
        memory.latency + ((spread * spreads) >> FRACTION) / ISSUE * ISSUE
    }
}

/// The logarithm, plus a constant, with [`FRACTION`] bits of fraction. It is read from the bits of
/// a float, which is quick and the same on every host, and is exact at powers of two.
#[inline(always)]
fn log2(value: u32) -> u64 {
    u64::from((value as f32).to_bits() >> (f32::MANTISSA_DIGITS - 1 - FRACTION))
}
