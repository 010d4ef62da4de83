use std::collections::{BTreeMap, BTreeSet};

use wavetap_capture::{Capture, Samples, Status};
use wavetap_session::{CounterOptions, Error, Refusal, SampleOptions, Selection, What, When};
use wavetap_sim::{Config, Matmul, Product, Runtime};
use wavetap_sim_gpu::{Event, Journal};

use crate::{Rig, every_dispatch, multiply, reasons};

const HOST_TRAP: What = What::Samples(SampleOptions { stochastic: false, interval: Some(1) });
const STOCHASTIC: What = What::Samples(SampleOptions { stochastic: true, interval: Some(256) });

/// Valid, invalid, lost and unselected samples.
fn totals(capture: &Capture) -> [u64; 4] {
    let fields: [fn(&Samples) -> u64; 4] =
        [Samples::valid, |it| it.invalid, |it| it.lost, |it| it.unselected];
    fields.map(|field| capture.samples.iter().map(field).sum())
}

fn taken(journal: &Journal) -> u64 {
    let samples = |event: &Event| {
        if let Event::SamplingStopped { samples, .. } = event { *samples } else { 0 }
    };
    journal.events().map(samples).sum()
}

fn by_dispatch(capture: &Capture) -> BTreeMap<u64, u64> {
    let mut counts = BTreeMap::new();
    for &(id, samples) in capture.samples.iter().flat_map(|it| &it.dispatches) {
        *counts.entry(id).or_default() += samples;
    }
    counts
}

#[test]
fn sampling_started_before_the_runtime_accounts_for_every_sample() {
    for what in [HOST_TRAP, STOCHASTIC] {
        let rig = Rig::new(Config::default(), 3);
        let runtime = rig.begin(what.clone(), every_dispatch());
        (0..2).for_each(|gpu| multiply(&runtime, gpu, &[72]));
        let (capture, journal) = rig.end(&runtime);
        assert_eq!(totals(&capture), [taken(&journal), 0, 0, 0]);
        assert_eq!(capture.status(), Status::Complete, "an idle GPU does not count");
        assert_eq!(by_dispatch(&capture).values().sum::<u64>(), taken(&journal));
        assert_eq!(capture.dispatches.len(), 2);

        let sites = || capture.samples.iter().flat_map(|it| &it.sites);
        assert!(sites().any(|site| site.exec_masks.len() > 1));
        for site in sites() {
            let explained: u64 = site.issued.values().chain(site.stalled.values()).sum();
            assert_eq!(explained, if what == STOCHASTIC { site.samples() } else { 0 });
        }
    }
}

#[test]
fn a_start_and_a_stop_before_the_runtime_sample_nothing() {
    let rig = Rig::new(Config::default(), 1);
    let context = rig.create(HOST_TRAP, When::Always);
    rig.session.start(context).and_then(|()| rig.session.stop(context)).unwrap();
    let runtime = Runtime::init(&rig.session, &rig.hardware);
    multiply(&runtime, 0, &[32]);
    assert!(!rig.end(&runtime).1.events().any(|event| *event == Event::SamplingStarted));
}

#[test]
fn only_the_chosen_dispatches_are_kept_though_the_ring_wraps() {
    let rig = Rig::new(Config::default(), 1);
    let selection = Selection { dispatches: vec![3..=3, 70..=71], ..Selection::default() };
    let runtime = rig.begin(STOCHASTIC, When::Dispatches(selection));
    let (matmul, queue) = (Matmul::load(&runtime, 0).unwrap(), runtime.create_queue(0).unwrap());
    // Dispatches 3 and 67 share a place in the ring of 64, and 67 is by far the longest.
    for number in 1..=80 {
        matmul.run(&runtime, queue, if number == 67 { 96 } else { 16 }).unwrap();
    }
    let (capture, journal) = rig.end(&runtime);
    let counts = by_dispatch(&capture);
    assert_eq!(counts.keys().collect::<Vec<_>>(), [&3, &70, &71]);
    assert!(counts[&3] < 2 * counts[&70], "{counts:?}");
    let [valid, _, _, unselected] = totals(&capture);
    assert_eq!((valid + unselected, valid), (taken(&journal), counts.values().sum()));
}

