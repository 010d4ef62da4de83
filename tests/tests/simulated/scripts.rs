//! The event-sequence fuzz targets, fed from a fixed seed.

use arbitrary::{Arbitrary, Unstructured};
use proptest::collection::vec;
use proptest::prelude::any;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use wavetap_core_model::{Invariant, Sabotage};
use wavetap_rig::{PlantedFault, Script, Walk};
use wavetap_testkit::count;

type Step = [u8; Script::STEP_BYTES];

/// Gives the reason for the first failure, with its input shrunk.
fn first_failure<T>(cases: u32, play: impl Fn(&T)) -> Option<String>
where
    T: for<'a> Arbitrary<'a> + std::fmt::Debug,
{
    let read = |steps: &[Step]| T::arbitrary(&mut Unstructured::new(steps.as_flattened())).unwrap();
    let rng_seed = RngSeed::Fixed(1);
    let config = Config {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&vec(any::<Step>(), 0..120), |steps| {
        play(&read(&steps));
        Ok(())
    });
    outcome.err().map(|error| match error {
        TestError::Fail(reason, steps) => format!("{reason}\n{:?}", read(&steps)),
        TestError::Abort(reason) => panic!("{reason}"),
    })
}

#[test]
fn no_script_makes_the_session_break_a_promise() {
    let failure = first_failure(count(300, 20_000), |script: &Script| script.run(None));
    assert_eq!(failure, None);
}

#[test]
fn some_script_hangs_in_the_early_order() {
    let failure =
        first_failure(1000, |script: &Script| script.run(Some(PlantedFault::EarlyOrder))).unwrap();
    assert!(failure.contains("a sound GPU hangs"), "{failure}");
}

#[test]
fn some_script_catches_each_fault_that_is_planted_in_the_scheduler() {
    for (fault, complaint) in [
        (PlantedFault::EarlyDelivery, "seen to end before it was stored"),
        (PlantedFault::HoldKept, "the program hangs on a working GPU"),
    ] {
        let failure = first_failure(1000, |script: &Script| script.run(Some(fault))).unwrap();
        assert!(failure.contains(complaint), "{fault:?}: {failure}");
    }
}

#[test]
fn no_walk_makes_the_core_break_a_promise() {
    assert_eq!(first_failure(count(300, 50_000), |walk: &Walk| walk.run(None).unwrap()), None);
}

#[test]
fn some_walk_catches_the_early_order() {
    let early =
        |walk: &Walk| assert_ne!(walk.run(Some(Sabotage::EarlyOrder)), Err(Invariant::Order));
    assert!(first_failure(1000, early).is_some());
}
