//! Files outlive releases.

use wavetap_capture::{Capture, Shortfall, Status};

use crate::assert_is_sample;

// Never rewrite these files: add another when the format gains something.
const VERSION_1: &[u8] = include_bytes!("version-1.wavetap");

const VERSION_2: &[u8] = include_bytes!("version-2.wavetap");

#[test]
fn a_capture_with_compressed_code_opens() {
    let capture = Capture::from_bytes(VERSION_2.to_vec()).unwrap();
    assert_is_sample(&capture, 7);
    assert_eq!(capture.shortfalls, []);
}

#[test]
fn a_capture_of_the_first_release_opens() {
    let capture = Capture::from_bytes(VERSION_1.to_vec()).unwrap();
    assert_is_sample(&capture, 7);
    assert_eq!(capture.shortfalls, []);
    assert_is_sample(&Capture::from_bytes(VERSION_1.to_vec()).unwrap(), 7);
}

/// A chunk, built from `docs/internals/capture-format.md` alone.
fn append_chunk(file: &mut Vec<u8>, kind: &[u8; 4], payload: &[u8]) {
    let length = (payload.len() as u64).to_le_bytes();
    let header = [b"\xffWTc", kind, &length[..], &crc32fast::hash(payload).to_le_bytes()].concat();
    let checksum = crc32fast::hash(&[&(file.len() as u64).to_le_bytes()[..], &header].concat());
    file.extend([&header, &checksum.to_le_bytes()[..], payload].concat());
}

#[test]
fn what_a_later_release_adds_is_skipped_or_shown_in_its_words() {
    let mut file = b"WAVETAP\n\x01\0\0\0".to_vec();
    append_chunk(&mut file, b"RUN ", br#"{"pid": 3, "mood": "new"}"#);
    append_chunk(&mut file, b"NEW!", b"\0 not even JSON");
    let shortfall =
        r#"{"status": "invalid", "reason": "why", "remedy": "how", "cause": {"kind": "new"}}"#;
    append_chunk(&mut file, b"SHRT", shortfall.as_bytes());

    let capture = Capture::from_bytes(file).unwrap();
    assert_eq!(capture.run.pid, 3);
    let unknown =
        Shortfall::Unknown { status: Status::Invalid, reason: "why".into(), remedy: "how".into() };
    assert_eq!(capture.shortfalls, [unknown, Shortfall::Unfinished]);
}
