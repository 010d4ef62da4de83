//! The real attention kernel, of which only a Compute Viewer folder was published.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use wavetap_analysis::{Barriers, Hotspots, Summary, Totals};
use wavetap_capture::Status;
use wavetap_testkit::needs;

use crate::{measure, open, read_json, summarize};

fn folder() -> PathBuf {
    wavetap_testkit::corpus().join("samples/ui_output_agent_32235_dispatch_44")
}

fn attention() -> Summary {
    let (mut summaries, overview) = summarize(&open(&folder()));
    assert_eq!((overview.status(), overview.traces[0].dispatch), (Status::Complete, Some(44)));
    summaries.pop().unwrap()
}

#[needs(corpus)]
#[test]
fn its_totals_are_those_that_rocprofv3_wrote() {
    let Summary { profile, coverage, .. } = attention();
    assert_eq!(
        profile.total,
        Totals { hits: 26_412, latency: 208_060, stall: 107_884, idle: 12_312 }
    );
    assert_eq!((coverage.wave_counts.waves, coverage.wave_counts.started), (4, 64));
}

#[needs(corpus)]
#[test]
fn its_one_loop_is_found_although_it_is_entered_in_the_middle() {
    let Summary { outline, .. } = attention();
    let [found] = &outline.loops[..] else { panic!("{:?}", outline.loops) };
    assert_eq!((found.start.vaddr, found.header, found.end), (8312, 11260, 16440));
    assert_eq!((found.entries, found.iterations), (4, 20));
    let pass = found.pass_cycles.unwrap();
    assert_eq!((pass.samples, pass.min, pass.median, pass.max), (16, 8320.0, 8526.0, 9520.0));
    assert!((found.matrix_use() - 64.0 * 32.0 / 8526.0).abs() < 1e-9);
}

#[needs(corpus)]
#[test]
fn each_wait_has_the_causes_that_rocprofv3_found() {
    let (folder, Summary { waits, .. }) = (folder(), attention());
    let code = read_json(&folder.join("code.json"));
    let vaddr = |line: &serde_json::Value| {
        code["code"][line.as_u64().unwrap() as usize][5].as_u64().unwrap()
    };
    let mut theirs = BTreeMap::<u64, BTreeSet<u64>>::new();
    for simd in 0..4 {
        let wave = read_json(&folder.join(format!("se3_sm{simd}_sl0_wv0.json")));
        for wait in wave["wave"]["waitcnt"].as_array().unwrap() {
            let causes = wait[1].as_array().unwrap().iter().map(|cause| vaddr(&cause[0]));
            theirs.entry(vaddr(&wait[0])).or_default().extend(causes);
        }
    }
    let ours = waits.iter().map(|wait| {
        let causes = wait.causes.iter().filter(|cause| cause.location != wait.location);
        (wait.location.vaddr, causes.map(|cause| cause.location.vaddr).collect::<BTreeSet<_>>())
    });
    assert_eq!(ours.filter(|(_, causes)| !causes.is_empty()).collect::<BTreeMap<_, _>>(), theirs);

    let longest: Vec<_> =
        waits[..3].iter().map(|w| (w.location.vaddr, w.stall, w.causes.len())).collect();
    assert_eq!(longest, [(5900, 6396, 1), (15492, 5124, 4), (11448, 5028, 4)]);
}

#[needs(corpus)]
#[test]
fn its_four_waves_leave_each_barrier_together() {
    let folder = folder();
    let ((hotspots, barriers), _) = measure::<(Hotspots, Barriers)>(&open(&folder));
    let barriers = barriers.of(&hotspots.finish()[0]);
    assert_eq!(barriers.iter().map(|b| (b.hits, b.releases)).collect::<Vec<_>>(), [(20, 5); 4]);
}
