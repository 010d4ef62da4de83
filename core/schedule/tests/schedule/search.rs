//! Every state that small programs can reach keeps every invariant, and planted faults do not.

use std::num::NonZero;
use std::ops::RangeInclusive;

use wavetap_core::Service;
use wavetap_core_model::Invariant;
use wavetap_core_model::schedule::{Call, Dispatch, Explored, Scenario, Upset, search};
use wavetap_schedule::{PlantedFault, Rule, Takes};

/// Reads a program such as `A0 b1s sync0`.
///
/// A launch is a kernel's letter and its queue. The context asks for capital letters, or takes them
/// to end a frame, and `P` and `p` poll a flag. After the queue, `s` gives the dispatch a signal and
/// `o` lets it overlap the one before. The letter `z` stands for a packet that is no dispatch.
fn program(text: &str) -> Vec<Call> {
    let call = |word: &str| match word {
        "sync0" => Call::Synchronize(0),
        "sync1" => Call::Synchronize(1),
        "frame" => Call::FrameBoundary,
        "restart" => Call::Restart,
        _ => {
            let [kernel, queue, flags @ ..] = word.as_bytes() else { panic!("{word} is no call") };
            Call::Launch(Dispatch {
                queue: usize::from(queue - b'0'),
                kernel: u64::from(*kernel),
                matches: kernel.is_ascii_uppercase(),
                has_signal: flags.contains(&b's'),
                overlaps: flags.contains(&b'o'),
                polls: [b'p', b'q'].contains(&kernel.to_ascii_lowercase()),
                is_no_kernel: *kernel == b'z',
            })
        }
    };
    text.split(' ').map(call).collect()
}

fn dispatches(numbers: RangeInclusive<u64>, length: u64) -> Rule {
    let takes = Takes::Dispatches(NonZero::new(length).unwrap());
    Rule { takes, numbers: vec![numbers], ..Rule::default() }
}

fn every_dispatch() -> Rule {
    Rule { watches_all: true, ..dispatches(1..=u64::MAX, 1) }
}

fn first_dispatch() -> Rule {
    Rule { retries: true, ..dispatches(1..=1, 1) }
}

fn frames(numbers: RangeInclusive<u64>) -> Rule {
    Rule { takes: Takes::Frames, numbers: vec![numbers], ..Rule::default() }
}

fn scenario(rule: Rule, text: &str, windows: &[&[usize]]) -> Scenario {
    Scenario {
        service: if rule.watches_all { Service::Counters } else { Service::Trace },
        rule,
        is_timed: false,
        program: program(text),
        windows: Some(windows.iter().map(|window| window.to_vec()).collect()),
        upsets: Vec::new(),
    }
}

fn with_upsets(scenario: Scenario) -> Scenario {
    Scenario { upsets: Upset::ALL.into(), ..scenario }
}

fn timed(scenario: Scenario) -> Scenario {
    Scenario { is_timed: true, ..scenario }
}

/// The first context asks for a kernel that never comes.
fn only_timed(text: &str) -> Scenario {
    timed(scenario(first_dispatch(), text, &[]))
}

/// Searches the scenario, in which `waits` deadlines must pass at most, and in some run do.
#[track_caller]
fn holds(scenario: Scenario, waits: u32) {
    let explored = explore(&scenario);
    println!("{explored:?}");
    assert_eq!(explored.forced_waits[1], waits);
}

#[track_caller]
fn explore(scenario: &Scenario) -> Explored {
    search(scenario, None).unwrap_or_else(|found| panic!("{found:?}\nin {scenario:?}"))
}

#[test]
fn a_single_dispatch_survives_every_upset() {
    holds(with_upsets(scenario(first_dispatch(), "A0s sync0", &[&[0]])), 0);
    holds(with_upsets(scenario(every_dispatch(), "A0 b1", &[&[0]])), 0);
    holds(with_upsets(scenario(every_dispatch(), "A0s A1", &[&[0], &[1]])), 0);
}

#[test]
fn a_window_waits_for_earlier_bystanders_and_holds_later_ones() {
    holds(scenario(every_dispatch(), "b1 A0s b1s b0", &[&[1]]), 0);
    holds(scenario(dispatches(2..=2, 1), "A1 A0 A1", &[&[1]]), 0);
}

