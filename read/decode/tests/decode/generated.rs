//! Generated traces, judged by the generator's record of what each wave ran.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wavetap_decode::{
    AddressMap, Category, Events, Generation, Outcome, Pc, Progress, Sink, Statistics, Timelines,
    Totals, Wave, WaveSlot, decode, decode_on_two_threads, survey,
};
use wavetap_decode_rig::generate::{Generated, Recipe};
use wavetap_decode_rig::{Library, abi};

pub const GENERATIONS: [Generation; 4] =
    [Generation::Gfx9, Generation::Gfx10, Generation::Gfx11, Generation::Gfx12];

fn recipes() -> impl Strategy<Value = Recipe> {
    (prop::sample::select(&GENERATIONS), any::<u64>(), 1..12usize, 1..4usize, any::<bool>())
        .prop_map(|(generation, seed, waves, passes, rarities)| Recipe {
            generation,
            seed,
            waves,
            passes,
            rarities,
        })
}

fn timelines(bytes: &[u8], trace: &Generated) -> (Outcome, Timelines) {
    let mut timelines = Timelines::default();
    let outcome = decode(bytes, &trace.listing, &AddressMap::default(), &mut timelines);
    (outcome.unwrap(), timelines)
}

/// The resolved instructions of each wave, in the form of `Generated::ran`.
fn resolved(timelines: &Timelines) -> BTreeMap<WaveSlot, Vec<Vec<Pc>>> {
    let mut waves = BTreeMap::<_, Vec<_>>::new();
    for timeline in &timelines.waves {
        let pcs = timeline.instructions.iter().filter_map(|ran| Some(ran.site?.pc));
        waves.entry(timeline.wave.place).or_default().push(pcs.collect());
    }
    waves
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: wavetap_testkit::count(96, 5000),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_wave_gives_the_instructions_that_it_ran(recipe in recipes()) {
        let trace = recipe.generate();
        let (outcome, timelines) = timelines(&trace.bytes, &trace);
        prop_assert!(outcome.is_complete(), "{outcome:?}");
        prop_assert!(resolved(&timelines) == trace.ran);
    }

    #[test]
    fn statistics_timelines_and_the_drop_in_library_agree(recipe in recipes()) {
        let trace = recipe.generate();
        let mut statistics = Statistics::default();
        decode(&trace.bytes, &trace.listing, &AddressMap::default(), &mut statistics).unwrap();

        let mut summed = BTreeMap::<Pc, Totals>::new();
        for ran in timelines(&trace.bytes, &trace).1.waves.iter().flat_map(|w| &w.instructions) {
            *summed.entry(ran.site.unwrap().pc).or_default() += Totals::from(ran);
        }
        prop_assert_eq!(statistics.rows(), Vec::from_iter(summed));

        let transcript = Library::ours().transcript(&trace.bytes, &trace.listing);
        let mut through_abi = BTreeMap::new();
        transcript.add_up(&trace.listing, &mut through_abi);
        prop_assert_eq!(transcript.status, abi::SUCCESS);
        prop_assert_eq!(statistics.rows(), Vec::from_iter(through_abi));
    }

    #[test]
    fn a_cut_trace_gives_the_start_of_each_wave_and_says_so(
        recipe in recipes(),
        cut in any::<prop::sample::Index>(),
    ) {
        let trace = recipe.generate();
        let length = 8 + cut.index(trace.bytes.len() - 8);
        let (outcome, timelines) = timelines(&trace.bytes[..length], &trace);
        let mut cut_short = 0;
        for (place, waves) in resolved(&timelines) {
            for (decoded, ran) in waves.iter().zip(&trace.ran[&place]) {
                prop_assert!(ran.starts_with(decoded));
                cut_short += u64::from(decoded.len() < ran.len());
            }
        }
        prop_assert_eq!(outcome.unfinished_waves, cut_short);
    }

    #[test]
    fn damage_leaves_the_waves_before_it_as_they_were(
        recipe in recipes(),
        position in any::<prop::sample::Index>(),
        noise in prop::collection::vec(any::<u8>(), 1..200),
    ) {
        let trace = recipe.generate();
        let position = 8 + position.index(trace.bytes.len() - 8);
        let mut damaged = trace.bytes.clone();
        damaged.splice(position..position + 1, noise);

        let (outcome, after) = timelines(&damaged, &trace);
        // A gfx9 time reset reads one token ahead, which the damage may have hit.
        let (_, before) = timelines(&trace.bytes[..position.saturating_sub(12).max(8)], &trace);
        for whole in before.waves.iter().filter(|timeline| timeline.wave.finished) {
            prop_assert!(after.waves.contains(whole));
        }
        let all = || after.waves.iter().flat_map(|timeline| &timeline.instructions);
        let unresolved = all().filter(|ran| ran.site.is_none() && ran.category != Category::Context);
        prop_assert_eq!(outcome.instructions, all().count() as u64);
        prop_assert_eq!(outcome.unresolved, unresolved.count() as u64);
        prop_assert!(all().all(|ran| ran.stall <= ran.duration && ran.duration < 1 << 50));
        prop_assert_eq!(survey(&damaged).unwrap().outcome.damage, outcome.damage);
    }

    #[test]
    fn two_threads_give_what_one_gives(
        recipe in recipes(),
        passes in 1..12usize,
        cut in any::<prop::sample::Index>(),
    ) {
        let trace = Recipe { passes, ..recipe }.generate();
        let bytes = &trace.bytes[..8 + cut.index(trace.bytes.len() - 7)];
        let [on_one, on_two] = [decode, decode_on_two_threads].map(|decode| {
            let mut sinks = (Timelines::default(), Events::default());
            (decode(bytes, &trace.listing, &AddressMap::default(), &mut sinks), sinks)
        });
        prop_assert!(on_one == on_two);
    }

    #[test]
    fn progress_rises_to_the_end_of_the_buffer(recipe in recipes()) {
        let trace = recipe.generate();
        for on_two_threads in [false, true] {
            let mut positions = Vec::new();
            let mut sink = Progress(|position| positions.push(position));
            let decode = if on_two_threads { decode_on_two_threads } else { decode };
            decode(&trace.bytes, &trace.listing, &AddressMap::default(), &mut sink).unwrap();
            prop_assert!(positions.is_sorted());
            prop_assert!(positions.last().unwrap().abs_diff(trace.bytes.len()) <= 1);
        }
    }

    #[test]
    fn a_survey_agrees_with_a_decode(recipe in recipes()) {
        let trace = recipe.generate();
        let mut events = Events::default();
        decode(&trace.bytes, &trace.listing, &AddressMap::default(), &mut events).unwrap();
        let survey = survey(&trace.bytes).unwrap();
        prop_assert!(survey.has_instructions && !survey.padding_only);
        prop_assert_eq!(survey.outcome.waves, recipe.waves as u64);
        prop_assert_eq!(survey.traced_entries.values().sum::<u64>(), recipe.waves as u64);
        prop_assert_eq!(survey.waves_ended, events.occupancy.iter().filter(|e| !e.start).count() as u64);
        prop_assert!(survey.loads.values().eq(trace.listing.loads.iter()));
    }
}

#[test]
#[should_panic = "a bug in the sink"]
fn a_sink_that_panics_does_not_leave_the_second_thread_waiting() {
    struct Faulty;
    impl Sink for Faulty {
        type Wave = ();

        fn begin_wave(&mut self, _: &Wave) {
            panic!("a bug in the sink");
        }
    }
    let recipe =
        Recipe { generation: Generation::Gfx9, seed: 1, waves: 32, passes: 20, rarities: false };
    let trace = recipe.generate();
    let _ =
        decode_on_two_threads(&trace.bytes, &trace.listing, &AddressMap::default(), &mut Faulty);
}
