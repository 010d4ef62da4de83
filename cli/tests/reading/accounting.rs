//! A result is complete only if all that its input speaks of was found, once.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use wavetap_capture::{Capture, Run, Writer};
use wavetap_import::open_input;
use wavetap_testkit::needs;

use crate::Desk;

const MFMA: &str = "captures/gfx950/mfma-gemm";
/// One of the two engines of that capture that have instructions.
const BUSY_ENGINE: &str = "3785403_32617_shader_engine_0_3.att";
pub const ATTENTION: &str = "samples/ui_output_agent_32235_dispatch_44";

impl Desk {
    /// Makes a copy of the folder `from` that can be changed.
    pub fn copy(&self, from: &str, to: &str) {
        let _ = fs::remove_dir_all(self.path(to));
        copy_folder(&self.path(from), &self.path(to));
    }

    /// Unpacks rocprofv3's folder with raw traces, a viewer folder and no code, as `aiter`.
    pub fn unpack_aiter(&self) {
        let mut tar = Command::new("tar");
        tar.current_dir(&self.folder).args(["xf", "samples/newer/att-without-code/aiter.tar.xz"]);
        wavetap_testkit::run(&mut tar).expect(0);
    }

    pub fn cut(&self, name: impl AsRef<Path>, length: u64) {
        fs::File::options().write(true).open(self.path(name)).unwrap().set_len(length).unwrap();
    }

    /// Checks that a report on `inputs` is truncated, for a reason that holds `words`.
    #[track_caller]
    fn truncated(&self, inputs: &str, words: &str) -> Value {
        let report = self.json(&format!("report {inputs}"), 3);
        assert_eq!(report["status"], "truncated", "{}", report["shortfalls"]);
        assert!(report["shortfalls"].to_string().contains(words), "{}", report["shortfalls"]);
        report
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        if !entry.path().is_dir() {
            fs::write(target, fs::read(entry.path()).unwrap()).unwrap();
        } else if entry.file_name() != "expected" {
            copy_folder(&entry.path(), &target);
        }
    }
}

#[needs(corpus)]
#[test]
fn an_engines_file_that_is_emptied_deleted_or_renamed_is_named() {
    let desk = Desk::new();
    let file = desk.path("run").join(BUSY_ENGINE);
    let stem = BUSY_ENGINE.trim_end_matches(".att");
    let rename = || fs::rename(&file, file.with_file_name(format!("{stem} (1).att"))).unwrap();
    let changes: [&dyn Fn(); 3] =
        [&|| desk.cut(&file, 0), &|| fs::remove_file(&file).unwrap(), &rename];
    for change in changes {
        desk.copy(MFMA, "run");
        change();
        assert_eq!(desk.truncated("run", stem)["traces"][0]["instructions"], 1776);
        desk.run("merge run -o merged.wavetap", 3);
        desk.truncated("merged.wavetap", stem);
    }
}

#[needs(corpus)]
#[test]
fn without_a_manifest_the_other_dispatches_name_the_engines() {
    let desk = Desk::new();
    desk.copy("captures/gfx950/gemm-three", "run");
    fs::remove_file(desk.path("run/capture.json")).unwrap();
    desk.run("report run", 0);
    fs::remove_file(desk.path("run/1000_1_shader_engine_9_2.att")).unwrap();
    desk.truncated("run", "1000_1_shader_engine_9_2.att is missing");
}

#[needs(corpus)]
#[test]
fn a_cut_is_found_in_a_merge_and_in_an_export() {
    let desk = Desk::new();
    desk.copy(MFMA, "run");
    // This is a whole number of blocks, and ends before the first wave.
    desk.cut(format!("run/{BUSY_ENGINE}"), 1000);
    desk.truncated("run", BUSY_ENGINE);
    desk.command(["merge", "run", "-o", "merged.wavetap"]).output().unwrap();
    desk.truncated("merged.wavetap", "shader engine 0");
    desk.run("export merged.wavetap --to att -o again", 3);
    desk.truncated("again", "shader_engine_0_3.att");
}

#[needs(corpus)]
#[test]
fn an_export_states_the_length_of_each_recorded_file() {
    let desk = Desk::new();
    desk.run("demo -o demo.wavetap", 0);
    desk.run("export demo.wavetap --to att -o run", 0);
    let engine = open_input(&desk.path("run")).unwrap()[0].traces[0].engines[0].data.clone();
    // No token is lost with the last block, so only the stated length can show this cut.
    desk.cut(engine.path().unwrap(), engine.len() - 32);
    desk.truncated("run", "cut short");
}

#[needs(corpus)]
#[test]
fn what_is_there_twice_counts_once() {
    let desk = Desk::new();
    let clean = desk.table(MFMA, 0);
    desk.copy(MFMA, "run/host");
    assert_eq!(desk.table(&format!("run run/host/{BUSY_ENGINE}"), 0), clean);
    desk.copy(MFMA, "run/backup");
    fs::copy(desk.path(MFMA).join(BUSY_ENGINE), desk.path("run/host/copy.att")).unwrap();
    assert_eq!(desk.table("run", 0), clean);
    assert!(desk.json("report run", 0)["notes"][0].as_str().unwrap().contains("copy.att"));
}

