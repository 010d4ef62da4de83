//! The start and the end of a process's life, and of its runtime's.

use std::path::PathBuf;

use wavetap_capture::{Capture, Status};
use wavetap_testkit::{Simulator, build, components, count, run};

use crate::rig::Rig;

pub const SET_UP: &str = "init prepare load kernels.co alpha queue";

fn neighbour() -> PathBuf {
    let headers = format!("-isystem{}/include/hsa", components::rocm().display());
    build::hsa("tests/programs/scenarios/neighbour.cpp", &["-shared", "-fPIC", &headers])
}

#[test]
fn f01_a_start_before_init_is_replayed_once_on_each_of_8_gpus() {
    let rig = Rig::hip();
    for seed in 0..count(2, 100) {
        let recorded = rig
            .record(&format!("--from-start --sim-gpus 8 --sim-seed {seed}"), "launch alpha check")
            .ran_clean();
        let journal = recorded.journal();
        assert!((0..8).all(|gpu| (journal.trace_starts(gpu), journal.trace_stops(gpu)) == (1, 1)));
        assert_eq!(recorded.capture().dispatches[&1].kernel, "alpha");
    }
}

#[test]
fn f01_start_then_stop_before_init_programs_nothing() {
    let rig = Rig::hsa();
    for seed in 0..count(2, 100) {
        let script = format!("device-context start stop {SET_UP} launch sync check");
        let recorded = rig.record(&format!("--manual --sim-gpus 8 --sim-seed {seed}"), &script);
        let recorded = recorded.exits(3).left_hardware_in_order().has_status(Status::Empty);
        assert!(recorded.finished.stdout.contains("checked"));
        assert!((0..8).all(|gpu| !recorded.journal().programmed(gpu)));
    }
}

#[test]
fn f01_the_last_request_wins_even_from_another_thread() {
    let rig = Rig::hsa();
    let racing =
        (0..count(4, 40)).map(|ms| format!("thread {{ sleep {} start }} init join", ms * 5));
    for before in racing.chain(["start stop start".to_owned()]) {
        let script = format!("device-context {before} {SET_UP} launch sync check");
        let journal = rig.record("--manual --sim-gpus 8", &script).ran_clean().journal();
        assert!((0..8).all(|gpu| journal.trace_starts(gpu) == 1), "{before}");
    }
}

#[test]
fn f01_a_program_that_never_initialises_is_told_so() {
    let rig = Rig::hip();
    rig.record("--from-start", "say hello")
        .exits(3)
        .says("never started the GPU runtime")
        .has_status(Status::Empty);
}

#[test]
fn f02_a_trace_that_is_left_on_is_stopped_once() {
    let rig = Rig::hsa();
    for ending in ["", "shut-down"] {
        let recorded =
            rig.record("--from-start", &format!("{SET_UP} launch sync check {ending}")).ran_clean();
        assert_eq!(recorded.journal().trace_stops(0), 1);
    }
}

/// Python loads HIP in this way. HIP then shuts the runtime down before our exit handler runs.
#[test]
fn f02_a_trace_of_a_runtime_that_was_loaded_with_dlopen_is_read_before_it_shuts_down() {
    let rig = Rig::new(build::hsa("tests/programs/scenarios/late_hip.cpp", &[]));
    let recorded = rig.record("--from-start", "");
    let recorded = recorded.exits(0).left_hardware_in_order().has_status(Status::Complete);
    assert!(!recorded.traces()[0].engines.is_empty());
}

#[test]
fn f02_exit_from_a_second_thread_in_mid_kernel_keeps_its_status() {
    let rig = Rig::hsa();
    let script =
        "init prepare load kernels.co await_flag queue launch thread { sleep 300 exit 7 } sync";
    for options in ["--buffer-size 64MiB", "--from-start"] {
        let recorded = rig
            .record(options, script)
            .exits(7)
            .left_hardware_in_order()
            .has_status(Status::Truncated);
        assert!(recorded.instructions() > 0);
    }
}

#[test]
fn f02_a_static_destructor_can_launch_and_a_callback_can_stop() {
    let rig = Rig::hip();

    rig.record("--manual", "device-context start launch alpha callback { stop } check").ran_clean();
    let raw = Rig::hsa();
    let script = format!("in-destructor {{ launch sync check }} {SET_UP}");
    raw.record("", &script).ran_clean().traced(&[("alpha", 1)]);
}

