//! Sequences that scripts reach only by luck.

use wavetap_capture::{RecordingError, Status};
use wavetap_rig::{Call, Rig, dispatches, first_dispatch};
use wavetap_session::{
    Annotation, CounterOptions, Error, Frames, Options, Refusal, SampleOptions, Service, What, When,
};
use wavetap_sim::Matmul;
use wavetap_sim_gpu::Event;

#[test]
fn two_contexts_cannot_select_the_dispatches_of_one_gpu() {
    let rig = Rig::new(2);
    let names = vec!["SQ_WAVES".to_owned()];
    let what = What::Counters(CounterOptions { names, interval: None });
    rig.start(Options { what, gpus: vec![0], ..dispatches(1..=1) });

    let rival = rig.session.create_context(first_dispatch()).unwrap();
    assert!(matches!(rig.session.start(rival), Err(Error::Refused(Refusal::Busy(_)))));
    rig.start(Options { gpus: vec![1], ..first_dispatch() });
}

#[test]
fn a_frame_that_is_open_at_shutdown_takes_no_signal_into_the_next_runtime() {
    let rig = Rig::new(1);
    let frames = Frames { numbers: vec![0..=0], ..Frames::default() };
    rig.start(Options { when: When::Frames(frames), ..Options::default() });
    rig.session.annotate(Annotation::Frame);
    for _ in 0..2 {
        let runtime = rig.init();
        let queue = runtime.create_queue(0).unwrap();
        Matmul::load(&runtime, 0).unwrap().run(&runtime, queue, 32).unwrap();
        runtime.destroy_queue(queue).unwrap();
        runtime.shut_down();
        assert_eq!(rig.ledger.held(), 0);
    }
    let capture = rig.exit();
    assert_eq!((capture.traces.len(), capture.status()), (1, Status::Truncated));
}

#[test]
fn after_a_panic_no_queue_stays_held_and_the_capture_says_so() {
    for call in [Call::CreateSignal, Call::Allocate, Call::Start, Call::Stop, Call::Read] {
        let rig = Rig::new(1);
        rig.start(dispatches(1..=9));
        let runtime = rig.init();
        let (queue, matmul) =
            (runtime.create_queue(0).unwrap(), Matmul::load(&runtime, 0).unwrap());
        rig.ledger.panic_at(call);
        for _ in 0..2 {
            matmul.run(&runtime, queue, 32).unwrap_or_else(|error| panic!("{call:?}: {error}"));
        }
        let capture = rig.exit();
        assert!(capture.shortfalls.contains(&RecordingError::Bug.into()), "{call:?}");
        assert_eq!(capture.status(), Status::Invalid, "{call:?}");
    }
}

#[test]
fn a_trace_with_counters_is_refused_beside_a_sampler() {
    let rig = Rig::new(1);
    rig.start(Options { what: What::Samples(SampleOptions::default()), ..Options::default() });
    let what = What::CountedTrace(vec!["SQ_WAVES".to_owned()]);
    let rival = rig.session.create_context(Options { what, ..first_dispatch() }).unwrap();
    assert_eq!(rig.session.start(rival), Err(Refusal::Busy(Service::Sampling).into()));
    rig.start(first_dispatch());
}

#[test]
fn counters_that_are_given_up_at_exit_keep_the_signals_that_their_queue_still_names() {
    let rig = Rig::new(1);
    let names = vec!["SQ_WAVES".to_owned()];
    let what = What::Counters(CounterOptions { names, interval: None });
    rig.start(Options { what, ..first_dispatch() });
    let runtime = rig.init();
    let (queue, module) =
        (runtime.create_queue(0).unwrap(), Matmul::load(&runtime, 0).unwrap().module);
    // The dispatch faults, and nobody tells the session. So its counters miss their deadline.
    let null_arguments = module.kernel(Matmul::KERNEL).unwrap().dispatch([16; 3], [16, 16, 1], 0);
    runtime.submit(queue, &[null_arguments]).unwrap();
    rig.session.exit(RecordingError::NoRuntime);
    runtime.destroy_queue(queue).unwrap();
    runtime.shut_down();

    let journal = rig.journal();
    assert!(journal.events().any(|event| matches!(event, Event::MemoryFault { .. })));
    let broken_rule = journal.events().find(|event| matches!(event, Event::Violation { .. }));
    assert_eq!(broken_rule, None);
}

#[test]
fn a_dispatch_runs_though_its_queue_loses_the_traced_units_after_the_launch() {
    let rig = Rig::new(1);
    rig.start(first_dispatch());
    let runtime = rig.init();
    let (queue, matmul) = (runtime.create_queue(0).unwrap(), Matmul::load(&runtime, 0).unwrap());
    // One workgroup is steered to the first unit of each engine.
    let product = matmul.launch(&runtime, queue, 16).unwrap();
    runtime.set_cu_mask(queue, &[0b1100]).unwrap();
    product.finish(&runtime).unwrap();
    assert_ne!(rig.exit().status(), Status::Complete);
}
