//! `wavetap export` to `sqtt-dump`, `viewer`, `rgp` and `perfetto`.

use std::collections::HashMap;
use std::fs;

use serde_json::Value;
use wavetap_testkit::needs;

use crate::{Desk, assert_says};

const SAMPLE: &str = "samples/ui_output_agent_32235_dispatch_44";
const ONE_OF_EACH_GENERATION: [&str; 4] = [
    "captures/gfx950/mfma-gemm",
    "captures/gfx950/fp4-gemm",
    "captures/gfx1100/gemm-loop",
    "captures/gfx1200/gemm-loop",
];

impl Desk {
    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }
}

#[needs(corpus)]
#[test]
fn a_dump_has_each_engine_as_bytes_and_as_words() {
    let desk = Desk::new();
    let three = "captures/gfx1200/gemm-three";
    desk.run(&format!("export {three} --to sqtt-dump --dispatch-id 3 -o one"), 0);
    let bytes = fs::read(desk.path(format!("{three}/1000_1_shader_engine_1_3.att"))).unwrap();
    assert!(fs::read(desk.path("one/sqtt_dump_1.bin")).unwrap() == bytes);
    let words = bytes.chunks(2).map(|word| format!("{:02x}{:02x}", word[1], word[0]));
    assert!(fs::read_to_string(desk.path("one/sqtt_dump_1.txt")).unwrap().lines().eq(words));

    desk.run(&format!("export {three} --to sqtt-dump -o all"), 0);
    assert!(fs::read(desk.path("all/agent_1_dispatch_3/sqtt_dump_1.bin")).unwrap() == bytes);
    let refusal = desk.run(&format!("export {SAMPLE} --to sqtt-dump -o none"), 2);
    assert_says(&refusal.stderr, &["no raw trace"]);
}

#[needs(corpus)]
#[test]
fn the_viewers_folder_equals_the_one_that_rocprofv3_wrote() {
    let desk = Desk::new();
    desk.run(&format!("export {SAMPLE} --to viewer -o ours"), 0);
    let names = fs::read_dir(desk.path(SAMPLE)).unwrap().map(|entry| entry.unwrap().file_name());
    // The sample has no source files, and its clock pairs are not read.
    let names: Vec<_> =
        names.filter(|name| name != "snapshots.json" && name != "realtime.json").collect();
    assert_eq!(names.len(), 11);
    for name in names.iter().map(|name| name.display()) {
        let theirs = desk.read_json(&format!("{SAMPLE}/{name}"));
        assert!(desk.read_json(&format!("ours/{name}")) == theirs, "{name}");
    }
}

#[needs(corpus)]
#[test]
fn the_viewers_folder_has_the_clocks_and_counters_of_a_raw_trace() {
    let desk = Desk::new();
    let capture = "captures/gfx950/mfma-gemm";
    desk.run(&format!("export {capture} --to viewer -o ours"), 0);
    let rows = |name| {
        let csv = fs::read_to_string(desk.path(format!("{capture}/expected/{name}.csv")));
        csv.unwrap().lines().count() - 1
    };
    let length = |list: &Value| list.as_array().map_or(0, Vec::len);
    let clocks = desk.read_json("ours/realtime.json");
    assert_eq!(
        clocks["metadata"]["descriptor"],
        desk.read_json(&format!("{SAMPLE}/realtime.json"))["metadata"]["descriptor"]
    );
    assert_eq!(clocks.as_object().unwrap().values().map(length).sum::<usize>(), rows("realtime"));

    let files = (0..32).map(|engine| format!("ours/se{engine}_perfcounter.json"));
    let counters = files.filter(|name| desk.path(name).exists());
    let samples = counters.map(|name| length(&desk.read_json(&name)["data"]));
    assert_eq!(samples.sum::<usize>(), rows("perfcounters"));
}

#[needs(corpus)]
#[test]
fn viewer_folders_and_rgp_files_read_back_equal() {
    let desk = Desk::new();
    for (index, capture) in ONE_OF_EACH_GENERATION.iter().enumerate() {
        for (format, output) in [("viewer", format!("{index}")), ("rgp", format!("{index}.rgp"))] {
            desk.run(&format!("export {capture} --to {format} --with-paths -o {output}"), 0);
            assert!(desk.table(&output, 0) == desk.table(capture, 0), "{capture} as {format}");
        }
    }
}

#[needs(corpus)]
#[test]
fn what_is_simulated_or_unresolved_stays_so() {
    let desk = Desk::new();
    desk.run("demo -o demo.wavetap", 0);
    for (format, output) in [("viewer", "demo"), ("rgp", "demo.rgp")] {
        desk.run(&format!("export demo.wavetap --to {format} -o {output}"), 0);
        assert_eq!(desk.json(&format!("report {output}"), 0)["simulated"], true);
    }
    desk.run("export captures/gfx942/no-code --to viewer -o unknown", 3);
    assert_eq!(desk.json("report unknown", 3)["traces"][0]["instructions"], 13_084);
}

