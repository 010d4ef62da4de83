//! Where captures go, what happens when they cannot, and what recording costs.

use std::fs;

use wavetap_capture::{Capture, Status};
use wavetap_sim_gpu::Event;
use wavetap_testkit::{Running, count, debian, needs, run};

use crate::life::SET_UP;
use crate::rig::{Rig, WAVETAP};

#[test]
fn f21_a_bad_path_fails_before_the_launch_and_loses_no_file() {
    let rig = Rig::new("echo".into());
    fs::write(rig.path("notes.txt"), "mine").unwrap();
    for (path, words) in [
        ("notes.txt", "not a wavetap capture"),
        ("notes.txt/x.wavetap", "Not a directory"),
        (".", "a folder"),
    ] {
        assert_eq!(
            rig.record(&format!("-o {path}"), "ran").exits(2).says(words).finished.stdout,
            ""
        );
    }
    assert_eq!(fs::read_to_string(rig.path("notes.txt")).unwrap(), "mine");

    rig.record("", "first").exits(3);
    rig.finish(rig.recorder("").arg("./no-such-program"))
        .exits(2)
        .says("cannot run ./no-such-program");
    assert_eq!(rig.captures_in("."), ["capture.wavetap"]);
}

#[test]
fn f21_a_failed_write_spares_the_program_and_the_earlier_traces() {
    // The journal would meet the limit too.
    let rig = Rig::hsa().with("WAVETAP_SIM_JOURNAL", "");
    let script =
        format!("{SET_UP} launch sync limit-files 40000 repeat 100 {{ launch }} sync check");
    let recorded = rig.record("--dispatch 1-", &script).exits(3).says("cannot write the capture");
    assert_eq!(recorded.finished.stdout, "checked\n");
    assert!((1..100).contains(&recorded.has_status(Status::Truncated).decoded("waves").len()));
}

#[test]
fn f22_eight_ranks_with_one_name_do_not_collide() {
    let rig = Rig::hsa();
    let script = format!("{SET_UP} launch sync check");
    let expected =
        |suffix: &str| (0..8).map(|rank| format!("run.{rank}.wavetap{suffix}")).collect::<Vec<_>>();

    let under_one =
        format!("for r in 0 1 2 3 4 5 6 7; do RANK=$r WORLD_SIZE=8 $PROGRAM {script} & done; wait");
    rig.record_shell("-o new/run.wavetap", &under_one).exits(0).says("wrote new/run.7.wavetap");
    assert_eq!(rig.captures_in("new"), expected(""));

    let under_eight = (0..8).map(|rank| {
        let mut command = rig.recorder("-o new/run.wavetap");
        Running::start(
            command.env("PMI_RANK", rank.to_string()).arg(&rig.program).args(script.split(' ')),
        )
    });
    under_eight.collect::<Vec<_>>().into_iter().for_each(|rank| drop(rank.finish().expect(0)));
    let mut both = [expected(""), expected(".old")].concat();
    both.sort();
    assert_eq!(rig.captures_in("new"), both);
    let last = Capture::open(rig.path("new/run.7.wavetap")).unwrap();
    assert_eq!((last.run.rank, last.status()), (Some(7), Status::Complete));
}

#[needs(mpirun)]
#[test]
fn f22_mpirun_selects_ranks_and_never_fails_a_job_for_a_shortfall() {
    let rig = Rig::hsa();
    let mpirun = |options: &str| {
        let line =
            format!("--allow-run-as-root --oversubscribe -n 4 {WAVETAP} record --sim {options} --");
        let script = format!("{SET_UP} repeat 30 {{ launch }} sync check");
        run(rig.command("mpirun").args(line.split(' ')).arg(&rig.program).args(script.split(' ')))
            .expect(0)
    };
    mpirun("--ranks 1,3 -o some/rank%rank%.wavetap");
    assert_eq!(rig.captures_in("some"), ["rank1.wavetap", "rank3.wavetap"]);
    mpirun("--samples -o sampled/run.wavetap");
    let names =
        rig.captures_in("sampled").iter().map(|name| format!("sampled/{name}")).collect::<Vec<_>>();
    run(&mut rig.wavetap(&format!("merge {} -o job.wavetap", names.join(" ")))).expect(0);
    let valid =
        |name: &str| rig.report(&format!("{name} --view samples"))["valid"].as_u64().unwrap();
    assert_eq!(
        (names.len(), valid("job.wavetap")),
        (4, names.iter().map(|name| valid(name)).sum())
    );
    assert!(valid("job.wavetap") > 0);

    assert!(mpirun("--kernel none -o empty/run.wavetap").stderr.contains("no kernel matches"));
}

#[test]
fn f23_nothing_spins_while_the_program_sleeps() {
    // With raw queues, ROCr 7.2's own event thread spins under any interceptor.
    let rig = if debian::is_inside() { Rig::hip() } else { Rig::hsa() };
    let set_up = if debian::is_inside() { "launch alpha" } else { &format!("{SET_UP} launch") };
    let script = format!("{set_up} sync say-cpu-ms sleep {} say-cpu-ms", count(1_000, 10_000));
    let recorded = rig.record("--kernel none", &script).exits(3);
    let [awake, slept] = recorded.numbers()[..] else { panic!("{:?}", recorded.finished) };
    assert!(slept - awake < count(300, 3_000), "used {} ms of CPU time asleep", slept - awake);
}

#[test]
fn f23_unselected_dispatches_get_no_packet_and_nothing_grows() {
    let (rig, bursts) = (Rig::hsa(), count(40, 1_000));
    // Bursts fit the ring: when it is full, the runtime adds packets of its own.
    let burst = format!("repeat {bursts} {{ repeat 50 {{ launch }} sync }} say-resident");
    let script = format!("{SET_UP} {burst} {burst} check");
    let recorded = rig.record("--kernel none", &script).exits(3);
    let [warm, after] = recorded.numbers()[..] else { panic!("{:?}", recorded.finished) };
    assert!(after - warm < 1024, "grew from {warm} to {after} KiB");

    // A queue's nth packet is its nth dispatch only if nothing was added.
    let journal = recorded.journal();
    let last = journal
        .of(0)
        .filter_map(|event| {
            if let Event::DispatchEnded { index, .. } = event { Some(*index) } else { None }
        })
        .last();
    assert_eq!((last, journal.programmed(0)), (Some(100 * bursts - 1), false));
}
