//! Any bytes as a capture file. Seed it with `capture/tests/format/version-2.wavetap`.

#![no_main]

use wavetap_capture::{Capture, TailReader, Writer};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let mut reader = TailReader::default();
    for length in [file.len() / 2, file.len()] {
        let _ = reader.advance(file[..length].to_vec().into());
    }
    for capture in Capture::all_from_bytes(file.to_vec()).unwrap_or_default() {
        let engines = || capture.traces.iter().flat_map(|trace| &trace.engines);
        assert!(engines().all(|engine| engine.data.len() <= file.len() as u64));

        // Whatever opens can be merged, and merging never improves its status.
        let mut writer = Writer::new(Vec::new(), &capture.run).unwrap();
        writer.append(&capture).unwrap();
        let copy = Capture::from_bytes(writer.finish().unwrap()).unwrap();
        assert_eq!(copy.traces.len(), capture.traces.len());
        assert_eq!(*copy.dispatches, *capture.dispatches);
        let times = |capture: &Capture| -> Vec<_> {
            capture.times.iter().flat_map(|batch| batch.dispatches.clone()).collect()
        };
        assert_eq!(times(&copy), times(&capture));
        assert!(copy.status() >= capture.status());
    }
});