#[test]
fn an_rgp_file_holds_one_trace() {
    let desk = Desk::with_simulated_traces();
    let three = "simulated/three";
    assert_says(
        &desk.run(&format!("export {three} --to rgp -o x.rgp"), 2).stderr,
        &["--dispatch-id"],
    );
    assert!(!desk.path("x.rgp").exists());
    desk.run(&format!("export {three} --to rgp -o each"), 0);
    let third = desk.table(&format!("{three} --dispatch-id 3"), 0);
    assert_eq!(desk.table("each/agent_0_dispatch_3.rgp", 0), third);
}

/// As tinygrad writes the dispatches of a run.
#[needs(corpus)]
#[test]
fn buffers_that_an_rgp_file_joins_are_read_apart() {
    let desk = Desk::new();
    desk.run("export captures/gfx1200/gemm-loop --to rgp -o once.rgp", 0);
    let once = fs::read(desk.path("once.rgp")).unwrap();
    let word = |at: usize| u32::from_le_bytes(once[at..at + 4].try_into().unwrap()) as usize;
    let (mut twice, mut at) = (once[..56].to_vec(), 56);
    while at < once.len() {
        let mut chunk = once[at..at + word(at + 8)].to_vec();
        at += chunk.len();
        if chunk[0] == 2 {
            chunk.extend_from_within(24..);
            for (field, value) in [(8, chunk.len()), (16, twice.len() + 24), (20, chunk.len() - 24)]
            {
                chunk[field..field + 4].copy_from_slice(&(value as u32).to_le_bytes());
            }
        }
        twice.extend(chunk);
    }
    fs::write(desk.path("twice.rgp"), twice).unwrap();
    let traces = &desk.json("report twice.rgp", 0)["traces"];
    assert_eq!([&traces[0]["instructions"], &traces[1]["instructions"]], [2744, 2744]);
}

#[needs(corpus)]
#[test]
fn a_cut_rgp_file_opens_as_far_as_it_goes() {
    let desk = Desk::new();
    desk.run("export captures/gfx950/fp4-gemm --to rgp -o whole.rgp", 0);
    let whole = fs::read(desk.path("whole.rgp")).unwrap();
    fs::write(desk.path("cut.rgp"), &whole[..whole.len() / 2]).unwrap();
    let report = desk.json("report cut.rgp", 3);
    assert_eq!(report["status"], "truncated");
    assert!(report["traces"][0]["instructions"].as_u64().unwrap() > 1000);

    fs::write(desk.path("new.rgp"), "AMD_RDF and more").unwrap();
    assert_says(&desk.run("report new.rgp", 2).stderr, &["RDF"]);
}

/// The fields of a protobuf message by number: a varint's value, or else its bytes.
fn fields(mut message: &[u8]) -> Vec<(u64, u64, &[u8])> {
    let varint = |bytes: &mut &[u8]| {
        let length = bytes.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1;
        let digits = bytes.split_off(..length).unwrap().iter().rev();
        digits.fold(0, |value, digit| value << 7 | u64::from(digit & 0x7f))
    };
    let mut fields = Vec::new();
    while !message.is_empty() {
        let (key, value) = (varint(&mut message), varint(&mut message));
        let length = if key & 7 == 2 { value as usize } else { 0 };
        fields.push((key >> 3, value, message.split_off(..length).unwrap()));
    }
    fields
}

