//! The client races the runtime's coming and going.

use wavetap_capture::RecordingError;
use wavetap_rig::{PlantedFault, Rig};
use wavetap_session::{CounterOptions, Options, SampleOptions, What, context};
use wavetap_sim::Config;
use wavetap_sim_gpu::Event;

use crate::explore::{beside, explore, is_tracing, judge};

/// A GPU that hangs if it is programmed early, as `loom_finds_the_hang_of_the_early_order` shows.
fn fragile() -> Rig {
    Rig::on(&Config { seed: 17, ..Config::default() }, 1)
}

#[test]
fn a_start_that_races_registration_starts_the_trace_once() {
    explore(4, || {
        let rig = fragile();
        let context = rig.session.create_context(Options::default()).unwrap();
        let client = beside(&rig, move |rig| rig.session.start(context).unwrap());
        let runtime = rig.init();
        client.join().unwrap();

        assert!(is_tracing(&rig));
        assert_eq!(rig.session.context_state(context), Some(context::State::Active));
        runtime.shut_down();
        assert_eq!((judge(&rig, 0).traces.len(), rig.ledger.held()), (1, 0));
    });
}

fn race_registration_with(what: What) {
    let rig = fragile();
    let context = rig.session.create_context(Options { what, ..Options::default() }).unwrap();
    let client = beside(&rig, move |rig| rig.session.start(context).unwrap());
    let runtime = rig.init();
    client.join().unwrap();

    runtime.shut_down();
    judge(&rig, 0);
    let is_start =
        |event: &&Event| matches!(event, Event::SamplingStarted | Event::CountersStarted);
    assert_eq!((rig.journal().events().filter(is_start).count(), rig.ledger.held()), (1, 0));
}

#[test]
fn a_sampler_that_races_registration_starts_once_after_it() {
    explore(3, || race_registration_with(What::Samples(SampleOptions::default())));
}

#[test]
fn counters_that_race_registration_start_once_after_it() {
    explore(3, || {
        let names = vec!["GRBM_COUNT".to_owned()];
        race_registration_with(What::Counters(CounterOptions { names, interval: None }));
    });
}

#[test]
#[should_panic(expected = "the GPU hangs")]
fn loom_finds_the_hang_of_the_early_order() {
    explore(4, || {
        let rig = fragile();
        rig.session.plant(PlantedFault::EarlyOrder);
        let context = rig.session.create_context(Options::default()).unwrap();
        let client = beside(&rig, move |rig| rig.session.start(context).unwrap());
        rig.init();
        client.join().unwrap();
        rig.hardware.step();
        assert!(!rig.journal().wedged(), "the GPU hangs");
    });
}

#[test]
fn a_stop_that_races_the_replay_wins() {
    explore(4, || {
        let rig = fragile();
        let context = rig.start(Options::default());
        let client = beside(&rig, move |rig| {
            rig.session.stop(context).unwrap();
            assert!(!is_tracing(&rig));
        });
        let runtime = rig.init();
        client.join().unwrap();

        assert!(!is_tracing(&rig));
        runtime.shut_down();
        judge(&rig, 0);
        assert_eq!(rig.ledger.held(), 0);
    });
}

#[test]
fn a_destroy_and_a_rival_s_start_race_registration() {
    explore(2, || {
        let rig = fragile();
        let first = rig.start(Options::default());
        let second = rig.session.create_context(Options::default()).unwrap();
        let destroyer = beside(&rig, move |rig| rig.session.destroy(first).unwrap());
        let rival = beside(&rig, move |rig| rig.session.start(second).is_ok());
        let runtime = rig.init();
        destroyer.join().unwrap();

        assert_eq!(rival.join().unwrap(), is_tracing(&rig));
        assert_eq!(rig.session.context_state(first), None);
        runtime.shut_down();
        judge(&rig, 0);
        assert_eq!(rig.ledger.held(), 0);
    });
}

#[test]
fn a_start_that_races_shutdown_runs_in_the_next_runtime() {
    explore(4, || {
        let rig = fragile();
        let (runtime, context) =
            (rig.init(), rig.session.create_context(Options::default()).unwrap());
        let client = beside(&rig, move |rig| rig.session.start(context).unwrap());
        runtime.shut_down();
        let runtime = rig.init();
        client.join().unwrap();

        assert!(is_tracing(&rig));
        runtime.shut_down();
        judge(&rig, 0);
        assert_eq!(rig.ledger.held(), 0);
    });
}

#[test]
fn stop_shutdown_and_exit_together_end_the_trace_once() {
    explore(2, || {
        let rig = fragile();
        let (context, runtime) = (rig.start(Options::default()), rig.init());
        let client = beside(&rig, move |rig| rig.session.stop(context).unwrap());
        let exit = beside(&rig, |rig| rig.session.exit(RecordingError::NoRuntime));
        runtime.shut_down();
        client.join().unwrap();
        exit.join().unwrap();

        assert_eq!((judge(&rig, 0).traces.len(), rig.ledger.held()), (1, 0));
    });
}

#[test]
fn an_exit_that_races_registration_accounts_for_the_start() {
    explore(4, || {
        let rig = fragile();
        rig.start(Options::default());
        let exit = beside(&rig, |rig| {
            let capture = rig.exit();
            capture.traces.len()
                + usize::from(capture.shortfalls.contains(&RecordingError::NoRuntime.into()))
        });
        let runtime = rig.init();

        assert_eq!(exit.join().unwrap(), 1);
        runtime.shut_down();
        judge(&rig, 0);
    });
}
