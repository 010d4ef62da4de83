//! What the search does not look at: ranges, triggers, grants, several GPUs, and the questions that
//! the session asks.

use std::ops::RangeInclusive;

use wavetap_core::{Event as CoreEvent, GpuId, GpuSet, Request, Scope, Service};
use wavetap_schedule::{ANY_NUMBER, Command, Event, Route, Routed, Rule};

use crate::rig::{OTHER, Rig, WANTED, dispatches, frames, queue, request};

#[test]
fn dispatches_that_pass_unseen_are_counted_and_the_last_64_are_watched() {
    let mut rig = Rig::tracing(dispatches(100..=100));
    assert_eq!(rig.launch(OTHER), Routed { may_pass: ANY_NUMBER, ..Routed::PASS });
    assert_eq!(rig.launch(WANTED), Routed { may_pass: 35, ..Routed::PASS });
    assert_eq!((rig.selector().most_dispatches(), rig.watched_gpus()), (36, vec![]));

    rig.tell(Event::PassesUnused(WANTED, 1));
    assert_eq!(rig.launch(WANTED).route, Route::Pass, "dispatch 36");
    for number in 37..100 {
        let routed = rig.launch(WANTED);
        assert!(
            matches!(routed.route, Route::Bystander { .. }) && routed.may_pass == 0,
            "{number}"
        );
    }
    assert!(rig.is_selected(WANTED));
    assert_eq!((rig.launch(WANTED).may_pass, rig.watched_gpus()), (ANY_NUMBER, vec![0]));
}

#[test]
fn a_gpu_with_one_queue_needs_no_bystanders_before_a_window() {
    let mut rig = Rig::tracing(dispatches(2..=2));
    assert_eq!(rig.launch_on(2, WANTED).route, Route::Pass);
    assert_eq!(rig.signals_made, 0);
}

#[test]
fn dispatches_count_only_inside_the_range() {
    let mut rig = Rig::tracing(Rule { has_range: true, watches_all: true, ..dispatches(2..=9) });
    assert_eq!((rig.launch(WANTED).may_pass, rig.watched_gpus()), (ANY_NUMBER, vec![]));
    for event in [Event::RangeEntered, Event::RangeEntered, Event::RangeLeft] {
        rig.tell(event(rig.context));
    }
    assert_eq!(rig.watched_gpus(), [0, 1, 2]);
    assert_eq!([(); 2].map(|()| rig.is_selected(WANTED)), [false, true]);
    rig.tell(Event::RangeLeft(rig.context));
    assert!(!rig.is_selected(WANTED));
}

#[test]
fn each_trigger_begins_the_count_anew_unless_the_context_is_stopped_or_has_none() {
    let mut rig = Rig::tracing(Rule { has_trigger: true, ..dispatches(1..=1) });
    rig.tell(Event::Core(CoreEvent::Stop(rig.context)));
    rig.tell(Event::Triggered);
    rig.tell(Event::Core(CoreEvent::Start(rig.context)));
    assert!(!rig.is_selected(WANTED) && rig.selector().awaits_trigger());
    for _ in 0..2 {
        rig.tell(Event::Triggered);
        assert_eq!([(); 2].map(|()| rig.is_selected(WANTED)), [true, false]);
    }
    assert!(!rig.selector().awaits_trigger());

    let mut rig = Rig::tracing(dispatches(1..=1));
    rig.launch(WANTED);
    rig.tell(Event::Triggered);
    assert!(!rig.is_selected(WANTED));
}

#[test]
fn three_dispatches_stand_by_and_a_kernel_that_is_loaded_again_starts_afresh() {
    let mut rig = Rig::tracing(Rule { retries: true, ..dispatches(1..=1) });
    let first = rig.window_of(0, WANTED).unwrap().window;
    rig.tell(Event::KernelUnloaded(OTHER));
    for may_pass in [0, 0, ANY_NUMBER] {
        let routed = rig.launch(WANTED);
        assert!(matches!(routed.route, Route::Window(it) if it.standby_for == Some(first)));
        assert_eq!(routed.may_pass, may_pass);
    }
    assert!(!rig.is_selected(WANTED));
    rig.tell(Event::KernelUnloaded(WANTED));
    assert_eq!(rig.selector().most_dispatches(), 5);
    assert_eq!(rig.window_of(0, WANTED).unwrap().standby_for, None);
}

