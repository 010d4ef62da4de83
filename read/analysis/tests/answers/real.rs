//! Real captures against what AMD's decoder makes of them.

use std::collections::HashMap;
use std::num::NonZero;
use std::path::Path;

use wavetap_analysis::diff::{Diff, Side};
use wavetap_analysis::{Barriers, Class, Hidden, Hotspots, Occupancy, Options, Row, Totals, Waves};
use wavetap_testkit::needs;

use crate::{measure, measure_with, open, read_csv, read_json, real, real_folders, summarize};

fn is_trusted(folder: &Path) -> bool {
    read_json(&folder.join("expected/summary.json"))["addresses_trusted"] == true
}

fn numbers(row: &HashMap<String, String>, columns: &str) -> Vec<u64> {
    columns.split(' ').map(|column| row[column].parse().unwrap()).collect()
}

#[needs(corpus)]
#[test]
fn each_dispatch_has_amds_totals_for_every_instruction() {
    let folders = real_folders();
    for folder in folders.iter().filter(|folder| is_trusted(folder)) {
        let (capture, mut ours) = (open(folder), Vec::new());
        for &dispatch in capture.dispatches.keys() {
            let options = Options { dispatch: Some(dispatch), ..Options::default() };
            let profiles = measure_with::<Hotspots>(&capture, options).0.finish();
            for listed in profiles.iter().flat_map(|profile| Row::functions(&profile.rows)) {
                ours.extend(listed.instructions().into_iter().map(|(op, totals)| {
                    let Totals { hits, latency, stall, idle } = totals;
                    vec![dispatch, listed.image.id(), op.vaddr, hits, latency, stall, idle]
                }));
            }
        }
        let rows = read_csv(&folder.join("expected/instructions.csv"));
        let columns = "dispatch code_object vaddr hitcount latency stall idle";
        let theirs: Vec<_> = rows.iter().map(|row| numbers(row, columns)).collect();
        let difference = ours.iter().zip(&theirs).find(|(ours, theirs)| ours != theirs);
        assert_eq!((difference, ours.len()), (None, theirs.len()), "{}", folder.display());
    }
}

#[needs(corpus)]
#[test]
fn each_wave_has_amds_place_times_and_totals() {
    let folders = real_folders();
    for folder in folders.iter().filter(|folder| is_trusted(folder)) {
        let ours = measure::<Waves>(&open(folder)).0.drain().flatten().map(|row| {
            let (wave, totals) = (row.wave, row.totals);
            let place = [wave.place.cu, wave.place.simd, wave.place.slot].map(u64::from);
            let name = [row.dispatch.unwrap(), row.engine.into(), row.number.into()];
            let counts = [wave.begin, wave.end, wave.instructions, wave.unresolved];
            [&name[..], &place, &counts, &[totals.latency, totals.stall, totals.idle]].concat()
        });
        let columns = "dispatch shader_engine wave cu simd slot begin_time end_time \
                       instructions unresolved latency stall idle";
        let rows = read_csv(&folder.join("expected/waves.csv"));
        assert!(ours.eq(rows.iter().map(|row| numbers(row, columns))), "{}", folder.display());
    }
}

#[needs(corpus)]
#[test]
fn charges_add_up_to_the_waits_and_parts_to_the_kernel() {
    let folders = real_folders();
    let mut charged = 0;
    for folder in &folders {
        for summary in summarize(&open(folder)).0 {
            let class = |location: &wavetap_analysis::Location| location.op().unwrap().class();
            let waits =
                summary.profile.rows.iter().filter(|row| class(&row.location) == Class::Wait);
            let causes = summary.waits.iter().flat_map(|wait| &wait.causes);
            assert_eq!(
                causes.map(|c| c.stall).sum::<u64>(),
                Row::sum(waits).stall,
                "{}",
                folder.display()
            );
            for wait in &summary.waits {
                assert_eq!(wait.causes.iter().map(|cause| cause.stall).sum::<u64>(), wait.stall);
                charged += wait.stall;
            }
            let outline = &summary.outline;
            let loops =
                outline.loops.iter().filter(|found| found.depth == 1).map(|found| &found.split);
            let parts = loops.chain([&outline.prologue, &outline.epilogue, &outline.called]);
            assert_eq!(parts.map(|part| part.cycles()).sum::<u64>(), summary.profile.cycles());
            for found in &outline.loops {
                let header =
                    summary.profile.rows_in(&found.start.image, found.header..found.end + 1);
                assert_eq!(found.iterations, header[0].totals.hits, "{}", folder.display());
                assert!(found.overall_matrix_use() <= 1.0, "{}", folder.display());
            }
        }
    }
    assert!(charged > 1_000_000);
}