#[test]
fn perfetto_shows_overlapping_dispatches_and_nested_ranges_at_their_own_times() {
    use wavetap_api::capture::{
        DispatchTime, RangeKind, Run, TimedKernel, TimedRange, Times, Writer,
    };
    let dispatch =
        |queue, start_ns, end_ns| DispatchTime { queue, start_ns, end_ns, ..Default::default() };
    let range = |name: &str, start_ns, end_ns, kind| TimedRange {
        name: name.into(),
        thread: 7,
        start_ns,
        end_ns,
        kind,
    };
    let mut writer = Writer::new(Vec::new(), &Run::default()).unwrap();
    writer.timed_kernel(&TimedKernel { kernel: "add".into(), ..Default::default() }).unwrap();
    let dispatches = vec![dispatch(1, 130, 160), dispatch(1, 110, 140), dispatch(2, 120, 125)];
    let ranges = vec![
        range("inner", 100, 150, RangeKind::Pushed),
        range("outer", 100, 200, RangeKind::Pushed),
        range("request", 140, 300, RangeKind::Started),
    ];
    writer.times(&Times { dispatches, ranges, ..Times::default() }).unwrap();
    let desk = Desk::new();
    fs::write(desk.path("run.wavetap"), writer.finish().unwrap()).unwrap();
    desk.run("export run.wavetap -o run.pftrace", 0);

    let file = fs::read(desk.path("run.pftrace")).unwrap();
    let field = |message, wanted| fields(message).into_iter().find(|field| field.0 == wanted);
    let text =
        |message, wanted| field(message, wanted).map_or("", |it| str::from_utf8(it.2).unwrap());
    // By track, its name and its open slices.
    let (mut tracks, mut slices) = (HashMap::new(), Vec::new());
    for (_, _, packet) in fields(&file) {
        if let Some((_, _, track)) = field(packet, 60) {
            tracks.insert(field(track, 1).unwrap().1, (text(track, 2), Vec::new()));
        } else if let Some((_, _, event)) = field(packet, 11) {
            let (track, open) = tracks.get_mut(&field(event, 11).unwrap().1).unwrap();
            let time = field(packet, 8).unwrap().1;
            if field(event, 9).unwrap().1 == 1 {
                open.push((text(event, 23), time));
            } else {
                let (name, start) = open.pop().unwrap();
                slices.push((*track, name, start, time));
            }
        }
    }
    slices.sort_unstable();
    let expected = [
        ("GPU 0, queue 1", "", 110, 140),
        ("GPU 0, queue 1", "", 130, 160),
        ("GPU 0, queue 2", "", 120, 125),
        ("thread 7", "inner", 100, 150),
        ("thread 7", "outer", 100, 200),
        ("thread 7, started ranges", "request", 140, 300),
    ];
    assert_eq!(slices, expected);
    assert_eq!(tracks.values().filter(|(name, _)| *name == "GPU 0, queue 1").count(), 2);
}

#[needs(corpus)]
#[test]
fn perfettos_slices_nest_and_hold_every_instruction() {
    let desk = Desk::new();
    let capture = "captures/gfx1200/gemm-three";
    desk.run(&format!("export {capture} --to perfetto -o x.pftrace"), 0);
    let file = fs::read(desk.path("x.pftrace")).unwrap();
    let number = |message, wanted| fields(message).iter().find(|f| f.0 == wanted).map(|f| f.1);

    // By track, how many slices are open and the latest time.
    let (mut tracks, mut instructions, mut stall) = (HashMap::<u64, (u32, u64)>::new(), 0, 0);
    for (_, _, packet) in fields(&file) {
        let Some(&(_, _, event)) = fields(packet).iter().find(|field| field.0 == 11) else {
            continue;
        };
        let (depth, latest) = tracks.entry(number(event, 11).unwrap()).or_default();
        let time = number(packet, 8).unwrap();
        assert!(time >= std::mem::replace(latest, time));
        match number(event, 9).unwrap() {
            1 => (*depth, instructions) = (*depth + 1, instructions + u64::from(*depth == 1)),
            2 => *depth -= 1,
            _ => {}
        }
        let arguments = fields(event).into_iter().filter(|field| field.0 == 4).map(|field| field.2);
        stall += arguments
            .filter(|&a| number(a, 1) == Some(1))
            .filter_map(|a| number(a, 4))
            .sum::<u64>();
    }
    assert!(tracks.values().all(|&(depth, _)| depth == 0));
    let expected =
        fs::read_to_string(desk.path(format!("{capture}/expected/timeline.csv"))).unwrap();
    let column = expected.split(',').position(|name| name == "stall").unwrap();
    let stalls = expected
        .lines()
        .skip(1)
        .map(|row| row.split(',').nth(column).unwrap().parse::<u64>().unwrap());
    assert_eq!((instructions, stall), (stalls.clone().count() as u64, stalls.sum()));
}

#[needs(corpus)]
#[test]
fn every_format_says_that_an_engine_is_missing() {
    let desk = Desk::new();
    desk.run("export captures/gfx950/mfma-gemm --to att -o raw", 0);
    let files = fs::read_dir(desk.path("raw")).unwrap().map(|entry| entry.unwrap().path());
    let engines = files.filter(|path| path.extension().is_some_and(|ending| ending == "att"));
    fs::remove_file(engines.max().unwrap()).unwrap();
    let input = desk.path("raw").display().to_string();

    for format in ["att", "viewer", "rgp", "csv", "sqtt-dump"] {
        desk.run(&format!("export {input} --to {format} -o {format}"), 3);
        let note = fs::read_to_string(desk.path(format).join("INCOMPLETE.txt")).unwrap();
        assert!(note.starts_with("truncated: ") && !note.contains(&input), "{note}");
    }
    desk.run("export raw -o one.rgp", 3);
    for export in ["att", "viewer", "one.rgp"] {
        assert_eq!(desk.json(&format!("report {export}"), 3)["status"], "truncated", "{export}");
    }
    for (file, mark) in [("a.pftrace", "status: truncated"), ("a.html", r#""status":"truncated""#)]
    {
        desk.run(&format!("export {input} -o {file}"), 3);
        let text = String::from_utf8_lossy(&fs::read(desk.path(file)).unwrap()).into_owned();
        assert!(text.contains(mark) && !text.contains(&input), "{file}");
    }
}
