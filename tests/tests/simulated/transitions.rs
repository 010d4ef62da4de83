//! Lives of a process, each as `report --view transitions` prints its capture.

use insta::assert_snapshot;
use wavetap_capture::{RecordingError, Shortfall, Status, Writer};
use wavetap_rig::{Call, Rig, first_dispatch};
use wavetap_session::{CounterOptions, GpuId, Options, SampleOptions, What, registration};
use wavetap_sim::{Matmul, Runtime};
use wavetap_sim_gpu::Event;
use wavetap_testkit::run;

use crate::wavetap;

fn multiply(runtime: &Runtime) {
    let queue = runtime.create_queue(0).unwrap();
    Matmul::load(runtime, 0).unwrap().run(runtime, queue, 32).unwrap();
    runtime.destroy_queue(queue).unwrap();
}

/// Ends the process, asks the GPU how often its trace started and stopped, and gives the log.
#[track_caller]
fn log(rig: &Rig, starts_and_stops: (usize, usize), status: Status) -> String {
    assert_eq!(rig.exit().status(), status);
    let journal = rig.hardware.with(|machine| machine.audit().clone());
    assert_eq!((journal.trace_starts(0), journal.trace_stops(0)), starts_and_stops);
    assert_eq!(journal.violations(), []);
    print(&rig.output.bytes(), status)
}

fn print(capture: &[u8], status: Status) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, capture).unwrap();
    let report = run(wavetap().args(["report", "--view", "transitions"]).arg(file.path()));
    report.expect(if status == Status::Complete { 0 } else { 3 }).stdout
}

#[test]
fn normal_start() {
    let rig = Rig::new(1);
    let runtime = rig.init();
    let context = rig.start(first_dispatch());
    multiply(&runtime);
    rig.session.stop(context).unwrap();
    runtime.shut_down();
    assert_snapshot!(log(&rig, (1, 1), Status::Complete));
}

#[test]
fn start_before_init() {
    let rig = Rig::new(1);
    let context = rig.start(Options::default());
    assert!(!rig.journal().programmed(0));
    multiply(&rig.init());
    rig.session.stop(context).unwrap();
    assert_snapshot!(log(&rig, (1, 1), Status::Complete));
}

#[test]
fn start_and_stop_before_init() {
    let rig = Rig::new(1);
    rig.session.stop(rig.start(Options::default())).unwrap();
    multiply(&rig.init());
    assert_snapshot!(log(&rig, (0, 0), Status::Empty));
    assert!(!rig.journal().programmed(0));
}

#[test]
fn failed_init() {
    let rig = Rig::new(1);
    rig.start(Options::default());
    rig.ledger.fail(Call::Interpose, 0);
    multiply(&rig.init());
    assert_snapshot!(log(&rig, (0, 0), Status::Empty));
    let reason = &rig.capture().recorded_shortfalls()[0];
    assert!(matches!(reason, Shortfall::Recorder(RecordingError::SetupFailed { .. })), "{reason}");
}

#[test]
fn second_init() {
    let rig = Rig::new(1);
    rig.start(Options::default());
    for _ in 0..2 {
        let runtime = rig.init();
        multiply(&runtime);
        runtime.shut_down();
    }
    assert_snapshot!(log(&rig, (2, 2), Status::Complete));
}

/// A child writes no capture, so its log is put into one here.
#[test]
fn fork() {
    let rig = Rig::new(1);
    let context = rig.start(Options::default());
    rig.init();
    let parents = (rig.output.bytes(), rig.journal());
    rig.session.forked();
    assert!(rig.session.stop(context).is_err());
    rig.session.exit(RecordingError::NoRuntime);
    assert_eq!(rig.session.registration(), registration::State::ForkedChild);
    assert!(parents == (rig.output.bytes(), rig.journal()));

    let mut writer = Writer::new(Vec::new(), &Default::default()).unwrap();
    writer.transitions(&rig.session.transitions(), 0).unwrap();
    assert_snapshot!(print(&writer.finish().unwrap(), Status::Empty));
}

#[test]
fn shutdown_while_active() {
    let rig = Rig::new(1);
    let runtime = rig.init();
    rig.start(Options::default());
    multiply(&runtime);
    runtime.shut_down();
    assert_snapshot!(log(&rig, (1, 1), Status::Complete));
}

#[test]
fn fault_during_a_trace() {
    let rig = Rig::new(1);
    let runtime = rig.init();
    rig.start(first_dispatch());
    let (queue, module) =
        (runtime.create_queue(0).unwrap(), Matmul::load(&runtime, 0).unwrap().module);
    let null_arguments = module.kernel(Matmul::KERNEL).unwrap().dispatch([16; 3], [16, 16, 1], 0);
    runtime.submit(queue, &[null_arguments]).unwrap();
    let faulted = || rig.journal().events().any(|event| matches!(event, Event::MemoryFault { .. }));
    for _ in (0..100).take_while(|_| !faulted()) {
        rig.session.pump();
        rig.hardware.step();
    }
    assert!(faulted());
    rig.session.gpu_faulted(GpuId(0));
    assert_snapshot!(log(&rig, (1, 0), Status::Invalid));
}

#[test]
fn sampling_started_before_init() {
    let rig = Rig::new(1);
    let what = What::Samples(SampleOptions { interval: Some(1), ..SampleOptions::default() });
    rig.start(Options { what, ..Options::default() });
    assert!(!rig.journal().programmed(0));
    multiply(&rig.init());
    assert_snapshot!(log(&rig, (0, 0), Status::Complete));
}

#[test]
fn counters_started_before_init() {
    let rig = Rig::new(1);
    let what = What::Counters(CounterOptions { names: vec!["SQ_WAVES".into()], interval: None });
    rig.start(Options { what, ..first_dispatch() });
    assert!(!rig.journal().programmed(0));
    multiply(&rig.init());
    assert_snapshot!(log(&rig, (0, 0), Status::Complete));
}
