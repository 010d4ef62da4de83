//! Every PC sample is kept, and counts for the dispatch that the simulator took it in.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::time::Duration;

use wavetap_capture::{Capture, Status};
use wavetap_sim_gpu::{Event, Journal};
use wavetap_testkit::{Running, build, count, debian, needs};

use crate::rig::{Rig, WAVETAP};

/// One launch of the loop that the long runs repeat.
struct Launch {
    gpu: usize,
    stream: u32,
    kernel: &'static str,
    /// No two have the same, which tells them apart in the journal.
    waves: u64,
    is_in_range: bool,
}

const LOOP: [Launch; 5] = [
    Launch { gpu: 0, stream: 1, kernel: "alpha", waves: 3, is_in_range: false },
    Launch { gpu: 0, stream: 1, kernel: "beta", waves: 5, is_in_range: false },
    Launch { gpu: 0, stream: 1, kernel: "alpha", waves: 6, is_in_range: true },
    Launch { gpu: 0, stream: 2, kernel: "churn", waves: 7, is_in_range: true },
    Launch { gpu: 1, stream: 3, kernel: "alpha", waves: 9, is_in_range: false },
];

/// Whether a filter keeps a launch, given its number among those of its kernel on its GPU.
type Filter = fn(&Launch, u64) -> bool;

struct LongRun {
    rounds: usize,
    interval: &'static str,
    /// HIP's own rings hold 16,384 packets.
    ring_slots: u32,
}

/// In CI, short rings wrap as often as HIP's own do in the million dispatches of the soak.
fn long_run() -> LongRun {
    count(
        LongRun { rounds: 3000, interval: "16us", ring_slots: 256 },
        LongRun { rounds: 200_000, interval: "512us", ring_slots: 16_384 },
    )
}

impl LongRun {
    /// The capture has the samples of the dispatches that `filter` keeps, and no others.
    fn keeps_exactly(&self, options: &str, filter: Filter) {
        let rig = Rig::hip().with("ROC_AQL_QUEUE_SIZE", self.ring_slots);
        let options =
            format!("--samples --sample-interval {} --sim-gpus 2 {options}", self.interval);
        let mut command = rig.recorder(&options);
        command.arg(&rig.program).args(self.script().split_whitespace());
        let finished = Running::start(&mut command).wait(Duration::from_secs(1800));
        let finished = finished.expect("the recording ends").expect(0);
        let capture = Capture::open(rig.path("capture.wavetap")).unwrap();
        assert_eq!(capture.status(), Status::Complete, "{finished:?}");

        let journal = Journal::parse(&fs::read_to_string(rig.path("journal")).unwrap()).unwrap();
        let expected = self.samples_by_launch(&journal, filter);
        let mut found = BTreeMap::<u64, u64>::new();
        for &(id, samples) in capture.samples.iter().flat_map(|batch| &batch.dispatches) {
            *found.entry(id).or_default() += samples;
        }
        // HIP launches a few kernels of its own before the loop, and they have ids too.
        let first_id = found.keys().next().unwrap() - expected.keys().next().unwrap();
        assert!((1..10).contains(&first_id), "{first_id}");
        let found: BTreeMap<_, _> = found.into_iter().map(|(id, n)| (id - first_id, n)).collect();
        assert_eq!(found, expected);

        let kept: u64 = capture.samples.iter().map(|batch| batch.valid()).sum();
        let unselected: u64 = capture.samples.iter().map(|batch| batch.unselected).sum();
        assert_eq!(kept, expected.values().sum::<u64>());
        assert_eq!(kept + unselected, taken(&journal));
        let (launches, sampled) = (self.rounds * LOOP.len(), expected.len());
        println!(
            "{options}: {launches} dispatches; {kept} samples of {sampled} kept, {unselected} not"
        );
    }

    fn script(&self) -> String {
        let mut body = String::new();
        for Launch { gpu, stream, kernel, waves, is_in_range } in LOOP {
            let (push, pop) = if is_in_range { ("push hot", "pop") } else { ("", "") };
            body +=
                &format!("gpu {gpu} stream {stream} blocks {waves} {push} launch {kernel} {pop} ");
        }
        let check = "gpu 0 check gpu 1 check";
        format!("{check} repeat {} {{ {body} }} {check}", self.rounds)
    }

    /// The simulator's count for each kept launch that has samples, by its number in the run from 0.
    fn samples_by_launch(&self, journal: &Journal, filter: Filter) -> BTreeMap<u64, u64> {
        let mut by_round: [Vec<u64>; LOOP.len()] = Default::default();
        let mut sampled = HashMap::new();
        for entry in &journal.entries {
            match entry.event {
                Event::DispatchSampled { queue, index, samples } => {
                    sampled.insert((entry.gpu, queue, index), samples);
                }
                Event::DispatchEnded { queue, index, waves, .. } => {
                    let samples = sampled.remove(&(entry.gpu, queue, index)).unwrap_or(0);
                    if let Some(position) = LOOP.iter().position(|launch| launch.waves == waves) {
                        by_round[position].push(samples);
                    }
                }
                _ => {}
            }
        }
        assert_eq!(by_round.each_ref().map(Vec::len), [self.rounds; LOOP.len()]);

        let mut kept = BTreeMap::new();
        let mut numbers = HashMap::<_, u64>::new();
        for ordinal in 0..self.rounds * LOOP.len() {
            let (round, position) = (ordinal / LOOP.len(), ordinal % LOOP.len());
            let (launch, samples) = (&LOOP[position], by_round[position][round]);
            let number = numbers.entry((launch.gpu, launch.kernel)).or_default();
            *number += 1;
            if samples > 0 && filter(launch, *number) {
                kept.insert(ordinal as u64, samples);
            }
        }
        kept
    }
}

