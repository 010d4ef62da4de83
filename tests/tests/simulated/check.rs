//! `wavetap check`, as a user runs it.

use serde_json::Value;
use wavetap_testkit::{count, run};

use crate::wavetap;

fn check(arguments: &str, status: i32) -> String {
    run(wavetap().arg("check").args(arguments.split(' '))).expect(status).stdout
}

fn counts(arguments: &str, status: i32) -> [u64; 3] {
    let report: Value =
        serde_json::from_str(&check(&format!("{arguments} --format json"), status)).unwrap();
    ["runs", "hangs", "traces_decoded"].map(|field| report[field].as_u64().unwrap())
}

#[test]
fn the_interposed_order_never_hangs_and_decodes_every_trace() {
    let runs = count(200, 10_000);
    assert_eq!(counts(&format!("--runs {runs}"), 0), [runs, 0, runs]);
}

#[test]
fn the_early_order_hangs_in_about_a_quarter_of_runs() {
    let [runs, hangs, decoded] = counts(&format!("--order early --runs {}", count(300, 10_000)), 1);
    assert!((15..35).contains(&(100 * hangs / runs)), "{hangs} of {runs}");
    assert_eq!(hangs + decoded, runs);
}

#[test]
fn the_printed_seed_replays_the_hang_which_the_interposed_order_escapes() {
    let text = check("--order early --runs 40 --seed 1000", 1);
    let (_, replay) = text.trim_end().split_once("wavetap check ").unwrap();
    assert_eq!(counts(replay, 1), [1, 1, 0]);
    assert_eq!(counts(&replay.replace("early", "interposed"), 0), [1, 0, 1]);
}

#[test]
fn no_runs_at_all_are_bad_usage() {
    assert_eq!(check("--runs 0", 2), "");
}
