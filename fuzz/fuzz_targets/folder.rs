//! Any files as a folder of rocprofv3 or of the Compute Viewer, taken through every analysis.
//!
//! The input is the files' contents in the order of [`NAMES`], with [`SEPARATOR`] between them.

#![no_main]

use std::{env, fs, process};

use wavetap_analysis::diff::{Diff, Side};
use wavetap_analysis::{Analyzer, Barriers, Counters, Hidden, Options, Summaries, Waves};
use wavetap_import::open_input;

const NAMES: [&str; 11] = [
    "1_1_shader_engine_0_1.att",
    "1_gfx942_code_object_id_1.out",
    "capture.json",
    "1_gfx942_code_object_id_1.listing.csv",
    "filenames.json",
    "code.json",
    "occupancy.json",
    "wave.json",
    "realtime.json",
    "se0_perfcounter.json",
    "snapshots.json",
];
const SEPARATOR: &[u8] = b"\n====\n";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = env::temp_dir().join(format!("wavetap-fuzz-{}", process::id()));
    fs::create_dir_all(&folder).unwrap();
    let mut rest = input;
    for name in NAMES {
        let end = rest.windows(SEPARATOR.len()).position(|bytes| bytes == SEPARATOR);
        let contents = &rest[..end.unwrap_or(rest.len())];
        rest = end.map_or(&[], |end| &rest[end + SEPARATOR.len()..]);
        if !contents.is_empty() {
            fs::write(folder.join(name), contents).unwrap();
        }
    }
    let mut analyzer = Analyzer::new(Options::default());
    let mut measures = <((Summaries, Waves), (Counters, (Barriers, Hidden)))>::default();
    for capture in open_input(&folder).unwrap_or_default() {
        analyzer.run(&capture, &mut measures);
    }
    let (overview, (summaries, mut waves)) = (analyzer.finish(), measures.0);
    let summaries = summaries.finish(&overview);
    let hits: u64 = summaries.iter().map(|summary| summary.profile.total.hits).sum();
    assert_eq!(hits, waves.drain().flatten().map(|row| row.totals.hits).sum::<u64>());
    for summary in &summaries {
        summary.sentences(&overview);
    }
    let side = Side::new(&overview, &summaries);
    assert!(Diff::new(side, side).kernels.is_empty());
    fs::remove_dir_all(&folder).unwrap();
});