#[test]
fn a_sampler_chooses_dispatches_and_holds_nothing() {
    let only_first_gpu =
        Request { gpus: GpuSet::only(GpuId(0)), ..request(Service::Sampling, Scope::Device) };
    let mut rig = Rig::new(only_first_gpu, dispatches(2..=3));
    let sampled = [(0, WANTED), (0, OTHER), (0, WANTED), (2, WANTED)].map(|(queue, kernel)| {
        let routed = rig.launch_on(queue, kernel);
        assert_eq!(routed.route, Route::Pass);
        routed.is_sampled
    });
    assert_eq!(sampled, [false, false, true, false]);
    assert!(Rig::new(only_first_gpu, Rule::default()).launch(OTHER).is_sampled);
    assert!(
        !Rig::new(request(Service::Trace, Scope::Device), Rule::default()).launch(OTHER).is_sampled
    );
}

#[test]
fn a_gpu_that_cannot_be_programmed_or_was_not_asked_for_gets_no_window() {
    let mut rig = Rig::tracing(dispatches(1..=9));
    assert_eq!(rig.launch_on(3, WANTED).route, Route::Unsupported(rig.context));
    assert_eq!(rig.launch_on(3, OTHER).route, Route::Pass);

    let second_gpu =
        Request { gpus: GpuSet::only(GpuId(1)), ..request(Service::Counters, Scope::Dispatch) };
    let mut rig = Rig::new(second_gpu, Rule { watches_all: true, ..dispatches(1..=9) });
    assert_eq!((rig.launch(WANTED).route, rig.watched_gpus()), (Route::Pass, vec![1]));
    assert_eq!([0, 1].map(|gpu| rig.scheduler.counts_dispatches_on(GpuId(gpu))), [false, true]);
    assert!(rig.window_of(2, WANTED).unwrap().started.is_some());
}

#[test]
fn only_counters_around_dispatches_need_the_queues_switch() {
    for (service, scope) in [(Service::Trace, Scope::Dispatch), (Service::Counters, Scope::Device)]
    {
        assert!(
            !Rig::new(request(service, scope), dispatches(1..=1))
                .scheduler
                .counts_dispatches_on(GpuId(0))
        );
    }
}

#[test]
fn a_frame_has_a_window_on_each_gpu_and_an_empty_one_is_reported() {
    let mut rig = Rig::tracing(frames(1..=2));
    assert_eq!((rig.launch(OTHER).may_pass, rig.watched_gpus()), (ANY_NUMBER, vec![]));
    assert_eq!((rig.launch(WANTED).may_pass, rig.watched_gpus()), (0, vec![0, 1, 2]));
    assert_eq!(rig.selector().empty_frame(), None);
    rig.tell(Event::FrameBoundary(rig.context));
    assert_eq!((rig.selector().empty_frame(), rig.selector().frame_boundaries()), (Some(1), 2));
    rig.tell(Event::FrameBoundary(rig.context));
    assert_eq!(rig.commands(), [Command::EmptyFrame { context: rig.context, number: 1 }]);
    assert!(!rig.scheduler.has_waiting_caller() && !rig.scheduler.has_all_its_frames(rig.context));

    let [first, second, third] = [0, 2, 1].map(|queue| rig.window_of(queue, OTHER).unwrap());
    assert!(
        first.window == third.window && first.window != second.window && second.frame == Some(2)
    );
    assert_eq!(rig.selector().empty_frame(), None);
    rig.tell(Event::FrameBoundary(rig.context));
    assert!(rig.scheduler.has_waiting_caller() && !rig.scheduler.has_all_its_frames(rig.context));
    assert_eq!(rig.watched_gpus(), [0, 1]);
}

#[test]
fn a_context_has_all_its_frames_once_none_is_to_come_and_none_may_be_retried() {
    for retries in [false, true] {
        let mut rig = Rig::tracing(Rule { retries, ..frames(0..=0) });
        assert!(!rig.scheduler.has_all_its_frames(rig.context));
        rig.launch(WANTED);
        let window = rig.window_of(0, WANTED).unwrap().window;
        rig.tell(Event::QueueGone(queue(0)));
        assert!(!rig.scheduler.has_all_its_frames(rig.context));
        rig.tell(Event::Answered { gpu: GpuId(0), window, wants_retry: true });
        assert_eq!(rig.scheduler.has_all_its_frames(rig.context), !retries);
        assert_eq!(rig.watched_gpus(), Vec::from_iter(retries.then_some(0)));
    }
    for rule in [
        dispatches(RangeInclusive::new(1, 0)),
        Rule { has_trigger: true, numbers: vec![], ..frames(0..=0) },
    ] {
        let rig = Rig::tracing(rule);
        assert!(!rig.scheduler.has_all_its_frames(rig.context));
    }
}

