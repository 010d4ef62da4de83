//! The client and the runtime's end race the program's queues and dispatches.

use wavetap_capture::{Capture, RecordingError, Status};
use wavetap_rig::{Rig, dispatches, first_dispatch};
use wavetap_session::{CounterOptions, GpuId, Options, SampleOptions, What};
use wavetap_sim_gpu::Event;

use crate::explore::{Program, beside, explore, judge, spawn};

fn traced(capture: &Capture) -> Vec<u64> {
    let mut ids: Vec<_> = capture.traces.iter().filter_map(|trace| trace.dispatch).collect();
    ids.sort_unstable();
    ids
}

#[test]
fn a_dispatch_that_races_start_and_stop_is_traced_whole_or_not_at_all() {
    explore(4, || {
        let rig = Rig::new(1);
        let program = Program::new(&rig);
        let context = rig.session.create_context(first_dispatch()).unwrap();
        let client = beside(&rig, move |rig| {
            rig.session.start(context).unwrap();
            rig.session.stop(context).unwrap();
        });
        program.run_once();
        client.join().unwrap();

        program.runtime.shut_down();
        let capture = judge(&rig, 1);
        assert!(capture.traces.is_empty() || capture.status() == Status::Complete);
        assert!(capture.traces.len() <= 1 && rig.ledger.held() == 0);
    });
}

#[test]
fn two_threads_that_make_queues_and_dispatch_get_a_trace_each() {
    explore(2, || {
        let rig = Rig::new(1);
        rig.start(dispatches(1..=2));
        let program = Program::new(&rig);
        let other = program.clone();
        let other = spawn(move || other.run_once());
        program.run_once();
        other.join().unwrap();

        program.runtime.shut_down();
        let capture = judge(&rig, 2);
        assert_eq!((traced(&capture), capture.status()), (vec![1, 2], Status::Complete));
        assert_eq!(rig.ledger.held(), 0);
    });
}

#[test]
fn a_dispatch_that_races_exit_still_runs() {
    explore(2, || {
        let rig = Rig::new(1);
        rig.start(first_dispatch());
        let program = Program::new(&rig);
        let exit = beside(&rig, |rig| rig.session.exit(RecordingError::NoRuntime));
        program.run_once();
        exit.join().unwrap();

        program.runtime.shut_down();
        assert!(judge(&rig, 1).traces.len() <= 1);
    });
}

#[test]
fn a_dispatch_in_flight_is_traced_while_a_destroy_and_the_worker_race_shutdown() {
    explore(2, || {
        let rig = Rig::new(1);
        let (context, program) = (rig.start(first_dispatch()), Program::new(&rig));
        let done = program.launch(program.runtime.create_queue(0).unwrap());
        let client = beside(&rig, move |rig| rig.session.destroy(context).unwrap());
        let worker = beside(&rig, |rig| _ = rig.session.pump());
        program.runtime.shut_down();
        client.join().unwrap();
        worker.join().unwrap();

        assert_eq!(rig.hardware.with(|machine| machine.signal(done)), Ok(0));
        let capture = judge(&rig, 1);
        assert_eq!((traced(&capture), capture.status()), (vec![1], Status::Complete));
    });
}

#[test]
fn a_sampler_that_races_the_end_of_counters_never_runs_beside_them() {
    explore(3, || {
        let rig = Rig::new(1);
        let runtime = rig.init();
        let counters = CounterOptions { names: vec!["GRBM_COUNT".to_owned()], interval: None };
        let counting = rig.start(Options { what: What::Counters(counters), ..Options::default() });
        let what = What::Samples(SampleOptions::default());
        let sampling = rig.session.create_context(Options { what, ..Options::default() }).unwrap();
        let rival = beside(&rig, move |rig| rig.session.start(sampling).is_ok());
        rig.session.stop(counting).unwrap();
        let accepted = rival.join().unwrap();

        runtime.shut_down();
        assert_eq!(judge(&rig, 0).counts.len(), 1);
        assert_eq!(rig.journal().events().any(|event| *event == Event::SamplingStarted), accepted);
    });
}

#[test]
fn a_fault_that_races_a_stop_leaves_one_result() {
    explore(4, || {
        let rig = Rig::new(1);
        let (context, runtime) = (rig.start(Options::default()), rig.init());
        let handler = beside(&rig, |rig| rig.session.gpu_faulted(GpuId(0)));
        rig.session.stop(context).unwrap();
        handler.join().unwrap();

        runtime.shut_down();
        assert_eq!((rig.exit().traces.len(), rig.journal().violations()), (1, vec![]));
    });
}

#[test]
fn four_threads_start_destroy_dispatch_and_pump() {
    explore(2, || {
        let rig = Rig::new(1);
        let program = Program::new(&rig);
        let context = rig.session.create_context(first_dispatch()).unwrap();
        let threads = [
            // It loses if the context is gone by then.
            beside(&rig, move |rig| _ = rig.session.start(context)),
            beside(&rig, move |rig| rig.session.destroy(context).unwrap()),
            beside(&rig, |rig| _ = rig.session.pump()),
        ];
        program.run_once();
        threads.into_iter().for_each(|thread| thread.join().unwrap());

        program.runtime.shut_down();
        assert_eq!(rig.session.context_state(context), None);
        assert!(judge(&rig, 1).traces.len() <= 1 && rig.ledger.held() == 0);
    });
}
