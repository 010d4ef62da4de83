use std::collections::BTreeMap;
use std::fs;

use wavetap_hw::counters::{
    ALL, Accumulate, Block, Counter, CounterSets, Event, Figure, Formula, Input, Plan, Reduction,
    Refusal, Selection,
};
use wavetap_hw::{Target, Topology, pm4};
use wavetap_testkit::needs;

fn gpu(target: Target) -> Topology {
    Topology { target, xcc_count: 1, se_count: 2, sa_per_se: 2, cu_count: 16, timestamp_hz: 1 }
}

fn refusal(target: Target, names: &str) -> String {
    Selection::new(target, names.split(',')).unwrap_err().to_string()
}

#[test]
fn every_counter_and_figure_can_be_planned_alone() {
    for target in Target::ALL {
        let counters = Counter::all(target).map(|counter| counter.name);
        for name in counters.chain(Figure::all(target).map(|figure| figure.name)) {
            let plan = Selection::new(target, [name]).and_then(|it| it.plan(gpu(target), None));
            assert!(plan.is_ok(), "{target} {name}: {plan:?}");
        }
    }
}

#[test]
fn names_are_taken_as_people_type_them() {
    let typed =
        Selection::new(Target::GFX942, " sq_waves, TCC_HIT_sum,,l2cachehit,SQ_WAVES".split(','));
    assert_eq!(typed, Selection::new(Target::GFX942, ["SQ_WAVES", "TCC_HIT", "L2CacheHit"]));
    assert_eq!(typed.unwrap().counters.len(), 3);
}

