//! `wavetap report`.

use std::fs;
use std::process::Stdio;

use serde_json::json;
use wavetap_testkit::needs;

use crate::{Desk, assert_says};

const ATTENTION: &str = "samples/ui_output_agent_32235_dispatch_44";

#[needs(corpus)]
#[test]
fn the_csv_is_byte_for_byte_rocprofv3s() {
    let desk = Desk::new();
    let theirs = fs::read_to_string(desk.path("captures/gfx950/mfma-gemm/rocprofv3-stats.csv"));
    assert_eq!(desk.table("captures/gfx950/mfma-gemm", 0), theirs.unwrap());
}

#[needs(corpus)]
#[test]
fn the_text_views_read_well() {
    let desk = Desk::new();
    for (name, line) in [
        ("summary", "report captures/gfx950/fp4-gemm --top 5"),
        ("loops", "report captures/gfx1200/gemm-loop --view loops"),
        ("waits", "report captures/gfx950/mfma-gemm --view waits --top 2"),
        ("waves", "report captures/gfx1100/plus --view waves"),
        ("instructions", "report captures/gfx1100/plus --view instructions"),
    ] {
        insta::assert_snapshot!(name, desk.run(line, 0).stdout);
    }
}

#[needs(corpus)]
#[test]
fn json_has_the_fields_that_scripts_depend_on() {
    let desk = Desk::new();
    let summary = desk.json("report captures/gfx942/mla-decode", 0);
    let verdict = ["status", "reason", "simulated"].map(|field| summary[field].clone());
    assert_eq!(verdict, [json!("complete"), json!(null), json!(false)]);
    let trace = &summary["traces"][0];
    let counts = ["gpu", "dispatch", "waves", "instructions"].map(|field| trace[field].as_u64());
    assert_eq!(counts, [1, 112, 8, 151_512].map(Some));
    assert!(trace["kernel"].as_str().unwrap().starts_with("void flash_fwd_splitkv_mla_kernel<"));

    let found = &desk.json(&format!("report {ATTENTION} --view loops"), 0)["loops"][0];
    let figures =
        ["start", "end", "iterations", "cycles_per_iteration"].map(|field| found[field].as_f64());
    assert_eq!(figures, [8312.0, 16440.0, 20.0, 8526.0].map(Some));
    assert_eq!((found["matrix_use"].as_f64().unwrap() * 100.0).round(), 24.0);

    let wait = &desk.json(&format!("report {ATTENTION} --view waits"), 0)["waits"][0];
    let cause = &wait["causes"][0];
    assert_eq!(
        [&wait["vaddr"], &wait["stall"], &cause["vaddr"], &cause["stall"]],
        [5900, 6396, 5888, 6396]
    );
    assert_eq!(
        [&wait["kernel"], &cause["text"]],
        ["flash_attn_func_kernel_0", "s_load_dword s4, s[0:1], 0x3c"]
    );
}

#[needs(corpus)]
#[test]
fn every_view_is_well_formed_with_data_and_without() {
    let desk = Desk::new();
    for view in ["summary", "instructions", "waves", "loops", "waits"] {
        for (capture, exit, status) in
            [("gfx1100/gemm-three", 0, "complete"), ("gfx950/plus", 3, "empty")]
        {
            let line = format!("report captures/{capture} --view {view}");
            assert_eq!(desk.json(&line, exit)["status"], status);
            assert!(desk.run(&line, exit).stdout.ends_with(&format!("Status: {status}\n")));
            let csv = desk.run(&format!("{line} --format csv"), exit).stdout;
            let rows: Result<Vec<_>, _> =
                csv::Reader::from_reader(csv.as_bytes()).records().collect();
            assert_eq!(rows.unwrap().is_empty(), exit == 3 && view != "summary", "{line}");
        }
    }
}

