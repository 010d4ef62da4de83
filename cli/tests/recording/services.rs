//! PC samples and counters.

use std::collections::{BTreeMap, BTreeSet};

use wavetap_capture::{Capture, SampleSite, Status};
use wavetap_sim_gpu::Event;
use wavetap_testkit::{build, debian};

use crate::life::SET_UP;
use crate::rig::{Recorded, Rig};

const CHURN: &str = "rounds 2000 launch churn check";

fn sites(capture: &Capture) -> impl Iterator<Item = &SampleSite> {
    capture.samples.iter().flat_map(|samples| &samples.sites)
}

fn valid(capture: &Capture) -> u64 {
    sites(capture).map(SampleSite::samples).sum()
}

fn values(capture: &Capture, name: &str) -> Vec<u64> {
    let all = capture.counts.iter().flat_map(|counts| &counts.values);
    all.filter(|(counter, _)| counter == name).map(|&(_, value)| value).collect()
}

impl Recorded<'_> {
    /// The capture accounts for each sample that the simulator took, once.
    #[track_caller]
    pub fn adds_up(self) -> Capture {
        let (capture, journal) = (self.capture(), self.left_hardware_in_order().journal());
        let taken = journal.events().map(|event| match event {
            Event::SamplingStopped { samples, .. } => *samples,
            _ => 0,
        });
        let kept = capture
            .samples
            .iter()
            .map(|it| it.valid() + it.invalid + it.lost + it.unselected + it.unattributed);
        assert_eq!(kept.sum::<u64>(), taken.sum::<u64>());
        assert!(valid(&capture) > 0);
        capture
    }
}

#[test]
fn samples_of_divergent_code_on_two_gpus_show_where_waves_spent_their_time() {
    let rig = Rig::hip().with("WAVETAP_SIM_WAVES", 1);
    let script = "blocks 32 rounds 8000 launch diverge check gpu 1 launch diverge check";
    let recorded = rig.record("--samples --sim-gpus 2", script).exits(0);
    let (journal, capture) = (recorded.journal(), recorded.adds_up());
    assert!(sites(&capture).any(|site| site.exec_masks.len() >= 4));

    for gpu in 0..2 {
        let mut sampled = BTreeMap::<u64, u64>::new();
        for site in sites(&capture) {
            let code = &capture.code[&site.code_object].object;
            if code.gpu == gpu {
                *sampled.entry(code.load_delta.unwrap() + site.vaddr).or_default() +=
                    site.samples();
            }
        }
        let spent = journal.of(gpu as usize).find_map(|event| match event {
            Event::SamplingStopped { residency, .. } => Some(residency),
            _ => None,
        });
        let spent: BTreeMap<_, _> = spent.unwrap().iter().copied().collect();
        let share = |counts: &BTreeMap<u64, u64>, pc| {
            *counts.get(pc).unwrap_or(&0) as f64 / counts.values().sum::<u64>() as f64
        };
        let overlap: f64 = spent.keys().map(|pc| share(&spent, pc).min(share(&sampled, pc))).sum();
        assert!(overlap > 0.93, "GPU {gpu}: {overlap}");
    }
}

#[test]
fn the_kernel_filter_keeps_only_that_kernels_samples() {
    let rig = Rig::new(build::hip("tests/programs/divergent.hip", "gfx942"));
    let capture = rig.record("--samples --kernel machine", "").exits(0).adds_up();
    let dispatches = capture.samples.iter().flat_map(|samples| &samples.dispatches);
    assert!(dispatches.clone().all(|(id, _)| capture.dispatches[id].kernel.contains("machine")));
    assert_eq!(dispatches.map(|(_, samples)| samples).sum::<u64>(), valid(&capture));
    assert!(capture.samples.iter().any(|samples| samples.unselected > 0));
}

#[test]
fn f14_invalid_samples_are_counted_apart() {
    let rig = Rig::hip();
    let capture = rig.record("--samples --sim-faults invalid-samples=2", CHURN).exits(0).adds_up();
    // Every second sample is invalid, and the first is valid.
    let invalid: u64 = capture.samples.iter().map(|samples| samples.invalid).sum();
    assert!(invalid > 0);
    assert_eq!(invalid, (valid(&capture) + invalid) / 2);
    rig.record("--samples --sim-faults invalid-samples=1", CHURN)
        .exits(3)
        .says("no valid sample")
        .has_status(Status::Empty);
}

#[test]
fn f15_samples_follow_their_code_across_an_unload_and_a_new_runtime() {
    let rig = Rig::hsa();
    let work = "repeat 20 { launch } sync check";
    let script = format!(
        "{SET_UP} {work} unload load other.co other {work} destroy-queue shut-down {SET_UP} {work}"
    );
    let capture = rig.record("--samples", &script).exits(0).adds_up();
    let mut by_code = BTreeMap::<u64, i64>::new();
    for site in sites(&capture) {
        *by_code.entry(site.code_object).or_default() += site.samples() as i64;
    }
    for (id, samples) in capture.samples.iter().flat_map(|samples| &samples.dispatches) {
        *by_code.entry(capture.dispatches[id].code_object.unwrap()).or_default() -= *samples as i64;
    }
    assert_eq!(by_code.into_values().collect::<Vec<_>>(), [0; 3]);
}

