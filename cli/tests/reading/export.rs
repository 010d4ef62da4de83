//! `wavetap export --to att` and `--to csv`.

use std::fs;

use wavetap_testkit::needs;

use crate::{Desk, assert_says};

#[needs(corpus)]
#[test]
fn raw_files_come_back_as_they_went_in() {
    let desk = Desk::new();
    for (index, name) in
        ["captures/gfx950/fp4-gemm", "captures/gfx1200/gemm-three"].iter().enumerate()
    {
        desk.run(&format!("merge {name} -o {index}.wavetap"), 0);
        desk.run(&format!("export {index}.wavetap --to att --with-paths -o new/{index}"), 0);
        let files = fs::read_dir(desk.path(name)).unwrap().map(|entry| entry.unwrap().path());
        let raw: Vec<_> =
            files.filter(|f| f.extension().is_some_and(|e| e == "att" || e == "out")).collect();
        for file in &raw {
            let copy = desk.path(format!("new/{index}")).join(file.file_name().unwrap());
            assert!(fs::read(copy).unwrap() == fs::read(file).unwrap(), "{}", file.display());
        }
        assert_eq!(fs::read_dir(desk.path(format!("new/{index}"))).unwrap().count(), raw.len() + 1);
        assert_eq!(desk.table(&format!("new/{index}"), 0), desk.table(name, 0));
    }
}

#[test]
fn csv_is_a_file_for_each_dispatch_or_their_sum() {
    let desk = Desk::with_simulated_traces();
    let three = "simulated/three";
    desk.run(&format!("export {three} --to csv -o each"), 0);
    for id in 1..=3 {
        let file = fs::read_to_string(
            desk.path(format!("each/stats_ui_output_agent_0_dispatch_{id}.csv")),
        );
        assert_eq!(file.unwrap(), desk.table(&format!("{three} --dispatch-id {id}"), 0));
    }
    desk.run(&format!("export {three} --to csv -o all.csv"), 0);
    assert_eq!(fs::read_to_string(desk.path("all.csv")).unwrap(), desk.table(three, 0));
}

#[test]
fn nothing_that_was_there_is_lost() {
    let desk = Desk::with_simulated_traces();
    fs::write(desk.path("mine.csv"), "precious").unwrap();
    let files_before = desk.file_count(".");
    desk.run("export absent --to csv -o mine.csv", 2);
    assert_says(&desk.run("export simulated/one --to att -o .", 2).stderr, &["not empty"]);
    assert_eq!(desk.file_count("."), files_before);

    desk.run("export simulated/one --to csv -o mine.csv", 0);
    assert_eq!(fs::read_to_string(desk.path("mine.csv.old")).unwrap(), "precious");

    desk.run("merge simulated/one -o run", 0);
    assert_says(&desk.run("export run --to html -o ./run", 2).stderr, &["is an input"]);
    desk.run("report run", 0);
}

#[test]
fn several_inputs_go_into_one_file_whose_ending_names_the_format() {
    let desk = Desk::with_simulated_traces();
    let two = "simulated/one simulated/three";
    desk.run(&format!("export {two} -o both.csv"), 0);
    assert_eq!(fs::read_to_string(desk.path("both.csv")).unwrap(), desk.table(two, 0));
    assert_says(&desk.run(&format!("export {two} -o both"), 2).stderr, &["--to"]);
}

#[test]
fn an_export_of_a_cut_capture_stays_truncated() {
    let desk = Desk::with_simulated_traces();
    desk.run("merge simulated/three -o whole.wavetap", 0);
    let whole = fs::read(desk.path("whole.wavetap")).unwrap();
    fs::write(desk.path("cut.wavetap"), &whole[..whole.len() * 3 / 4]).unwrap();

    desk.run("export cut.wavetap --to att -o raw", 3);
    assert_eq!(desk.json("report raw", 3)["status"], "truncated");
    assert_eq!(
        desk.table("raw --dispatch-id 1", 3),
        desk.table("whole.wavetap --dispatch-id 1", 0)
    );
}

#[test]
fn an_interrupted_export_leaves_no_half_folder() {
    wavetap_testkit::stop_ignoring_signals();
    let desk = Desk::with_simulated_traces();
    // The second input is a pipe that nobody writes to, so the export stops half-way.
    wavetap_testkit::run(std::process::Command::new("mkfifo").arg(desk.path("pipe"))).expect(0);
    let line = "export simulated/one pipe --to viewer -o exports/half";
    let exports = || fs::read_dir(desk.path("exports")).into_iter().flatten().flatten();
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let running = wavetap_testkit::Running::start(&mut desk.command(line.split(' ')));
        wavetap_testkit::wait_until("the first input is exported", || {
            exports().any(|draft| draft.path().join("process_1/filenames.json").exists())
        });
        // SAFETY: the process is this test's child.
        unsafe { libc::kill(running.id() as i32, signal) };
        running.finish().expect(128 + signal);
        assert!(!desk.path("exports/half").exists());
        // Only SIGKILL leaves the hidden draft.
        assert_eq!(exports().count(), usize::from(signal == libc::SIGKILL));
    }
}

#[test]
fn an_empty_folder_is_filled_and_not_replaced() {
    use std::os::unix::fs::MetadataExt;
    let desk = Desk::with_simulated_traces();
    fs::create_dir(desk.path("mine")).unwrap();
    let inode = || fs::metadata(desk.path("mine")).unwrap().ino();
    let before = (inode(), desk.file_count("."));
    desk.run("export simulated/one --to viewer -o mine", 0);
    desk.run("report mine", 0);
    assert_eq!((inode(), desk.file_count(".")), before);
}

#[needs(corpus)]
#[test]
fn escape_codes_in_names_do_not_reach_a_terminal_through_csv() {
    let desk = Desk::new();
    let table = fs::read_to_string(desk.path("samples/counter_collection.csv")).unwrap();
    let mut rows = csv::Reader::from_reader(table.as_bytes());
    let column = rows.headers().unwrap().iter().position(|name| name == "Kernel_Name").unwrap();
    let name = rows.records().next().unwrap().unwrap()[column].to_owned();
    fs::write(desk.path("odd.csv"), table.replace(&name, "a\x1b[2J\u{9b}b")).unwrap();

    desk.run("export odd.csv -o out.csv", 0);
    let exported = fs::read_to_string(desk.path("out.csv")).unwrap();
    let reported = desk.run("report odd.csv --view counters --format csv", 0).stdout;
    for csv in [exported, reported] {
        assert!(csv.contains(r"a\u{1b}[2J\u{9b}b") && !csv.contains(['\x1b', '\u{9b}']), "{csv}");
    }
}
