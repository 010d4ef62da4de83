//! `--times` and `--hottest`.

use std::collections::{BTreeMap, BTreeSet};

use wavetap_capture::{Capture, DispatchTime, RangeKind, Status, TimedRange};
use wavetap_testkit::{Running, run};

use crate::rig::{Recorded, Rig, wait_until};

const RAW_START: &str = "init prepare load kernels.co churn queue";

/// A timed dispatch, with its kernel's name.
struct Timed {
    kernel: String,
    time: DispatchTime,
}

/// By id, those of the program's own kernels.
fn timed(capture: &Capture) -> Vec<Timed> {
    let times = capture.times.iter().flat_map(|batch| &batch.dispatches);
    let named = |&time: &DispatchTime| Timed {
        kernel: capture.timed_kernels[&time.kernel].kernel.clone(),
        time,
    };
    let mut timed: Vec<_> = times.map(named).filter(|it| !it.kernel.contains("rocclr")).collect();
    timed.sort_by_key(|it| it.time.id);
    timed
}

fn counts(capture: &Capture) -> Vec<(String, usize)> {
    let mut counts = BTreeMap::new();
    for Timed { kernel, .. } in timed(capture) {
        *counts.entry(kernel).or_default() += 1;
    }
    counts.into_iter().collect()
}

#[track_caller]
fn assert_counts(recorded: &Recorded, expected: &[(&str, usize)]) {
    let expected: Vec<_> = expected.iter().map(|&(name, count)| (name.to_owned(), count)).collect();
    assert_eq!(counts(&recorded.capture()), expected);
}

fn range(capture: &Capture, name: &str) -> TimedRange {
    capture.times.iter().flat_map(|batch| &batch.ranges).find(|it| it.name == name).unwrap().clone()
}

#[test]
fn every_dispatch_of_every_thread_queue_gpu_and_graph_has_one_time() {
    let rig = Rig::hip();
    let script = "launch alpha \
        thread { stream 1 repeat 150 { launch beta } sync-stream } \
        thread { gpu 1 repeat 20 { launch present } check } \
        join stream 2 graph 5 { launch alpha launch churn } launch-cooperative diverge check";
    let recorded = rig.record("--times --sim-gpus 2", script).exits(0).left_hardware_in_order();
    let recorded = recorded.has_status(Status::Complete).says("timed dispatches, complete");
    let expected = [("alpha", 6), ("beta", 150), ("churn", 5), ("diverge", 1), ("present", 20)];
    assert_counts(&recorded, &expected);

    let timed = timed(&recorded.capture());
    let distinct = |field: fn(&DispatchTime) -> u64| {
        BTreeSet::from_iter(timed.iter().map(|it| field(&it.time))).len()
    };
    assert_eq!((distinct(|it| it.id), distinct(|it| it.gpu.into())), (timed.len(), 2));
    assert!(distinct(|it| it.queue) >= 3 && distinct(|it| it.thread.into()) >= 3);
    for Timed { time, .. } in &timed {
        assert!(
            time.duration_ns() > 0 && !time.is_disturbed && time.grid == [512, 1, 1],
            "{time:?}"
        );
    }
}

#[test]
fn ranges_and_dispatches_share_one_clock() {
    let rig = Rig::hip();
    let script = "push main launch alpha sync push first launch beta sync pop mark between \
        range second { sleep 20 launch churn sync } check";
    let capture = rig.record("--kernel-trace --stats", script).exits(0).capture();
    let [main, first, between, second] =
        ["main", "first", "between", "second"].map(|it| range(&capture, it));
    let [alpha, beta, churn] = &timed(&capture)[..] else { panic!("{:?}", counts(&capture)) };
    let moments = [
        main.start_ns,
        alpha.time.start_ns,
        alpha.time.end_ns,
        first.start_ns,
        beta.time.start_ns,
        beta.time.end_ns,
        first.end_ns,
        between.start_ns,
        second.start_ns + 20_000_000,
        churn.time.start_ns,
        churn.time.end_ns,
        second.end_ns,
        main.end_ns,
    ];
    assert!(moments.is_sorted(), "{moments:?}");
    let kinds = [first.kind, between.kind, second.kind];
    assert_eq!(kinds, [RangeKind::Pushed, RangeKind::Mark, RangeKind::Started]);
    assert_eq!(first.thread, beta.time.thread);
}

