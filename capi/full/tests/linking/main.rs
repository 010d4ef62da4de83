//! The C ABI as a C programmer meets it: the header, the example, and misuse.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use wavetap_full::export::{Disclosure, Format, export};
use wavetap_full::{Options, Simulation, SimulationConfig, Stage};
use wavetap_testkit::{Simulator, build, components, needs, run, workspace_root};

const EXAMPLE: &str = "examples/c/frontend.c";
const MATMUL: &str = "backends/sim/kernels/matmul.hsaco";

/// Cargo builds a crate's own cdylib beside its test programs.
fn library() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libwavetap_full.so")
}

/// A C program linked against the library, in a folder of its own.
struct Linked {
    folder: TempDir,
}

impl Linked {
    fn new(sources: &[&str], flags: &[String]) -> Self {
        let library = library();
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(&library, folder.path().join("libwavetap.so.0")).unwrap();
        let mut cc = Command::new("cc");
        cc.current_dir(workspace_root()).args(sources).arg("-o").arg(folder.path().join("program"));
        cc.args(
            "-std=c11 -g -Wall -Wextra -Wpedantic -Werror -Icapi/include -Iexamples/c".split(' '),
        );
        run(cc.arg(library).args(["-Wl,-rpath,$ORIGIN", "-pthread"]).args(flags)).expect(0);
        Self { folder }
    }

    fn on_rocr() -> Self {
        let rocm = components::rocm().display().to_string();
        let flags = ["-isystem@/include", "-L@/lib", "-Wl,-rpath,@/lib", "-lhsa-runtime64"];
        Self::new(&[EXAMPLE, "examples/c/on_rocr.c"], &flags.map(|f| f.replace('@', &rocm)))
    }

    fn program(&self) -> PathBuf {
        self.folder.path().join("program")
    }

    fn files(&self) -> usize {
        fs::read_dir(&self.folder).unwrap().count()
    }
}

/// Fails unless the committed file at `path` holds `text`, or rewrites it if asked to.
fn assert_current(path: &str, text: &str) {
    let file = workspace_root().join(path);
    if env::var_os("WAVETAP_REGENERATE").is_some() {
        fs::write(&file, text).unwrap();
    }
    let committed = fs::read_to_string(file).unwrap();
    assert!(committed == text, "{path} is stale; run this test with WAVETAP_REGENERATE=1:\n{text}");
}

#[test]
fn the_header_is_current() {
    let capi = workspace_root().join("capi");
    let config = cbindgen::Config::from_file(capi.join("cbindgen.toml")).unwrap();
    let sources = [
        "src/error.rs",
        "src/api.rs",
        "full/src/results.rs",
        "full/src/views.rs",
        "full/src/simulation.rs",
    ];
    let builder = cbindgen::Builder::new().with_config(config);
    let builder = sources.iter().fold(builder, |builder, file| builder.with_src(capi.join(file)));
    let mut header = Vec::new();
    builder.generate().unwrap().write(&mut header);
    assert_current("capi/include/wavetap.h", str::from_utf8(&header).unwrap());
}

#[test]
fn the_header_is_cpp_too() {
    let mut cc = Command::new("c++");
    cc.current_dir(workspace_root()).args(["-xc++", "-fsyntax-only", "-Wall", "-Werror"]);
    run(cc.arg("capi/include/wavetap.h")).expect(0);
}

#[test]
fn the_examples_tests_pass_and_leave_no_file() {
    let linked = Linked::new(&[EXAMPLE, "examples/c/simulated_test.c"], &[]);
    let finished = run(Command::new(linked.program()).current_dir(&linked.folder)).expect(0);
    assert_current("examples/c/transitions.txt", &finished.stdout);
    assert_eq!(linked.files(), 2);
}

#[test]
fn the_example_of_reports_prints_loops_and_a_comparison_as_json() {
    let linked = Linked::new(&["examples/c/compare.c"], &[]);
    let finished = run(Command::new(linked.program()).current_dir(&linked.folder)).expect(0);
    let documents = serde_json::Deserializer::from_str(&finished.stdout).into_iter();
    let documents: Vec<serde_json::Value> = documents.map(Result::unwrap).collect();
    let [loops, diff] = &documents[..] else { panic!("{}", finished.stdout) };
    assert_eq!(
        (&loops["status"], &loops["loops"][0]["kernel"]),
        (&"complete".into(), &"matmul".into())
    );
    assert_eq!((&diff["comparable"], &diff["regression"]), (&true.into(), &true.into()));
}

#[test]
fn ranges_and_triggers_select_dispatches() {
    let linked = Linked::new(&["capi/full/tests/linking/selecting.c"], &[]);
    run(Command::new(linked.program()).current_dir(&linked.folder)).expect(0);
}

#[test]
fn misuse_gets_a_code_and_a_message() {
    let inputs = tempfile::tempdir().unwrap();
    let folder = inputs.path().join("att");
    let hits = export_a_simulated_trace(&folder);
    misuse_and_open(&folder, hits);
}

