//! Signals reach the program as they do without wavetap, and cost the recording nothing.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};

use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGUSR1};
use wavetap_capture::Status;
use wavetap_testkit::{Running, build, count, needs, run};

use crate::rig::{Recorded, Rig, WAVETAP, wait_until};

const CHURN: &str = "rounds 2000 launch churn check";

/// A negative `receiver` is a process group.
fn send(receiver: i32, signal: i32) {
    // SAFETY: the tests name only processes that they have started.
    assert_eq!(unsafe { libc::kill(receiver, signal) }, 0);
}

fn counting_rig() -> Rig {
    Rig::new(build::hsa("tests/programs/scenarios/count_signals.cpp", &[]))
}

/// Waits until the program has written its id to the file `pid`, and takes the file away.
fn program_id(rig: &Rig) -> i32 {
    wait_until("the program is ready", || rig.path("pid").exists());
    let id = fs::read_to_string(rig.path("pid")).unwrap().trim().parse().unwrap();
    fs::remove_file(rig.path("pid")).unwrap();
    id
}

#[test]
fn f05_a_signal_arrives_once_whoever_it_is_sent_to() {
    let rig = counting_rig();
    // Real-time signals never merge, so a second delivery cannot hide.
    for signal in [SIGTERM, SIGINT, SIGHUP, SIGUSR1, libc::SIGALRM, libc::SIGRTMIN()] {
        for receiver in ["group", "launcher", "program"].repeat(count(1, 15)) {
            let mut command = rig.wavetap("run --sim --");
            command.arg(&rig.program).arg(signal.to_string()).process_group(0);
            let running = Running::start(&mut command);
            let (launcher, program) = (running.id() as i32, program_id(&rig));
            match receiver {
                "group" => send(-launcher, signal),
                "launcher" => send(launcher, signal),
                _ => send(program, signal),
            }
            // The launcher forwards in order, so this comes after any copy of the first.
            send(launcher, libc::SIGRTMAX());
            assert_eq!(running.finish().expect(0).stdout, "1\n", "{signal} to the {receiver}");
        }
    }
}

#[needs(script)]
#[test]
fn f05_ctrl_c_on_a_terminal_arrives_once_and_stops_a_shell_loop() {
    let rig = counting_rig();
    let on_terminal = |line: &str| {
        let mut script = rig.command("script");
        script.env("SHELL", "/bin/bash").args(["-qec", line, "/dev/null"]);
        script.stdin(Stdio::piped()).stdout(File::create(rig.path("screen")).unwrap());
        let mut terminal = script.spawn().unwrap();
        let program = program_id(&rig);
        terminal.stdin.as_mut().unwrap().write_all(b"\x03").unwrap();
        (terminal, program)
    };
    let screen = || fs::read_to_string(rig.path("screen")).unwrap();

    let (mut terminal, program) = on_terminal(&format!("exec {WAVETAP} run --sim -- $PROGRAM 2"));
    wait_until("the terminal has echoed Ctrl-C", || screen().contains("^C"));
    let stat = fs::read_to_string(format!("/proc/{program}/stat")).unwrap();
    let launcher = stat.rsplit(") ").next().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
    send(launcher, libc::SIGRTMAX());
    wait_until("the terminal closes", || terminal.try_wait().unwrap().is_some());
    assert_eq!(screen().trim(), "^C1");

    let sleeper = "sh -c 'echo $$ > new; mv new pid; exec sleep 20'";
    let (mut terminal, _) = on_terminal(&format!(
        "for i in 1; do {WAVETAP} run --sim -- {sleeper}; echo went on; done"
    ));
    wait_until("the terminal closes", || terminal.try_wait().unwrap().is_some());
    assert!(!screen().contains("went on"), "{}", screen());
}

#[test]
fn f05_the_launcher_and_the_program_end_by_the_same_signal() {
    let rig = Rig::new("sh".into());
    for command in ["run", "record"] {
        for signal in [SIGINT, SIGTERM, libc::SIGSEGV, SIGKILL] {
            let mut launcher = rig.wavetap(&format!("{command} --sim -- sh -c"));
            let ended = launcher.arg(format!("kill -{signal} $$")).output().unwrap().status;
            assert_eq!((ended.signal(), ended.core_dumped()), (Some(signal), false));
        }
    }

    let mut launcher = rig.wavetap("run --sim -- sh -c");
    let running = Running::start(launcher.arg("echo $$ > new; mv new pid; exec sleep 600"));
    let program = program_id(&rig);
    send(running.id() as i32, SIGKILL);
    // A process that has ended has no program file, even before it is reaped.
    wait_until("the program ends", || !Path::new(&format!("/proc/{program}/exe")).exists());
}

