//! When deadlines pass and when they must not, and what happens when signals run out. The search
//! shows that every run is safe. These tests show that a wait is neither longer nor shorter than meant.

use std::num::NonZero;
use std::time::Duration;

use wavetap_core::{Event as CoreEvent, GpuId, Scope, Service};
use wavetap_schedule::{Command, Ending, Event, Launch, Route, Rule, Takes, Verdict};

use crate::rig::{OTHER, Rig, WANTED, dispatches, frames, launch, queue, request};

const ISOLATED: Verdict = Verdict { ending: Ending::Finished, is_shared: false };
const SHARED: Verdict = Verdict { ending: Ending::Finished, is_shared: true };
const INTERRUPTED: Verdict = Verdict { ending: Ending::Interrupted, is_shared: false };

fn tracing_every_dispatch() -> Rig {
    Rig::tracing(Rule { watches_all: true, ..dispatches(1..=u64::MAX) })
}

#[test]
fn a_long_kernel_that_holds_nobody_up_has_no_deadline() {
    let mut rig = tracing_every_dispatch();
    let earlier = rig.run_bystander(1);
    rig.complete(earlier);
    let window = rig.window_of(0, WANTED).unwrap();
    // This one stands behind the kernel in its own queue, and would be waiting in any case.
    rig.launch_on(0, OTHER);
    rig.arrive(window);
    rig.wait(3_600_000);
    rig.finish(window);
    assert_eq!((rig.overdue_windows(), rig.verdicts()), (0, vec![ISOLATED]));
}

#[test]
fn a_frame_that_makes_progress_is_never_overdue() {
    let mut rig = Rig::tracing(frames(0..=0));
    rig.tell(Event::FrameBoundary(rig.context));
    let members = [(); 4].map(|()| rig.window_of(0, OTHER).unwrap());
    rig.tell(Event::FrameBoundary(rig.context));
    rig.arrive(members[0]);
    for member in members {
        rig.wait(600);
        rig.complete(member.done);
        rig.wait(600);
    }
    assert_eq!((rig.overdue_windows(), rig.verdicts()), (0, vec![ISOLATED]));
}

#[test]
fn the_wait_for_bystanders_begins_with_the_turn_and_then_gets_shorter() {
    let mut rig = tracing_every_dispatch();
    for (starts_before, deadline) in [(0, 1000), (1, 125)] {
        rig.run_bystander(1);
        let window = rig.window_of(0, WANTED).unwrap();
        rig.complete(window.entry.unwrap().reached);
        // The time before the window arrived is no part of its wait.
        rig.wait(60_000);
        rig.wait(deadline - 1);
        assert_eq!(rig.starts, starts_before);
        rig.wait(1);
        assert_eq!(rig.starts, starts_before + 1);
        rig.finish(window);
    }
    assert_eq!(rig.verdicts(), [SHARED, SHARED]);
}

#[test]
fn a_bystander_that_has_missed_one_deadline_is_not_waited_for_again() {
    let mut rig = tracing_every_dispatch();
    rig.run_bystander(1);
    let first = rig.window_of(0, WANTED).unwrap();
    rig.arrive(first);
    rig.wait(1000);
    rig.finish(first);

    let second = rig.window_of(0, WANTED).unwrap();
    rig.arrive(second);
    assert_eq!(rig.starts, 2);
    rig.finish(second);
    assert_eq!(rig.verdicts(), [SHARED, SHARED]);
}

#[test]
fn an_overdue_window_is_shared_only_if_a_destroyed_queue_could_have_run_beside_it() {
    for (has_later_bystander, verdict) in [(false, ISOLATED), (true, SHARED)] {
        let mut rig = tracing_every_dispatch();
        let earlier = rig.run_bystander(1);
        rig.complete(earlier);
        let overlapping = Launch { overlaps: true, ..launch(0, WANTED) };
        let Route::Window(window) = rig.submit(overlapping).route else { panic!("no window") };
        if has_later_bystander {
            rig.launch_on(1, OTHER);
        }
        rig.arrive(window);
        rig.wait(1000);
        rig.tell(Event::QueueGone(queue(1)));
        rig.finish(window);
        assert_eq!((rig.overdue_windows(), rig.verdicts()), (1, vec![verdict]));
    }
}

#[test]
fn a_caller_that_waits_behind_an_overdue_frame_is_let_go() {
    let mut rig = Rig::tracing(frames(0..=1));
    rig.tell(Event::FrameBoundary(rig.context));
    let endless = rig.window_of(0, OTHER).unwrap();
    rig.arrive(endless);
    rig.tell(Event::FrameBoundary(rig.context));
    rig.wait(1000);

    rig.launch_on(0, OTHER);
    rig.tell(Event::FrameBoundary(rig.context));
    assert!(rig.scheduler.has_waiting_caller());
    rig.wait(125);
    assert!(!rig.scheduler.has_waiting_caller());
    assert_eq!(rig.overdue_windows(), 1);
}

