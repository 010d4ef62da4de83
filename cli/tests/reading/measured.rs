//! Samples and counters: rocprofv3's real files, and captures written here.

use std::fs::{self, File};

use serde_json::{Value, json};
use wavetap_capture::{
    CodeObject, Counts, Dispatch, Gpu, RecordingError, Run, SampleSite, Samples, Writer,
};
use wavetap_testkit::needs;

use crate::{Desk, assert_says};

const STOCHASTIC: &str = "samples/pc_sampling_stochastic_debug.csv";
/// A real trace, its code object, its kernel, and the address of a wait and of the add after it.
const TRACED: &str = "captures/gfx1100/plus";
const CODE: &str = "captures/gfx1100/plus/1000_gfx1100_code_object_id_1.out";
const WAIT: u64 = 0x1630;
const ADD: u64 = 0x1634;

fn sum(values: &Value, field: &str) -> u64 {
    values.as_array().unwrap().iter().map(|entry| entry[field].as_u64().unwrap()).sum()
}

impl Desk {
    /// Writes a capture in which two GPUs have loaded [`CODE`], as code objects 7 and 8.
    fn write(&self, name: &str, rank: u32, fill: impl FnOnce(&mut Writer<File>)) {
        let run = Run { rank: Some(rank), ..Run::default() };
        let mut writer = Writer::new(File::create(self.path(name)).unwrap(), &run).unwrap();
        for index in 0..2 {
            let target = "gfx1100".into();
            writer
                .gpu(&Gpu { index, target, xccs: 1, compute_units: 96, ..Gpu::default() })
                .unwrap();
            let object =
                CodeObject { id: 7 + u64::from(index), gpu: index, ..CodeObject::default() };
            writer.code_object(&object, &fs::read(self.path(CODE)).unwrap()).unwrap();
        }
        fill(&mut writer);
        writer.finish().unwrap();
    }

    /// Each GPU has `4 * scale` samples at the wait, with two masks, and `scale` at the add.
    fn write_samples(&self, name: &str, rank: u32, scale: u64) {
        self.write(name, rank, |writer| {
            for gpu in 0..2 {
                let site = |vaddr, exec_masks| SampleSite {
                    code_object: 7 + u64::from(gpu),
                    vaddr,
                    exec_masks,
                    ..SampleSite::default()
                };
                let sites = vec![
                    site(WAIT, vec![(0x7, 3 * scale), (u64::MAX, scale)]),
                    site(ADD, vec![(0x7, scale)]),
                ];
                writer.samples(&Samples { gpu, sites, invalid: 1, ..Samples::default() }).unwrap();
            }
        });
    }

    /// Three dispatches, of which L2 hit 3 in 4, 1 in 4, and had no request.
    fn write_counts(&self, name: &str) {
        self.write(name, 0, |writer| {
            for (id, [hits, misses]) in (1..).zip([[30, 10], [10, 30], [0, 0]]) {
                writer
                    .dispatch(&Dispatch { id, kernel: "E_3.kd".into(), ..Dispatch::default() })
                    .unwrap();
                let values = vec![("GL2C_HIT".into(), hits), ("GL2C_MISS".into(), misses)];
                writer.counts(&Counts { dispatch: Some(id), values, ..Counts::default() }).unwrap();
            }
        });
    }
}

#[needs(corpus)]
#[test]
fn rocprofv3s_samples_add_up() {
    let desk = Desk::new();
    let host_trap = [
        ("samples/pc_sampling_host_trap.csv", 79),
        ("samples/pc_sampling_host_trap_debug.csv", 21),
    ];
    for (file, rows) in host_trap.into_iter().chain([(STOCHASTIC, 97)]) {
        let profile = desk.json(&format!("report {file} --view samples"), 0);
        assert_eq!(
            [profile["valid"].as_u64().unwrap(), sum(&profile["instructions"], "samples")],
            [rows; 2]
        );
        for instruction in profile["instructions"].as_array().unwrap() {
            let masks = instruction["exec_masks"].as_object().unwrap().values();
            assert_eq!(
                instruction["samples"],
                masks.map(|count| count.as_u64().unwrap()).sum::<u64>()
            );
            assert_eq!(instruction["vaddr"], json!(null), "the file has no addresses");
        }
    }
    let kernel = &desk.json(&format!("report {STOCHASTIC} --view samples"), 0)["kernels"][0];
    let issued =
        kernel["issued"].as_object().unwrap().values().map(|count| count.as_u64().unwrap());
    assert_eq!((issued.sum::<u64>(), &kernel["stalled"]["WAITCNT"]), (20, &json!(71)));
    insta::assert_snapshot!(
        desk.run(&format!("report {STOCHASTIC} --view samples --top 4"), 0).stdout
    );
}

#[needs(corpus)]
#[test]
fn rocprofv3s_counters_are_read_and_written_back() {
    let desk = Desk::new();
    let counters =
        desk.json("report samples/counter_collection.csv --view counters", 0)["counters"].take();
    let first = ["gpu", "dispatch", "name", "value"].map(|field| counters[0][field].clone());
    assert_eq!(first, [json!(1), json!(1), json!("SQ_WAVES"), json!(16384)]);
    assert_eq!(counters.as_array().unwrap().len(), 4);

    for (file, view) in [("samples/counter_collection.csv", "counters"), (STOCHASTIC, "samples")] {
        desk.run(&format!("export {file} --to csv -o {view}-folder"), 0);
        desk.run(&format!("export {file} --to csv -o {view}.csv"), 0);
        let original = desk.json(&format!("report {file} --view {view}"), 0);
        for copy in [format!("{view}-folder"), format!("{view}.csv")] {
            assert_eq!(desk.json(&format!("report {copy} --view {view}"), 0), original);
        }
        let header = |name: &str| {
            fs::read_to_string(desk.path(name)).unwrap().lines().next().map(String::from)
        };
        assert_eq!(header(&format!("{view}.csv")), header(file));
    }
}

