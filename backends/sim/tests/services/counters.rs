use std::collections::BTreeSet;
use std::time::Duration;

use wavetap_capture::{Capture, Status};
use wavetap_hw::Target;
use wavetap_session::{CounterOptions, Selection, What, When};
use wavetap_sim::{Config, Matmul};

use crate::{Rig, every_dispatch, multiply, reasons};

fn counters(names: &str) -> What {
    What::Counters(CounterOptions {
        names: names.split(',').map(String::from).collect(),
        interval: None,
    })
}

fn values(capture: &Capture, name: &str) -> Vec<u64> {
    let all = capture.counts.iter().flat_map(|counts| &counts.values);
    all.filter(|(counter, _)| counter == name).map(|&(_, value)| value).collect()
}

#[test]
fn known_counts_are_exact_for_every_dispatch_in_any_company() {
    for names in ["SQ_WAVES,SQ_INSTS_VMEM_RD", "L2CacheHit,SQ_INSTS_VMEM_RD,VALUBusy,SQ_WAVES"] {
        let rig = Rig::new(Config::default(), 2);
        let runtime = rig.begin(counters(names), every_dispatch());
        multiply(&runtime, 1, &[16, 48, 32]);
        let (capture, journal) = rig.end(&runtime);
        assert_eq!(values(&capture, "SQ_WAVES"), [4, 36, 16]);
        assert_eq!(values(&capture, "SQ_INSTS_VMEM_RD"), [4 * 2, 36 * 2 * 3, 16 * 2 * 2]);
        assert_eq!(reasons(&capture), [""; 0]);
        assert!(
            capture
                .counts
                .iter()
                .all(|it| it.gpu == 1 && capture.dispatches.contains_key(&it.dispatch.unwrap()))
        );
        assert!(!journal.programmed(0));
    }
}

#[test]
fn another_queues_kernel_stays_out_of_the_counts() {
    let rig = Rig::new(Config::default(), 1);
    let second = Selection { dispatches: vec![2..=2], ..Selection::default() };
    let runtime = rig.begin(counters("TCP_TCC_WRITE_REQ"), When::Dispatches(second));
    let matmul = Matmul::load(&runtime, 0).unwrap();
    let [busy, counted] = [(); 2].map(|()| runtime.create_queue(0).unwrap());
    let first = rig.hardware.with(|machine| {
        wavetap_sim::Product::prepare(machine, matmul.module.kernel(Matmul::KERNEL).unwrap(), 96)
            .unwrap()
    });
    // As HIP launches it: with no signal of its own.
    runtime.submit(busy, &[first.packet.with_completion_signal(0)]).unwrap();
    matmul.run(&runtime, counted, 16).unwrap();
    // A 16 x 16 product is 1 KiB, which is 16 requests of 64 bytes.
    assert_eq!(values(&rig.end(&runtime).0, "TCP_TCC_WRITE_REQ"), [16]);
}

#[test]
fn device_wide_intervals_follow_each_other_and_add_up() {
    let rig = Rig::new(Config::default(), 1);
    let options =
        CounterOptions { names: vec!["SQ_WAVES".into()], interval: Some(Duration::from_millis(1)) };
    let runtime = rig.begin(What::Counters(options), When::Always);
    multiply(&runtime, 0, &[96, 96, 96]);
    let (capture, _) = rig.end(&runtime);
    let waves = values(&capture, "SQ_WAVES");
    assert_eq!(waves.iter().sum::<u64>(), 3 * 144);
    assert!(waves.iter().filter(|&&waves| waves > 0).count() >= 3, "{waves:?}");
    let spans: Vec<_> = capture.counts.iter().map(|counts| counts.span_ns.unwrap()).collect();
    assert!(
        spans[0][0] == 0 && spans.is_sorted_by(|a, b| a[0] < a[1] && a[1] == b[0]),
        "{spans:?}"
    );
}

#[test]
fn a_long_run_keeps_every_count_and_both_ends_of_its_transition_log() {
    let rig = Rig::new(Config::default(), 1);
    let runtime = rig.begin(counters("SQ_WAVES"), every_dispatch());
    multiply(&runtime, 0, &[16; 1_200]);
    let (capture, _) = rig.end(&runtime);
    assert_eq!((capture.status(), capture.counts.len()), (Status::Complete, 1_200));
    let log: Vec<_> = capture.transitions.iter().collect();
    let last = log.last().unwrap();
    assert_eq!((log[0].sequence, &*last.machine), (0, "runtime"));
    assert!(log.len() < 13_000, "{} transitions", log.len());
    assert_eq!(log.len() as u64 + capture.transitions_overwritten, last.sequence + 1);
}

