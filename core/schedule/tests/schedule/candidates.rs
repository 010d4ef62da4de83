//! How a context that wants the hottest kernel gets its windows, and what becomes of them.

use std::num::NonZero;
use std::time::Duration;

use wavetap_core::{Event as CoreEvent, GpuId, GpuSet, Request, Scope, Service};
use wavetap_schedule::{
    Command, Event, KernelNumber, KernelSerial, Launch, Measured, Membership, Route, Rule, Signal,
    Untraced,
};

use crate::rig::{OTHER, Rig, WANTED, dispatches, launch, queue, request};

fn the_hottest_kernel() -> Rule {
    Rule { hottest: NonZero::new(1), numbers: Vec::new(), ..dispatches(1..=1) }
}

fn tell_time(rig: &mut Rig, kernel: KernelSerial) {
    let time = Measured { kernel, number: KernelNumber(kernel.0), ns: 100, is_disturbed: false };
    rig.tell(Event::Timed(vec![time]));
}

/// Runs one dispatch that gets no window, from its launch to the reading of its time.
fn run_untraced(rig: &mut Rig, kernel: KernelSerial) {
    let routed = rig.launch(kernel);
    assert_eq!(routed.route, Route::Pass);
    rig.complete(routed.stand_in.expect("every dispatch is timed").signal);
    rig.settle();
    tell_time(rig, kernel);
}

/// Gives the window and the stand-in of the wanted kernel's next dispatch.
fn launch_candidate(rig: &mut Rig) -> (Membership, Signal) {
    let routed = rig.launch(WANTED);
    let Route::Window(window) = routed.route else { panic!("it is no candidate: {routed:?}") };
    (window, routed.stand_in.expect("every dispatch is timed").signal)
}

fn untraced(rig: &Rig) -> Vec<Untraced> {
    rig.scheduler.hottest(rig.context).expect("the context has a ranking").untraced()
}

#[test]
fn a_kernel_is_traced_once_and_warm_and_its_spare_candidate_is_skipped() {
    let mut rig = Rig::tracing(the_hottest_kernel());
    run_untraced(&mut rig, WANTED);
    assert_eq!(untraced(&rig), [Untraced { number: KernelNumber(WANTED.0), dispatches: 1 }]);

    let [(traced, _), (spare, _)] = [(); 2].map(|()| launch_candidate(&mut rig));
    for window in [traced, spare] {
        rig.arrive(window);
        rig.finish(window);
    }
    assert_eq!((rig.starts, rig.verdicts().len(), untraced(&rig)), (1, 1, vec![]));
    assert!(rig.obeyed.contains(&Command::Skip(spare.window)));
    assert!(!rig.is_selected(WANTED));
}

#[test]
fn a_candidate_is_judged_only_after_the_time_of_the_dispatch_before_it_was_asked_for() {
    let mut rig = Rig::tracing(the_hottest_kernel());
    let before = rig.launch(WANTED).stand_in.unwrap().signal;
    let (candidate, _) = launch_candidate(&mut rig);
    rig.settle();

    rig.complete(before);
    rig.complete(candidate.entry.unwrap().reached);
    rig.observe(Duration::ZERO);
    tell_time(&mut rig, WANTED);
    rig.settle();
    assert_eq!(rig.starts, 1);
}

#[test]
fn a_candidate_that_is_skipped_does_not_disturb_its_time() {
    let mut rig = Rig::tracing(the_hottest_kernel());
    rig.launch(WANTED);
    // The kernel has no time yet, so this candidate cannot be accepted.
    let (candidate, stand_in) = launch_candidate(&mut rig);
    rig.arrive(candidate);
    rig.finish(candidate);
    assert_eq!((rig.starts, rig.verdicts()), (0, vec![]));

    rig.finish_all_watched();
    assert_eq!(rig.times_read().last(), Some(&(stand_in, false)));
}

#[test]
fn a_candidate_that_loses_its_queue_is_owed_no_answer() {
    let mut rig = Rig::tracing(the_hottest_kernel());
    run_untraced(&mut rig, WANTED);
    let (candidate, _) = launch_candidate(&mut rig);
    rig.tell(Event::QueueGone(queue(0)));
    rig.settle();
    assert!(rig.verdicts().is_empty() && rig.obeyed.contains(&Command::Skip(candidate.window)));
}

#[test]
fn every_kernel_is_timed_but_only_those_asked_for_are_ranked() {
    let mut rig = Rig::tracing(the_hottest_kernel());
    assert!(rig.scheduler.is_taking_times());
    for _ in 0..3 {
        run_untraced(&mut rig, OTHER);
    }
    assert_eq!(untraced(&rig), []);
}

#[test]
fn only_the_gpus_that_were_asked_for_are_watched_and_timed() {
    let first_gpu =
        Request { gpus: GpuSet::only(GpuId(0)), ..request(Service::Trace, Scope::Dispatch) };
    let mut rig = Rig::new(first_gpu, the_hottest_kernel());
    assert_eq!(rig.watched_gpus(), [0]);
    assert_eq!(rig.launch_on(2, WANTED).stand_in, None);
}

#[test]
fn dispatches_outside_the_range_are_neither_ranked_nor_candidates() {
    let mut rig = Rig::tracing(Rule { has_range: true, ..the_hottest_kernel() });
    run_untraced(&mut rig, WANTED);
    assert_eq!(untraced(&rig), []);

    rig.tell(Event::RangeEntered(rig.context));
    run_untraced(&mut rig, WANTED);
    rig.tell(Event::RangeLeft(rig.context));
    assert!(!rig.is_selected(WANTED));
    rig.tell(Event::RangeEntered(rig.context));
    assert!(rig.is_selected(WANTED));
}

#[test]
fn without_signals_a_candidate_passes_and_only_its_time_is_missed() {
    let mut rig = Rig::tracing(the_hottest_kernel());
    run_untraced(&mut rig, WANTED);
    let routed = rig.submit(Launch { lacks_signals: true, ..launch(0, WANTED) });
    assert_eq!((routed.route, routed.stand_in, routed.misses_time), (Route::Pass, None, true));
    assert!(!rig.launch(WANTED).misses_time);
}

#[test]
fn a_context_that_is_destroyed_has_no_ranking() {
    let mut rig = Rig::tracing(the_hottest_kernel());
    rig.tell(Event::Core(CoreEvent::Stop(rig.context)));
    rig.tell(Event::Core(CoreEvent::Destroy(rig.context)));
    assert!(rig.scheduler.hottest(rig.context).is_none());
}
