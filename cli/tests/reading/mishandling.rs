//! Whatever befalls the files of a real folder, the result is the clean one or is not complete.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use wavetap_api::analysis::{Counters, FlatProfile, Summaries};
use wavetap_api::{Reader, Status};
use wavetap_testkit::{count, needs};

use crate::Desk;
use crate::accounting::ATTENTION;

/// The figures of `folder`, if it opens and is complete.
fn figures_if_complete(folder: &Path) -> Option<Vec<String>> {
    let mut summaries = Summaries::default();
    let (mut counters, mut samples) = (Counters::default(), FlatProfile::default());
    let overview = Reader::new(&[folder.to_owned()]).analyze(|analyzer, capture, _| {
        let mut visit = analyzer.begin(capture);
        visit.add_traces(&mut summaries).add_counts(&mut counters).add_samples(&mut samples);
        Ok::<_, wavetap_api::ReadError>(())
    });
    let overview = overview.ok().filter(|overview| overview.status() == Status::Complete)?;
    let mut figures = vec![format!("{} samples, {:?}", samples.valid, counters.kernels)];
    for summary in summaries.finish(&overview) {
        let (profile, wave_counts) = (&summary.profile, summary.coverage.wave_counts);
        figures.push(format!("{:?}, {:?}, {wave_counts:?}", profile.total, profile.wave_cycles));
    }
    Some(figures)
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_in(&path));
        } else {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// The names that browsers, file managers and people give to a second copy.
fn another_name(file: &Path, rng: &mut Rng) -> PathBuf {
    let name = file.file_name().unwrap().to_str().unwrap();
    let (stem, ending) = name.rsplit_once('.').unwrap();
    file.with_file_name(match rng.u8(..4) {
        0 => format!("{stem} (1).{ending}"),
        1 => format!("{stem} copy.{ending}"),
        2 => format!("{name}.bak"),
        _ => format!("{name}.part"),
    })
}

/// Changes one file, and says how. The changes that leave no evidence are those that
/// `docs/reports.md` lists, and are not made.
fn mishandle(file: &Path, rng: &mut Rng) -> String {
    let contents = fs::read(file).unwrap();
    let is_table = file.extension().is_some_and(|ending| ending == "csv");
    match rng.u8(..5) {
        0 if !is_table => {
            fs::remove_file(file).unwrap();
            format!("deleted {}", file.display())
        }
        1 if !contents.is_empty() => {
            let mut length = rng.usize(..contents.len());
            if is_table {
                // A table that is cut in a row's last cell, or after it, looks like a shorter one.
                length = contents[..length].iter().rposition(|&byte| byte == b',').unwrap_or(0);
            }
            fs::write(file, &contents[..length]).unwrap();
            format!("cut {} to {length} bytes", file.display())
        }
        2 => {
            let other = another_name(file, rng);
            fs::rename(file, &other).unwrap();
            format!("renamed to {}", other.display())
        }
        3 => {
            let other = another_name(file, rng);
            fs::write(&other, contents).unwrap();
            format!("copied to {}", other.display())
        }
        _ => {
            fs::write(file, "").unwrap();
            format!("emptied {}", file.display())
        }
    }
}

#[needs(corpus)]
#[test]
fn a_mishandled_folder_gives_the_clean_result_or_is_not_complete() {
    let desk = Desk::new();
    desk.unpack_aiter();
    desk.run("export captures/gfx1100/gemm-three --to viewer -o viewers", 0);
    desk.copy("captures/gfx1200/gemm-three", "both/host");
    desk.run("export both --to viewer -o decoded", 0);
    desk.copy("decoded", "both/decoded");
    fs::create_dir(desk.path("tables")).unwrap();
    for name in ["counter_collection.csv", "pc_sampling_stochastic_debug.csv"] {
        fs::write(
            desk.path("tables").join(name),
            fs::read(desk.path("samples").join(name)).unwrap(),
        )
        .unwrap();
    }
    let folders = [
        ("captures/gfx950/mfma-gemm", count(25, 500)),
        ("captures/gfx950/gemm-three", count(15, 500)),
        ("captures/gfx942/fill", count(15, 500)),
        ("captures/gfx1100/gemm-three", count(25, 500)),
        ("captures/gfx1151/gemm-three", count(25, 500)),
        ("captures/gfx1200/gemm-loop", count(25, 500)),
        (ATTENTION, count(10, 200)),
        ("aiter", count(4, 200)),
        ("viewers", count(15, 500)),
        ("both", count(15, 500)),
        ("tables", count(40, 500)),
    ];
    let (mut unharmed, mut noticed) = (0, 0);
    for (folder, rounds) in folders {
        let clean = figures_if_complete(&desk.path(folder)).expect(folder);
        for seed in 0..rounds {
            let mut rng = Rng::with_seed(seed);
            desk.copy(folder, "run");
            let mut files = files_in(&desk.path("run"));
            rng.shuffle(&mut files);
            // A manifest that is deleted takes the evidence of other deletions with it.
            files.truncate(if files[0].ends_with("capture.json") { 1 } else { rng.usize(1..=2) });
            if files.len() == 2 && files[1].ends_with("capture.json") {
                files.pop();
            }
            let changes: Vec<_> = files.iter().map(|file| mishandle(file, &mut rng)).collect();
            match figures_if_complete(&desk.path("run")) {
                Some(figures) => {
                    assert_eq!(figures, clean, "{folder}, seed {seed}: {changes:?}");
                    unharmed += 1;
                }
                None => noticed += 1,
            }
        }
    }
    assert!(unharmed > 20 && noticed > 20, "{unharmed} unharmed and {noticed} noticed");
}

/// A cut inside a block shows by the length alone, so these are the hard ones.
#[needs(corpus)]
#[test]
fn no_cut_at_the_end_of_a_block_loses_a_wave_silently() {
    let desk = Desk::new();
    let mut silent = Vec::new();
    for folder in [
        "gfx950/mfma-gemm",
        "gfx950/gemm",
        "gfx942/fill",
        "gfx1100/gemm-loop",
        "gfx1151/gemm-three",
        "gfx1200/gemm-loop",
    ] {
        desk.copy(&format!("captures/{folder}"), "run");
        let clean = figures_if_complete(&desk.path("run")).expect(folder);
        let mut files = files_in(&desk.path("run"));
        files.retain(|file| file.extension().is_some_and(|ending| ending == "att"));
        let file = files.iter().max_by_key(|file| file.metadata().unwrap().len()).unwrap();
        let whole = file.metadata().unwrap().len();
        let end = whole.min(count(5 << 10, u64::MAX));
        let lengths: Vec<_> = (whole % 32..end).step_by(32).collect();
        for length in lengths.into_iter().rev() {
            desk.cut(file, length);
            if figures_if_complete(&desk.path("run")).is_some_and(|figures| figures != clean) {
                silent.push((folder, length));
            }
        }
    }
    assert_eq!(silent, []);
}