fn taken(journal: &Journal) -> u64 {
    let mut taken = 0;
    for event in journal.events() {
        if let Event::DispatchSampled { samples, .. } = event {
            taken += samples;
        }
    }
    taken
}

#[test]
fn in_a_long_run_the_kernel_filter_keeps_exactly_its_samples() {
    long_run().keeps_exactly("--kernel ^alpha", |launch, _| launch.kernel == "alpha");
}

#[test]
fn in_a_long_run_the_exclusion_keeps_exactly_its_samples() {
    long_run().keeps_exactly("--exclude-kernel ^alpha", |launch, _| launch.kernel != "alpha");
}

#[test]
fn in_a_long_run_the_dispatch_filter_keeps_exactly_its_samples() {
    long_run().keeps_exactly(
        "--dispatch 500-2000,50000-150000",
        |_, number| matches!(number, 500..=2000 | 50_000..=150_000),
    );
}

#[test]
fn in_a_long_run_the_range_keeps_exactly_its_samples() {
    long_run().keeps_exactly("--range hot", |launch, _| launch.is_in_range);
}

#[test]
fn at_the_hardwares_interval_samples_keep_their_kernel_though_hips_own_ring_wraps() {
    let run = LongRun { rounds: 20_000, interval: "512us", ring_slots: 16_384 };
    run.keeps_exactly("--kernel ^alpha", |launch, _| launch.kernel == "alpha");
}

#[test]
fn no_sample_is_lost_when_kernels_overfill_the_buffer_between_pauses() {
    let rig = Rig::hip();
    let script = "blocks 128 rounds 3000 repeat 9 { launch churn sync sleep 500 } check";
    let capture = rig.record("--samples", script).exits(0).has_status(Status::Complete).adds_up();
    // Each launch alone overfills the buffer that ROCr 6.3.3 is given, and all of them ROCr 7's.
    assert!(capture.samples.iter().map(|batch| batch.valid()).sum::<u64>() > 65_536);
}

#[test]
fn a_program_that_exits_while_its_kernel_runs_keeps_every_sample() {
    let rig = Rig::hsa();
    let script = format!(
        "{} repeat 20 {{ launch }} sync repeat 50 {{ launch }} exit 0",
        crate::life::SET_UP
    );
    rig.record("--samples", &script).exits(0).has_status(Status::Complete).adds_up();
}

/// Records the scripted program for `target` on ROCm 7, whichever runtime the other tests use.
fn record_on_rocm7(target: &str, options: &str, script: &str) -> Capture {
    let flags = ["-nogpuinc", "-nogpulib", "-std=c++17", "-O2"];
    let rig = Rig::new(build::hipcc("tests/programs/scenarios/script.hip", target, &flags));
    let mut command = debian::root().command(WAVETAP);
    command.current_dir(&rig.folder).env("WAVETAP_SIM_JOURNAL", rig.path("journal"));
    command.args(format!("record --sim={target} {options} --").split_whitespace());
    command.arg(&rig.program).args(script.split_whitespace());
    rig.finish(&mut command).exits(0).has_status(Status::Complete).adds_up()
}

#[needs(rocm7)]
#[test]
fn rocm7_samples_each_target_by_each_of_its_methods() {
    for (target, method) in [
        ("gfx90a", "host-trap"),
        ("gfx942", "stochastic"),
        ("gfx950", "host-trap"),
        ("gfx950", "stochastic"),
    ] {
        let options = format!("--samples={method} --kernel diverge");
        let script = "blocks 32 rounds 2000 launch churn launch diverge check";
        let capture = record_on_rocm7(target, &options, script);
        let sites: Vec<_> = capture.samples.iter().flat_map(|batch| &batch.sites).collect();
        assert!(sites.iter().any(|site| site.exec_masks.len() >= 4), "{target} {method}");
        assert_eq!(capture.dispatches.len(), 1);
        for site in &sites {
            let explained: u64 = site.issued.values().chain(site.stalled.values()).sum();
            assert_eq!(explained, if method == "stochastic" { site.samples() } else { 0 });
        }
        let issued_valu = sites.iter().any(|site| site.issued.contains_key("VALU"));
        assert_eq!(issued_valu, method == "stochastic");
    }
}

#[needs(rocm7)]
#[test]
fn rocm7_samples_again_after_each_resume() {
    let script = "rounds 2000 repeat 4 { launch churn sync resume launch churn sync pause } check";
    let capture = record_on_rocm7("gfx942", "--samples --paused", script);
    assert_eq!(capture.dispatches.len(), 4);
}