#[test]
fn f03_every_life_of_the_runtime_is_recorded() {
    let (rig, lives) = (Rig::hsa(), count(3, 20));
    let script = format!(
        "init shut-down repeat {lives} {{ {SET_UP} init shut-down launch sync check destroy-queue shut-down }}"
    );
    for options in ["", "--from-start"] {
        assert_eq!(rig.record(options, &script).ran_clean().traces().len(), lives, "{options}");
    }
}

#[test]
fn f03_after_our_own_failure_the_program_runs_on() {
    let rig = Rig::hsa();
    let script = format!("{SET_UP} launch sync check");
    let refused = rig.record("--buffer-size 1GiB --sim-faults allocation-over=1000000000", &script);
    let refused =
        refused.exits(3).says("cannot allocate").says("--buffer-size").left_hardware_in_order();
    assert_eq!(refused.finished.stdout, "checked\n");
}

#[test]
fn f04_a_child_forked_after_init_is_inert() {
    let rig = Rig::hsa();
    let children = "repeat 5 { fork { try-start } fork-quietly { } fork { raise 15 } }";
    let script = format!(
        "dispatch-context 50 start {SET_UP} thread {{ queue repeat 50 {{ launch sync }} }} {children} join check"
    );
    let recorded = rig.record("--manual", &script).ran_clean();
    assert_eq!((recorded.traces().len(), rig.captures_in(".").len()), (50, 1));
    assert!(recorded.finished.stdout.contains("forked after the runtime started"));
}

#[test]
fn f04_each_process_with_a_runtime_has_its_own_capture() {
    let rig = Rig::hsa();
    let work = format!("{SET_UP} launch sync check");
    for (folder, recorded) in [
        ("forked", rig.record("-o forked/run.wavetap", &format!("fork {{ {work} }} {work}"))),
        (
            "wrapped",
            rig.record_shell(
                "-o wrapped/run.wavetap",
                &format!("ls; $PROGRAM {work}; cd /; ls; cd -; $PROGRAM {work}"),
            ),
        ),
    ] {
        recorded.exits(0);
        let names = rig.captures_in(folder);
        assert_eq!((names.len(), names[1].as_str()), (2, "run.wavetap"), "{names:?}");
        for name in names {
            assert_eq!(rig.report(&format!("{folder}/{name}"))["status"], "complete");
        }
    }
}

#[test]
fn f04_what_was_recorded_before_an_exec_survives() {
    let rig = Rig::hip();
    rig.record("", "launch alpha check exec")
        .exits(3)
        .has_status(Status::Truncated)
        .traced(&[("alpha", 1)]);
}

#[test]
fn f05_sudden_death_keeps_every_finished_trace() {
    let (rig, dispatches) = (Rig::hsa(), count(10, 100));
    let deaths = [
        ("raise 2", 130),
        ("raise 15", 143),
        ("raise 9", 137),
        ("abort", 134),
        ("_exit 5", 5),
        ("signal-parent 2 sleep 60000", 130),
        ("signal-parent 15 sleep 60000", 143),
        ("handle 15 signal-parent 15 sleep 60000", 9),
        ("handle 2 raise 2", 9),
    ];
    for (death, status) in deaths {
        let script = format!("{SET_UP} repeat {dispatches} {{ launch }} sync {death}");
        let recorded =
            rig.record("--dispatch 1-", &script).exits(status).has_status(Status::Truncated);
        let waves = recorded.decoded("waves");
        assert!(waves.len() == dispatches && !waves.contains(&0), "{death}: {waves:?}");
    }
}

#[test]
fn f06_a_program_that_sheds_the_library_is_told_so() {
    let rig = Rig::hip();
    rig.record("", "unsetenv HSA_TOOLS_LIB launch alpha check").ran_clean();
    rig.record_shell("", "env -u LD_PRELOAD -u HSA_TOOLS_LIB $PROGRAM say hello")
        .exits(3)
        .has_status(Status::Empty);
    let statically_linked =
        rig.recorder("").args(["/sbin/ldconfig", "--version"]).output().unwrap();
    assert_eq!(statically_linked.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&statically_linked.stderr).contains("never loaded"));
}