#[needs(corpus)]
#[test]
fn counters_inside_a_real_trace_equal_amds_sums() {
    let desk = Desk::new();
    let mut expected = [0; 8];
    let records =
        csv::Reader::from_path(desk.path("captures/gfx950/mfma-gemm/expected/perfcounters.csv"));
    for row in records.unwrap().deserialize::<[i64; 9]>().map(Result::unwrap) {
        (0..4).for_each(|slot| expected[row[8] as usize * 4 + slot] += row[3 + slot]);
    }
    let found = desk.json("report captures/gfx950/mfma-gemm --view counters", 0);
    let values: Vec<_> =
        found["counters"].as_array().unwrap().iter().map(|c| c["value"].clone()).collect();
    assert_eq!(values, expected);
}

#[needs(corpus)]
#[test]
fn the_same_code_on_several_gpus_and_ranks_is_one_set_of_instructions() {
    let desk = Desk::new();
    for (rank, scale) in [(0, 1), (1, 5), (2, 1)] {
        desk.write_samples(&format!("{rank}.wavetap"), rank, scale);
    }
    desk.run("merge 0.wavetap 1.wavetap 2.wavetap 1.wavetap -o job.wavetap", 0);
    let profile = desk.json("report job.wavetap --view samples", 0);
    assert_eq!([&profile["valid"], &profile["invalid"], &profile["lost"]], [70, 6, 0]);
    assert_eq!(profile["slowest"], "rank 1");
    let [wait, add] = &profile["instructions"].as_array().unwrap()[..] else { panic!("{profile}") };
    assert_eq!([&wait["kernel"], &wait["text"]], ["E_3", "s_waitcnt vmcnt(0)"]);
    assert_eq!(wait["exec_masks"], json!({"0x7": 42, "0xffffffffffffffff": 14}));
    assert_eq!(
        [&add["vaddr"], &add["samples"], &add["active_lanes"]],
        [&json!(ADD), &json!(14), &json!(3.0)]
    );
    assert_says(
        &desk.run("report job.wavetap --view samples --kernel gemm", 3).stderr,
        &["gemm", "E_3"],
    );
}

#[needs(corpus)]
#[test]
fn figures_are_derived_where_the_counts_give_one() {
    let desk = Desk::new();
    desk.write_counts("counts.wavetap");
    let found = desk.json("report counts.wavetap --view counters", 0);
    let rates = found["counters"].as_array().unwrap().iter().filter(|c| c["name"] == "L2CacheHit");
    assert_eq!(rates.map(|rate| rate["value"].clone()).collect::<Vec<_>>(), [75.0, 25.0]);
    let summaries = &found["kernels"][0]["counters"];
    assert_eq!(
        [&summaries[0]["total"], &summaries[2]["total"], &summaries[2]["mean"]],
        [&json!(40), &json!(null), &json!(50.0)]
    );
    let second = desk.json("report counts.wavetap --view counters --dispatch-id 2", 0);
    assert_eq!(second["counters"][0]["value"], 10);
}

#[needs(corpus)]
#[test]
fn trace_samples_and_counters_of_one_kernel_stand_side_by_side() {
    let desk = Desk::new();
    desk.write_samples("samples.wavetap", 0, 1);
    desk.write_counts("counts.wavetap");
    let all = format!("report {TRACED} samples.wavetap counts.wavetap");
    insta::assert_snapshot!(desk.run(&format!("{all} --top 3"), 0).stdout);
    let instructions = &desk.json(&format!("{all} --view instructions"), 0)["instructions"];
    assert_eq!((sum(instructions, "hits"), sum(instructions, "samples")), (12, 10));
}

#[needs(corpus)]
#[test]
fn a_view_of_what_was_not_recorded_names_the_option() {
    let desk = Desk::new();
    desk.write_samples("samples.wavetap", 0, 1);
    desk.run("report samples.wavetap", 0);
    for (line, option) in [
        (format!("report {TRACED} --view samples"), "--samples"),
        (format!("report {TRACED} --view counters"), "--counters"),
        ("report samples.wavetap --view loops".into(), "--trace"),
        ("report samples.wavetap --view instructions".into(), "--trace"),
    ] {
        assert_says(&desk.run(&line, 3).stderr, &["empty", option]);
    }
}

#[needs(corpus)]
#[test]
fn lost_samples_truncate_and_impossible_counts_are_withheld() {
    let desk = Desk::new();
    desk.write("bad.wavetap", 0, |writer| {
        let sites = vec![SampleSite {
            code_object: 7,
            vaddr: ADD,
            exec_masks: vec![(1, 2)],
            ..SampleSite::default()
        }];
        let shortfalls = vec![RecordingError::SamplesLost { gpu: 0, lost: 9 }.into()];
        writer.samples(&Samples { sites, lost: 9, shortfalls, ..Samples::default() }).unwrap();
        let (values, shortfalls) = (
            vec![("SQ_WAVES".into(), 5)],
            vec![RecordingError::CountsShared { dispatch: 1 }.into()],
        );
        writer
            .counts(&Counts { dispatch: Some(1), values, shortfalls, ..Counts::default() })
            .unwrap();
    });
    let samples = desk.json("report bad.wavetap --view samples", 3);
    assert_eq!(
        [&samples["status"], &samples["valid"], &samples["lost"]],
        [&json!("truncated"), &json!(2), &json!(9)]
    );
    let counters = desk.json("report bad.wavetap --view counters", 3);
    assert_eq!([&counters["status"], &counters["counters"]], [&json!("invalid"), &json!([])]);
}
