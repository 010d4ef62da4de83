//! The example programs, run as a reader would run them.

use std::process::Command;

use serde_json::Value;
use wavetap_testkit::{Simulator, build, components, run};

/// The view of loops and the comparison that `compare` prints.
fn compare(command: &mut Command) -> [Value; 2] {
    let folder = tempfile::tempdir().unwrap();
    let printed = run(command.current_dir(&folder)).expect(0).stdout;
    let documents = serde_json::Deserializer::from_str(&printed).into_iter();
    documents.map(Result::unwrap).collect::<Vec<Value>>().try_into().unwrap()
}

#[test]
fn a_larger_matrix_multiply_is_a_regression() {
    let [loops, diff] = compare(&mut Command::new(env!("CARGO_BIN_EXE_compare")));
    assert_eq!(loops["status"], "complete");
    assert_eq!(loops["loops"][0]["kernel"], "matmul");
    assert_eq!(diff["regression"], true);
}

#[test]
fn a_launched_program_is_no_slower_than_itself() {
    let program = build::hip("tests/programs/reduce.hip", "gfx942");
    let folder = tempfile::tempdir().unwrap();
    // The program prints its own verdict, which would stand among the JSON.
    let quiet = folder.path().join("quiet");
    std::fs::write(&quiet, format!("#!/bin/sh\nexec '{}' >&2\n", program.display())).unwrap();
    run(Command::new("chmod").arg("+x").arg(&quiet)).expect(0);

    let [loops, diff] = compare(Command::new(env!("CARGO_BIN_EXE_compare")).args([&quiet, &quiet]));
    assert_eq!(loops["status"], "complete");
    assert_eq!((&diff["comparable"], &diff["regression"]), (&true.into(), &false.into()));
}

#[test]
fn a_plain_executable_records_itself_on_the_real_runtime_and_leaves_no_file() {
    let (simulator, folder) = (Simulator::new(), tempfile::tempdir().unwrap());
    let mut command = simulator.command(env!("CARGO_BIN_EXE_own_process"));
    command.env("ROCM_PATH", components::rocm()).current_dir(&folder);
    let summary = run(&mut command).expect(0).stdout;
    assert!(
        summary.contains("rocclr_fill") && summary.ends_with("Status: complete\n"),
        "{summary}"
    );
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}
