//! Any `.rgp` file opens or is refused, and yields no more trace than it holds.

#![no_main]

use libfuzzer_sys::fuzz_target;
use wavetap_import::rgp;

fuzz_target!(|chunks: &[u8]| {
    let mut file = vec![0; rgp::FILE_HEADER_BYTES];
    file[..4].copy_from_slice(rgp::MAGIC);
    file[16] = rgp::FILE_HEADER_BYTES as u8;
    file.extend(chunks);
    let capture = rgp::read(&file.into()).expect("the header is whole");

    let engines = capture.traces.iter().flat_map(|trace| &trace.engines);
    let traced: usize = engines.map(|engine| engine.data.read().unwrap().len()).sum();
    assert!(traced <= chunks.len());
    assert!(capture.code.iter().all(|(id, code)| *id != 0 && code.contents.read().is_ok()));
});
