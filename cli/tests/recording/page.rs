//! The HTML page, in Chromium. These make the inputs, and the tests are in `read/page/tests`.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use wavetap_testkit::{LONG_DEADLINE, Running, components, needs};

use crate::rig::{Rig, WAVETAP};

/// Runs one file of tests in the rig's folder.
fn run_in_chromium(rig: &Rig, file: &str) {
    let mut node = rig.command("node");
    node.arg(components::page_tools().join("tests").join(file)).env("WAVETAP", WAVETAP);
    let finished = Running::start(&mut node).finish_within(LONG_DEADLINE).expect(0);
    print!("{}", finished.stdout);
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
