//! The tables of launches and of edits.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};

use crate::edits;
use crate::figures::{COSTS, Figures, largest_cost};
use crate::launch::{Launch, Size};
use crate::table::{Record, Table, compare, error};

pub fn launches(corpus: &Path, size: Size, only: &str) -> Result<Table> {
    let mut rows = Vec::new();
    for launch in Launch::read_all(corpus)? {
        let record = &launch.record;
        let capture = record.text("capture").trim_start_matches("gfx950/");
        let name = format!("{capture}, {}", record.text("dispatch"));
        if name.contains(only) {
            let figures = launch.simulate(size, None, record.text("loop")).context(name.clone())?;
            rows.push(
                [vec![name, record.text("use").to_owned()], cells(&figures, record)].concat(),
            );
        }
    }
    Ok(Table {
        title: "Launches on gfx950, in cycles: simulated / measured".to_owned(),
        columns: &[
            "Capture, dispatch",
            "Use",
            "Duration",
            "Median wave",
            "Median pass",
            "Largest cost",
            "Time misplaced",
        ],
        rows,
        summary: String::new(),
    })
}

pub fn edits(corpus: &Path, size: Size, only: &str) -> Result<Table> {
    let launches = Launch::read_all(corpus)?;
    let (mut rows, mut errors, mut durations) = (Vec::new(), Vec::new(), HashMap::new());
    for record in Record::read_all(&corpus.join("hardware/edits/edits.csv"))? {
        let name = record.text("name");
        if !name.contains(only) {
            continue;
        }
        let Some(launch) = launch_of(name, &launches) else {
            rows.push(vec![name.to_owned(), "not run: its code is not in the folder".to_owned()]);
            continue;
        };
        let code = if launch.is_large() { Some(edits::assemble(corpus, name)?) } else { None };
        let figures = launch.simulate(size, code.as_ref(), record.text("loop"));
        let figures = figures.context(name.to_owned())?;
        durations.insert(name.to_owned(), figures.duration);
        let mut change = String::new();
        if let Some(&before) = durations.get(record.text("before"))
            && let Some(measured) = record.number("duration_change_pct")
        {
            change = format!("{:+.1}% / {measured:+.1}%", 100.0 * error(figures.duration, before));
        }
        if launch.is_large() {
            errors.extend(record.number("duration").map(|it| error(figures.duration, it).abs()));
        }
        rows.push([vec![name.to_owned(), change], cells(&figures, &record)].concat());
    }
    let mean = 100.0 * errors.iter().sum::<f64>() / errors.len().max(1) as f64;
    Ok(Table {
        title: "Edits and repeated runs on gfx950, in cycles: simulated / measured".to_owned(),
        columns: &[
            "Run",
            "Change from the run before",
            "Duration",
            "Median wave",
            "Median pass",
            "Largest cost",
            "Time misplaced",
        ],
        rows,
        summary: format!(
            "Over {} FP4 GEMMs, the duration's mean error is {mean:.1}%.",
            errors.len()
        ),
    })
}

/// The launch of timing.csv that has the same grid and arguments as a row of edits.csv.
fn launch_of<'a>(edit: &str, launches: &'a [Launch]) -> Option<&'a Launch> {
    let capture = match edit.split('-').next()? {
        "wide" => "gfx950/fp4-gemm",
        "staged" => "gfx950/fp4-gemm-staged",
        "pingpong" => "gfx950/fp4-gemm-large",
        "tiny" => "gfx950/gemm-three",
        _ => return None,
    };
    launches.iter().find(|launch| launch.record.text("capture") == capture)
}

