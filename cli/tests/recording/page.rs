//! The HTML page, in Chromium. These make the inputs, and the tests are in `read/page/tests`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use wavetap_testkit::{LONG_DEADLINE, Running, build, components, needs, run, workspace_root};

use crate::rig::{Rig, WAVETAP};

const PROGRAM: &str = "tests/programs/scenarios/gram.hip";

/// Runs one file of tests in the rig's folder.
fn run_in_chromium(rig: &Rig, file: &str) {
    let mut node = rig.command("node");
    node.arg(components::page_tools().join("tests").join(file)).env("WAVETAP", WAVETAP);
    let finished = Running::start(&mut node).finish_within(LONG_DEADLINE).expect(0);
    print!("{}", finished.stdout);
}

#[needs(chromium, node, npm)]
#[test]
fn the_page_works_on_simulated_captures() {
    let mut rig = Rig::new(build::hip(PROGRAM, "gfx942"));
    rig.record("--trace --times -o trace", "2 32").exits(0);
    rig.record("--times -o times", "3 32").exits(0);
    rig.record("--counters all -o counters", "8 32").exits(0);
    rig.record("--samples -o samples", "1 2000").exits(0);
    rig.record("--from-start -o whole", "1 32").exits(0);
    rig.record("--kernel relax -o long", "1 10000").exits(0);
    rig.record("--kernel relax --buffer-size 512KiB -o cut", "1 4000").exits(3);
    let mut crash = rig.wavetap("run --sim --analyze -o crash --");
    run(crash.arg(&rig.program).args(["1", "32", "crash"])).expect(134);

    let source = fs::read_to_string(workspace_root().join(PROGRAM)).unwrap();
    fs::write(rig.path("gram.hip"), source.replace("PADDING = 0", "PADDING = 4")).unwrap();
    rig.program = build::hip(rig.path("gram.hip"), "gfx942");
    rig.record("--trace --times -o padded", "2 32").exits(0);

    run_in_chromium(&rig, "simulated.test.js");
}

#[needs(corpus, chromium, node, npm)]
#[test]
fn the_page_works_on_real_captures() {
    let rig = Rig::new(PathBuf::new());
    for name in ["captures", "samples"] {
        symlink(wavetap_testkit::corpus().join(name).canonicalize().unwrap(), rig.path(name))
            .unwrap();
    }
    run_in_chromium(&rig, "real.test.js");
}

#[test]
fn a_diff_prints_the_same_with_a_page_and_writes_one_only_to_an_html_file() {
    let rig = Rig::new(PathBuf::new());
    run(&mut rig.wavetap("demo -o demo")).expect(0);
    let plain = run(&mut rig.wavetap("diff demo demo")).expect(0);
    let with_page = run(&mut rig.wavetap("diff demo demo -o diff.html")).expect(0);
    assert_eq!(with_page.stdout, plain.stdout);
    let page = fs::read_to_string(rig.path("diff.html")).unwrap();
    assert!(page.contains(r#"id="before-summary""#) && page.contains(r#"id="after-summary""#));
    // The demo's source is in its code object, and no such file exists.
    assert!(page.contains("sum += a_tile[y][k] * b_tile[k][x];"));

    let refused = run(&mut rig.wavetap("diff demo demo -o diff.json")).expect(2);
    assert!(refused.stderr.contains("ends in .html") && !rig.path("diff.json").exists());
}
