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
