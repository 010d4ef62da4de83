//! The user's files, descriptors and background jobs stay the user's.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use wavetap_capture::{Capture, Status};
use wavetap_testkit::run;

use crate::life::SET_UP;
use crate::rig::{Rig, WAVETAP, wait_until};

#[test]
fn f21_failed_runs_never_push_out_the_last_good_capture() {
    let rig = Rig::hsa();
    rig.record("-o x", &format!("{SET_UP} launch sync check")).exits(0);
    let good = fs::read(rig.path("x")).unwrap();
    for _ in 0..3 {
        rig.record_shell("-o x", "false").exits(1);
        rig.record("-o x", &format!("{SET_UP} launch sync raise 9")).exits(137);
    }
    assert!(fs::read(rig.path("x.old")).unwrap() == good);
    assert!(rig.path("x.old.2").exists() && !rig.path("x.old.3").exists());
}

#[test]
fn f21_no_command_overwrites_a_file_with_a_backups_name() {
    let rig = Rig::new("true".into());
    run(&mut rig.wavetap("demo")).expect(0);
    for (name, command) in [
        ("a", "record --sim -o a -- true"),
        ("b", "demo -o b"),
        ("c", "merge demo.wavetap -o c"),
        ("d.csv", "export demo.wavetap -o d.csv"),
    ] {
        let backup = rig.path(&format!("{name}.old"));
        fs::write(&backup, "mine").unwrap();
        run(&mut rig.wavetap(command));
        assert!(rig.path(name).exists(), "{command}");
        run(&mut rig.wavetap(command));
        assert_eq!(fs::read_to_string(backup).unwrap(), "mine", "{command}");
    }
}

#[test]
fn f07_a_trigger_file_with_data_is_never_deleted() {
    let rig = Rig::hip();
    fs::write(rig.path("notes"), "mine").unwrap();
    rig.record("--trigger-file notes", "launch alpha").exits(2).says("not an empty file");

    let line = "cp notes go; $PROGRAM repeat 3 { launch alpha } check";
    rig.record_shell("--trigger-file go --dispatch 1", line).ran_clean().traced(&[("alpha", 1)]);
    for name in ["notes", "go"] {
        assert_eq!(fs::read_to_string(rig.path(name)).unwrap(), "mine");
    }
}

#[test]
fn f06_the_unpacked_library_is_private_whatever_the_umask() {
    let rig = Rig::new("true".into());
    let shared = rig.path("shared");
    fs::create_dir(&shared).unwrap();
    fs::set_permissions(&shared, Permissions::from_mode(0o777)).unwrap();
    let show = "library=${HSA_TOOLS_LIB##* }; stat -c %a ${library%/*} $library; echo $library";
    let line = format!("umask 000; {WAVETAP} run --sim -- sh -c '{show}'");
    let shown = run(rig.command("sh").env("TMPDIR", &shared).args(["-c", &line])).expect(0).stdout;
    // Anyone could have swapped a folder inside that one.
    assert!(shown.starts_with("700\n400\n") && !shown.contains("/shared/"), "{shown}");
}

#[test]
fn f21_a_program_that_closes_every_descriptor_keeps_its_files_and_its_capture() {
    // The simulator's journal is one of those descriptors.
    let rig = Rig::hsa().with("WAVETAP_SIM_JOURNAL", "");
    let close = "close-descriptors fill-descriptors mine";
    // The runtime's own descriptors go too, so the GPU is used only after or before.
    for (options, script) in [
        ("", format!("{SET_UP} launch sync check {close}")),
        ("--from-start", format!("{SET_UP} launch sync check shut-down {close}")),
        ("--from-start", format!("{close} {SET_UP} launch sync check")),
    ] {
        let recorded = rig.record(options, &script).exits(0).has_status(Status::Complete);
        assert!(recorded.instructions() > 0);
        assert_eq!(fs::read(rig.path("mine")).unwrap(), b"");
    }
}

#[test]
fn f04_a_background_job_is_recorded_after_the_launcher_has_gone() {
    let rig = Rig::hsa();
    let scratch = rig.path("tmp");
    fs::create_dir(&scratch).unwrap();
    fs::set_permissions(&scratch, Permissions::from_mode(0o700)).unwrap();
    let rig = rig.with("TMPDIR", scratch.display());
    let scratch_is_empty = || fs::read_dir(&scratch).unwrap().next().is_none();

    let wait = "for i in $(seq 3000); do [ -e go ] && break; sleep 0.1; done";
    let line = format!("({wait}; $PROGRAM {SET_UP} launch sync check) > log 2>&1 &");
    rig.record_shell("", &line).exits(3);
    assert!(!scratch_is_empty());
    fs::write(rig.path("go"), "").unwrap();
    wait_until("the job has ended, and its library is gone", scratch_is_empty);

    assert_eq!(fs::read_to_string(rig.path("log")).unwrap(), "checked\n");
    let capture = Capture::open(rig.path("capture.wavetap")).unwrap();
    assert_eq!((capture.status(), capture.traces.len()), (Status::Complete, 1));
}