#[test]
fn a_window_that_waits_for_bystanders_is_let_go_at_once_when_the_session_ends() {
    for end in [Event::GiveUp, Event::Core(CoreEvent::Shutdown)] {
        let mut rig = tracing_every_dispatch();
        rig.run_bystander(1);
        let window = rig.window_of(0, WANTED).unwrap();
        rig.arrive(window);
        rig.tell(end);
        rig.settle();
        assert_eq!((rig.starts, rig.verdicts()), (0, vec![INTERRUPTED]));
        assert!(rig.obeyed.contains(&Command::Open(window.entry.unwrap().open)));
    }
}

#[test]
fn without_signals_a_wanted_dispatch_passes_and_is_reported() {
    let mut rig = Rig::tracing(dispatches(1..=1));
    let routed = rig.submit(Launch { lacks_signals: true, ..launch(0, WANTED) });
    assert_eq!(routed.route, Route::Unrecorded(rig.context));
    assert!(!rig.scheduler.is_busy());
}

#[test]
fn a_frame_that_a_dispatch_could_not_join_is_not_whole() {
    let mut rig = Rig::tracing(frames(0..=0));
    rig.tell(Event::FrameBoundary(rig.context));
    let member = rig.window_of(0, OTHER).unwrap();
    assert_eq!(rig.submit(Launch { lacks_signals: true, ..launch(0, OTHER) }).route, Route::Pass);
    rig.tell(Event::FrameBoundary(rig.context));
    rig.arrive(member);
    rig.finish(member);
    assert_eq!(rig.verdicts(), [INTERRUPTED]);
}

#[test]
fn the_scheduler_is_busy_while_it_has_a_command_or_a_window() {
    let mut rig = tracing_every_dispatch();
    assert!(!rig.scheduler.is_busy() && !rig.observe(Duration::ZERO));
    rig.run_bystander(1);
    assert!(rig.scheduler.is_busy(), "the new hold signal has to be opened");
    rig.settle();
    assert!(!rig.scheduler.is_busy());
    rig.launch(WANTED);
    rig.settle();
    assert!(rig.scheduler.is_busy());
}

#[test]
fn destroying_a_context_forgets_only_its_own_selection() {
    let mut rig = tracing_every_dispatch();
    let sampling = request(Service::Sampling, Scope::Device);
    let other = rig.scheduler.create_context(sampling, Rule::default()).unwrap();
    rig.tell(Event::Core(CoreEvent::Destroy(other)));
    assert!(rig.scheduler.selector(other).is_none() && rig.is_selected(WANTED));
}

#[test]
fn a_queue_keeps_its_number_and_its_gpu() {
    assert_eq!((queue(3).serial(), queue(3).gpu().0), (3, 2));
}

#[test]
fn the_end_of_the_program_completes_consecutive_dispatches_but_not_a_frame() {
    let three = Takes::Dispatches(NonZero::new(3).unwrap());
    for (rule, verdicts) in
        [(Rule { takes: three, ..dispatches(1..=1) }, vec![ISOLATED]), (frames(0..=0), vec![])]
    {
        let is_frame = rule.takes == Takes::Frames;
        let mut rig = Rig::tracing(rule);
        rig.tell(Event::FrameBoundary(rig.context));
        let member = rig.window_of(0, if is_frame { OTHER } else { WANTED }).unwrap();
        rig.tell(Event::Finishing);
        rig.arrive(member);
        rig.finish(member);
        assert_eq!(rig.verdicts(), verdicts);
    }
}

#[test]
fn a_window_gives_its_signals_back_after_a_shutdown_unless_its_hardware_was_given_up() {
    for is_faulted in [false, true] {
        let mut rig = Rig::new(request(Service::Counters, Scope::Dispatch), dispatches(1..=1));
        let window = rig.window_of(0, WANTED).unwrap();
        rig.arrive(window);
        if is_faulted {
            rig.tell(Event::Core(CoreEvent::GpuFaulted(GpuId(0))));
        }
        rig.tell(Event::Core(CoreEvent::Shutdown));
        rig.settle();
        rig.tell(Event::QueueGone(queue(0)));
        rig.settle();
        let gives_back = |command: &Command| match command {
            Command::Recycle(signals) => signals.contains(&window.done),
            _ => false,
        };
        assert_eq!(rig.obeyed.iter().any(gives_back), !is_faulted);
    }
}

#[test]
fn a_queue_is_known_until_it_is_destroyed() {
    let mut rig = tracing_every_dispatch();
    rig.tell(Event::QueueGone(queue(1)));
    assert!(rig.scheduler.queues().eq([0, 2, 3].map(queue)));
    assert!(rig.scheduler.has_queue(queue(0)) && !rig.scheduler.has_queue(queue(1)));
}
