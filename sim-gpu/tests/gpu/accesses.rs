//! The table of accesses that ends a trace, against values worked out by hand.

use std::fs;

use wavetap_hw::Target;
use wavetap_hw::trace::accesses::{
    AccessRow, AccessSite, AccessTotals, Space, read_table, table_words,
};
use wavetap_hw::trace::{Plan, Settings};
use wavetap_sim_gpu::{Config, LoadedCode};
use wavetap_testkit::build;

use crate::rig::{MATMUL, Rig};

const INACTIVE: i32 = -1;

/// A GPU that has loaded `probes.hip`.
struct Probes {
    rig: Rig,
    code: LoadedCode,
}

impl Probes {
    fn new(target: Target) -> Self {
        // clang 19 does not know gfx950, which runs gfx942's code.
        let built_for = if target == Target::GFX950 { Target::GFX942 } else { target };
        let elf = fs::read(build::code_object("sim-gpu/tests/gpu/probes.hip", built_for.name));
        let mut rig = Rig::new(Config { target, ..Config::default() });
        Self { code: rig.machine.load(&elf.unwrap()).unwrap(), rig }
    }

    /// Traces one wave of `kernel`, whose 1 MiB of data start with `first`. Returns the totals of its
    /// instructions in `space`, in the order of the code.
    fn run(&mut self, kernel: &str, first: &[u32], space: Space) -> Vec<AccessTotals> {
        let mut dwords = first.to_vec();
        dwords.resize(1 << 18, 0);
        let data = self.rig.upload(&dwords);
        let trace = self.rig.start(Settings::default(), &self.code);
        let packet = self.rig.launch(&self.code, kernel, 1, data);
        self.rig.submit(packet);
        let rows = read_table(&self.rig.stop(&trace)[0].1).unwrap();
        rows.into_iter().filter(|(site, _)| site.space == space).map(|(_, totals)| totals).collect()
    }

    /// What `instruction` takes if each lane has the address that `offset_of` gives for it.
    fn probe(&mut self, instruction: &str, offset_of: impl Fn(i32) -> i32) -> AccessTotals {
        let offsets: Vec<u32> = (0..64).map(|lane| offset_of(lane) as u32).collect();
        let space = if instruction.starts_with("ds_") { Space::Lds } else { Space::Global };
        self.run(instruction, &offsets, space).pop().unwrap()
    }
}

#[test]
fn lds_passes_follow_the_phases_and_banks_of_each_chip() {
    // The instruction, the bytes between lanes, and the passes and their least on 32 banks and on gfx950.
    let cases = [
        ("ds_read_b32", 0, [2, 2], [1, 1]),
        ("ds_read_b32", 4, [2, 2], [1, 1]),
        // 32 lanes on 16 even banks; or 64 lanes on 32.
        ("ds_read_b32", 8, [4, 2], [2, 1]),
        // A column of a tile of 32 dwords is one bank of 32, or two of 64. Padding cures it.
        ("ds_read_b32", 128, [64, 2], [32, 1]),
        ("ds_read_b32", 132, [2, 2], [1, 1]),
        ("ds_read_u8", 1, [2, 2], [1, 1]),
        // Each of its two reads uses every other bank.
        ("ds_read2_b32", 8, [8, 4], [4, 2]),
        ("ds_read_b64", 8, [4, 4], [2, 2]),
        ("ds_read_b64", 256, [64, 4], [64, 2]),
        ("ds_read_b128", 16, [8, 8], [4, 4]),
        // Lanes 0-3 and 20-23 of a phase start at the same four banks.
        ("ds_read_b128", 32, [16, 8], [8, 4]),
        // Every other lane is misaligned, and adds a pass to its phase.
        ("ds_read_b128", 8, [8 + 32, 8], [4 + 32, 4]),
        ("ds_write_b32", 128, [64, 2], [64, 2]),
        ("ds_write_b128", 16, [8, 8], [8, 8]),
        ("ds_write_b128", 64, [32, 8], [32, 8]),
    ];
    for target in [Target::GFX90A, Target::GFX942, Target::GFX950] {
        let mut probes = Probes::new(target);
        for (instruction, stride, on_32_banks, on_gfx950) in cases {
            let totals = probes.probe(instruction, |lane| stride * lane);
            let expected = if target == Target::GFX950 { on_gfx950 } else { on_32_banks };
            assert_eq!([totals.actual, totals.ideal], expected, "{target} {instruction} {stride}");
            assert_eq!([totals.executions, totals.lanes], [1, 64]);
        }
    }
}

#[test]
fn only_phases_with_an_active_lane_take_a_pass() {
    let mut probes = Probes::new(Target::GFX942);
    let totals = probes.probe("ds_read_b64", |lane| if lane < 20 { 128 * lane } else { INACTIVE });
    // 16 lanes of the first phase and 4 of the second want the same two banks.
    assert_eq!([totals.lanes, totals.actual, totals.ideal], [20, 20, 2]);
}

#[test]
fn the_lanes_of_an_atomic_collide_on_one_address() {
    let mut probes = Probes::new(Target::GFX942);
    // Four counters: each half of the wave has 8 lanes on each.
    let in_lds = probes.probe("ds_add_u32", |lane| 4 * (lane % 4));
    assert_eq!([in_lds.actual, in_lds.ideal, in_lds.collisions], [16, 2, 56]);
    let in_memory = probes.probe("global_atomic_add", |lane| 4 * (lane % 4));
    assert_eq!([in_memory.actual, in_memory.bytes, in_memory.collisions], [1, 16, 60]);
    assert_eq!(probes.probe("global_atomic_add", |lane| 4 * lane).collisions, 0);
}