#[test]
fn a_trigger_takes_the_next_whole_frame_and_a_stopped_context_hears_no_boundary() {
    let mut rig = Rig::tracing(Rule { has_trigger: true, numbers: vec![], ..frames(0..=0) });
    rig.tell(Event::Triggered);
    assert!(!rig.is_selected(OTHER));
    rig.tell(Event::FrameBoundary(rig.context));
    assert!(rig.is_selected(OTHER));
    rig.tell(Event::FrameBoundary(rig.context));
    assert!(!rig.is_selected(OTHER));
    rig.tell(Event::Core(CoreEvent::Stop(rig.context)));
    rig.tell(Event::FrameBoundary(rig.context));
    assert_eq!(rig.selector().frame_boundaries(), 2);
}

#[test]
fn a_frame_goes_on_in_the_runtimes_next_life_only_if_it_was_empty() {
    for has_launched in [false, true] {
        let mut rig = Rig::tracing(frames(0..=0));
        rig.tell(Event::FrameBoundary(rig.context));
        if has_launched {
            rig.launch(OTHER);
        }
        rig.tell(Event::RuntimeGone);
        rig.tell(Event::QueueCreated(queue(0)));
        assert_eq!(rig.watched_gpus().is_empty(), has_launched);
        assert_eq!(rig.is_selected(OTHER), !has_launched);
    }
}

#[test]
fn nothing_is_selected_on_a_queue_that_is_gone_or_once_the_end_has_begun() {
    for event in [
        Event::QueueGone(queue(0)),
        Event::Finishing,
        Event::GiveUp,
        Event::Core(CoreEvent::Shutdown),
    ] {
        let mut rig = Rig::tracing(dispatches(1..=9));
        rig.tell(event.clone());
        assert_eq!(rig.launch(WANTED).route, Route::Pass, "{event:?}");
        assert_eq!(rig.scheduler.has_given_up(), event == Event::GiveUp);
    }
}

#[test]
fn a_device_wide_start_can_wait_for_a_stopped_contexts_window() {
    let mut rig = Rig::tracing(dispatches(1..=1));
    rig.launch(WANTED);
    assert_eq!([0, 1].map(|index| rig.scheduler.has_unfinished_on(queue(index))), [true, false]);
    let elsewhere =
        Request { gpus: GpuSet::only(GpuId(1)), ..request(Service::Trace, Scope::Device) };
    let rivals = [
        request(Service::Trace, Scope::Device),
        request(Service::Sampling, Scope::Device),
        elsewhere,
    ];
    let rivals =
        rivals.map(|request| rig.scheduler.create_context(request, Rule::default()).unwrap());
    assert!(!rig.scheduler.would_displace_a_window(rivals[0]), "the core refuses that start");

    rig.tell(Event::Core(CoreEvent::Stop(rig.context)));
    assert_eq!(
        rivals.map(|rival| rig.scheduler.would_displace_a_window(rival)),
        [true, false, false]
    );
    assert!(!rig.scheduler.would_displace_a_window(rig.context));
}

#[test]
fn a_frame_that_was_cut_short_gets_no_second_window() {
    let mut rig = Rig::tracing(frames(0..=0));
    rig.tell(Event::FrameBoundary(rig.context));
    assert!(rig.is_selected(OTHER));
    rig.tell(Event::QueueGone(queue(0)));
    assert_eq!(rig.window_of(1, OTHER), None);
}

#[test]
fn a_context_that_is_started_in_the_middle_of_a_frame_retries_with_the_next_whole_one() {
    let mut rig = Rig::tracing(Rule { retries: true, ..frames(0..=0) });
    rig.tell(Event::FrameBoundary(rig.context));
    let first = rig.window_of(0, OTHER).unwrap().window;
    rig.tell(Event::Core(CoreEvent::Stop(rig.context)));
    rig.tell(Event::Core(CoreEvent::Start(rig.context)));
    assert!(!rig.is_selected(OTHER));
    rig.tell(Event::FrameBoundary(rig.context));
    assert_eq!(rig.window_of(0, OTHER).unwrap().standby_for, Some(first));
}
