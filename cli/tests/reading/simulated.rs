//! Inputs that the simulator makes, and every view and export of them.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use wavetap_api::export::Format;
use wavetap_api::{
    CounterOptions, Options, SampleOptions, Selection, Simulation, SimulationConfig, Stage, View,
    What, When,
};

use crate::Desk;

static ONE: LazyLock<Vec<u8>> = LazyLock::new(|| record(What::Trace, 1));
static THREE: LazyLock<Vec<u8>> = LazyLock::new(|| record(What::Trace, 3));

/// Records `dispatches` launches of the built-in matrix multiply.
fn record(what: What, dispatches: u64) -> Vec<u8> {
    let mut simulation = Simulation::new(SimulationConfig::default());
    let selection = Selection { dispatches: vec![1..=dispatches], ..Selection::default() };
    let options = Options { what, when: When::Dispatches(selection), ..Options::default() };
    let context = simulation.profiler().context(options).unwrap();
    context.start().unwrap();
    for _ in 0..dispatches {
        simulation.repeat();
        simulation.run_to(Stage::Finished).unwrap();
    }
    context.destroy().unwrap();
    simulation.profiler().capture_bytes().unwrap().to_vec()
}

impl Desk {
    /// A desk with `simulated/one` and `simulated/three`: folders such as rocprofv3 leaves, with
    /// that many traces of a matrix multiply. Each is also there as a capture, `NAME.wavetap`.
    pub fn with_simulated_traces() -> Self {
        let desk = Self::new();
        fs::create_dir(desk.path("simulated")).unwrap();
        for (name, capture) in [("simulated/one", &*ONE), ("simulated/three", &*THREE)] {
            fs::write(desk.path(format!("{name}.wavetap")), capture).unwrap();
            desk.run(&format!("export {name}.wavetap --to att --with-paths -o {name}"), 0);
        }
        desk
    }

    pub fn file_count(&self, folder: &str) -> usize {
        fs::read_dir(self.path(folder)).unwrap().count()
    }
}

/// A capture in which `view` has something to show.
fn capture_for(view: View) -> Vec<u8> {
    match view {
        View::Samples => {
            record(What::Samples(SampleOptions { stochastic: false, interval: Some(1) }), 1)
        }
        View::Counters => record(
            What::Counters(CounterOptions { names: vec!["SQ_WAVES".into()], interval: None }),
            2,
        ),
        View::Roofline => {
            record(What::Counters(CounterOptions { names: vec!["all".into()], interval: None }), 4)
        }
        View::Fault => {
            let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reading/format-1");
            fs::read(stored.join("fault.wavetap")).unwrap()
        }
        _ => THREE.clone(),
    }
}

#[test]
fn every_view_shows_its_data_in_every_format_and_as_the_library_gives_it() {
    let desk = Desk::new();
    for view in View::all() {
        let paths = [desk.path("run.wavetap")];
        fs::write(&paths[0], capture_for(view)).unwrap();
        let line = format!("report run.wavetap --view {}", view.name());

        let json = desk.run(&format!("{line} --format json"), 0).stdout;
        assert_eq!(json, view.json(&wavetap_api::Reader::new(&paths)).unwrap(), "{line}");
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        assert_eq!((&json["status"], &json["simulated"]), (&"complete".into(), &true.into()));

        let text = desk.run(&line, 0).stdout;
        let subject = match view {
            View::Fault => "fault",
            View::Transitions => "QueuesInterposed",
            _ => "matmul",
        };
        assert!(text.contains(subject), "{line}:\n{text}");
        if view != View::Fault {
            let csv = desk.run(&format!("{line} --format csv"), 0).stdout;
            let mut reader = csv::Reader::from_reader(csv.as_bytes());
            assert!(reader.headers().unwrap().len() > 1, "{line}");
            assert!(reader.records().all(|row| row.is_ok()), "{line}");
        }
    }
}

#[test]
fn every_export_holds_the_kernel_or_its_trace() {
    let desk = Desk::with_simulated_traces();
    let original = desk.table("simulated/one.wavetap", 0);
    for (name, format) in Format::NAMED {
        desk.run(&format!("export simulated/one.wavetap --with-paths --to {name} -o {name}"), 0);
        let files = || fs::read_dir(desk.path(name)).unwrap().map(|entry| entry.unwrap().path());
        match format {
            Format::Att | Format::Viewer => assert_eq!(desk.table(name, 0), original),
            Format::Rgp => {
                assert_eq!(desk.table(&files().next().unwrap().display().to_string(), 0), original);
            }
            Format::Csv => {
                assert!(files().any(|file| fs::read(file).unwrap() == original.as_bytes()))
            }
            Format::SqttDump => {
                let capture = wavetap_api::Capture::from_bytes(ONE.clone()).unwrap();
                let engine = capture.traces[0].engines[0].data.read().unwrap();
                assert!(files().any(|file| fs::read(file).unwrap() == *engine));
            }
            _ => {
                let bytes = fs::read(desk.path(name)).unwrap();
                assert!(String::from_utf8_lossy(&bytes).contains("matmul"), "{name}");
            }
        }
    }
}