#[test]
fn a_program_with_address_sanitizer_runs_as_it_would_have() {
    let rig = Rig::hip();
    std::fs::write(rig.path("leak.c"), "#include <stdlib.h>\nint main() { return !malloc(9); }")
        .unwrap();
    run(rig.command("cc").args(["-fsanitize=address", "-fno-builtin", "leak.c", "-o", "leak"]))
        .expect(0);
    let mut sanitized = rig.wavetap("run --sim -- ./leak");
    assert_eq!(run(sanitized.env("ASAN_OPTIONS", "detect_leaks=0")).expect(0).stderr, "");
    let leaked = run(sanitized.env("ASAN_OPTIONS", "exitcode=9")).expect(9).stderr;
    assert!(leaked.contains("9 byte(s) leaked in 1 allocation"), "{leaked}");
}

#[test]
fn f06_we_record_once_beside_another_tool_and_a_copy_of_ourselves() {
    let neighbour = neighbour();
    let rig = Rig::hip().with("HSA_TOOLS_LIB", neighbour.display());
    let line = r#"ours=${HSA_TOOLS_LIB##* }; cp $ours copy.so
        HSA_TOOLS_LIB="$HSA_TOOLS_LIB $ours $PWD/copy.so" $PROGRAM launch alpha check"#;
    let recorded = rig
        .record_shell("", line)
        .ran_clean()
        .traced(&[("alpha", 1)])
        .says("the neighbour saw a dispatch");
    assert_eq!((recorded.journal().trace_starts(0), rig.captures_in(".").len()), (1, 1));
}

/// No runtime at hand has `hsa_amd_queue_create`, so a neighbour adds it to the real one's table.
#[test]
fn a_queue_that_is_made_from_a_descriptor_is_traced_and_keeps_its_mask() {
    let neighbour = neighbour();
    let rig = Rig::hsa().with("HSA_TOOLS_LIB", neighbour.display()).with("NEIGHBOUR", "extend");
    for (mask, unit) in [(0b0011, 0), (0b1100, 1)] {
        let script = format!(
            "init load-library {} prepare load kernels.co alpha described-queue {mask} launch sync check",
            neighbour.display()
        );
        let recorded = rig.record("", &script).ran_clean().traced(&[("alpha", 1)]);
        assert_eq!(recorded.traces()[0].settings.target_cu, unit);
    }
}

#[test]
fn f06_a_queue_that_cannot_be_intercepted_works_and_the_capture_names_it() {
    let neighbour = neighbour();
    let rig = Rig::hsa().with("HSA_TOOLS_LIB", neighbour.display()).with("NEIGHBOUR", "refuse");
    let recorded = rig.record("", &format!("{SET_UP} launch sync check")).exits(3);
    let recorded = recorded.says("could not be intercepted").says("OUT_OF_RESOURCES");
    assert_eq!(recorded.finished.stdout, "checked\n");
}

#[test]
fn f06_a_table_that_is_too_short_is_refused_and_not_overrun() {
    let neighbour = neighbour();
    let rig = Rig::hip().with("HSA_TOOLS_LIB", neighbour.display()).with("NEIGHBOUR", "shorten");
    let recorded = rig.record("", "launch alpha check").exits(3).says("it lacks hsa_amd_");
    assert_eq!(recorded.finished.stdout, "checked\n");
}

#[test]
fn f07_a_library_that_is_loaded_late_refuses_and_one_loaded_early_records() {
    let rig = Rig::hsa();
    rig.record_shell("", "cp ${HSA_TOOLS_LIB##* } libwavetap.so").exits(3);
    let run_alone = |script: String| {
        let mut command = Simulator::new().command(&rig.program);
        run(command
            .current_dir(&rig.folder)
            .env("WAVETAP_OUTPUT", "own.wavetap")
            .args(script.split(' ')))
    };
    let late =
        run_alone(format!("{SET_UP} load-library ./libwavetap.so device-context")).expect(42);
    assert!(late.stderr.contains("LD_PRELOAD") && !rig.path("own.wavetap").exists(), "{late:?}");

    run_alone(format!(
        "load-library ./libwavetap.so device-context start {SET_UP} launch sync stop"
    ))
    .expect(0);
    assert_eq!(Capture::open(rig.path("own.wavetap")).unwrap().status(), Status::Complete);

    // Without this variable, a runtime that has a client of rocprofiler-sdk loads no other tool.
    let say = "say-variable HSA_TOOLS_ROCPROFILER_V1_TOOLS";
    let told = run_alone(format!("{say} load-library ./libwavetap.so {say}")).expect(0);
    assert_eq!(told.stdout, "unset\n1\n");
}