#[test]
fn each_dispatch_has_its_own_samples_though_the_program_launches_several_rings_ahead() {
    let rig = Rig::new(Config::default(), 1);
    let runtime = rig.begin(STOCHASTIC, every_dispatch());
    let orders: Vec<u32> = (0..300).map(|number| [8, 16, 24][number % 3]).collect();
    multiply(&runtime, 0, &orders);
    let (capture, journal) = rig.end(&runtime);
    let mut expected = BTreeMap::new();
    for event in journal.events() {
        if let Event::DispatchSampled { index, samples, .. } = *event {
            expected.insert(index + 1, samples);
        }
    }
    assert_eq!(expected.len(), orders.len());
    assert_eq!((by_dispatch(&capture), capture.status()), (expected, Status::Complete));
}

#[test]
fn a_sample_of_a_dispatch_that_the_session_never_saw_is_left_out_and_the_capture_says_so() {
    let rig = Rig::new(Config::default(), 1);
    let runtime = rig.begin(STOCHASTIC, every_dispatch());
    let (matmul, queue) = (Matmul::load(&runtime, 0).unwrap(), runtime.create_queue(0).unwrap());
    matmul.run(&runtime, queue, 32).unwrap();
    let prepare = |machine: &mut _| Product::prepare(machine, &matmul.module.code.kernels[0], 32);
    let product = rig.hardware.with(prepare).unwrap();
    rig.hardware.with(|machine| machine.submit(queue.raw, product.packet)).unwrap();
    product.finish(&runtime).unwrap();

    let (capture, journal) = rig.end(&runtime);
    let unattributed: u64 = capture.samples.iter().map(|it| it.unattributed).sum();
    assert_eq!(by_dispatch(&capture).len(), 1);
    assert_eq!(totals(&capture), [taken(&journal) - unattributed, 0, 0, 0]);
    assert_eq!(capture.status(), Status::Truncated);
    assert!(reasons(&capture)[0].starts_with(&format!("{unattributed} samples of GPU 0")));
}

#[test]
fn samples_go_to_the_code_of_their_time_when_an_address_is_used_again() {
    let rig = Rig::new(Config::default(), 1);
    let runtime = rig.begin(STOCHASTIC, every_dispatch());
    multiply(&runtime, 0, &[64]);
    multiply(&runtime, 0, &[32]);
    let (capture, _) = rig.end(&runtime);
    let bases: BTreeSet<_> = capture.code.values().map(|code| code.object.load_base).collect();
    assert_eq!((capture.code.len(), bases.len()), (2, 1));
    for (id, samples) in by_dispatch(&capture) {
        let sites = capture.samples.iter().flat_map(|it| &it.sites);
        let own =
            sites.filter(|site| Some(site.code_object) == capture.dispatches[&id].code_object);
        assert_eq!(own.map(|site| site.samples()).sum::<u64>(), samples);
    }
}

#[test]
fn invalid_samples_join_no_kernel_and_lost_ones_truncate() {
    for what in [HOST_TRAP, STOCHASTIC] {
        let rig = Rig::with_faults("invalid-samples=4,sample-overflow", 1);
        let runtime = rig.begin(what, every_dispatch());
        multiply(&runtime, 0, &[96]);
        let (capture, journal) = rig.end(&runtime);
        assert_eq!(totals(&capture), [48, 16, taken(&journal) - 64, 0]);
        assert_eq!(capture.status(), Status::Truncated);
        assert!(reasons(&capture)[0].ends_with("a longer `sample_interval`"));
    }
}

#[test]
fn a_run_with_no_valid_sample_says_why() {
    let slow = What::Samples(SampleOptions { stochastic: false, interval: None });
    for (faults, what, remedy) in
        [("", slow, "shorter"), ("invalid-samples=1", STOCHASTIC, "longer")]
    {
        let rig = Rig::with_faults(faults, 1);
        let runtime = rig.begin(what, every_dispatch());
        multiply(&runtime, 0, &[32]);
        let (capture, _) = rig.end(&runtime);
        assert_eq!(capture.status(), Status::Empty);
        let [reason] = &reasons(&capture)[..] else { panic!("{:?}", reasons(&capture)) };
        assert!(reason.contains("no valid sample") && reason.contains(remedy), "{reason}");
    }
}

