//! Kernels' names: short and harmless in text, whole in JSON and CSV, and matched by one rule.

use std::fs;

use wavetap_testkit::needs;

use crate::Desk;

const HEADER: &str = "Dispatch_Id,Kernel_Id,Kernel_Name,VGPR_Count,Counter_Name,Counter_Value";

/// Writes a table of counters with one dispatch for each `Kernel_Id`, name and register count.
fn write_table(desk: &Desk, file: &str, kernels: &[(u32, &str, u32)]) {
    let mut table = format!("{HEADER}\n");
    for (dispatch, (number, name, vgprs)) in (1..).zip(kernels) {
        table += &format!("{dispatch},{number},\"{name}\",{vgprs},SQ_WAVES,{dispatch}\n");
    }
    fs::write(desk.path(file), table).unwrap();
}

#[test]
fn long_names_keep_what_tells_them_apart_and_a_copied_one_selects_its_kernel() {
    let desk = Desk::new();
    let name = |word: &str| {
        let filler = "detail::wrapped<int, float>, ".repeat(60);
        format!("void sort<{filler}{word}, {filler}int>(int*)")
    };
    let names = [name("ascending"), name("descending")];
    write_table(&desk, "t.csv", &[(1, &names[0], 8), (2, &names[1], 8)]);

    let text = desk.run("report t.csv", 0).stdout;
    let headings: Vec<_> = text.lines().filter(|line| line.starts_with("sort<")).collect();
    assert!(headings[0].contains("ascending") && headings[1].contains("descending"), "{text}");
    let error = desk.run("report t.csv --kernel absent", 3).stderr;
    assert!(headings.iter().all(|heading| heading.chars().count() <= 100), "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 200) && error.len() < 400, "{error}");

    assert_eq!(desk.json("report t.csv", 0)["counters"][0]["kernel"], names[0]);
    assert!(desk.run("report t.csv --view counters --format csv", 0).stdout.contains(&names[1]));
    for copied in [headings[1], &names[1]] {
        let mut command = desk.command(["report", "t.csv", "--kernel", copied]);
        let selected = wavetap_testkit::run(&mut command).expect(0).stdout;
        assert!(
            selected.contains("SQ_WAVES      2") && !selected.contains("SQ_WAVES      1"),
            "{selected}"
        );
    }
}

#[needs(corpus)]
#[test]
fn escape_codes_in_a_name_reach_no_terminal() {
    let desk = Desk::new();
    desk.copy("captures/gfx950/plus", "run");
    let manifest = r#"{"dispatches": [{"id": 1, "kernel": "red\u001b[31m\u009b2J"}]}"#;
    fs::write(desk.path("run/capture.json"), manifest).unwrap();
    write_table(&desk, "t.csv", &[(1, "red\x1b[31m\u{9b}2J", 8)]);
    for line in [
        "report run",
        "report run --format csv",
        "report run --kernel absent",
        "diff run run --fail-above 1",
        "report t.csv",
        "report t.csv --view counters --format csv",
    ] {
        let output = desk.command(line.split(' ')).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains("red") && !text.contains(['\x1b', '\u{9b}']), "{line}: {text:?}");
    }
}

#[test]
fn variants_in_a_table_have_ids_that_are_the_same_in_every_run() {
    let desk = Desk::new();
    let ids = |numbers: [u32; 3]| {
        let [a, b, c] = numbers;
        write_table(&desk, "t.csv", &[(a, "mm", 32), (b, "mm", 64), (c, "mm", 64), (a, "mm", 32)]);
        let kernels = desk.json("report t.csv --view counters", 0)["kernels"].clone();
        assert_eq!(kernels[0]["counters"][0]["readings"], 2);
        kernels.as_array().unwrap().iter().map(|it| it["id"].to_string()).collect::<Vec<_>>()
    };
    assert_eq!(ids([1, 2, 3]).len(), 3);
    assert_eq!(ids([1, 2, 3]), ids([17, 12, 40]));
}

#[needs(corpus)]
#[test]
fn a_table_of_counters_stands_beside_the_only_traced_kernel_of_its_name() {
    let desk = Desk::new();
    let headings = |kernels: &[(u32, &str, u32)]| {
        write_table(&desk, "t.csv", kernels);
        let text = desk.run("report captures/gfx950/fp4-gemm t.csv", 0).stdout;
        assert!(text.contains("SQ_WAVES"));
        text.lines().filter(|line| line.starts_with("_gemm")).count()
    };
    let name = "_gemm_afp4_wfp4_kernel";
    assert_eq!(headings(&[(1, name, 8)]), 1);
    assert_eq!(headings(&[(1, name, 8), (2, name, 8)]), 3);
}