#[test]
fn a_block_that_reads_zero_is_invalid_and_has_no_value() {
    let rig = Rig::new(Config { target: Target::GFX1100, ..Config::default() }, 1);
    let runtime = rig.begin(counters("GRBM_COUNT"), every_dispatch());
    let (matmul, queue) = (Matmul::load(&runtime, 0).unwrap(), runtime.create_queue(0).unwrap());
    runtime.wait(matmul.launch(&runtime, queue, 16).unwrap().done).unwrap();
    // Somebody changes the power state behind our back, which gates the clock of the counters.
    rig.hardware.with(|machine| machine.set_stable_power(0, false)).unwrap();
    runtime.wait(matmul.launch(&runtime, queue, 16).unwrap().done).unwrap();
    let (capture, _) = rig.end(&runtime);
    assert_eq!((capture.status(), values(&capture, "GRBM_COUNT").len()), (Status::Invalid, 1));
    let reasons = reasons(&capture);
    assert!(reasons.iter().any(|it| it.starts_with("GRBM_COUNT on GPU 0 is 0")), "{reasons:?}");
}

#[test]
fn without_the_lock_only_a_single_dispatch_is_counted_and_only_if_nobody_else_has_it() {
    let mut seen = BTreeSet::new();
    for (errno, is_counted) in [(1, true), (22, true), (16, false)] {
        for when in [every_dispatch(), When::Always] {
            let is_counted = is_counted && when != When::Always;
            let rig = Rig::with_faults(&format!("lock-errno={errno}@0"), 2);
            let runtime = rig.begin(counters("SQ_WAVES"), when);
            (0..2).for_each(|gpu| multiply(&runtime, gpu, &[16]));
            let (capture, journal) = rig.end(&runtime);
            assert_eq!(values(&capture, "SQ_WAVES"), [4, 4][..1 + usize::from(is_counted)]);
            assert_eq!(
                (journal.programmed(0), capture.status() == Status::Complete),
                (is_counted, is_counted)
            );
            seen.extend(reasons(&capture));
        }
    }
    assert_eq!(seen.len(), 5, "{seen:#?}");
}

#[test]
fn a_failed_allocation_spares_the_program_and_leaves_nothing_locked() {
    let mut failures = 0;
    for nth in 1..40 {
        let rig = Rig::with_faults(&format!("allocation={nth}"), 1);
        let runtime = rig.begin(counters("SQ_WAVES"), every_dispatch());
        let prepared = Matmul::load(&runtime, 0)
            .and_then(|matmul| matmul.launch(&runtime, runtime.create_queue(0)?, 16));
        // Otherwise the allocation was one of the program's.
        let Ok(product) = prepared else { continue };
        product.finish(&runtime).unwrap();
        let (capture, _) = rig.end(&runtime);
        assert_eq!(
            values(&capture, "SQ_WAVES") == [4],
            capture.status() == Status::Complete,
            "{nth}"
        );
        failures += usize::from(capture.status() != Status::Complete);
    }
    assert!(failures >= 8, "{failures}");
}

#[test]
fn counters_in_a_trace_see_the_programs_waves() {
    let rig = Rig::new(Config::default(), 1);
    let runtime = rig.begin(What::CountedTrace(vec!["sq_waves".into()]), every_dispatch());
    multiply(&runtime, 0, &[64]);
    let (capture, _) = rig.end(&runtime);
    let [trace] = &capture.traces[..] else { panic!("{:?}", capture.traces) };
    assert_eq!(trace.counters, ["SQ_WAVES"]);
    let (bytes, mut events) =
        (trace.engines[0].data.read().unwrap(), wavetap_decode::Events::default());
    wavetap_decode::decode(
        &bytes,
        &wavetap_decode::Program::default(),
        &Default::default(),
        &mut events,
    )
    .unwrap();
    assert_eq!(events.counters.iter().map(|sample| sample.values[0]).sum::<u16>(), 32);
}
