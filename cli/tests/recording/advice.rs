//! Advice on kernels with one planted mistake each, on their repairs, and on sound kernels.

use std::fs;

use serde_json::Value;
use wavetap_analysis::advice::{Advice, Certainty, Kind, Witnesses, advise};
use wavetap_analysis::{Counters, FlatProfile, Reader, Summaries};
use wavetap_testkit::{build, run, workspace_root};

use crate::rig::Rig;

const PROGRAMS: &str = "tests/programs/advice";

/// The kernels of `mistakes.hip` and of `more_mistakes.hip` that have each kind of mistake.
const PLANTED: [(&str, [&str; 2]); 13] = [
    ("bank-conflict", ["row_sums", "transpose_tiles"]),
    ("uncoalesced", ["chunk_sums", "set_field"]),
    ("narrow-access", ["invert_bytes", "double_halves"]),
    ("scratch", ["look_up", "mix"]),
    ("load-used-early", ["column_sums", "scale_rows"]),
    ("low-occupancy", ["follow_chain", "sum_with_registers"]),
    ("few-workgroups", ["evaluate_all", "partial_sums"]),
    ("divergence", ["odd_and_even", "ragged_loop"]),
    ("barrier-imbalance", ["first_wave_prepares", "normalize"]),
    ("slow-math", ["continued_fraction", "digit_sums"]),
    ("hazard-nops", ["scan_rows", "read_products"]),
    ("atomic-contention", ["count_hits", "take_tickets"]),
    ("store-drain", ["clear", "write_steps"]),
];

fn record(program: &str, options: &str) -> Rig {
    let rig = Rig::new(build::hip(format!("{PROGRAMS}/{program}"), "gfx942"));
    rig.record(options, "").exits(0);
    rig
}

/// The entries of `list` that are of the kernel whose name holds `name`.
fn of_kernel<'a>(list: &'a Value, name: &str) -> Vec<&'a Value> {
    let all = list.as_array().unwrap().iter();
    all.filter(|entry| entry["kernel"].as_str().unwrap().contains(&format!(" {name}("))).collect()
}

fn each_mistake_is_named_first_and_its_gain_is_bounded(program: &str, column: usize) {
    let rig = record(program, "");
    let (summary, view) =
        (rig.report("capture.wavetap"), rig.report("capture.wavetap --view advice"));
    let source = fs::read_to_string(workspace_root().join(PROGRAMS).join(program)).unwrap();
    for (kind, kernels) in PLANTED {
        let [mistaken, repaired] = [false, true].map(|it| format!("{}<{it}>", kernels[column]));
        let advice = of_kernel(&view["advice"], &mistaken);
        let first = advice.first().unwrap_or_else(|| panic!("{mistaken} got no advice"));
        assert!(first["kind"] == kind && first["certainty"] == "shown", "{first:#}");
        let after = of_kernel(&view["advice"], &repaired);
        assert!(after.iter().all(|advice| advice["kind"] != kind), "{after:#?}");

        let summaries = [&mistaken, &repaired].map(|name| of_kernel(&summary["kernels"], name)[0]);
        assert_eq!(&summaries[0]["advice"][0], *first);
        let [before, after] = summaries.map(|kernel| kernel["duration_cycles"].as_f64().unwrap());
        let (gain, bound) = (1.0 - after / before, first["gain"].as_f64().unwrap());
        assert!(gain > 0.15 && gain <= bound && bound < 1.0, "{mistaken} gained {gain}: {first:#}");

        if kernels[column] == "read_products" {
            assert!(first["fix_hip"].as_str().unwrap().contains("MFMA"), "{first:#}");
        }

        // The other three are mistakes of a whole kernel or of its launch, and of no one line.
        if !["few-workgroups", "low-occupancy", "scratch"].contains(&kind) {
            let is_marked = |frame: &str| {
                let number: usize = frame.rsplit(':').next().unwrap().parse().unwrap();
                let line = source.lines().nth(number.wrapping_sub(1));
                frame.contains(program) && line.is_some_and(|line| line.ends_with(kind))
            };
            assert!(first["source"].as_str().unwrap().split(" -> ").any(is_marked), "{first:#}");
        }
    }
}

#[test]
fn each_kind_of_mistake_is_named() {
    each_mistake_is_named_first_and_its_gain_is_bounded("mistakes.hip", 0);
}

#[test]
fn each_kind_of_mistake_is_named_in_a_kernel_of_another_shape() {
    each_mistake_is_named_first_and_its_gain_is_bounded("more_mistakes.hip", 1);
}

