//! rocprofv3's `results.json`.

use std::io::Write;

use flate2::write::GzEncoder;
use wavetap_import::read_results_json;

const RESULTS: &[u8] = include_bytes!("results.json");

#[test]
fn plain_or_gzipped_it_gives_times_ranges_counters_and_samples() {
    let mut gzipped = GzEncoder::new(Vec::new(), Default::default());
    gzipped.write_all(RESULTS).unwrap();
    for file in [RESULTS.to_vec(), gzipped.finish().unwrap()] {
        let [capture] = &read_results_json(&file.into()).unwrap()[..] else {
            panic!("one process")
        };
        let times = capture.times.stream().next().unwrap();
        let dispatches = times.dispatches.iter().map(|it| (it.duration_ns(), it.is_disturbed));
        assert!(dispatches.eq([(300, false), (500, true)]), "{times:?}");
        assert_eq!((&*times.ranges[0].name, times.ranges[0].end_ns), ("step", 2600));

        let counts = capture.counts.stream().next().unwrap();
        assert_eq!((counts.dispatch, &counts.values[..]), (Some(2), &[("SQ_WAVES".into(), 4)][..]));
        let site = capture.samples.stream().next().unwrap().sites[0].clone();
        assert_eq!((site.code_object, site.vaddr, site.exec_masks), (3, 4104, vec![(255, 1)]));
    }
}

#[test]
fn a_cut_file_is_refused_with_its_line() {
    let error = read_results_json(&RESULTS[..RESULTS.len() - 100].to_vec().into()).unwrap_err();
    assert!(error.to_string().contains("line 24"), "{error}");
}