#[test]
fn a_wrong_name_says_why() {
    let target = Target::GFX942;
    assert_eq!(
        refusal(target, "SQ_WAVS"),
        r#"there is no counter "SQ_WAVS" (did you mean SQ_WAVES?)"#
    );
    assert_eq!(refusal(target, "x"), r#"there is no counter "x""#);
    assert_eq!(refusal(target, "GL2C_HIT"), "GL2C_HIT is not available on gfx942");
    assert_eq!(refusal(Target::GFX1100, "MfmaUtil"), "MfmaUtil is not available on gfx1100");
    assert_eq!(refusal(target, " "), "no counter was named");
}

#[test]
fn a_set_that_is_too_large_comes_back_as_passes_that_fit() {
    let asked = "FETCH_SIZE,SQ_WAVES,WRITE_SIZE,L2CacheHit";
    let advice = "these counters need 2 passes: FETCH_SIZE,SQ_WAVES then WRITE_SIZE,L2CacheHit";
    assert_eq!(refusal(Target::GFX942, asked), advice);

    for target in Target::ALL {
        let all: Vec<_> = Counter::all(target).map(|counter| counter.name).collect();
        let Err(Refusal::SeveralPasses { passes }) = Selection::new(target, &all) else { panic!() };
        assert_eq!(passes.concat().len(), all.len());
        for pass in passes {
            Selection::new(target, pass).unwrap().plan(gpu(target), None).unwrap();
        }
    }
}

#[test]
fn what_amds_library_gets_wrong_silently_is_refused() {
    let event =
        |block, instance, number| Event { block, instance, number, accumulate: Accumulate::No };
    let refusal = |target, events: &[Event]| Plan::new(gpu(target), events, None).unwrap_err();
    let nine: Vec<_> = (1..=9).map(|number| event(Block::Sq, 0, number)).collect();
    assert!(matches!(refusal(Target::GFX1200, &nine), Refusal::TooMany { slots: 8, .. }));
    assert!(matches!(
        refusal(Target::GFX942, &[event(Block::Tcc, 16, 1)]),
        Refusal::NoSuchInstance { .. }
    ));
    assert!(matches!(
        refusal(Target::GFX942, &[event(Block::Grbm, 0, 64)]),
        Refusal::NoSuchEvent { .. }
    ));
    assert!(matches!(
        refusal(Target::GFX1100, &[event(Block::Tcp, 0, 1)]),
        Refusal::NoSuchBlock { .. }
    ));
    let unequal = [event(Block::Ta, 0, 1), event(Block::Ta, 1, 2)];
    assert_eq!(refusal(Target::GFX1200, &unequal), Refusal::InstancesDiffer(Block::Ta));
}

#[test]
fn a_fused_off_workgroup_processor_keeps_its_place_and_is_not_read() {
    let gpu = Topology { cu_count: 14, ..gpu(Target::GFX1100) };
    let bitmap = [[0b1111, 0b1100, 0, 0], [0b1111, 0b1111, 0, 0], [0; 4], [0; 4]];
    let plan = Selection::new(gpu.target, ["SQ_WAVES"]).unwrap().plan(gpu, Some(bitmap)).unwrap();
    let stream = plan.read(0);
    let copies =
        pm4::packets(&stream).filter(|packet| (packet[0] >> 8) as u8 == pm4::opcode::COPY_DATA);
    assert_eq!(copies.map(|packet| packet[4] / 8).collect::<Vec<_>>(), [0, 1, 3, 4, 5, 6, 7]);
}

#[test]
fn a_figure_is_absent_where_the_counts_give_none() {
    let gpu = gpu(Target::GFX942);
    let hit_rate = Figure::all(gpu.target).find(|figure| figure.name == "L2CacheHit").unwrap();
    let value = |hits, misses| {
        hit_rate.value(Some(&gpu), &|name| if name == "TCC_HIT" { hits } else { misses })
    };
    assert_eq!(value(Some(3.), Some(1.)), Some(75.));
    assert_eq!(value(Some(0.), Some(0.)), None);
    assert_eq!(value(Some(3.), None), None);
}

fn figure(target: Target, name: &str, counts: &[(&str, f64)]) -> Option<f64> {
    let figure = Figure::all(target).find(|figure| figure.name == name)?;
    figure.value(Some(&gpu(target)), &|wanted| {
        Some(counts.iter().find(|(name, _)| *name == wanted)?.1)
    })
}

#[test]
fn fetch_size_counts_the_largest_requests_of_gfx950_and_gfx12() {
    let gfx950 =
        [("TCC_EA0_RDREQ_32B", 32.), ("TCC_EA0_RDREQ_64B", 32.), ("TCC_EA0_RDREQ_128B", 32.)];
    assert_eq!(figure(Target::GFX950, "FETCH_SIZE", &gfx950), Some(1. + 2. + 4.));
    let gfx12 = [
        ("GL2C_EA_RDREQ_32B", 32.),
        ("GL2C_EA_RDREQ_64B", 32.),
        ("GL2C_EA_RDREQ_128B", 32.),
        ("GL2C_EA_RDREQ_256B", 32.),
    ];
    assert_eq!(figure(Target::GFX1201, "FETCH_SIZE", &gfx12), Some(1. + 2. + 4. + 8.));

    // Older captures lack the largest requests, and a figure without them would be far too low.
    assert_eq!(figure(Target::GFX1201, "FETCH_SIZE", &gfx12[..3]), None);
    let older = [("TCC_EA0_RDREQ", 32.), ("TCC_BUBBLE", 0.), ("TCC_EA0_RDREQ_32B", 0.)];
    assert_eq!(figure(Target::GFX950, "FETCH_SIZE", &older), None);
    assert_eq!(figure(Target::GFX942, "FETCH_SIZE", &older), Some(2.));
}

#[test]
fn occupancy_allows_for_the_unit_in_which_each_generation_counts_wave_cycles() {
    // The 16 compute units hold 8 waves each for all of 100 cycles.
    let counts =
        |unit: f64| [("GRBM_GUI_ACTIVE", 100.), ("SQ_WAVE_CYCLES", 16. * 8. * 100. / unit)];
    assert_eq!(figure(Target::GFX90A, "OccupancyPercent", &counts(4.)), Some(25.));
    assert_eq!(figure(Target::GFX1201, "OccupancyPercent", &counts(1.)), Some(25.));
    // Its compute units hold 40 waves, and AMD defines no such figure for it.
    assert_eq!(figure(Target::GFX908, "OccupancyPercent", &counts(4.)), None);
}

#[test]
fn every_figure_of_the_table_is_on_some_target() {
    let table = include_str!("../../src/counters/figures.txt");
    let headings =
        table.lines().filter(|line| line.starts_with(|c: char| c == '*' || c.is_alphabetic()));
    for heading in headings {
        let name = heading.trim_start_matches('*').split(' ').next().unwrap();
        assert!(
            Target::ALL.into_iter().any(|target| Figure::find(target, name).is_some()),
            "{name}"
        );
    }
}

#[test]
fn sets_hold_each_figure_whole_and_can_all_be_programmed() {
    for target in Target::ALL {
        let counters = Counter::all(target).map(|counter| counter.name);
        let names = counters.chain(Figure::all(target).map(|figure| figure.name));
        let sets = CounterSets::new(target, names).unwrap();
        for set in &sets.sets {
            set.plan(gpu(target), None).unwrap();
        }
        for figure in Figure::all(target) {
            let holds = |set: &Selection| {
                figure.inputs().iter().all(|it| set.counters.contains(&it.counter))
            };
            assert!(sets.sets.iter().any(holds), "{target} {}", figure.name);
        }
        // The two accumulators may have become the counter that they add up.
        assert!(sets.counter_names().len() + 2 >= Counter::all(target).count(), "{target}");
    }
}

#[test]
fn all_takes_four_dispatches_on_cdna() {
    for target in Target::ALL {
        let sets = CounterSets::new(target, [ALL]).unwrap().sets.len();
        let is_cdna = [Target::GFX90A, Target::GFX942, Target::GFX950].contains(&target);
        assert!(if is_cdna { sets == 4 } else { sets <= 4 }, "{target}: {sets}");
    }
}

#[test]
fn each_of_two_sizes_that_alternate_meets_every_set() {
    let sets = CounterSets::new(Target::GFX942, [ALL]).unwrap();
    for first in [0, 1] {
        let mut turns: Vec<_> = (first..8).step_by(2).map(|earlier| sets.turn(earlier)).collect();
        turns.sort_unstable();
        assert_eq!(turns, [0, 1, 2, 3]);
    }
}

#[test]
fn names_that_differ_only_in_case_are_told_apart_and_an_accumulator_keeps_its_level() {
    let names =
        |typed: &str| CounterSets::new(Target::GFX942, typed.split(',')).unwrap().counter_names();
    assert_eq!(names("LdsBankConflict"), ["SQ_LDS_BANK_CONFLICT", "SQ_LDS_IDX_ACTIVE"]);
    assert_eq!(names("ldsbankconflict"), ["SQ_LDS_BANK_CONFLICT", "GRBM_GUI_ACTIVE"]);
    assert_eq!(
        names("SQ_IFETCH_LEVEL,SQ_ACCUM_PREV_HIRES"),
        ["SQ_IFETCH_LEVEL", "SQ_IFETCH_LEVEL_ACCUM"]
    );
}

#[test]
fn extremes_are_of_single_instances_since_the_earlier_reading() {
    let selection =
        Selection::new(Target::GFX942, ["SQ_WAVES_max", "SQ_WAVES_min", "sq_waves_AVR"]).unwrap();
    let plan = selection.plan(gpu(Target::GFX942), None).unwrap();
    let output = |engines: [u64; 2]| [engines[0], engines[1], 0].map(u64::to_le_bytes).concat();
    let extremes = selection.extremes(&plan, &output([100, 0]), &output([110, 30]));
    let expected = [("SQ_WAVES_max", 30), ("SQ_WAVES_min", 10), ("SQ_WAVES_avr", 20)];
    assert_eq!(extremes, expected.map(|(name, value)| (name.to_owned(), value)));
    assert_eq!(selection.totals(&plan, &output([110, 30])), [("SQ_WAVES", 140)]);
    assert_eq!(selection.totals(&plan, &output([110, u64::MAX])), []);
}

#[test]
fn a_formula_follows_the_rules_of_arithmetic() {
    let value =
        |text: &str| text.parse::<Formula>().unwrap().value(&|name| (name == "x").then_some(8.));
    assert_eq!(value("2 + 3 * x"), Some(26.));
    assert_eq!(value("x - 2 - 1"), Some(5.));
    assert_eq!(value(" 64 / x / (1+1) "), Some(4.));
    assert_eq!([value("1 / (1 / 0)"), value("y")], [None, None]);
    for wrong in ["", "1 +", "(x", "x x", "2x", "é", &"(".repeat(100_000)] {
        assert!(wrong.parse::<Formula>().is_err(), "{wrong}");
    }
}

/// What rocprof-compute counted on real GPUs for a kernel that copies 8 MiB, by each counter's name.
fn real_counts() -> [(Target, BTreeMap<String, f64>); 3] {
    [(Target::GFX90A, "mi200"), (Target::GFX942, "mi300x"), (Target::GFX950, "mi350")].map(
        |(target, name)| {
            let path = wavetap_testkit::corpus().join(format!("hardware/counters/{name}.csv"));
            let mut counts = BTreeMap::new();
            for line in fs::read_to_string(path).unwrap().lines().skip(1) {
                let cells: Vec<_> = line.split(',').collect();
                counts.insert(Reduction::split(cells[0]).0.to_owned(), cells[5].parse().unwrap());
            }
            (target, counts)
        },
    )
}

#[needs(corpus)]
#[test]
fn every_counter_that_rocprof_compute_takes_is_known() {
    for (target, counts) in real_counts() {
        assert!(counts.len() >= 233);
        let unknown: Vec<_> =
            counts.keys().filter(|name| Input::find(target, name).is_none()).collect();
        assert_eq!(unknown, [""; 0], "{target}");
    }
}

#[needs(corpus)]
#[test]
fn the_bytes_of_a_real_copy_are_what_it_copied() {
    const MIB: f64 = 1024. * 1024.;
    for (target, counts) in real_counts() {
        let value =
            |name| Figure::find(target, name).unwrap().value(None, &|it| counts.get(it).copied());
        assert_eq!(value("L2Bytes"), Some(16. * MIB), "{target}");
        assert_eq!(value("VectorFlopsF64"), Some(0.), "{target}");
        // The MI350's run lacks the counters of the requests' sizes.
        let fetched = value("FETCH_SIZE").map(|kib| (kib / 1024.).round());
        assert_eq!(fetched, (target != Target::GFX950).then_some(8.), "{target}");
    }
}
