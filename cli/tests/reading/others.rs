//! Public files of AMD's tools and of Mesa, each against a value that is known from elsewhere.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use wavetap_analysis::{Analyzer, KernelTime, KernelTimes, Options};
use wavetap_import::open_input;
use wavetap_testkit::needs;

use crate::{Desk, assert_says};

const NEWER: &str = "samples/newer";

/// The sum of counter `name` for the last kernel of a `counters` view.
pub fn total(report: &Value, name: &str) -> f64 {
    let counters =
        report["kernels"].as_array().unwrap().last().unwrap()["counters"].as_array().unwrap();
    counters.iter().find(|counter| counter["name"] == name).unwrap()["total"].as_f64().unwrap()
}

fn sum(list: &Value, member: &str) -> u64 {
    list.as_array().unwrap().iter().map(|entry| entry[member].as_u64().unwrap()).sum()
}

fn ranked(path: &Path) -> Vec<KernelTime> {
    let (mut analyzer, mut times) = (Analyzer::new(Options::default()), KernelTimes::default());
    for capture in open_input(path).unwrap() {
        analyzer.begin(&capture).add_times(&mut times);
    }
    times.ranked()
}

#[test]
fn a_folder_of_captures_opens_as_they_do_together() {
    let desk = Desk::new();
    fs::create_dir(desk.path("runs")).unwrap();
    desk.run("demo -o runs/a.wavetap", 0);
    desk.run("demo -o runs/b.wavetap", 0);
    let together = desk.table("runs/a.wavetap runs/b.wavetap", 0);
    assert!(desk.table("runs", 0) == together && together != desk.table("runs/a.wavetap", 0));

    desk.run("export runs/a.wavetap --to att -o runs/exported", 0);
    let report = desk.run("report runs --view instructions --format csv", 0);
    assert!(report.stdout == together);
    assert_says(&report.stderr, &["runs/exported is not read"]);
}

#[needs(corpus)]
#[test]
fn counters_that_the_power_level_gated_are_invalid() {
    let desk = Desk::new();
    let view = |name| {
        format!("report {NEWER}/gfx1201-counters/{name}_counter_collection.csv --view counters")
    };
    assert_eq!(total(&desk.json(&view("good"), 0), "SQ_INSTS_VALU"), 5_242_880.0);
    assert_eq!(desk.json(&view("gated"), 3)["status"], "invalid");
}

#[needs(corpus)]
#[test]
fn a_real_database_gives_its_five_dispatches() {
    let kernels = ranked(&Desk::new().path(format!("{NEWER}/rocpd/146104_results.db")));
    assert_eq!(kernels.iter().map(|kernel| kernel.durations.dispatches).sum::<u64>(), 5);
    let gemm = kernels.iter().find(|kernel| kernel.key.name == "kernel_mxscale_gemm_0").unwrap();
    assert_eq!((gemm.durations.ns.max, gemm.durations.ns.min), (8623.0, 7071.0));
}

#[needs(corpus)]
#[test]
fn a_kernel_trace_gives_rocprofv3s_own_statistics_and_their_folder_counts_once() {
    let folder = Desk::new();
    let figures = |name: &str| -> Vec<_> {
        let kernels = ranked(&folder.path(format!("{NEWER}/kernel-times/{name}")));
        let figures = |KernelTime { key, durations, total_ns, .. }| {
            let (min, max, deviation) =
                (durations.ns.min, durations.ns.max, durations.deviation_ns);
            (key.name, durations.dispatches, total_ns, [min, max, deviation.round()])
        };
        kernels.into_iter().map(figures).collect()
    };
    let statistics = figures("discover_kernel_stats.csv");
    assert_eq!(figures("discover_kernel_trace.csv"), statistics);
    assert_eq!(figures(""), statistics);
    let attention = statistics.iter().find(|it| it.0 == "flash_attn_func_kernel_0").unwrap();
    assert_eq!((attention.1, attention.2), (9, 839_765));
}

#[needs(corpus)]
#[test]
fn real_json_gives_the_code_objects_and_says_that_its_traces_are_missing() {
    let desk = Desk::new();
    let path = format!("{NEWER}/rocprofv3-json/small_results.json.gz");
    let [capture] = &open_input(&desk.path(&path)).unwrap()[..] else { panic!("one process") };
    assert_eq!(capture.code.len(), 16);
    assert_eq!(capture.code[&4].object.load_delta, Some(123_610_977_632_256));
    assert!(desk.run(&format!("report {path}"), 3).stderr.contains("32235"));
}

#[needs(corpus)]
#[test]
fn a_trace_that_is_given_beside_the_json_of_its_run_is_not_missing() {
    let json = format!("{NEWER}/rocprofv3-json/small_results.json.gz");
    let report = format!("report {json} samples/ui_output_agent_32235_dispatch_44");
    let messages = Desk::new().run(&report, 3).stderr;
    assert!(messages.contains("dispatch 42") && !messages.contains("dispatch 44"), "{messages}");
}

#[needs(corpus)]
#[test]
fn a_viewer_folder_gives_its_pc_samples() {
    let report = Desk::new().json(&format!("report {NEWER}/viewer-pc-samples --view samples"), 0);
    assert_eq!(sum(&report["instructions"], "samples"), 4690);
    assert_eq!(report["instructions"][0]["active_lanes"], Value::Null);
}