#[needs(corpus)]
#[test]
fn filters_select_and_say_when_nothing_matches() {
    let desk = Desk::new();
    let three = "captures/gfx950/gemm-three";
    let by_name = desk.table(&format!("{three} --kernel ^r_2"), 0);
    assert_eq!(by_name, desk.table(&format!("{three} --dispatch-id 3 --threads 1"), 0));
    assert_eq!(by_name.matches("\"; ").count(), 1);
    let nothing = desk.run(&format!("report {three} --kernel softmax"), 3);
    assert_says(&nothing.stderr, &["empty", "--kernel softmax", "E_32_32_4"]);
}

#[test]
fn a_report_on_one_dispatch_never_looks_at_another() {
    let desk = Desk::with_simulated_traces();
    let three = "simulated/three";
    desk.run(&format!("merge {three} -o three.wavetap"), 0);
    let mut file = fs::read(desk.path("three.wavetap")).unwrap();
    let third = wavetap_capture::Capture::open(desk.path("three.wavetap")).unwrap().traces[2]
        .engines[0]
        .data
        .read()
        .unwrap()
        .to_vec();
    let start = file.windows(third.len()).rposition(|bytes| bytes == third).unwrap();
    file[start + 100] ^= 1;
    fs::write(desk.path("three.wavetap"), file).unwrap();

    let first = desk.table("three.wavetap --dispatch-id 1", 0);
    assert_eq!(first, desk.table(&format!("{three} --dispatch-id 1"), 0));
    assert_says(&desk.run("report three.wavetap", 3).stderr, &["damaged at byte"]);
}

#[test]
fn bad_input_gets_one_line_and_status_2() {
    let desk = Desk::with_simulated_traces();
    fs::write(desk.path("empty.wavetap"), "").unwrap();
    fs::write(desk.path("README.md"), "This file is no recording of any kind.").unwrap();
    fs::create_dir(desk.path("nothing")).unwrap();
    for (line, parts) in [
        ("report absent", ["absent", "No such file"]),
        ("report README.md", ["not a wavetap capture", "that rocprofv3 left"]),
        ("report empty.wavetap", ["is empty", "record it again"]),
        ("report nothing", ["neither", "rocprofv3"]),
        ("report /dev/zero", ["/dev/zero", "not a wavetap capture"]),
        ("report simulated/one --code README.md", ["as code", "ELF"]),
    ] {
        let refused = desk.run(line, 2);
        assert_says(&refused.stderr, &parts);
        assert_eq!(refused.stdout, "");
    }
    assert!(desk.run("report simulated/one --kernel f(", 2).stderr.contains("unclosed group"));
}

#[test]
fn a_closed_pipe_is_quiet() {
    let desk = Desk::with_simulated_traces();
    for format in ["text", "csv", "json"] {
        for view in ["instructions", "waves"] {
            let (reader, writer) = std::io::pipe().unwrap();
            drop(reader);
            let mut command =
                desk.command(["report", "simulated/three", "--view", view, "--format", format]);
            let ended = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
            assert_eq!(
                (ended.status.code(), &ended.stderr[..]),
                (Some(0), &[][..]),
                "{view} {format}"
            );
        }
    }
}

#[needs(corpus)]
#[test]
fn a_kernels_name_stays_text_in_a_terminal_and_in_a_spreadsheet() {
    let desk = Desk::new();
    desk.run("export captures/gfx942/fill --to att -o named", 0);
    let manifest = desk.path("named/capture.json");
    let mut described: serde_json::Value =
        serde_json::from_slice(&fs::read(&manifest).unwrap()).unwrap();
    described["code_objects"][0]["kernels"][0]["name"] = json!("=1+1\u{1b}[2J");
    described["dispatches"][0]["kernel"] = json!(null);
    fs::write(manifest, described.to_string()).unwrap();

    let text = desk.run("report named", 0).stdout;
    assert!(text.starts_with("=1+1") && !text.contains('\u{1b}'));
    assert!(desk.run("report named --format csv", 0).stdout.contains(",\"'=1+1"));
}