#[needs(corpus)]
#[test]
fn a_viewer_folder_stands_in_for_a_raw_trace_without_code() {
    let desk = Desk::new();
    desk.unpack_aiter();
    for input in ["aiter", "aiter/ui_output_agent_19237_dispatch_20"] {
        let kernel = &desk.json(&format!("report {input}"), 0)["kernels"][0];
        assert_eq!(kernel["hits"], 103_164);
        assert_eq!([&kernel["traced_waves"], &kernel["started_waves"]], [12, 208]);
    }
    // The raw trace is the judge of the packed counts, and merging still takes it.
    desk.run("merge aiter -o raw.wavetap", 0);
    let raw = open_input(&desk.path("raw.wavetap")).unwrap();
    let started = |engine: &wavetap_capture::Engine| {
        wavetap_decode::survey(&engine.data.read().unwrap()).unwrap().waves_started
    };
    assert_eq!(raw[0].traces[0].engines.iter().map(started).sum::<u64>(), 208);

    fs::remove_file(desk.path("aiter/host/16972_19237_shader_engine_0_20.att")).unwrap();
    assert_eq!(desk.json("report aiter", 0)["kernels"][0]["hits"], 103_164);
    desk.run("merge aiter -o raw.wavetap", 3);
}

#[needs(corpus)]
#[test]
fn waves_of_a_viewer_folder_are_counted_however_it_names_their_kernel() {
    let desk = Desk::new();
    desk.copy(ATTENTION, "ui");
    let path = desk.path("ui/occupancy.json");
    let original = fs::read_to_string(&path).unwrap();
    for names in [r#""4 / 0x1800","2":"earlier""#, r#""spelt otherwise","2":"earlier""#] {
        fs::write(&path, original.replace(r#""flash_attn_func_kernel_0""#, names)).unwrap();
        assert_eq!(desk.json("report ui", 0)["kernels"][0]["started_waves"], 64);
    }
}

#[needs(corpus)]
#[test]
fn a_half_written_viewer_folder_is_named() {
    let desk = Desk::new();
    desk.run("export captures/gfx1100/gemm-three --to viewer -o ui", 0);
    desk.run("report ui", 0);
    let half = "ui/ui_output_agent_1_dispatch_3";
    fs::remove_file(desk.path(half).join("filenames.json")).unwrap();
    assert_eq!(desk.truncated("ui", half)["kernels"].as_array().unwrap().len(), 2);
}

#[test]
fn two_cut_captures_are_truncated_as_one_is() {
    let desk = Desk::new();
    for (name, pid) in [("a.wavetap", 1), ("b.wavetap", 2)] {
        let whole =
            Writer::new(Vec::new(), &Run { pid, ..Run::default() }).unwrap().finish().unwrap();
        fs::write(desk.path(name), &whole[..whole.len() - 1]).unwrap();
    }
    for view in ["summary", "fault", "transitions", "samples", "counters"] {
        desk.truncated(&format!("a.wavetap --view {view}"), "ends early");
        let both = desk.truncated(&format!("a.wavetap b.wavetap --view {view}"), "ends early");
        let inputs = [0, 1].map(|position| &both["shortfalls"][position]["input"]);
        assert_eq!(inputs, ["a.wavetap", "b.wavetap"]);
    }
}

#[needs(corpus)]
#[test]
fn ranks_that_an_earlier_run_left_are_named_and_not_summed() {
    let desk = Desk::new();
    let [capture]: [Capture; 1] = open_input(&desk.path(MFMA)).unwrap().try_into().unwrap();
    let record = |stem: &str, ranks: u32, started_ns: u64| {
        for rank in 0..ranks {
            let run_id = started_ns.to_string();
            let run = Run { rank: Some(rank), started_ns, run_id, ..Run::default() };
            let mut writer = Writer::new(Vec::new(), &run).unwrap();
            writer.append(&capture).unwrap();
            fs::write(desk.path(format!("{stem}.{rank}.wavetap")), writer.finish().unwrap())
                .unwrap();
        }
    };
    let four = "run.0.wavetap run.1.wavetap run.2.wavetap run.3.wavetap";
    record("run", 4, 100);
    assert_eq!(desk.json(&format!("report {four}"), 0)["kernels"][0]["traces"], 4);
    record("other", 2, 200);
    let two_runs = desk.json(&format!("report {four} other.0.wavetap other.1.wavetap"), 0);
    assert_eq!(two_runs["kernels"][0]["traces"], 6);

    record("run", 2, 300);
    let mixed = desk.truncated(four, "rank 3 is left out");
    assert_eq!(mixed["kernels"][0]["traces"], 2);
    assert_eq!(mixed["shortfalls"][0]["input"], "run.2.wavetap");
}

#[needs(corpus)]
#[test]
fn counts_that_the_power_state_gated_are_invalid() {
    let desk = Desk::new();
    let report = |name: &str, status| {
        let file = format!("samples/newer/gfx1201-counters/{name}_counter_collection.csv");
        desk.json(&format!("report {file} --view counters --dispatch-id 2"), status)
    };
    assert_eq!(report("good", 0)["counters"][0]["value"], 5_242_880);
    let gated = report("gated", 3);
    assert_eq!(gated["status"], "invalid");
    assert!(gated["reason"].as_str().unwrap().starts_with("SQ_INSTS_VALU"));
    assert_eq!(gated["counters"], serde_json::json!([]));
}