#[test]
fn sound_kernels_get_no_advice() {
    let rig = record("sound.hip", "");
    let view = rig.report("capture.wavetap --view advice");
    assert_eq!(view["advice"], Value::Array(Vec::new()), "{view:#}");
    let text = run(&mut rig.wavetap("report capture.wavetap --view advice")).expect(0).stdout;
    assert_eq!(text.matches("No known mistake was found").count(), 13, "{text}");
    assert_eq!(without_the_simulators_help(&rig).iter().flat_map(|(_, it)| it).count(), 0);
}

#[test]
fn text_and_csv_give_the_mistake_its_place_and_both_fixes() {
    let rig = record("mistakes.hip", "--kernel row_sums<false>");
    let report = |options| {
        run(&mut rig.wavetap(&format!("report capture.wavetap {options}"))).expect(0).stdout
    };
    let headline = "1. Bank conflicts in LDS (bank-conflict): at most ";
    let text = report("--view advice");
    for part in [headline, "mistakes.hip:", "32.0 times the passes", "In HIP", "In Triton"] {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
    assert!(report("").contains(headline));

    let table = report("--view advice --format csv");
    let row = csv::Reader::from_reader(table.as_bytes()).records().next().unwrap().unwrap();
    assert_eq!((&row[1], &row[2]), ("bank-conflict", "shown"));
}

/// Each kernel's advice from what a real GPU would have recorded: no addresses and no lanes.
fn without_the_simulators_help(rig: &Rig) -> Vec<(String, Vec<Advice>)> {
    let paths: Vec<_> = rig.captures_in(".").iter().map(|name| rig.path(name)).collect();
    let (mut summaries, mut counters) = (Summaries::default(), Counters::default());
    let mut samples = FlatProfile::default();
    let overview =
        Reader::new(&paths).analyze::<wavetap_analysis::ReadError>(|analyzer, capture, _| {
            analyzer
                .begin(capture)
                .add_traces(&mut summaries)
                .add_samples(&mut samples)
                .add_counts(&mut counters);
            Ok(())
        });
    let overview = overview.unwrap();
    let mut all = Vec::new();
    for summary in summaries.finish(&overview) {
        let counters = counters.of(&summary.profile.kernel.key());
        let witnesses = Witnesses { counters, samples: &samples, accesses: &overview.accesses };
        all.push((summary.profile.kernel.name(), advise(&summary, witnesses)));
    }
    all
}

/// How sure the advice of `kind` for `kernel` is, if there is any.
fn certainty(all: &[(String, Vec<Advice>)], kernel: &str, kind: Kind) -> Option<Certainty> {
    let (_, advice) = all.iter().find(|(name, _)| name.contains(kernel)).unwrap();
    let found = advice.iter().find(|advice| advice.kind == kind)?;
    assert_eq!(found.settle.is_some(), found.certainty == Certainty::Suspected);
    Some(found.certainty)
}

#[test]
fn what_needs_addresses_is_suspected_until_the_recording_that_it_names_shows_it() {
    let cases = [("row_sums", Kind::BankConflict), ("chunk_sums", Kind::Uncoalesced)];
    for (kernel, kind) in cases {
        let [mistaken, repaired] = [false, true].map(|it| format!("{kernel}<{it}>"));
        let rig = record("mistakes.hip", &format!("--kernel {kernel}"));
        let traced = without_the_simulators_help(&rig);
        assert_eq!(certainty(&traced, &mistaken, kind), Some(Certainty::Suspected), "{kernel}");
        assert_eq!(certainty(&traced, &repaired, kind), None, "{kernel}");

        let settle = traced.iter().flat_map(|(_, all)| all).find_map(|it| it.settle).unwrap();
        let setting = settle.split('`').nth(1).unwrap();
        rig.record(&format!("--kernel {kernel} --{setting} -o second.wavetap"), "").exits(0);
        let counted = without_the_simulators_help(&rig);
        assert_eq!(certainty(&counted, &mistaken, kind), Some(Certainty::Shown), "{kernel}");
        assert_eq!(certainty(&counted, &repaired, kind), None, "{kernel}");
    }
}

#[test]
fn a_loop_that_few_lanes_stay_in_is_blamed_only_once_lanes_are_recorded() {
    for second_run in ["--counters VALUUtilization", "--samples"] {
        let rig = record("more_mistakes.hip", "--kernel ragged_loop");
        let certainty =
            |kernel| certainty(&without_the_simulators_help(&rig), kernel, Kind::Divergence);
        assert_eq!(certainty("ragged_loop<false>"), None);
        rig.record(&format!("--kernel ragged_loop {second_run} -o second.wavetap"), "").exits(0);
        assert_eq!(certainty("ragged_loop<false>"), Some(Certainty::Shown), "{second_run}");
        assert_eq!(certainty("ragged_loop<true>"), None, "{second_run}");
    }
}
