//! Real traces without their load addresses, or without their code.

use std::fs;

use wavetap_analysis::{Analyzer, Hotspots, Options, Overview, Totals};
use wavetap_capture::{Bytes, Capture, Shortfall, Status};
use wavetap_testkit::needs;

use crate::{measure, open, read_json, real, real_folders};

/// As rocprofv3 leaves it, with no `capture.json`.
fn bare(mut capture: Capture) -> Capture {
    capture.code.values_mut().for_each(|code| code.object.load_delta = None);
    for dispatch in capture.dispatches.values_mut() {
        (dispatch.kernel, dispatch.code_object) = Default::default();
    }
    capture
}

fn rows(hotspots: Hotspots) -> Vec<(u64, Totals)> {
    let rows = hotspots.finish().into_iter().flat_map(|profile| profile.rows);
    rows.map(|row| (row.location.vaddr, row.totals)).collect()
}

fn with_spare(capture: &Capture, spare: &[Bytes]) -> (Vec<(u64, Totals)>, Overview) {
    let (mut analyzer, mut hotspots) = (Analyzer::new(Options::default()), Hotspots::default());
    for code in spare {
        analyzer.add_code(code).unwrap();
    }
    analyzer.run(capture, &mut hotspots);
    (rows(hotspots), analyzer.finish())
}

#[needs(corpus)]
#[test]
fn load_addresses_follow_from_markers_or_from_where_waves_start() {
    let folders = real_folders();
    for folder in folders {
        if read_json(&folder.join("expected/summary.json"))["instructions"].as_u64() > Some(200_000)
        {
            continue;
        }
        let capture = open(&folder);
        let (known, found) = (with_spare(&capture, &[]), with_spare(&bare(capture), &[]));
        assert!(known.0 == found.0, "{}: {:?}", folder.display(), found.1.shortfalls);
        assert_eq!(known.1.status(), found.1.status());
    }
}

#[needs(corpus)]
#[test]
fn missing_code_is_named_and_can_be_supplied() {
    for (name, has_markers) in [("gfx950/mfma-gemm", true), ("gfx1100/gemm-loop", false)] {
        let whole = real(name);
        let mut capture = bare(whole.clone());
        let (id, code) = capture.code.pop_first().unwrap();
        let (none, overview) = with_spare(&capture, &[]);
        assert!(none.is_empty());
        match overview.shortfalls[..] {
            [Shortfall::CodeMissing { id: missing }] => assert!(has_markers && missing == id),
            [Shortfall::NoCodeAt { .. }] => assert!(!has_markers),
            ref other => panic!("{other:?}"),
        }
        let (supplied, overview) = with_spare(&capture, &[code.contents.read().unwrap()]);
        assert_eq!((supplied, overview.status()), (rows(measure(&whole).0), Status::Complete));
    }
}

#[needs(corpus)]
#[test]
fn no_other_kernel_of_the_corpus_passes_for_the_one_that_ran() {
    let folders = real_folders();
    let files =
        folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|e| e.unwrap().path());
    let all: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|end| end == "out")).collect();
    for name in ["gfx950/gemm", "gfx1100/plus", "gfx1100/gemm", "gfx1151/plus", "gfx1200/gemm-loop"]
    {
        let mut capture = bare(real(name));
        let right = rows(measure(&capture).0);
        let own = capture.code.pop_first().unwrap().1.contents.read().unwrap();
        for path in &all {
            let other = Bytes::map(path).unwrap();
            let (found, _) = with_spare(&capture, std::slice::from_ref(&other));
            // The corpus has a few kernels twice, from builds that differ only outside their code.
            assert!(found.is_empty() || found == right, "{name} took {}", path.display());
            assert!(*other != *own || found == right);
        }
    }
}

#[needs(corpus)]
#[test]
fn a_stated_load_address_does_not_make_the_wrong_code_right() {
    let (mut capture, other) = (real("gfx950/gemm"), real("gfx950/mfma-gemm"));
    capture.code.get_mut(&1).unwrap().contents = other.code[&3].contents.clone();
    assert_ne!(with_spare(&capture, &[]).1.status(), Status::Complete);
}

#[needs(corpus)]
#[test]
fn two_kernels_that_both_fit_are_not_guessed_between() {
    let capture = real("gfx1100/plus");
    let mut capture = bare(capture);
    let mut twin = capture.code[&1].clone();
    twin.object.id = 2;
    twin.contents = Bytes::from([&twin.contents.read().unwrap()[..], b"more"].concat()).into();
    capture.code.insert(2, twin);
    let (found, overview) = with_spare(&capture, &[]);
    assert!(found.is_empty());
    assert!(matches!(overview.shortfalls[..], [Shortfall::AmbiguousCode { candidates: 2, .. }]));
}