#[test]
fn a_retry_takes_the_next_dispatch_only_if_it_is_needed() {
    holds(with_upsets(scenario(first_dispatch(), "A0 A0s", &[&[0], &[1]])), 0);
    holds(
        scenario(
            first_dispatch(),
            "A0 sync0 A0 sync0 A0 sync0 A0 sync0 A0",
            &[&[0], &[1], &[2], &[3]],
        ),
        0,
    );
}

#[test]
fn consecutive_dispatches_share_a_window() {
    holds(with_upsets(scenario(dispatches(1..=1, 2), "A0s b1s", &[&[0, 1]])), 0);
    holds(scenario(dispatches(1..=2, 2), "A0 A0 b0 b0", &[&[0, 1, 2]]), 0);
    holds(scenario(dispatches(1..=1, 3), "A0 b0", &[&[0, 1]]), 0);
}

#[test]
fn a_frame_ends_at_its_marker_kernel_or_at_a_call() {
    holds(scenario(frames(0..=0), "M0 b1 M0s b0", &[&[1, 2]]), 0);
    holds(with_upsets(scenario(frames(0..=0), "frame b0s frame b1", &[&[0]])), 0);
    holds(scenario(frames(0..=1), "M0 b1 M0 M1", &[&[1, 2], &[3]]), 0);
    holds(scenario(Rule { retries: true, ..frames(0..=0) }, "M0 M0 b1 M0", &[&[1], &[2, 3]]), 0);
}

#[test]
fn a_frame_waits_for_earlier_work_on_each_of_its_queues() {
    holds(scenario(frames(0..=0), "b1 frame b0 b1 frame", &[&[1, 2]]), 0);
}

#[test]
fn a_context_can_be_replaced_while_its_window_is_under_way() {
    holds(scenario(first_dispatch(), "A0 restart A0", &[&[0], &[1]]), 0);
    holds(scenario(dispatches(1..=1, 9), "A0 restart A1 restart", &[&[0], &[1]]), 0);
    holds(only_timed("restart restart restart"), 0);
}

#[test]
fn a_kernel_that_polls_costs_one_wait() {
    holds(scenario(every_dispatch(), "P0 A1 sync1 A1s sync1", &[&[0], &[1], &[2]]), 1);
    holds(with_upsets(scenario(first_dispatch(), "P0 b1", &[&[0]])), 1);
    holds(scenario(every_dispatch(), "p0 A1 sync1 A1 sync1", &[&[1], &[2]]), 1);
    holds(scenario(first_dispatch(), "P0s b0o", &[&[0]]), 1);
    holds(scenario(first_dispatch(), "P0 b0so", &[&[0]]), 1);
}

/// The window loses its context before it has an exit, so only the hold keeps the last dispatch.
#[test]
fn a_window_that_is_closed_early_lets_an_overlapping_dispatch_go() {
    holds(scenario(dispatches(1..=1, 3), "P0 restart b0so", &[&[0]]), 1);
    let plain = Scenario { windows: None, ..scenario(dispatches(1..=1, 2), "A0 P0 b0so", &[]) };
    holds(with_upsets(plain), 1);
}

#[test]
fn a_kernel_that_polls_in_or_before_a_frame_is_waited_for_briefly() {
    holds(scenario(frames(0..=0), "M0 p1 M0s", &[&[1, 2]]), 1);
    holds(scenario(frames(0..=0), "frame p1 frame", &[&[0]]), 1);
    holds(scenario(frames(0..=0), "p1 M0 b0 M0", &[&[2, 3]]), 1);
}

#[test]
fn timing_makes_nothing_wait_and_keeps_the_order_of_signals() {
    holds(with_upsets(only_timed("b0s z0s b1")), 0);
    holds(only_timed("b0s b0 b0s z0s sync0 z0s"), 0);
    // Each of these would wait for ever if a barrier completed the first kernel's signal.
    holds(only_timed("p0s b0so z0so"), 0);
    holds(only_timed("p0s b1s sync1 b0o"), 0);
}

