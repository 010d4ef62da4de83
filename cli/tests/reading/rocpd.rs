//! rocprofv3's database, in each layout that its schema has had.

use std::fs;
use std::path::Path;

use rusqlite::Connection;
use wavetap_capture::{RangeKind, Times};
use wavetap_import::open_input;
use wavetap_testkit::count;

use crate::limits::capped;
use crate::{Desk, assert_says};

/// A value in the environment of the process.
const SECRET: &str = "hunter2";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    /// Version 3.0.
    Flat,
    /// Version 3.1, which adds PC samples.
    WithSamples,
    /// Version 4.
    Tracks,
}

const COMMON: &str = include_str!("rocpd/common.sql");
const FLAT: &str = include_str!("rocpd/flat.sql");
const TRACKS: &str = include_str!("rocpd/tracks.sql");
const SAMPLES: &str = include_str!("rocpd/samples.sql");
/// The dispatches of those files, as rocprofv3 writes them beside the database.
const KERNEL_TRACE: &str = "Kind,Agent_Id,Queue_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,\
    Start_Timestamp,End_Timestamp\n\
    KERNEL_DISPATCH,Agent 2,1,77,1,9,add,1000,1300\nKERNEL_DISPATCH,Agent 2,1,77,2,9,add,2000,2500\n";

/// Adds the tables of process `pid`. Its UUID has quotes, which must stay part of each name.
fn write(path: &Path, layout: Layout, pid: u32) -> Connection {
    let own = if layout == Layout::Tracks { TRACKS } else { FLAT };
    let samples = if layout == Layout::WithSamples { SAMPLES } else { "" };
    let script = [COMMON, own, samples].concat();
    let script = script.replace('$', "_:pid\"\"; --'").replace(":pid", &pid.to_string());
    let connection = Connection::open(path).unwrap();
    connection.execute_batch(&format!("PRAGMA synchronous = OFF; {script}")).unwrap();
    connection
}

/// By process, everything that is timed in `path`.
fn times_of(path: &Path) -> Vec<Times> {
    let of_process = |capture: &wavetap_capture::Capture| {
        let mut all = Times::default();
        for batch in capture.times.stream() {
            all.dispatches.extend(&batch.dispatches);
            all.ranges.extend_from_slice(&batch.ranges);
        }
        all
    };
    open_input(path).unwrap().iter().map(of_process).collect()
}

#[test]
fn every_layout_gives_its_dispatches_ranges_and_counters() {
    for layout in [Layout::Flat, Layout::WithSamples, Layout::Tracks] {
        let desk = Desk::new();
        write(&desk.path("41_results.db"), layout, 41);
        let [times] = &times_of(&desk.path("41_results.db"))[..] else { panic!("one process") };
        let dispatches = times.dispatches.iter();
        let dispatches = dispatches.map(|it| (it.id, it.duration_ns(), it.thread, it.is_disturbed));
        assert!(dispatches.eq([(1, 300, 77, false), (2, 500, 77, true)]), "{layout:?}: {times:?}");
        assert_eq!((times.dispatches[0].grid, times.dispatches[0].lds_bytes), ([256, 1, 1], 512));
        let ranges = times.ranges.iter().map(|it| (&*it.name, it.start_ns, it.end_ns, it.kind));
        let expected =
            [("step '1' {}", 900, 2600, RangeKind::Pushed), ("here", 1500, 1500, RangeKind::Mark)];
        assert!(ranges.eq(expected), "{layout:?}: {times:?}");

        let report = desk.json("report 41_results.db --view counters", 0);
        assert_eq!(report["kernels"][0]["kernel"], "add");
        let totals = ["SQ_WAVES", "SQ_INSTS_VALU"].map(|name| crate::others::total(&report, name));
        assert_eq!(totals, [4.0, 70.0]);
    }
}

