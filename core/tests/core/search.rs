//! Every reachable state of the shipped core keeps every invariant, and planted faults do not.

use wavetap_core::Scope::{Device, Dispatch};
use wavetap_core::Service::{CountedTrace, Counters, Sampling, Trace};
use wavetap_core::{GpuId, GpuSet, Request, Scope, Service};
use wavetap_core_model::{Explored, Invariant, Sabotage, World, search};

fn everywhere(service: Service, scope: Scope) -> Request {
    Request { service, scope, gpus: GpuSet::ALL }
}

fn on_gpu(gpu: u8, service: Service, scope: Scope) -> Request {
    Request { service, scope, gpus: GpuSet::only(GpuId(gpu)) }
}

/// Every unordered pair of requests. Either context can take either slot, so order adds nothing.
fn every_pair() -> Vec<[Request; 2]> {
    let kinds =
        Service::ALL.into_iter().flat_map(|service| [(service, Device), (service, Dispatch)]);
    let placed = |(service, scope)| {
        [everywhere(service, scope), on_gpu(0, service, scope), on_gpu(1, service, scope)]
    };
    let requests: Vec<_> = kinds.flat_map(placed).collect();
    let pairs =
        (0..requests.len()).flat_map(|second| (0..=second).map(move |first| [first, second]));
    pairs.map(|pair| pair.map(|index| requests[index])).collect()
}

#[test]
fn no_reachable_state_breaks_an_invariant() {
    // Apart, rivals across units, rivals for one unit, and side by side.
    let quick = vec![
        [on_gpu(0, Trace, Device), on_gpu(1, Trace, Device)],
        [on_gpu(1, Counters, Dispatch), everywhere(Sampling, Device)],
        [on_gpu(0, Trace, Dispatch), on_gpu(0, Counters, Dispatch)],
        [everywhere(Trace, Device), everywhere(Trace, Dispatch)],
        [everywhere(Trace, Dispatch), on_gpu(1, Sampling, Device)],
        [on_gpu(0, CountedTrace, Dispatch), on_gpu(0, Sampling, Device)],
    ];
    let pairs = wavetap_testkit::count(quick, every_pair());
    let mut all = Explored::default();
    for &requests in &pairs {
        let explored = search(&World::new(requests, None))
            .unwrap_or_else(|found| panic!("{found:?} with {requests:?}"));
        assert!(explored.states > 1000, "{requests:?} reached only {explored:?}");
        all.states += explored.states;
        all.transitions += explored.transitions;
        all.refusals += explored.refusals;
        all.longest_work = all.longest_work.max(explored.longest_work);
    }
    println!("{} pairs of contexts: {all:?}", pairs.len());
}

#[test]
fn the_search_catches_each_planted_fault() {
    let requests = [on_gpu(0, Counters, Device), on_gpu(0, Sampling, Dispatch)];
    for (sabotage, expected) in [
        (Sabotage::EarlyOrder, Invariant::Order),
        (Sabotage::HideShutdown, Invariant::ExitIsReachable),
        (Sabotage::HideStop, Invariant::LastRequestWins),
        (Sabotage::PretendStopped, Invariant::FaultedIsFinal),
        (Sabotage::MisnameCounters, Invariant::Exclusion),
        (Sabotage::RenewTickets, Invariant::StaleEventsDoNothing),
        (Sabotage::HideFault, Invariant::FaultedIsFinal),
        (Sabotage::HideFork, Invariant::ForkedChildIsInert),
        (Sabotage::DropUnserved, Invariant::NoStartIsForgotten),
        (Sabotage::HideWindowEnd, Invariant::LastRequestWins),
        (Sabotage::HideExit, Invariant::ExitIsReachable),
        (Sabotage::UpdateForever, Invariant::WorkEnds),
    ] {
        let found = search(&World::new(requests, Some(sabotage))).unwrap_err();
        assert_eq!(found.broken, expected, "{sabotage:?}: {:?}", found.inputs);
    }

    // On one GPU, this fault would first let the two services run together.
    let apart = [on_gpu(0, Counters, Device), on_gpu(1, Sampling, Device)];
    let found = search(&World::new(apart, Some(Sabotage::PretendFailed))).unwrap_err();
    assert_eq!(found.broken, Invariant::MemoryOutlivesUse, "{:?}", found.inputs);
}