#[test]
fn samples_and_counts_outlive_a_fork_and_a_kill() {
    let work = "repeat 20 { launch } sync check";
    let script = format!("{SET_UP} {work} fork {{ }} {work}");
    Rig::hsa().record("--samples", &script).exits(0).adds_up();
    // HIP's own exit handler can spin for ever in a forked child, also without wavetap.
    let rig = Rig::hip();
    rig.record("--samples", &format!("{CHURN} fork-quietly {{ }} {CHURN}")).exits(0).adds_up();
    // Samples are written once a second.
    let killed = rig.record("--samples", &format!("{CHURN} sleep 2500 raise 9")).exits(137);
    assert!(valid(&killed.has_status(Status::Truncated).capture()) > 0);
    let killed = rig.record("--counters SQ_WAVES", "launch alpha check sleep 500 raise 9");
    assert_eq!(values(&killed.exits(137).capture(), "SQ_WAVES"), [8]);
}

#[test]
fn f16_counts_follow_from_the_kernel_and_its_grid() {
    let rig = Rig::hip();
    let script =
        "blocks 5 rounds 8 launch churn rounds 808 launch churn blocks 70 launch alpha check";
    let recorded = rig.record("--counters SQ_INSTS_VALU,SQ_WAVES,L2CacheHit", script).exits(0);
    let capture = recorded.left_hardware_in_order().has_status(Status::Complete).capture();
    assert_eq!(values(&capture, "SQ_WAVES"), [5, 5, 70]);
    // A round is one vector instruction in each wave.
    let vector = values(&capture, "SQ_INSTS_VALU");
    assert_eq!(vector[1] - vector[0], 5 * 800);

    let recorded = rig.record("--counters SQ_WAVES --kernel churn --dispatch 2", script).exits(0);
    let [counts] = &recorded.capture().counts[..] else { panic!("{:?}", recorded.finished) };
    assert_eq!(counts.dispatch, Some(2));
}

#[test]
fn f01_both_services_wait_for_interposition_on_8_gpus() {
    let rig = Rig::hsa();
    let script = format!("{SET_UP} repeat 20 {{ launch }} sync check");
    rig.record("--samples --sim-gpus 8", &script).exits(0).adds_up();
    let recorded = rig.record("--counters SQ_WAVES --interval 5ms --sim-gpus 8", &script).exits(0);
    let journal = recorded.journal();
    assert!((0..8).all(|gpu| journal.programmed(gpu)));
    // The runtime's own copy kernels count too.
    assert!(
        values(&recorded.left_hardware_in_order().capture(), "SQ_WAVES").iter().sum::<u64>() >= 160
    );
}

#[test]
fn f19_a_gpu_that_is_denied_has_its_reason_and_the_other_is_recorded() {
    let rig = Rig::hip();
    for (options, reason) in [
        ("--samples --sim-faults sampler-errno=16@0", "debugger"),
        ("--samples --sim-faults sampler-errno=17@0", "another process"),
        ("--counters SQ_WAVES --sim-faults lock-errno=16@0", "another profiler"),
    ] {
        let recorded =
            rig.record(&format!("{options} --sim-gpus 2"), &format!("{CHURN} gpu 1 {CHURN}"));
        let capture = recorded.left_hardware_in_order().says(reason).capture();
        let sampled = capture.samples.iter().filter(|it| it.valid() > 0).map(|it| it.gpu);
        let counted = capture.counts.iter().filter(|it| !it.values.is_empty()).map(|it| it.gpu);
        assert_eq!(sampled.chain(counted).collect::<BTreeSet<_>>(), [1].into(), "{options}");
    }
}

#[test]
fn what_cannot_be_recorded_is_refused_before_the_program_runs() {
    let rig = Rig::new("true".into());
    for (options, remedy) in [
        ("--samples --counters SQ_WAVES", "once with --samples and once with --counters SQ_WAVES"),
        ("--samples=stochastic --sample-interval 1000cycles", "a power of two"),
        ("--counters SQ_WAVS", "did you mean SQ_WAVES?"),
        ("--counters FETCH_SIZE,WRITE_SIZE --interval 5ms", "need 2 passes"),
        ("--counters TCC_HIT --trace", "only SQ counters"),
        ("--counters GL2C_HIT --sim=gfx1100", "the simulator does not count GL2C_HIT"),
    ] {
        rig.record(options, "").exits(2).says(remedy);
        assert_eq!(rig.captures_in("."), [""; 0]);
    }
}

#[test]
fn a_runtime_before_rocm_7_says_what_it_cannot_sample_and_the_program_runs() {
    let rig = Rig::hip();
    for options in ["--samples=stochastic", "--samples --paused"] {
        let recorded = rig.record(options, &format!("init resume {CHURN}"));
        assert!(recorded.finished.stdout.contains("checked"), "{:?}", recorded.finished);
        if debian::is_inside() {
            recorded.exits(0).adds_up();
        } else {
            recorded.exits(3).says("use ROCm 7.0 or later").left_hardware_in_order();
        }
    }
}
