//! What the search does not look at: limits, the log, names and messages.

use std::collections::HashSet;

use wavetap_core::machines::{intent, registration, unit, window};
use wavetap_core::{
    Action, Cause, ContextId, Core, Effect, Entry, Event, Generation, GpuId, GpuSet, Outcome,
    Permit, Refusal, Request, Scope, Service, Step, Transition,
};

type Small = Core<2, 2, 4>;

const TRACE: Request = Request { service: Service::Trace, scope: Scope::Device, gpus: GpuSet::ALL };

fn interpose(core: &mut Small, gpus: usize) {
    let built = Event::ResourcesBuilt { present: GpuSet::first(gpus), usable: GpuSet::ALL };
    for event in [Event::RuntimeLoaded, built, Event::QueuesInterposed] {
        core.handle(event).unwrap();
    }
}

fn started(request: Request, gpus: usize) -> (Small, ContextId) {
    let mut core = Small::new();
    let context = core.create_context(request).unwrap();
    core.handle(Event::Start(context)).unwrap();
    interpose(&mut core, gpus);
    (core, context)
}

fn permit(core: &mut Small) -> Permit {
    match core.poll_effect() {
        Some(Effect::Program { permit, .. }) => permit,
        other => panic!("expected a permit, and got {other:?}"),
    }
}

#[test]
fn a_permit_names_its_gpu_service_action_and_generation() {
    let request = Request { service: Service::Sampling, gpus: GpuSet::only(GpuId(1)), ..TRACE };
    let (mut core, _) = started(request, 2);
    let start = permit(&mut core);
    assert_eq!(
        (start.gpu(), start.service(), start.action(), start.generation()),
        (GpuId(1), Service::Sampling, Action::Start, Generation(1))
    );

    core.handle(Event::Finished(start.ticket(), Outcome::Failed)).unwrap();
    core.handle(Event::Shutdown).unwrap();
    assert!(matches!(core.poll_effect(), Some(Effect::Teardown)));
    interpose(&mut core, 2);
    assert_eq!(permit(&mut core).generation(), Generation(2));
    assert_eq!(core.generation(), Generation(2));
}

#[test]
fn the_runtime_is_active_only_once_the_replayed_starts_are_answered() {
    let (mut core, _) = started(TRACE, 1);
    let start = permit(&mut core);
    assert!(core.poll_effect().is_none());
    assert_eq!(core.registration(), registration::State::QueuesInterposed);

    core.handle(Event::Finished(start.ticket(), Outcome::Done)).unwrap();
    assert!(core.poll_effect().is_none());
    assert_eq!(core.registration(), registration::State::Active);
}

#[test]
fn a_full_table_refuses_and_changes_nothing() {
    let mut core = Small::new();
    let [first, _] = [(); 2].map(|()| core.create_context(TRACE).unwrap());
    let before = core.clone();
    assert_eq!(core.create_context(TRACE), Err(Refusal::TooManyContexts));
    assert_eq!(core, before);

    core.handle(Event::Destroy(first)).unwrap();
    assert!(core.poll_effect().is_none());
    let third = core.create_context(TRACE).unwrap();
    assert_eq!(third.slot(), first.slot());
    assert_eq!(core.handle(Event::Start(first)), Err(Refusal::UnknownContext));
}

#[test]
fn a_destroyed_context_keeps_its_slot_until_its_hardware_has_been_read() {
    let (mut core, context) = started(TRACE, 1);
    core.create_context(TRACE).unwrap();
    let start = permit(&mut core);
    core.handle(Event::Finished(start.ticket(), Outcome::Done)).unwrap();
    core.handle(Event::Destroy(context)).unwrap();

    for action in [Action::Stop, Action::Read] {
        let step = permit(&mut core);
        assert_eq!(step.action(), action);
        assert!(core.poll_effect().is_none());
        assert_eq!(core.create_context(TRACE), Err(Refusal::TooManyContexts));
        core.handle(Event::Finished(step.ticket(), Outcome::Done)).unwrap();
    }
    assert!(core.poll_effect().is_none());
    assert_eq!(core.create_context(TRACE).unwrap().slot(), context.slot());
}