#[needs(corpus)]
#[test]
fn a_real_folder_has_the_hits_that_amds_decoder_finds() {
    misuse_and_open(&wavetap_testkit::corpus().join("captures/gfx950/gemm"), 232);
}

fn misuse_and_open(folder: &Path, hits: u64) {
    let linked = Linked::new(&["capi/full/tests/linking/misuse.c"], &[]);
    let mut program = Command::new(linked.program());
    run(program.arg(folder).arg(hits.to_string()).current_dir(&linked.folder)).expect(0);
    let saved = wavetap_full::Capture::open(linked.folder.path().join("saved.wavetap")).unwrap();
    assert_eq!(saved.traces.len(), 2);
}

/// Writes a folder such as rocprofv3 leaves, and gives the number of its instructions.
fn export_a_simulated_trace(folder: &Path) -> u64 {
    let mut simulation = Simulation::new(SimulationConfig::default());
    let context = simulation.profiler().context(Options::default()).unwrap();
    context.start().unwrap();
    simulation.run_to(Stage::Finished).unwrap();
    context.stop().unwrap();
    let results = simulation.profiler().results().unwrap();
    export(&results.reader(), Format::Att, folder, &mut Disclosure::default()).unwrap();
    results.profiles[0].total.hits
}

fn assert_traces_on_rocr(injected: Option<&Path>) {
    let linked = Linked::on_rocr();
    let simulator = injected.into_iter().fold(Simulator::new(), Simulator::tool);
    let mut program = simulator.command(linked.program());
    if let Some(injected) = injected {
        program.env("LD_PRELOAD", format!("{} {}", build::driver().display(), injected.display()));
    }
    let capture = linked.folder.path().join("out.wavetap");
    program.arg(workspace_root().join(MATMUL)).env("WAVETAP_OUTPUT", &capture);
    let finished = run(&mut program).expect(0);
    assert!(finished.stdout.contains(" waves; matmul: "), "{}", finished.stdout);
    let capture = wavetap_full::Capture::open(capture).unwrap();
    assert_eq!(capture.status(), wavetap_full::Status::Complete);
}

#[test]
fn the_example_traces_from_before_hsa_init() {
    assert_traces_on_rocr(None);
}

#[test]
fn the_example_gets_its_results_from_an_injected_copy_too() {
    assert_traces_on_rocr(Some(&build::cargo("--package wavetap-capi", "libwavetap.so")));
}

/// Runs a scripted HIP program with the library preloaded, and gives its messages and its files.
fn run_with_variables(frame: &str, size: &str, script: &str) -> (String, Vec<PathBuf>) {
    let program = build::hip("tests/programs/scenarios/script.hip", "gfx942");
    let (folder, simulator) = (tempfile::tempdir().unwrap(), Simulator::new());
    let mut command = simulator.command(program);
    command.env("LD_PRELOAD", format!("{} {}", build::driver().display(), library().display()));
    command.env("WAVETAP_THREAD_TRACE", frame).env("WAVETAP_FRAME_MARKER", "flip");
    command.env("WAVETAP_THREAD_TRACE_BUFFER_SIZE", size).env("TMPDIR", folder.path());
    let finished = run(command.args(script.split(' ')).current_dir(&folder)).expect(0);
    let files = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.filter(|path| path.is_file()).collect();
    for file in &files {
        let capture = wavetap_full::open_input(file).unwrap().remove(0);
        let results = wavetap_full::Results::decode(capture, 0);
        assert_eq!(results.status(), wavetap_full::Status::Complete, "{}", finished.stderr);
    }
    (finished.stderr, files)
}

#[test]
fn the_environment_asks_for_a_frame_and_gets_an_rgp_file() {
    let script = "repeat 3 { launch alpha mark flip } check";
    let (said, files) = run_with_variables("1", "", script);
    let [file] = &files[..] else { panic!("{files:?}: {said}") };
    let name = file.file_name().unwrap().to_string_lossy();
    assert!(name.starts_with("script_2") && name.ends_with("_frame1.rgp") && said.contains(&*name));

    for (frame, words) in [("9", "frame boundaries"), ("x", "WAVETAP_THREAD_TRACE: give a")] {
        let (said, files) = run_with_variables(frame, "", script);
        assert!(files.is_empty() && said.contains(words), "{said}");
    }
}

#[test]
fn the_frame_is_written_while_the_program_runs() {
    let script = "repeat 3 { launch alpha mark flip } check await-file script_*.rgp _exit 0";
    let (said, files) = run_with_variables("1", "", script);
    assert_eq!(files.len(), 1, "{said}");
}

#[test]
fn a_frame_that_overflows_is_replaced_by_a_later_one_with_a_larger_buffer() {
    let script = "mark flip repeat 4 { rounds 30000 launch churn sync mark flip } check";
    let (said, files) = run_with_variables("0", "128KiB", script);
    let [file] = &files[..] else { panic!("{files:?}: {said}") };
    assert!(!file.to_string_lossy().ends_with("_frame0.rgp"), "{said}");
}