#[test]
fn pc_samples_have_their_instructions_lanes_and_reasons() {
    let desk = Desk::new();
    write(&desk.path("41_results.db"), Layout::WithSamples, 41);
    let report = desk.json("report 41_results.db --view samples", 0);
    let rows = report["instructions"].as_array().unwrap().iter();
    let rows: Vec<_> =
        rows.map(|it| format!("{} {} {}", it["text"], it["samples"], it["active_lanes"])).collect();
    assert_eq!(rows, [r#""s_waitcnt vmcnt(0)" 2 8.0"#, r#""v_add_f32 v0, v0, v1" 1 64.0"#]);
    assert!(report["instructions"][0].to_string().contains(r#""WAITCNT":2"#), "{report}");
}

#[test]
fn a_merged_database_has_a_process_for_each_set_of_tables() {
    let desk = Desk::new();
    write(&desk.path("merged.db"), Layout::Flat, 41);
    let later = r#"UPDATE "rocpd_timestamp_42""; --'" SET value = value + 5000"#;
    write(&desk.path("merged.db"), Layout::Tracks, 42).execute_batch(later).unwrap();
    let captures = open_input(&desk.path("merged.db")).unwrap();
    assert!(captures.iter().map(|capture| capture.run.pid).eq([41, 42]));
}

#[test]
fn a_run_that_is_there_as_a_database_and_as_a_table_counts_once() {
    let desk = Desk::new();
    fs::create_dir_all(desk.path("run/converted")).unwrap();
    write(&desk.path("run/41_results.db"), Layout::Flat, 41);
    fs::write(desk.path("run/41_kernel_trace.csv"), KERNEL_TRACE).unwrap();
    fs::write(desk.path("run/converted/out_kernel_trace.csv"), KERNEL_TRACE).unwrap();
    let dispatches =
        || times_of(&desk.path("run")).iter().map(|it| it.dispatches.len()).sum::<usize>();
    assert_eq!(dispatches(), 2);

    let later = KERNEL_TRACE.replace("000,", "000000,").replace("00\n", "00000\n");
    fs::write(desk.path("run/43_kernel_trace.csv"), later).unwrap();
    assert_eq!(dispatches(), 4);
}

#[test]
fn the_database_stays_as_it_was_and_its_environment_reaches_no_output() {
    let desk = Desk::new();
    fs::create_dir(desk.path("run?")).unwrap();
    let path = desk.path("run?/41_results.db");
    write(&path, Layout::WithSamples, 41).pragma_update(None, "journal_mode", "WAL").unwrap();
    let before = fs::read(&path).unwrap();

    let mut outputs = vec![format!("{:?}", open_input(&path).unwrap()).into_bytes()];
    outputs.push(desk.run("report run? --format json", 0).stdout.into_bytes());
    for format in ["csv", "html"] {
        desk.run(&format!("export run? --to {format} -o {format}"), 0);
    }
    outputs.push(fs::read(desk.path("html")).unwrap());
    let tables = fs::read_dir(desk.path("csv")).unwrap();
    outputs.extend(tables.map(|table| fs::read(table.unwrap().path()).unwrap()));
    let has_secret = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains(SECRET);
    assert!(has_secret(&before) && outputs.len() > 3 && !outputs.iter().any(has_secret));
    assert!(fs::read(&path).unwrap() == before);
    assert_eq!(fs::read_dir(desk.path("run?")).unwrap().count(), 1);
}

#[test]
fn a_database_that_is_unfinished_cut_or_another_programs_is_named() {
    let desk = Desk::new();
    write(&desk.path("a.db"), Layout::Flat, 41);
    let whole = fs::read(desk.path("a.db")).unwrap();
    fs::write(desk.path("cut.db"), &whole[..whole.len() / 2]).unwrap();
    assert_says(&desk.run("report cut.db", 2).stderr, &["cut.db", "malformed"]);

    fs::write(desk.path("a.db-wal"), "rows that the database lacks").unwrap();
    assert_says(&desk.run("report a.db", 2).stderr, &["still being written", "a.db-wal"]);

    Connection::open(desk.path("other.db")).unwrap().execute_batch("CREATE TABLE t (a)").unwrap();
    assert_says(&desk.run("report other.db", 2).stderr, &["without rocpd's tables"]);
}

#[test]
fn many_dispatches_take_no_more_memory_than_a_few() {
    let desk = Desk::new();
    let dispatches = count(300_000, 1_000_000);
    let more = format!(
        r#"WITH RECURSIVE n(i) AS (SELECT 3 UNION ALL SELECT i + 1 FROM n WHERE i < {dispatches})
           INSERT INTO "rocpd_kernel_dispatch_41""; --'" (dispatch_id, event_id, start, "end")
           SELECT i, 100 + i, i * 1000, i * 1000 + 300 FROM n"#
    );
    write(&desk.path("41_results.db"), Layout::Flat, 41).execute_batch(&more).unwrap();
    assert_eq!(capped(&desk, "report 41_results.db").status, 0);
    assert_eq!(times_of(&desk.path("41_results.db"))[0].dispatches.len(), dispatches);
}
