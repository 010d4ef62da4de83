//! Frames, retries and the runtime's end race the program's launches.

use wavetap_capture::Status;
use wavetap_hw::aql::{BARRIER, Packet};
use wavetap_rig::{PlantedFault, Rig, first_dispatch};
use wavetap_session::{Annotation, Deadlines, Frames, Options, SampleOptions, What, When};

use crate::explore::{Program, beside, explore, judge, spawn};

#[test]
fn a_dispatch_that_races_a_frames_end_is_wholly_in_the_frame_or_wholly_outside() {
    explore(2, || {
        let rig = Rig::new(1);
        let frames = Frames { numbers: vec![0..=0], ..Frames::default() };
        rig.start(Options { when: When::Frames(frames), ..Options::default() });
        let program = Program::new(&rig);
        let queue = program.runtime.create_queue(0).unwrap();
        rig.session.annotate(Annotation::Frame);
        program.launch(queue);
        let other = program.clone();
        let other = spawn(move || other.run_once());
        let began = rig.hardware.now();
        rig.session.annotate(Annotation::Frame);
        // The other thread may have been stopped halfway through a launch of this frame.
        let is_overdue = rig.hardware.now() - began >= Deadlines::default().isolation;
        let is_stored = !rig.capture().traces.is_empty();
        assert!(is_stored || is_overdue, "the frame's end returned before the frame was stored");
        other.join().unwrap();

        program.runtime.destroy_queue(queue).unwrap();
        program.runtime.shut_down();
        let capture = judge(&rig, 2);
        assert_eq!((capture.status(), rig.ledger.held()), (Status::Complete, 0));
        assert!(capture.traces.len() == 1 && capture.dispatches.contains_key(&1));
        assert!(is_overdue || capture.traces[0].shortfalls.is_empty());
    });
}

#[test]
fn a_launch_that_races_the_answer_which_calls_for_a_retry_is_that_retry() {
    explore(2, || {
        let rig = Rig::new(1);
        // One workgroup does not reach an engine's second unit, so every engine is tried next.
        let mut options = first_dispatch();
        options.trace.target_cu = Some(1);
        rig.start(options);
        let program = Program::new(&rig);
        let queue = program.runtime.create_queue(0).unwrap();
        let first = program.launch_one_workgroup(queue);
        let other = program.clone();
        let worker = spawn(move || other.runtime.wait(first).unwrap());
        let second = program.launch_one_workgroup(queue);
        worker.join().unwrap();
        program.runtime.wait(second).unwrap();

        program.runtime.destroy_queue(queue).unwrap();
        program.runtime.shut_down();
        let capture = judge(&rig, 2);
        let replaced: Vec<_> = capture.traces.iter().map(|trace| trace.supersedes).collect();
        assert_eq!((replaced, rig.ledger.held()), (vec![None, Some(1)], 0));
    });
}

fn launch_during_shutdown(planted: Option<PlantedFault>) {
    let rig = Rig::new(1);
    if let Some(fault) = planted {
        rig.session.plant(fault);
    }
    rig.start(first_dispatch());
    let program = Program::new(&rig);
    let queue = program.runtime.create_queue(0).unwrap();
    let other = program.clone();
    let shutdown = spawn(move || {
        let began = other.runtime.hardware().now();
        other.runtime.shut_down();
        other.runtime.hardware().now() - began
    });
    let done = program.launch(queue);
    // This wait gives up if the other thread has been stopped halfway through the shutdown.
    let has_ended = program.runtime.wait(done).is_ok();
    let was_stored = !rig.output.bytes().is_empty() && !rig.capture().traces.is_empty();
    // A launch that is stopped for longer than the grace finds no runtime to deliver its signal.
    let is_overdue = shutdown.join().unwrap() >= Deadlines::default().grace;
    assert!(program.runtime.wait(done).is_ok() || is_overdue, "the signal was never delivered");

    let is_stored = !judge(&rig, 1).traces.is_empty();
    assert!(!has_ended || was_stored == is_stored, "the program saw the end before the answer");
}

#[test]
fn a_dispatch_that_is_launched_during_shutdown_ends() {
    explore(2, || launch_during_shutdown(None));
}

#[test]
#[should_panic(expected = "the program saw the end before the answer")]
fn loom_catches_a_signal_that_the_scheduler_delivers_early() {
    explore(2, || launch_during_shutdown(Some(PlantedFault::EarlyDelivery)));
}

#[test]
fn a_trace_with_counters_that_races_the_end_of_a_sampler_never_runs_beside_it() {
    explore(2, || {
        let rig = Rig::new(1);
        let program = Program::new(&rig);
        let what = What::Samples(SampleOptions::default());
        let sampling = rig.start(Options { what, ..Options::default() });
        let what = What::CountedTrace(vec!["SQ_WAVES".to_owned()]);
        let tracing = rig.session.create_context(Options { what, ..first_dispatch() }).unwrap();
        let client = beside(&rig, move |rig| rig.session.stop(sampling).unwrap());
        let is_accepted = rig.session.start(tracing).is_ok();
        program.run_once();
        client.join().unwrap();

        program.runtime.shut_down();
        assert_eq!(judge(&rig, 1).traces.len(), usize::from(is_accepted));
    });
}

#[test]
fn a_packet_that_races_the_delivery_of_a_timed_signal_never_ends_before_it() {
    explore(2, || {
        let rig = Rig::new(1);
        rig.start(Options { what: What::Times, ..Options::default() });
        let program = Program::new(&rig);
        let queue = program.runtime.create_queue(0).unwrap();
        let first = program.launch(queue);
        while rig.hardware.step() {}
        let worker = beside(&rig, |rig| rig.session.pump());
        let second = program.submit(queue, Packet::barrier(0).with_header_bits(BARRIER));
        while rig.hardware.step() {}
        let [second_value, first_value] =
            rig.hardware.with(|machine| [second, first].map(|it| machine.signal(it).unwrap()));
        assert!(first_value <= second_value, "the barrier was seen to end before the kernel");
        worker.join().unwrap();

        program.runtime.wait(second).unwrap();
        program.runtime.destroy_queue(queue).unwrap();
        program.runtime.shut_down();
        let capture = judge(&rig, 1);
        let timed: usize = capture.times.iter().map(|batch| batch.dispatches.len()).sum();
        assert_eq!((timed, capture.status(), rig.ledger.held()), (1, Status::Complete, 0));
    });
}