#[test]
fn windows_work_beside_timing_and_wait_for_timed_bystanders() {
    holds(with_upsets(timed(scenario(first_dispatch(), "A0s z0s", &[&[0]]))), 0);
    holds(with_upsets(timed(scenario(every_dispatch(), "b1s A0", &[&[1]]))), 0);
    holds(timed(scenario(every_dispatch(), "b1 A0s b1s", &[&[1]])), 0);
    holds(timed(scenario(first_dispatch(), "A0 A0s", &[&[0], &[1]])), 0);
    holds(timed(scenario(frames(0..=0), "frame b0s frame z0s", &[&[0]])), 0);
    holds(timed(scenario(first_dispatch(), "P0s b0so", &[&[0]])), 1);
}

#[test]
fn a_candidate_for_the_hottest_kernels_is_traced_or_let_go() {
    let hottest = |text| {
        let rule = Rule { numbers: Vec::new(), hottest: NonZero::new(1), ..dispatches(1..=1, 1) };
        Scenario { windows: None, ..scenario(rule, text, &[]) }
    };
    holds(with_upsets(hottest("A0 A0s")), 0);
    holds(hottest("A0 A0 A0s"), 0);
    holds(hottest("A0 A1s restart A0"), 0);
    holds(hottest("A0 A0 p1"), 1);
}

/// The soak searches every program of three calls, under each rule and with each upset.
#[test]
fn no_short_program_breaks_an_invariant() {
    let words = ["A0", "A1s", "b1", "b0so", "P0", "p1", "frame", "restart"];
    let rules = [
        first_dispatch(),
        every_dispatch(),
        dispatches(1..=1, 2),
        Rule { retries: true, ..frames(0..=0) },
    ];
    let mut texts: Vec<String> = words.map(String::from).into();
    for _ in 1..wavetap_testkit::count(2, 3) {
        texts = texts.iter().flat_map(|text| words.map(|word| format!("{text} {word}"))).collect();
    }
    texts.retain(|text| ends_without_us(&program(text)));
    let mut states = 0;
    for text in &texts {
        for rule in &rules {
            let upsets = wavetap_testkit::count(Vec::new(), Upset::ALL.into());
            let plain = Scenario { windows: None, upsets, ..scenario(rule.clone(), text, &[]) };
            states += explore(&plain).states;
            states += explore(&timed(Scenario { upsets: Vec::new(), ..plain })).states;
        }
    }
    println!("{} programs under {} rules: {states} states", texts.len(), rules.len());
}

/// A kernel that polls waits for every other, so none that keeps its order may stand behind it.
fn ends_without_us(calls: &[Call]) -> bool {
    let mut has_poller = [false; 2];
    calls.iter().all(|call| {
        let Call::Launch(dispatch) = call else { return true };
        let is_stuck = has_poller[dispatch.queue] && !dispatch.overlaps;
        has_poller[dispatch.queue] |= dispatch.polls;
        !is_stuck
    })
}

#[test]
fn the_search_catches_each_fault_that_is_planted_in_the_scheduler() {
    for (fault, text, expected) in [
        (PlantedFault::EarlyOrder, "A0", Invariant::Order),
        (PlantedFault::EarlyDelivery, "A0s", Invariant::AnswerComesFirst),
        (PlantedFault::HoldKept, "A0 b1", Invariant::QueuesAreLetGo),
        (PlantedFault::EarlyRecycling, "A0", Invariant::SignalsAreGivenBack),
    ] {
        let found = search(&scenario(first_dispatch(), text, &[&[0]]), Some(fault)).unwrap_err();
        assert_eq!(found.broken, expected, "{fault:?}: {:?}", found.moves);
    }
    let found = search(&only_timed("b0s z0s"), Some(PlantedFault::DebtForgottenEarly)).unwrap_err();
    assert_eq!(found.broken, Invariant::SignalsKeepTheirOrder, "{:?}", found.moves);
    let two_waits =
        Scenario { windows: None, ..scenario(frames(0..=1), "p1 frame b0 frame q0 frame", &[]) };
    explore(&two_waits);
    let found = search(&two_waits, Some(PlantedFault::EndlessPatience)).unwrap_err();
    assert_eq!(found.broken, Invariant::HoldingIsBounded, "{:?}", found.moves);
}