#[needs(corpus)]
#[test]
fn an_archive_is_named_and_its_folder_without_code_reads_as_decoded() {
    let desk = Desk::new();
    let archive = format!("{NEWER}/att-without-code/aiter.tar.xz");
    assert_says(&desk.run(&format!("report {archive}"), 2).stderr, &["xz", "unpack"]);

    fs::create_dir(desk.path("aiter")).unwrap();
    let mut tar = Command::new("tar");
    wavetap_testkit::run(tar.current_dir(desk.path("")).args(["xf", &archive, "-C", "aiter"]))
        .expect(0);
    assert_eq!(
        sum(&desk.json("report aiter --view instructions", 0)["instructions"], "hits"),
        103_164
    );
    assert!(desk.run("report aiter", 0).stdout.contains("12 of the 208 waves"));
}

#[needs(corpus)]
#[test]
fn rocprof_computes_table_gives_a_counter_for_each_column() {
    let line = format!("report {NEWER}/rocprof-compute/pmc_perf.csv --view counters");
    assert_eq!(total(&Desk::new().json(&line, 0), "SQ_WAVES"), 3.0 * 16_384.0);
}

#[needs(corpus)]
#[test]
fn what_is_recognised_and_not_read_is_named() {
    let desk = Desk::new();
    for (name, what) in [
        ("rocprofv2-names", "rocprofv2"),
        ("rocprofv2-names/flash_fwd_splitkv_mla_kernel_v0_se0.att", "rocprofv2"),
        ("gfx1250-code", "gfx1250, a chip"),
        ("gfx1250-code/175566_gfx1250_code_object_id_3.out", "gfx1250, a chip"),
    ] {
        assert_says(&desk.run(&format!("report {NEWER}/{name}"), 2).stderr, &[what]);
    }
}

#[test]
fn a_trace_of_gfx1250_is_not_called_damaged() {
    let desk = Desk::new();
    let header: u64 = 0x1000_0011 | 5 << 7;
    fs::write(desk.path("1_1_shader_engine_0_1.att"), [header.to_le_bytes(), [0; 8]].concat())
        .unwrap();
    let stderr = desk.run("report .", 3).stderr;
    assert!(stderr.contains("gfx1250, a chip") && !stderr.contains("damaged"), "{stderr}");
}

#[needs(corpus)]
#[test]
fn radvs_shaders_have_their_pipelines_hash_and_resources() {
    let desk = Desk::new();
    for name in ["gemm-loop", "plus"] {
        let grafted = format!("{NEWER}/radv-noop/grafted-{name}.rgp");
        let [ours, original] = [&grafted, &format!("captures/gfx1100/{name}")]
            .map(|input| desk.json(&format!("report {input} --view instructions"), 0));
        let stalls = |report: &Value| sum(&report["instructions"], "stall");
        assert_eq!(stalls(&ours), stalls(&original));
        assert_eq!(ours["instructions"][0]["kernel"], "_amdgpu_cs_main_3d789f12de59a71d");
    }
    for name in ["gfx1201", "navi21", "navi31", "strix1", "vega10"] {
        let path = desk.path(format!("{NEWER}/radv-noop/{name}.rgp"));
        let capture = open_input(&path).unwrap().remove(0);
        let mut shaders = Vec::new();
        for code in capture.code.values() {
            let elf = code.contents.read().unwrap();
            let object = wavetap_codeobj::CodeObject::parse(&elf).unwrap();
            shaders.extend(object.kernels().map(|kernel| kernel.name.clone()));
        }
        let distinct: std::collections::HashSet<_> = shaders.iter().collect();
        assert!(shaders.len() >= 2 && distinct.len() == shaders.len(), "{name}: {shaders:?}");
    }
}

#[needs(corpus)]
#[test]
fn a_viewer_folder_keeps_its_counters_names_and_its_sources_when_exported_again() {
    let desk = Desk::new();
    desk.run("export captures/gfx950/mfma-gemm --to viewer -o first", 0);
    let mut index = desk.read_json("first/filenames.json");
    assert_eq!(index["counter_names"][0], "COUNTER_0");
    index["counter_names"][0] = "SQ_BUSY_CU_CYCLES".into();
    fs::write(desk.path("first/filenames.json"), index.to_string()).unwrap();
    let mut code = desk.read_json("first/code.json");
    for row in code["code"].as_array_mut().unwrap() {
        row[3] = "/gone/gemm.hip:1".into();
    }
    fs::write(desk.path("first/code.json"), code.to_string()).unwrap();
    let snapshots = r#"{"/": {"gone": {"gemm.hip": "source_0_gemm.hip"}}}"#;
    fs::write(desk.path("first/snapshots.json"), snapshots).unwrap();
    fs::write(desk.path("first/source_0_gemm.hip"), "the source\n").unwrap();

    desk.run("export first --to viewer -o second", 0);
    assert_eq!(desk.read_json("second/filenames.json")["counter_names"], index["counter_names"]);
    let [first, second] =
        ["first", "second"].map(|folder| desk.read_json(&format!("{folder}/se0_perfcounter.json")));
    assert!(first == second);
    assert_eq!(fs::read_to_string(desk.path("second/source_0_gemm.hip")).unwrap(), "the source\n");
}