#[test]
fn lines_are_counted_against_those_that_the_bytes_would_fill() {
    type OffsetOf = fn(i32) -> i32;
    // The lines and their least, of 64 bytes and of 128.
    let cases: [(&str, OffsetOf, [u64; 2], [u64; 2]); 10] = [
        ("global_load_dword", |lane| 4 * lane, [4, 4], [2, 2]),
        ("global_load_dword", |lane| 4 * (63 - lane), [4, 4], [2, 2]),
        ("global_load_dword", |lane| 4 * lane + 4, [5, 4], [3, 2]),
        ("global_load_dword", |_| 0, [1, 1], [1, 1]),
        ("global_load_dword", |lane| 8 * lane, [8, 4], [4, 2]),
        ("global_load_dword", |lane| 4096 * lane, [64, 4], [64, 2]),
        ("global_load_dwordx3", |lane| 12 * lane, [12, 12], [6, 6]),
        // As a matrix instruction wants it: 64 bytes of each of 16 rows, a row's lanes far apart.
        ("global_load_dwordx4", |lane| 1024 * (lane % 16) + 16 * (lane / 16), [16, 16], [16, 8]),
        ("global_store_dword", |lane| 32 * lane, [32, 4], [16, 2]),
        ("global_store_dword", |lane| if lane < 8 { 256 * lane } else { INACTIVE }, [8, 1], [8, 1]),
    ];
    for target in [Target::GFX90A, Target::GFX942] {
        let mut probes = Probes::new(target);
        for (case, (instruction, offset_of, short, long)) in cases.into_iter().enumerate() {
            let totals = probes.probe(instruction, offset_of);
            let expected = if target == Target::GFX90A { short } else { long };
            assert_eq!([totals.actual, totals.ideal], expected, "{target}, case {case}");
        }
    }
}

#[test]
fn data_that_is_read_again_hits_in_the_cache_that_it_fits() {
    let mut probes = Probes::new(Target::GFX942);
    let mut sum_of_rounds = |bytes: u32| {
        let mut sum = AccessTotals::default();
        for totals in probes.run("reread", &[bytes / 4], Space::Global) {
            sum += totals;
        }
        [sum.l1_requests, sum.l1_hits, sum.l2_requests, sum.l2_hits]
    };
    // 128 lines fit into L1, so only the first of four rounds misses. 1,024 lines fit only into L2.
    assert_eq!(sum_of_rounds(16 << 10), [4 * 128, 3 * 128, 128, 0]);
    assert_eq!(sum_of_rounds(128 << 10), [4 * 1024, 0, 4 * 1024, 3 * 1024]);
}

#[test]
fn a_stack_is_coalesced_only_where_the_lanes_use_the_same_offset() {
    let [same, different] = Probes::new(Target::GFX942).run("use_stack", &[5], Space::Scratch)[..]
    else {
        panic!("the kernel has one store to its stack and one load")
    };
    assert_eq!([same.actual, same.ideal, different.actual, different.ideal], [2, 2, 64, 2]);
}

#[test]
fn the_table_covers_every_wave_even_if_the_trace_does_not() {
    let table = |settings: Settings| {
        let mut rig = Rig::new(Config::default());
        let code = rig.machine.load(MATMUL).unwrap();
        let trace = rig.start(settings, &code);
        rig.multiply(&code, 128);
        let (readout, file) = rig.stop(&trace).remove(0);
        (readout.full, read_table(&file))
    };
    let buffer_size = Plan::buffer_size_for(1, 128 << 10);
    let (_, of_whole) = table(Settings::default());
    let (is_full, of_cut) = table(Settings { buffer_size, ..Settings::default() });
    assert!(is_full);
    let executions = |rows: Option<Vec<AccessRow>>| -> u64 {
        let global = rows.unwrap().into_iter().filter(|(site, _)| site.space == Space::Global);
        global.map(|(_, totals)| totals.executions).sum()
    };
    // Each of 256 waves loads from two matrices for each of 8 tiles, and stores once.
    assert_eq!([executions(of_whole), executions(of_cut)], [256 * 17; 2]);
    assert_eq!(table(Settings { occupancy_only: true, ..Settings::default() }).1, None);
}

proptest::proptest! {
    #[test]
    fn a_table_is_read_back_whole_or_not_at_all(numbers: [u64; 4], lost in 1..16usize) {
        let [entry, pc, actual, l2_hits] = numbers;
        let totals = AccessTotals { actual, l2_hits, ..AccessTotals::default() };
        let rows = vec![(AccessSite { entry, pc, space: Space::Scratch }, totals)];
        let mut trace = Vec::new();
        for word in table_words(&rows) {
            trace.extend((0xc340_0002 | u64::from(word) << 32).to_le_bytes());
        }
        proptest::prop_assert_eq!(read_table(&trace[lost..]), None);
        proptest::prop_assert_eq!(read_table(&trace[..trace.len() - lost]), None);
        trace.extend([0; 30]);
        proptest::prop_assert_eq!(read_table(&trace), Some(rows));
    }
}