#[test]
fn kernels_that_need_each_other_run_side_by_side() {
    let rig = Rig::hip();
    let script = "blocks 1 stream 1 launch await_flag stream 2 launch set_flag check";
    let recorded = rig.record("--times", script).exits(0).has_status(Status::Complete);
    assert_counts(&recorded, &[("await_flag", 1), ("set_flag", 1)]);
}

#[test]
fn the_programs_own_signal_ends_once_and_has_its_kernels_stamps() {
    let rig = Rig::hsa();
    let script = format!(
        "{RAW_START} stamps 1 launch sync say-duration stamps 0 repeat 10 {{ batch 50 }} sync check \
         destroy-queue shut-down"
    );
    let recorded = rig.record("--times", &script).exits(0).has_status(Status::Complete);
    assert_counts(&recorded, &[("churn", 401)]);
    let timed = timed(&recorded.capture());
    assert!(timed[0].time.duration_ns().abs_diff(recorded.numbers()[0] as u64) <= 20);
    // Stamps that were left in a signal would repeat.
    assert_eq!(BTreeSet::from_iter(timed.iter().map(|it| it.time.start_ns)).len(), 401);
}

#[test]
fn hips_events_give_the_time_that_they_give_without_it() {
    let (rig, script) = (Rig::hip(), "launch alpha sync rounds 3000 say-event-time check");
    let plain = rig.finish(rig.wavetap("run --sim --").arg(&rig.program).args(script.split(' ')));
    let recorded = rig.record("--times", script).exits(0);
    let churn = timed(&recorded.capture()).remove(1);
    for ns in [plain.exits(0).numbers()[0] as f64, churn.time.duration_ns() as f64] {
        let ratio = recorded.numbers()[0] as f64 / ns;
        assert!((0.9..1.1).contains(&ratio), "{ratio} of {ns} ns");
    }
}

#[test]
fn a_program_that_is_killed_leaves_its_times() {
    let rig = Rig::hip();
    let script = "push open repeat 50 { launch alpha } sync";
    let terminated =
        rig.record("--times", &format!("{script} raise 15")).has_status(Status::Complete);
    assert_counts(&terminated, &[("alpha", 50)]);
    assert_eq!(range(&terminated.capture(), "open").kind, RangeKind::Pushed);

    let mut command = rig.recorder("--times -o killed.wavetap");
    let words = format!("{script} await-file go raise 9");
    let running = Running::start(command.arg(&rig.program).args(words.split(' ')));
    let open = || Capture::open(rig.path("killed.wavetap"));
    wait_until("the times are on disk", || open().is_ok_and(|capture| timed(&capture).len() == 50));
    std::fs::write(rig.path("go"), "").unwrap();
    running.finish();
    assert_eq!((timed(&open().unwrap()).len(), open().unwrap().status()), (50, Status::Truncated));
}

#[test]
fn a_dispatch_that_never_ends_is_named_and_does_not_keep_the_program() {
    let rig = Rig::hsa();
    let script = format!("{RAW_START} launch sync close-gate launch destroy-queue shut-down");
    let recorded = rig.record("--times", &script).exits(3).says("dispatch 2 had not finished");
    assert_counts(&recorded, &[("churn", 1)]);
    Rig::hip().record("--times", "init").exits(3).says("launched no kernel");
}

#[test]
fn alone_it_follows_the_options_that_say_when() {
    let rig = Rig::hip();
    let script = "launch alpha launch beta resume launch beta launch alpha pause launch beta check";
    assert_counts(&rig.record("--times --paused", script).exits(0), &[("alpha", 1), ("beta", 1)]);
    assert_counts(&rig.record("--times --kernel beta", script).exits(0), &[("beta", 2)]);
}

