//! Which times are read, and which of them count as disturbed by a window.

use std::time::Duration;

use wavetap_core::{Event as CoreEvent, Scope, Service};
use wavetap_schedule::{Command, Event, Launch, Need, Route, Rule, Signal};

use crate::rig::{OTHER, Rig, WANTED, dispatches, launch, queue, request};

fn timing() -> Rig {
    Rig::new(request(Service::Times, Scope::Dispatch), dispatches(1..=u64::MAX))
}

/// A second context traces the second dispatch of the wanted kernel.
fn timing_and_tracing() -> Rig {
    let mut rig = timing();
    let tracing = request(Service::Trace, Scope::Dispatch);
    let context = rig.scheduler.create_context(tracing, dispatches(2..=2)).unwrap();
    rig.tell(Event::Core(CoreEvent::Start(context)));
    rig.settle();
    rig
}

fn launch_timed(rig: &mut Rig, launch: Launch) -> Signal {
    rig.submit(launch).stand_in.expect("the dispatch is timed").signal
}

#[test]
fn only_dispatches_that_run_during_a_turn_are_disturbed() {
    let mut rig = timing_and_tracing();
    let before = launch_timed(&mut rig, launch(0, WANTED));
    rig.settle();
    rig.complete(before);
    rig.settle();

    let window = rig.window_of(0, WANTED).unwrap();
    let on_another_gpu = launch_timed(&mut rig, launch(2, WANTED));
    rig.arrive(window);
    rig.finish(window);
    rig.complete(on_another_gpu);
    rig.settle();

    let after = launch_timed(&mut rig, launch(1, WANTED));
    rig.settle();
    rig.complete(after);
    rig.settle();
    assert_eq!(rig.times_read(), [(before, false), (on_another_gpu, true), (after, false)]);
}

#[test]
fn a_kernel_that_nobody_wants_is_not_timed() {
    let mut rig = timing();
    assert!(rig.scheduler.may_take_times() && rig.scheduler.is_taking_times());
    assert_eq!(rig.launch(OTHER).stand_in, None);
    assert!(!rig.scheduler.awaits_times());

    let tracing = Rig::tracing(dispatches(1..=1));
    assert!(!tracing.scheduler.may_take_times() && !tracing.scheduler.is_taking_times());
}

#[test]
fn a_long_backlog_is_read_in_parts_and_in_order() {
    let mut rig = timing();
    let stand_ins: Vec<_> = (0..200).map(|_| launch_timed(&mut rig, launch(0, WANTED))).collect();
    assert!(rig.scheduler.awaits_times() && rig.scheduler.has_unfinished_on(queue(0)));
    assert!(!rig.scheduler.has_unfinished_on(queue(1)));
    assert!(!rig.scheduler.is_behind_with_times());

    let watched = rig.scheduler.watched_signals();
    assert_eq!(watched, Vec::from_iter(stand_ins[..64].iter().rev().copied()));
    watched.into_iter().for_each(|signal| rig.complete(signal));
    rig.observe(Duration::ZERO);
    assert!(rig.scheduler.is_behind_with_times());

    stand_ins[64..].iter().for_each(|&signal| rig.complete(signal));
    rig.settle();
    assert_eq!(rig.times_read(), Vec::from_iter(stand_ins.iter().map(|&it| (it, false))));
    assert!(!rig.scheduler.awaits_times() && !rig.scheduler.has_unfinished_on(queue(0)));
}

#[test]
fn dispatches_that_overlap_are_all_watched() {
    let mut rig = timing();
    for _ in 0..100 {
        launch_timed(&mut rig, Launch { overlaps: true, ..launch(0, WANTED) });
    }
    assert_eq!(rig.scheduler.watched_signals().len(), 100);
}

#[test]
fn the_times_of_a_destroyed_queue_are_given_up() {
    let mut rig = timing();
    let stand_in = launch_timed(&mut rig, launch(0, WANTED));
    rig.tell(Event::QueueGone(queue(0)));
    let commands = rig.commands();
    let is_given_up =
        |command: &Command| matches!(command, Command::AbandonTimes(it) if *it == [stand_in]);
    assert!(commands.iter().any(is_given_up), "{commands:?}");
    assert!(!rig.scheduler.awaits_times());
}

#[test]
fn a_packet_needs_a_stand_in_only_behind_a_signal_that_is_owed() {
    let [first, second, third] = [1001, 1002, 1003].map(Signal);
    let mut rig = timing();
    let with_signal = |signal, kernel| Launch { signal: Some(signal), ..launch(0, kernel) };
    assert_eq!(rig.submit(with_signal(first, OTHER)).stand_in, None);
    assert_eq!(rig.scheduler.launch_other_packet(queue(0), first, false), Ok(None));

    launch_timed(&mut rig, with_signal(first, WANTED));
    assert!(rig.scheduler.owes_timed_signals());
    assert_eq!(rig.launch(OTHER).stand_in, None, "it has no signal that could come too early");
    assert!(rig.submit(with_signal(second, OTHER)).stand_in.is_some_and(|it| !it.is_timed));
    assert_eq!(rig.scheduler.launch_other_packet(queue(1), third, false), Ok(None));
    assert_eq!(rig.scheduler.launch_other_packet(queue(0), third, false), Err(Need::Signals(1)));
}

#[test]
fn a_dispatch_that_is_sure_to_be_traced_is_disturbed_even_if_its_end_is_seen_late() {
    let mut rig = timing_and_tracing();
    rig.launch(WANTED);
    let routed = rig.launch(WANTED);
    let Route::Window(window) = routed.route else { panic!("the dispatch is not traced") };
    // The first dispatch has not been seen to end, so the second is not looked at during its turn.
    rig.arrive(window);
    rig.finish(window);
    rig.finish_all_watched();
    assert_eq!(rig.times_read().last(), Some(&(routed.stand_in.unwrap().signal, true)));
}

#[test]
fn a_gpu_is_watched_only_while_it_is_owed_a_signal() {
    let mut rig = timing();
    launch_timed(&mut rig, launch(2, WANTED));
    let stand_in =
        launch_timed(&mut rig, Launch { signal: Some(Signal(1001)), ..launch(0, WANTED) });
    assert!(rig.scheduler.is_busy());
    assert_eq!(rig.watched_gpus(), [0]);

    rig.complete(stand_in);
    rig.settle();
    assert!(rig.obeyed.contains(&Command::Deliver { ours: stand_in, programs: Signal(1001) }));
    assert_eq!(rig.watched_gpus(), []);
}

#[test]
fn timing_every_kernel_watches_every_gpu() {
    let rig = Rig::new(request(Service::Times, Scope::Dispatch), Rule::default());
    assert_eq!(rig.watched_gpus(), [0, 1, 2]);
    let rig = Rig::new(request(Service::Trace, Scope::Device), Rule::default());
    assert_eq!(rig.watched_gpus(), []);
}

#[test]
fn times_that_nothing_waits_for_keep_the_scheduler_busy_only_at_the_end() {
    let mut rig = timing();
    launch_timed(&mut rig, launch(0, WANTED));
    assert!(!rig.scheduler.is_busy());
    rig.tell(Event::Finishing);
    assert!(rig.scheduler.is_busy());
}