#[test]
fn a_fault_before_the_first_samples_arrive_is_not_blamed_on_the_interval() {
    let rig = Rig::new(Config::default(), 1);
    let runtime = rig.begin(HOST_TRAP, every_dispatch());
    let (matmul, queue) = (Matmul::load(&runtime, 0).unwrap(), runtime.create_queue(0).unwrap());
    matmul.run(&runtime, queue, 32).unwrap();
    rig.session.gpu_faulted(wavetap_session::GpuId(0));
    let reasons = reasons(&rig.capture());
    assert!(reasons.iter().any(|reason| reason.contains("its last samples were lost")));
    assert!(!reasons.iter().any(|reason| reason.contains("--sample-interval")), "{reasons:?}");
}

#[test]
fn each_refusal_of_the_driver_has_its_own_reason_and_spares_the_other_gpu() {
    let mut seen = BTreeSet::new();
    for errno in [1, 16, 17, 22] {
        let rig = Rig::with_faults(&format!("sampler-errno={errno}@0"), 2);
        let runtime = rig.begin(HOST_TRAP, every_dispatch());
        (0..2).for_each(|gpu| multiply(&runtime, gpu, &[64]));
        let (capture, _) = rig.end(&runtime);
        assert!(totals(&capture)[0] > 0);
        seen.extend(reasons(&capture));
    }
    assert_eq!(seen.len(), 4, "{seen:?}");
    assert!(seen.iter().all(|reason| reason.starts_with("GPU 0 could not start")), "{seen:?}");
}

#[test]
fn an_interval_that_the_gpu_does_not_offer_is_refused_with_the_choices() {
    let rig = Rig::new(Config::default(), 1);
    let what = What::Samples(SampleOptions { stochastic: true, interval: Some(1000) });
    let (capture, _) = rig.end(&rig.begin(what, every_dispatch()));
    assert!(
        reasons(&capture)[0].contains("a power of two from 256 to 2147483648 cycles, and not 1000")
    );
}

#[test]
fn samples_reach_the_capture_every_second_however_long_the_run_and_outlive_a_fault() {
    let rig = Rig::new(Config::default(), 1);
    let runtime = rig.begin(HOST_TRAP, every_dispatch());
    let (matmul, queue) = (Matmul::load(&runtime, 0).unwrap(), runtime.create_queue(0).unwrap());
    let mut before = totals(&rig.capture());
    for _ in 0..100 {
        matmul.run(&runtime, queue, 32).unwrap();
        // An idle GPU lets a quarter of a second pass at each step.
        (0..5).for_each(|_| _ = rig.hardware.step());
        rig.session.pump();
        let now = totals(&rig.capture());
        assert!(now[0] > before[0]);
        before = now;
    }

    rig.session.gpu_faulted(wavetap_session::GpuId(0));
    assert_eq!(totals(&rig.capture()), before);
    assert!(
        reasons(&rig.capture()).iter().any(|reason| reason.contains("its last samples were lost"))
    );
}

#[test]
fn sampling_and_counters_exclude_each_other_before_anything_is_programmed() {
    let names = vec!["SQ_WAVES".to_owned()];
    let counters = What::Counters(CounterOptions { names: names.clone(), interval: None });
    for counting in [counters, What::CountedTrace(names)] {
        for pair in [[HOST_TRAP, counting.clone()], [counting, HOST_TRAP]] {
            let rig = Rig::new(Config::default(), 1);
            let [first, second] = pair.map(|what| rig.create(what, every_dispatch()));
            rig.session.start(first).unwrap();
            assert!(matches!(rig.session.start(second), Err(Error::Refused(Refusal::Busy(_)))));
            rig.session.stop(first).and_then(|()| rig.session.start(second)).unwrap();
        }
    }
}

#[test]
fn a_trace_can_run_beside_sampling() {
    let rig = Rig::new(Config::default(), 1);
    rig.session.start(rig.create(What::Trace, every_dispatch())).unwrap();
    let runtime = rig.begin(HOST_TRAP, every_dispatch());
    multiply(&runtime, 0, &[64, 64]);
    let (capture, journal) = rig.end(&runtime);
    assert_eq!((capture.status(), capture.traces.len()), (Status::Complete, 1));
    assert_eq!(totals(&capture), [taken(&journal), 0, 0, 0]);
}
