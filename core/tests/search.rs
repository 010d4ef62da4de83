//! Every reachable state of the shipped core keeps every invariant, and planted faults do not.

use wavetap_core::Scope::{Device, Dispatch};
use wavetap_core::Service::{Counters, Sampling, Trace};
use wavetap_core::{GpuId, GpuSet, Request, Scope, Service};
use wavetap_core_model::{Invariant, Sabotage, World, search};

fn everywhere(service: Service, scope: Scope) -> Request {
    Request { service, scope, gpus: GpuSet::ALL }
}

fn on_gpu(gpu: u8, service: Service, scope: Scope) -> Request {
    Request { service, scope, gpus: GpuSet::only(GpuId(gpu)) }
}

/// Two contexts in each relation: rivals for one unit, rivals across units, and independent.
fn every_pair() -> Vec<[Request; 2]> {
    let services = [[Trace, Trace], [Counters, Sampling], [Trace, Sampling], [Trace, Counters]];
    let scopes = [[Device, Device], [Device, Dispatch], [Dispatch, Device], [Dispatch, Dispatch]];
    let mut pairs = Vec::new();
    for ([first, second], [first_scope, second_scope]) in
        services.into_iter().flat_map(|services| scopes.map(|scopes| (services, scopes)))
    {
        pairs.push([everywhere(first, first_scope), everywhere(second, second_scope)]);
        pairs.push([on_gpu(0, first, first_scope), on_gpu(1, second, second_scope)]);
    }
    pairs
}

#[test]
fn no_reachable_state_breaks_an_invariant() {
    let quick = vec![
        [on_gpu(0, Trace, Device), on_gpu(1, Trace, Device)],
        [on_gpu(0, Trace, Device), on_gpu(0, Sampling, Dispatch)],
        [on_gpu(1, Counters, Dispatch), everywhere(Sampling, Device)],
        [everywhere(Trace, Device), everywhere(Trace, Dispatch)],
    ];
    let (mut states, mut transitions) = (0, 0);
    let pairs = wavetap_testkit::count(quick, every_pair());
    for &requests in &pairs {
        let explored = search(World::new(requests, None), 2)
            .unwrap_or_else(|found| panic!("{found:?} with {requests:?}"));
        assert!(explored.states > 1000, "{requests:?} reached only {explored:?}");
        eprintln!("{explored:?} {:?}", std::time::SystemTime::now());
        states += explored.states;
        transitions += explored.transitions;
    }
    println!("{} pairs of contexts: {states} states, {transitions} transitions", pairs.len());
}

#[test]
fn the_search_catches_each_planted_fault() {
    let requests = [on_gpu(0, Counters, Device), on_gpu(0, Sampling, Dispatch)];
    for (sabotage, expected) in [
        (Sabotage::EarlyOrder, Invariant::Order),
        (Sabotage::HideShutdown, Invariant::ExitIsReachable),
        (Sabotage::HideStop, Invariant::LastRequestWins),
        (Sabotage::PretendStopped, Invariant::FaultedIsFinal),
        (Sabotage::PretendFailed, Invariant::MemoryOutlivesUse),
        (Sabotage::MisnameCounters, Invariant::Exclusion),
        (Sabotage::RenewTickets, Invariant::StaleEventsDoNothing),
        (Sabotage::HideFault, Invariant::FaultedIsFinal),
        (Sabotage::HideFork, Invariant::ForkedChildIsInert),
        (Sabotage::DropUnserved, Invariant::NoStartIsForgotten),
        (Sabotage::DropRelease, Invariant::TurnsClose),
        (Sabotage::HideExit, Invariant::ExitIsReachable),
    ] {
        let found = search(World::new(requests, Some(sabotage)), 2).unwrap_err();
        assert_eq!(found.broken, expected, "{sabotage:?}: {:?}", found.inputs);
    }
}
