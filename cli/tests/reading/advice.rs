//! Advice on traces of real GPUs, against what the kernels' authors then did and gained.

use std::fs;
use std::process::Command;

use serde_json::Value;
use wavetap_testkit::{needs, run};

use crate::Desk;

/// The kinds of an advice view, the largest gain first.
fn kinds(view: &Value) -> Vec<&str> {
    let advice = view["advice"].as_array().unwrap();
    advice.iter().map(|advice| advice["kind"].as_str().unwrap()).collect()
}

#[needs(corpus)]
#[test]
fn advice_points_at_what_the_authors_changed_and_bounds_what_they_gained() {
    let desk = Desk::new();
    // The authors removed a wait from one kernel, and moved the other's loads into LDS.
    for (before, after, changed) in [
        ("staged", "staged-no-drain", "s_waitcnt vmcnt(0)"),
        ("wide", "wide-early-loads", "buffer_load_dwordx4"),
    ] {
        let [(advice, slow), (advice_after, fast)] = [before, after].map(|name| {
            let archive = format!("hardware/edits/{name}.tar.xz");
            run(Command::new("tar").current_dir(desk.path("")).args(["-xf", &archive])).expect(0);
            let summary = desk.json(&format!("report {name}"), 0);
            let duration = summary["kernels"][0]["duration_cycles"].as_f64().unwrap();
            (desk.json(&format!("report {name} --view advice"), 0), duration)
        });
        let first = &advice["advice"][0];
        assert_eq!(first["kind"], "load-used-early", "{first:#}");
        assert!(first["text"].as_str().unwrap().starts_with(changed), "{first:#}");
        let (gain, bound) = (1.0 - fast / slow, first["gain"].as_f64().unwrap());
        assert!(gain > 0.05 && gain <= bound && bound < 0.5, "{gain} against {first:#}");
        assert!(!kinds(&advice_after).contains(&"load-used-early"), "{advice_after:#}");
    }
}

#[needs(corpus)]
#[test]
fn real_captures_get_only_the_advice_that_their_code_bears_out() {
    let desk = Desk::new();
    let mut advised = Vec::new();
    for target in ["gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1200"] {
        for folder in fs::read_dir(desk.path(format!("captures/{target}"))).unwrap() {
            let name = format!("{target}/{}", folder.unwrap().file_name().display());
            let input = format!("captures/{name}");
            let report =
                run(&mut desk.command(["report", &input, "--view=advice", "--format=json"]));
            let view: Value = serde_json::from_str(&report.stdout).unwrap();
            if !kinds(&view).is_empty() {
                advised.push(format!("{name}: {}", kinds(&view).join(", ")));
            }
        }
    }
    advised.sort();
    insta::assert_snapshot!(advised.join("\n"));
}