#[test]
fn gpus_past_the_core_s_capacity_are_not_there() {
    let (mut core, context) = started(Request { scope: Scope::Dispatch, ..TRACE }, 3);
    let past = GpuId(2);
    assert_eq!(core.unit(past, Service::Trace), unit::State::Absent);
    assert_eq!(core.window_unit(past), None);
    assert!(matches!(core.start_window(past, Service::Trace, context), Err(Cause::NoSuchGpu)));
    for event in [
        Event::GpuFaulted(past),
        Event::UpdateWanted(past, Service::Trace),
        Event::WindowEnded(past),
    ] {
        assert_eq!(core.handle(event), Err(Refusal::UnknownGpu), "{event:?}");
    }
}

#[test]
fn the_log_keeps_the_newest_entries_under_their_own_numbers() {
    let mut core = Small::default();
    let context = core.create_context(TRACE).unwrap();
    for event in [Event::Start(context), Event::Stop(context)].repeat(3) {
        core.handle(event).unwrap();
    }
    let since = |first| core.transitions_since(first).map(|e| e.sequence).collect::<Vec<_>>();
    assert_eq!(since(0), [3, 4, 5, 6]);
    assert_eq!(since(5), [5, 6]);
    assert!(since(7).is_empty());

    let (from, to) = (intent::State::Started, Some(intent::State::Stopped));
    let step = Step { from, event: intent::Event::Stop, to };
    let last = core.transitions_since(6).next().unwrap();
    assert_eq!(last.transition, Transition::Intent { slot: 0, step });
}

#[test]
fn a_refused_step_is_logged() {
    let mut core = Small::new();
    assert_eq!(core.handle(Event::QueuesInterposed), Err(Refusal::OutOfOrder));
    let step =
        Step { from: registration::INITIAL, event: registration::Event::Interposed, to: None };
    let logged: Vec<_> = core.transitions_since(0).map(|entry| entry.transition).collect();
    assert_eq!(logged, [Transition::Registration(step)]);
}

#[test]
fn a_windows_step_goes_into_the_same_log() {
    let (mut core, gpu) = (Small::new(), GpuId(1));
    let to = Some(window::State::Clearing);
    let step = Step { from: window::INITIAL, event: window::Event::Granted, to };
    core.log_window(gpu, step);
    let logged: Vec<_> = core.transitions_since(0).map(|entry| entry.transition).collect();
    assert_eq!(logged, [Transition::Window { gpu, step }]);
}

#[test]
fn a_vacant_slot_logs_nothing() {
    let mut core = Small::new();
    interpose(&mut core, 1);
    let of_the_runtime = |entry: Entry| matches!(entry.transition, Transition::Registration(_));
    assert!(core.transitions_since(0).all(of_the_runtime));
}

#[test]
fn a_set_holds_gpus_0_to_63() {
    let set: GpuSet = [63, 0, 5, 5, 64, 255].map(GpuId).into_iter().collect();
    assert_eq!(set.iter().collect::<Vec<_>>(), [0, 5, 63].map(GpuId));
    assert_eq!(set.without(GpuId(5)).without(GpuId(6)).iter().count(), 2);
    assert_eq!(set.intersection(GpuSet::first(5)), GpuSet::only(GpuId(0)));
    assert_eq!([0, 64, 1000].map(GpuSet::first), [GpuSet::NONE, GpuSet::ALL, GpuSet::ALL]);
    assert!(!GpuSet::ALL.contains(GpuId(64)));
}

#[test]
fn each_refusal_has_a_message_of_its_own() {
    use Refusal::*;
    let plain = [OutOfOrder, Stale, UnknownContext, UnknownGpu, TooManyContexts, Closed];
    let refusals =
        [&plain[..], &[Service::Trace, Service::Counters, Service::Sampling].map(Busy)].concat();
    let messages: HashSet<_> = refusals.iter().map(Refusal::to_string).collect();
    assert_eq!(messages.len(), refusals.len());
}

#[test]
fn a_context_is_started_from_its_start_to_its_stop_even_without_a_runtime() {
    let mut core = Small::new();
    let context = core.create_context(TRACE).unwrap();
    assert!(!core.is_started(context));
    for (event, is_started) in [
        (Event::Start(context), true),
        (Event::Stop(context), false),
        (Event::Start(context), true),
        (Event::Destroy(context), false),
    ] {
        core.handle(event).unwrap();
        assert_eq!(core.is_started(context), is_started, "{event:?}");
    }
}