#[needs(corpus)]
#[test]
fn the_number_of_threads_changes_nothing() {
    let capture = real("gfx950/fp4-gemm-staged");
    let [one, four] = [1, 4].map(|threads| {
        let options = Options { threads: NonZero::new(threads), ..Options::default() };
        let ((hotspots, barriers), _) = measure_with::<(Hotspots, Barriers)>(&capture, options);
        let profile = hotspots.finish().remove(0);
        format!("{profile:?} {:?}", barriers.of(&profile))
    });
    assert!(one == four);
}

/// The slow way: every cycle of every wait, against every other wave's instructions.
#[needs(corpus)]
#[test]
fn hidden_stall_equals_a_count_over_amds_timeline() {
    let corpus = wavetap_testkit::corpus();
    let folder = corpus.join("captures/gfx1200/gemm");
    let timeline = read_csv(&folder.join("expected/timeline.csv"));
    let events = timeline
        .iter()
        .map(|row| (numbers(row, "shader_engine wave time stall duration vaddr"), row));
    let events: Vec<_> = events.collect();
    let is_busy = |engine: u64, waiting: u64, cycle: u64| {
        events.iter().any(|(event, row)| {
            let issue = event[2] + event[3]..event[2] + event[4];
            (event[0] == engine && event[1] != waiting && issue.contains(&cycle))
                && !["IMMED", "MESSAGE"].contains(&&*row["category"])
        })
    };
    let ((hotspots, hidden), _) = measure::<(Hotspots, Hidden)>(&open(&folder));
    let (profile, mut total) = (hotspots.finish().remove(0), 0);
    for row in profile.rows.iter().filter(|row| row.location.op().unwrap().class() == Class::Wait) {
        let stalls = events.iter().map(|(event, _)| event).filter(|e| e[5] == row.location.vaddr);
        let counts =
            stalls.map(|e| (e[2]..e[2] + e[3]).filter(|&t| is_busy(e[0], e[1], t)).count());
        let expected = counts.sum::<usize>() as u64;
        assert_eq!(hidden.at(&profile.kernel, &row.location), expected);
        total += expected;
    }
    assert!(total > 0);
}

#[needs(corpus)]
#[test]
fn a_capture_does_not_differ_from_itself() {
    for name in ["gfx950/gemm-three", "gfx1200/gemm-loop", "gfx942/fill"] {
        let capture = real(name);
        let sides = [summarize(&capture), summarize(&capture)];
        let [before, after] =
            sides.each_ref().map(|(summaries, overview)| Side::new(overview, summaries));
        let diff = Diff::new(before, after);
        assert!(diff.kernels.is_empty() && diff.obstacles.is_empty(), "{diff:?}");
        assert_eq!(diff.unchanged, before.summaries.len());
    }
}

#[needs(corpus)]
#[test]
fn the_costs_add_up_to_the_time_of_amds_waves() {
    let mut checked = 0;
    for folder in real_folders() {
        let summaries = summarize(&open(&folder)).0;
        if summaries.is_empty() {
            continue;
        }
        let waves = read_csv(&folder.join("expected/waves.csv"));
        let waves = waves.iter().map(|row| numbers(row, "begin_time end_time instructions"));
        let theirs: u64 = waves.filter(|wave| wave[2] > 0).map(|wave| wave[1] - wave[0]).sum();
        let costs = summaries.iter().flat_map(|summary| &summary.account.costs);
        assert_eq!(costs.map(|cost| cost.cycles).sum::<u64>(), theirs, "{}", folder.display());
        checked += 1;
    }
    assert!(checked >= 25);
}

#[needs(corpus)]
#[test]
fn a_traces_tokens_agree_with_the_descriptor_and_no_simd_held_more_than_they_allow() {
    let mut checked = 0;
    for folder in real_folders() {
        for summary in summarize(&open(&folder)).0 {
            let (traced, name) = (summary.occupancy.unwrap(), folder.display());
            let peak = f64::from(summary.residency.peak_waves_per_simd);
            assert!(traced.from_dispatch && peak <= traced.waves_per_simd.ceil(), "{name}");
            if let Some(built) = Occupancy::of(&summary.profile.kernel, None) {
                assert_eq!(traced.vgprs, built.vgprs, "{name}");
                // One hand-made descriptor asks for a megabyte of LDS, and its launch for none.
                if (1..1 << 20).contains(&built.lds_bytes) {
                    assert_eq!(traced.lds_bytes, built.lds_bytes, "{name}");
                }
                checked += 1;
            }
        }
    }
    assert!(checked >= 20);
}
