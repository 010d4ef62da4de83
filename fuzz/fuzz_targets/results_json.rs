//! Any bytes as rocprofv3's `results.json`.

#![no_main]

use wavetap_import::read_results_json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    for capture in read_results_json(&input.to_vec().into()).unwrap_or_default() {
        for batch in capture.times.stream() {
            for time in &batch.dispatches {
                assert!(time.start_ns <= time.end_ns);
                assert!(capture.timed_kernels.contains_key(&time.kernel));
            }
        }
    }
});