#[test]
fn f05_the_program_inherits_dispositions_and_descriptors_unchanged() {
    let rig = Rig::new("sh".into());
    let show = "sh -c 'grep -E ^Sig[BI] /proc/self/status; ls /proc/self/fd'";
    for set_up in [":", "trap '' PIPE HUP INT", "exec <&- 7</dev/null"] {
        let shown = |launcher: &str| {
            let line = format!("{set_up}; exec {launcher} {show}");
            run(rig.command("bash").env("WAVETAP_SIM_JOURNAL", "").args(["-c", &line])).stdout
        };
        let alone = shown("");
        assert!(alone.contains("SigIgn"));
        assert_eq!(shown(&format!("{WAVETAP} record --sim --from-start --")), alone, "{set_up}");
    }
}

/// Records `script`, and sends `signal` to the launcher's group once the script has touched `ready`.
fn interrupt<'a>(rig: &'a Rig, options: &str, script: &str, signal: i32) -> Recorded<'a> {
    let mut command = rig.recorder(options);
    interrupt_command(rig, command.arg(&rig.program).args(script.split_whitespace()), signal)
}

fn interrupt_command<'a>(rig: &'a Rig, command: &mut Command, signal: i32) -> Recorded<'a> {
    let _ = fs::remove_file(rig.path("ready"));
    let running = Running::start(command.process_group(0));
    wait_until("the program is ready", || rig.path("ready").exists());
    send(-(running.id() as i32), signal);
    rig.recorded(running.finish())
}

#[test]
fn f05_a_server_that_a_signal_ends_keeps_its_trace_and_samples() {
    let rig = Rig::hip();
    let clean = rig.record("--from-start", "launch alpha check").ran_clean().instructions();
    // What the program installs before and after the runtime starts, and how it then ends.
    for (before, after, signal, status) in [
        ("", "", SIGINT, 130),
        ("", "", SIGTERM, 143),
        ("", "", SIGHUP, 129),
        ("on-signal 15 exit", "", SIGTERM, 8),
        ("on-signal 2 reraise", "", SIGINT, 130),
        ("on-signal 15 one-shot", "", SIGTERM, 143),
        ("", "on-signal 15 _exit", SIGTERM, 9),
        ("", "on-signal 15 quick_exit", SIGTERM, 7),
        ("", "on-signal 2 reraise", SIGINT, 130),
        ("", "on-signal 2 one-shot", SIGINT, 130),
    ] {
        let serve = |work| format!("{before} {work} {after} create ready sleep 100000 say woke");
        let traced = interrupt(&rig, "--from-start", &serve("launch alpha check"), signal);
        let traced = traced.exits(status).left_hardware_in_order().has_status(Status::Complete);
        assert_eq!((traced.instructions(), &*traced.finished.stdout), (clean, "checked\n"));

        interrupt(&rig, "--samples", &serve(CHURN), signal).exits(status).adds_up();
    }
}

#[test]
fn f05_a_server_behind_a_wrapper_script_is_saved_before_the_launcher_ends() {
    let rig = Rig::hip();
    let line = "$PROGRAM launch alpha check create ready sleep 100000; echo after";
    let mut command = rig.recorder("--from-start");
    let recorded = interrupt_command(&rig, command.args(["sh", "-c", line]), SIGTERM);
    recorded.exits(143).says("1 trace, complete");
}

#[test]
fn f05_a_busy_server_keeps_its_trace() {
    let rig = Rig::hip();
    let script = "launch alpha check create ready repeat 100000000 { launch alpha sync }";
    for _ in 0..count(3, 100) {
        let recorded = interrupt(&rig, "--from-start", script, SIGTERM).exits(143);
        assert!(recorded.left_hardware_in_order().instructions() > 0);
    }
}

#[test]
fn f05_a_signal_that_the_program_survives_leaves_the_recording_running() {
    let rig = Rig::hip();
    let script = "launch alpha check say-disposition 2 say-disposition 15 on-signal 2 carry-on \
        say-disposition 2 raise 2 fork { raise 15 say survived } launch beta check";
    let recorded = rig.record("--from-start", script).ran_clean();
    assert_eq!(recorded.finished.stdout, "checked\ndefault\ndefault\nchanged\nchecked\n");
    assert_eq!(recorded.capture().dispatches.len(), 2);
}
