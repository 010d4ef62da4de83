//! The analyses, against real captures, AMD's own figures, LLVM, and kernels with known answers.

mod accesses;
mod generated;
mod locating;
mod machine;
mod planted;
mod real;
mod status;
mod viewer;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use wavetap_analysis::{Analyzer, Measure, Options, Overview, Summaries, Summary};
use wavetap_capture::Capture;
use wavetap_import::open_input;

fn open(path: &Path) -> Capture {
    let [capture] = open_input(path).unwrap().try_into().unwrap();
    capture
}

/// A real capture, such as `gfx950/gemm`.
fn real(name: &str) -> Capture {
    open(&wavetap_testkit::corpus().join("captures").join(name))
}

/// The folder of every real capture.
fn real_folders() -> Vec<PathBuf> {
    let subfolders = |folder: PathBuf| {
        fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_dir())
    };
    let folders: Vec<_> =
        subfolders(wavetap_testkit::corpus().join("captures")).flat_map(subfolders).collect();
    assert!(folders.len() >= 30);
    folders
}

fn measure_with<M: Measure + Default>(capture: &Capture, options: Options) -> (M, Overview) {
    let (mut analyzer, mut measure) = (Analyzer::new(options), M::default());
    analyzer.run(capture, &mut measure);
    (measure, analyzer.finish())
}

fn measure<M: Measure + Default>(capture: &Capture) -> (M, Overview) {
    measure_with(capture, Options::default())
}

fn summarize(capture: &Capture) -> (Vec<Summary>, Overview) {
    let (summaries, overview) = measure::<Summaries>(capture);
    (summaries.finish(&overview), overview)
}

fn read_csv(path: &Path) -> Vec<HashMap<String, String>> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

fn read_json(path: &Path) -> serde_json::Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}
