//! Captures of format 1 open with the figures that the release which wrote them reported.
//!
//! Commit df0b520 recorded `format-1/program.hip` into each capture in that folder. The JSON file
//! beside a capture holds that commit's views of it, less their prose, their kernel names and what
//! they rank or estimate. Never rewrite either.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use wavetap_testkit::{run, workspace_root};

const KINDS: [&str; 11] = [
    "dispatch-trace",
    "device-trace",
    "frame",
    "host-trap-samples",
    "stochastic-samples",
    "dispatch-counters",
    "device-counters",
    "counted-trace",
    "fault",
    "merged",
    "cut-short",
];

fn stored(kind: &str, ending: &str) -> PathBuf {
    workspace_root().join(format!("cli/tests/reading/format-1/{kind}.{ending}"))
}

fn wavetap() -> Command {
    Command::new(env!("CARGO_BIN_EXE_wavetap"))
}

fn view(capture: &Path, name: &str) -> Value {
    let finished =
        run(wavetap().arg("report").arg(capture).args(["--view", name, "--format=json"]));
    serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"))
}

/// Lists what `now` lacks of `then`, or has otherwise. It may have more fields.
fn compare(then: &Value, now: &Value, place: &str, changes: &mut Vec<String>) {
    match (then, now) {
        (Value::Object(fields), Value::Object(_)) => {
            for (name, field) in fields {
                compare(field, &now[name], &format!("{place}.{name}"), changes);
            }
        }
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            for (position, (item, other)) in items.iter().zip(others).enumerate() {
                compare(item, other, &format!("{place}[{position}]"), changes);
            }
        }
        _ if then == now => {}
        _ => changes.push(format!("{place} was {then} and is {now}")),
    }
}

fn assert_same_figures(kind: &str, capture: &Path) {
    let views: Value = serde_json::from_slice(&fs::read(stored(kind, "json")).unwrap()).unwrap();
    let mut changes = Vec::new();
    for (name, then) in views.as_object().unwrap() {
        compare(then, &view(capture, name), &format!("{kind}: {name}"), &mut changes);
    }
    assert!(changes.is_empty(), "{}", changes.join("\n"));
}

#[test]
fn a_capture_of_each_kind_gives_the_same_figures() {
    for kind in KINDS {
        assert_same_figures(kind, &stored(kind, "wavetap"));
    }
}

#[test]
fn the_figures_survive_a_merge_into_todays_format() {
    let folder = tempfile::tempdir().unwrap();
    for kind in KINDS {
        let copy = folder.path().join(format!("{kind}.wavetap"));
        run(wavetap().arg("merge").arg(stored(kind, "wavetap")).arg("-o").arg(&copy));
        assert_same_figures(kind, &copy);
    }
}

#[test]
fn its_kernels_are_named_as_cxxfilt_names_them() {
    let summary = view(&stored("counted-trace", "wavetap"), "summary");
    assert_eq!(summary["kernels"][0]["kernel"], "void work<12ul>(float*)");
}
