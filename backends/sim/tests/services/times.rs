//! The times of dispatches.

use wavetap_capture::{Capture, DispatchTime, Status};
use wavetap_session::{Annotation, Selection, What, When};
use wavetap_sim::Config;

use crate::{Rig, multiply};

fn times(capture: &Capture) -> Vec<DispatchTime> {
    capture.times.iter().flat_map(|batch| batch.dispatches.clone()).collect()
}

#[test]
fn a_larger_product_takes_longer_and_each_lies_inside_its_range() {
    let rig = Rig::new(Config::default(), 2);
    let runtime = rig.begin(What::Times, When::Always);
    rig.session.annotate(Annotation::RangeBegin("products"));
    multiply(&runtime, 0, &[16, 48]);
    multiply(&runtime, 1, &[16]);
    rig.session.annotate(Annotation::RangeEnd("products"));
    let (capture, _) = rig.end(&runtime);

    let mut times = times(&capture);
    times.sort_by_key(|time| time.id);
    assert_eq!(Vec::from_iter(times.iter().map(|it| (it.id, it.gpu))), [(1, 0), (2, 0), (3, 1)]);
    assert!(times[1].duration_ns() > times[0].duration_ns());
    let range = capture.times.iter().flat_map(|batch| &batch.ranges).next().unwrap();
    assert!(times.iter().all(|it| range.start_ns <= it.start_ns && it.end_ns <= range.end_ns));
    // The two loads have the same code.
    assert_eq!((capture.timed_kernels.len(), capture.status()), (1, Status::Complete));
}

#[test]
fn started_ranges_of_one_name_keep_their_own_ends() {
    let rig = Rig::new(Config::default(), 1);
    let runtime = rig.begin(What::Times, When::Always);
    for (annotation, number) in [
        (Annotation::RangeBegin("request"), 1),
        (Annotation::RangeBegin("request"), 2),
        (Annotation::RangeEnd("request"), 1),
        (Annotation::RangeEnd("request"), 2),
    ] {
        rig.session.annotate_numbered(annotation, number);
        rig.hardware.step();
    }
    let (capture, _) = rig.end(&runtime);
    let ranges = Vec::from_iter(capture.times.iter().flat_map(|batch| &batch.ranges));
    let [first, second] = ranges[..] else { panic!("{ranges:?}") };
    assert!(first.start_ns < second.start_ns && first.end_ns < second.end_ns, "{ranges:?}");
}

#[test]
fn a_hot_kernel_whose_trace_overflows_is_retried_and_that_trace_is_replaced() {
    let rig = Rig::new(Config::default(), 1);
    let when = When::Dispatches(Selection { hottest: 1.try_into().ok(), ..Selection::default() });
    let mut options = wavetap_session::Options { when, ..Default::default() };
    options.trace.first_slice = Some(128 << 10);
    rig.session.start(rig.session.create_context(options).unwrap()).unwrap();
    let runtime = wavetap_sim::Runtime::init(&rig.session, &rig.hardware);
    multiply(&runtime, 0, &[128; 3]);
    let (capture, _) = rig.end(&runtime);
    let traces = capture.traces.iter().map(|trace| (trace.dispatch, trace.supersedes));
    assert_eq!(Vec::from_iter(traces), [(Some(2), None), (Some(3), Some(1))]);
    assert_eq!(
        Vec::from_iter(times(&capture).iter().map(|it| it.is_disturbed)),
        [false, true, true]
    );
}