#[test]
fn it_runs_beside_every_other_service_and_marks_what_that_disturbed() {
    let rig = Rig::hip();
    let script = "rounds 100 repeat 4 { launch churn launch alpha } check";
    for (service, disturbed) in [
        ("--trace --kernel churn", 1),
        ("--trace --frame 1 --frame-marker alpha", 2),
        ("--trace --from-start", 0),
        ("--samples", 0),
        ("--counters SQ_WAVES --kernel alpha", 4),
    ] {
        let recorded = rig.record(&format!("--times {service}"), script).exits(0);
        let recorded = recorded.left_hardware_in_order().has_status(Status::Complete);
        assert_counts(&recorded, &[("alpha", 4), ("churn", 4)]);
        let capture = recorded.capture();
        assert!(
            capture.traces.len() + capture.samples.len() + capture.counts.len() > 0,
            "{service}"
        );
        let marked = timed(&capture).iter().filter(|it| it.time.is_disturbed).count();
        assert_eq!(marked, disturbed, "{service}");
    }
}

#[test]
fn hottest_traces_a_warm_dispatch_of_the_kernels_that_cost_most_in_the_end() {
    let rig = Rig::hip();
    for wait in ["", "sync"] {
        let script = format!(
            "repeat 6 {{ launch alpha launch beta rounds 300 launch churn {wait} }} sync \
             repeat 3 {{ rounds 3000 launch diverge {wait} }} check"
        );
        let recorded = rig.record("--hottest 2", &script).ran_clean();
        assert_counts(&recorded, &[("alpha", 6), ("beta", 6), ("churn", 6), ("diverge", 3)]);
        let (timed, mut traced) = (timed(&recorded.capture()), BTreeSet::new());
        for trace in recorded.traces() {
            let position = timed.iter().position(|it| Some(it.time.id) == trace.dispatch).unwrap();
            let Timed { kernel, time } = &timed[position];
            assert!(time.is_disturbed && timed[..position].iter().any(|it| it.kernel == *kernel));
            assert!(traced.insert(kernel.as_str()), "{kernel} was traced twice");
        }
        let ranking = rig.report("capture.wavetap --view kernels")["kernels"].clone();
        for (rank, kernel) in ["diverge", "churn"].into_iter().enumerate() {
            assert_eq!(
                (&ranking[rank]["kernel"], &ranking[rank]["traces"]),
                (&kernel.into(), &1.into())
            );
        }
    }
}

#[test]
fn hottest_names_a_kernel_that_it_could_not_trace() {
    let rig = Rig::hip();
    let script = "rounds 3000 launch churn sync repeat 3 { launch alpha } check";
    let recorded = rig.record("--hottest 1", script).exits(0);
    let recorded =
        recorded.says("churn is among the hottest kernels, and has no trace: it ran only once");
    assert!(recorded.traces().is_empty());
}

#[test]
fn the_csv_files_are_rocprofv3s_and_add_up() {
    let rig = Rig::hip();
    let script = "push =step rounds 500 repeat 3 { launch churn launch alpha } check pop";
    let capture = rig.record("--times", script).exits(0).capture();
    run(&mut rig.wavetap("export capture.wavetap --to csv -o tables")).expect(0);
    run(&mut rig.wavetap("export capture.wavetap -o one.csv")).expect(0);
    let path = |table: &str| rig.path(&format!("tables/{}_{table}.csv", capture.run.pid));
    let rows = |table: &str| -> Vec<BTreeMap<String, String>> {
        csv::Reader::from_path(path(table)).unwrap().deserialize().map(Result::unwrap).collect()
    };
    let number = |row: &BTreeMap<String, String>, column: &str| row[column].parse::<u64>().unwrap();

    let mut dispatches = rows("kernel_trace");
    dispatches.retain(|row| row["Kernel_Name"] == "churn");
    let duration = |row| number(row, "End_Timestamp") - number(row, "Start_Timestamp");
    let total: u64 = dispatches.iter().map(duration).sum();
    let costliest = &rows("kernel_stats")[0];
    assert_eq!((&*costliest["Name"], number(costliest, "Calls")), ("churn", 3));
    assert_eq!(number(costliest, "TotalDurationNs"), total);
    assert_eq!(
        (number(&dispatches[0], "Grid_Size_X"), number(&dispatches[0], "SGPR_Count") % 16),
        (512, 0)
    );
    assert!(number(&dispatches[0], "VGPR_Count") > 0);
    assert_eq!(rows("marker_api_trace")[0]["Function"], "'=step");
    assert_eq!(
        std::fs::read(rig.path("one.csv")).unwrap(),
        std::fs::read(path("kernel_trace")).unwrap()
    );
}
