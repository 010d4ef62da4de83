//! Thread traces, where the real runtime is too slow or too opaque to set the scene.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wavetap_capture::{Run, Shortfall, Status};
use wavetap_hw::Target;
use wavetap_session::{Deadlines, Options, Output, Session, TraceOptions, What, When};
use wavetap_sim::{Config, Hardware, Matmul, Runtime};

use crate::{Rig, every_dispatch, multiply, reasons};

#[test]
fn f13_a_full_buffer_is_retried_with_a_larger_one() {
    let rig = Rig::new(Config::default(), 1);
    let trace = TraceOptions { first_slice: Some(128 << 10), ..TraceOptions::default() };
    let context =
        rig.session.create_context(Options { when: every_dispatch(), trace, ..Options::default() });
    rig.session.start(context.unwrap()).unwrap();
    let runtime = Runtime::init(&rig.session, &rig.hardware);
    multiply(&runtime, 0, &[128; 3]);

    let (capture, journal) = rig.end(&runtime);
    let [first, retry] = &capture.traces[..] else { panic!("{:?}", capture.traces) };
    assert!(matches!(first.shortfalls[..], [Shortfall::BufferFull { engine: 0, .. }]));
    assert_eq!(
        (retry.supersedes, retry.dispatch, capture.status()),
        (Some(first.id), Some(2), Status::Complete)
    );
    assert_eq!(journal.trace_starts(0), 2);
}

#[test]
fn f03_each_of_our_allocations_can_fail_in_turn() {
    for when in [When::Always, every_dispatch()] {
        let mut explained = 0;
        for nth in 1..40 {
            let rig = Rig::with_faults(&format!("allocation={nth}"), 1);
            let runtime = rig.begin(What::Trace, when.clone());
            let program = || Matmul::load(&runtime, 0)?.run(&runtime, runtime.create_queue(0)?, 32);
            match program() {
                Ok(()) => {}
                // The allocation was the program's own.
                Err(wavetap_sim::Error::Machine(_)) => continue,
                Err(error) => panic!("allocation {nth}: {error}"),
            }
            let (capture, _) = rig.end(&runtime);
            let reasons = reasons(&capture);
            assert!(
                reasons.iter().all(|reason| reason.contains("cannot allocate")),
                "{nth}: {reasons:?}"
            );
            assert_eq!(reasons.is_empty(), capture.status() == Status::Complete);
            explained += reasons.len().min(1);
        }
        assert!(explained >= 6, "only {explained} failures were ours");
    }
}

#[test]
fn f10_many_cycles_hold_no_more_than_one() {
    let rig = Rig::new(Config::default(), 2);
    let runtime = Runtime::init(&rig.session, &rig.hardware);
    let cycle = |when: When| {
        let context = rig.create(What::Trace, when);
        rig.session.start(context).unwrap();
        multiply(&runtime, 0, &[32, 16]);
        rig.session.destroy(context).unwrap();
        rig.hardware.with(|machine| machine.live_allocations())
    };
    let held: Vec<_> = (0..20).map(|_| [cycle(When::Always), cycle(every_dispatch())]).collect();
    assert_eq!(held[19], held[1]);
    rig.end(&runtime);
    assert_eq!(rig.hardware.with(|machine| machine.live_allocations()), 0);
}

#[test]
fn a_panic_of_ours_does_not_leave_the_program_held() {
    /// Panics when it is first given a trace.
    #[derive(Default)]
    struct Treacherous(AtomicBool);
    impl Output for Treacherous {
        fn write(&self, bytes: &[u8]) -> io::Result<()> {
            let is_trace = bytes.windows(4).any(|kind| kind == b"TRCE");
            assert!(!is_trace || self.0.swap(true, Relaxed), "planted");
            Ok(())
        }
        fn warn(&self, _: &str) {}
    }
    let output = Arc::new(Treacherous::default());
    let session = Arc::new(Session::new(Run::default(), output.clone(), Deadlines::default()));
    session
        .start(
            session
                .create_context(Options { when: every_dispatch(), ..Options::default() })
                .unwrap(),
        )
        .unwrap();
    multiply(&Runtime::init(&session, &Hardware::new(&Config::default(), 1)), 0, &[32, 32]);
    assert!(output.0.load(Relaxed));
}

#[test]
fn every_target_is_started_and_stopped_within_the_rules() {
    for target in Target::ALL {
        let rig = Rig::new(Config { target, full_size: true, ..Config::default() }, 1);
        let runtime = rig.begin(What::Trace, When::Always);
        let (matmul, queue) =
            (Matmul::load(&runtime, 0).unwrap(), runtime.create_queue(0).unwrap());
        let executes = [Target::GFX942, Target::GFX950].contains(&target);
        if executes {
            matmul.run(&runtime, queue, 128).unwrap();
        }
        let (capture, journal) = rig.end(&runtime);
        assert_eq!((journal.trace_starts(0), journal.trace_stops(0)), (1, 1), "{target}");
        let expected = if executes { Status::Complete } else { Status::Empty };
        assert_eq!(capture.status(), expected, "{target}: {:?}", reasons(&capture));
    }
}

#[test]
fn f18_a_default_buffer_shrinks_to_fit() {
    let rig = Rig::with_faults("allocation-over=10000000", 1);
    let runtime = rig.begin(What::Trace, every_dispatch());
    multiply(&runtime, 0, &[32]);
    let (capture, _) = rig.end(&runtime);
    assert_eq!(capture.status(), Status::Complete);
    assert!((5_000_000..10_000_000).contains(&capture.traces[0].settings.buffer_bytes));
}
