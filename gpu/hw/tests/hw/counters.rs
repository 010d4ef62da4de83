use wavetap_hw::counters::{Accumulate, Block, Counter, Event, Figure, Plan, Refusal, Selection};
use wavetap_hw::{Target, Topology, pm4};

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
    let advice = "these counters need 2 runs: FETCH_SIZE,SQ_WAVES then WRITE_SIZE,L2CacheHit";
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
    let value =
        |hits, misses| hit_rate.value(&gpu, |name| if name == "TCC_HIT" { hits } else { misses });
    assert_eq!(value(Some(3.), Some(1.)), Some(75.));
    assert_eq!(value(Some(0.), Some(0.)), None);
    assert_eq!(value(Some(3.), None), None);
}

fn figure(target: Target, name: &str, counts: &[(&str, f64)]) -> Option<f64> {
    let figure = Figure::all(target).find(|figure| figure.name == name)?;
    figure.value(&gpu(target), |wanted| Some(counts.iter().find(|(name, _)| *name == wanted)?.1))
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
fn a_target_has_every_counter_that_its_figures_need() {
    for target in Target::ALL {
        for input in Figure::all(target).flat_map(Figure::inputs) {
            assert!(Counter::find(target, input).is_some(), "{target} lacks {input}");
        }
    }
}