/// The last cell is the share of wave time that would have to move between kinds of cost, for the
/// simulated shares to equal the measured ones.
fn cells(figures: &Figures, measured: &Record) -> Vec<String> {
    let mut cells = vec![
        compare(Some(figures.duration), measured.number("duration")),
        compare(figures.median_wave, measured.number("median_wave_all")),
        compare(figures.median_pass, measured.number("median_pass")),
    ];
    if measured.number("issue_pct").is_some() {
        let (ours, our_share) = largest_cost(|name| figures.cost(name));
        let (theirs, their_share) = largest_cost(|name| measured_cost(measured, name));
        cells.push(format!("{ours} {our_share:.0}% / {theirs} {their_share:.0}%"));
        let differences =
            COSTS.map(|name| (figures.cost(name) - measured_cost(measured, name)).abs());
        cells.push(format!("{:.0}%", differences.iter().sum::<f64>() / 2.0));
    }
    cells
}

fn measured_cost(record: &Record, name: &str) -> f64 {
    record.number(&format!("{name}_pct")).unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use wavetap_decode::AddressMap;
    use wavetap_testkit::{corpus, count, needs};

    use super::*;

    fn launches_for(purpose: &str) -> Vec<Launch> {
        let mut launches = Launch::read_all(&corpus()).unwrap();
        launches.retain(|launch| launch.record.text("use") == purpose);
        assert_eq!(launches.len(), 3);
        launches
    }

    #[needs(corpus)]
    #[test]
    fn our_figures_of_the_real_traces_are_the_published_ones() {
        for launch in launches_for("timing") {
            let record = &launch.record;
            let mut files = Vec::new();
            for entry in
                fs::read_dir(corpus().join("captures").join(record.text("capture"))).unwrap()
            {
                let path = entry.unwrap().path();
                if path.extension().is_some_and(|extension| extension == "att") {
                    files.push(fs::read(path).unwrap());
                }
            }
            let (code, loads) = (launch.code().unwrap(), AddressMap::default());
            let figures = Figures::of(&files, &code, 4, &loads, record.text("loop")).unwrap();
            assert_eq!(Some(figures.duration), record.number("duration"));
            assert!(
                error(figures.median_pass.unwrap(), record.number("median_pass").unwrap()).abs()
                    < 0.01
            );
            for name in COSTS {
                let difference = figures.cost(name) - measured_cost(record, name);
                assert!(difference.abs() < 0.5, "{name}: {figures:?}");
            }
        }
    }

    /// The last launch has eight times the matrix instructions of the others.
    fn large_launches() -> Vec<Launch> {
        launches_for("timing").into_iter().take(count(2, 3)).collect()
    }

    fn assert_same_pass_and_largest_cost(figures: &Figures, record: &Record) {
        let pass_error = error(figures.median_pass.unwrap(), record.number("median_pass").unwrap());
        assert!(pass_error.abs() < 0.2, "{figures:?}");
        let (ours, _) = largest_cost(|name| figures.cost(name));
        assert_eq!(ours, largest_cost(|name| measured_cost(record, name)).0, "{figures:?}");
    }

    #[needs(corpus)]
    #[test]
    fn the_large_launches_take_the_measured_time_for_the_measured_reason() {
        for launch in large_launches() {
            let (record, size) = (&launch.record, count(Size::Xcc, Size::Full));
            let figures = launch.simulate(size, None, record.text("loop")).unwrap();
            let duration_error = error(figures.duration, record.number("duration").unwrap());
            assert!(duration_error.abs() < 0.1, "{figures:?}");
            assert_same_pass_and_largest_cost(&figures, record);
        }
    }

    #[needs(corpus)]
    #[test]
    fn the_small_gpu_gives_the_real_gpus_diagnosis() {
        for launch in large_launches() {
            let figures = launch.simulate(Size::Small, None, launch.record.text("loop")).unwrap();
            assert_same_pass_and_largest_cost(&figures, &launch.record);
        }
    }

    #[needs(corpus)]
    #[test]
    fn the_small_launches_are_within_a_factor_of_one_and_a_half() {
        for launch in launches_for("rough timing") {
            let figures = launch.simulate(Size::Full, None, "").unwrap();
            let ratio = figures.duration / launch.record.number("duration").unwrap();
            assert!((1.0 / 1.5..1.5).contains(&ratio), "{figures:?}");
        }
    }
}
