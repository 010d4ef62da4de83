//! Several processes in one file.

use wavetap_capture::{Capture, OpenError, Status, Writer};

use crate::{assert_is_sample, data, sample};

fn merge(files: &[Vec<u8>]) -> Vec<u8> {
    let captures: Vec<_> =
        files.iter().map(|file| Capture::from_bytes(file.clone()).unwrap()).collect();
    let mut writer = Writer::new(Vec::new(), &captures[0].run).unwrap();
    for (index, capture) in captures.iter().enumerate() {
        if index > 0 {
            writer.next_process(&capture.run).unwrap();
        }
        writer.append(capture).unwrap();
    }
    writer.finish().unwrap()
}

fn position(file: &[u8], part: &[u8]) -> usize {
    file.windows(part.len()).position(|window| window == part).unwrap()
}

#[test]
fn processes_stay_apart_and_share_their_code() {
    let merged = merge(&[sample(1), sample(2), sample(3)]);
    // Each process has four chunks of trace data, and all share one of code.
    assert_eq!(merged.windows(8).filter(|window| window == b"\xffWTcDATA").count(), 3 * 4 + 1);
    let without_index = merged[..merged.len() - 1].to_vec();
    for file in [merged.clone(), without_index] {
        let captures = Capture::all_from_bytes(file).unwrap();
        assert_eq!(captures.len(), 3);
        (1..).zip(&captures).for_each(|(pid, capture)| assert_is_sample(capture, pid));
    }
    assert!(matches!(Capture::from_bytes(merged), Err(OpenError::Merged { processes: 3 })));
}

#[test]
fn a_copy_has_the_fingerprint_of_its_original_and_no_other() {
    let copies = Capture::all_from_bytes(merge(&[sample(1), sample(2)])).unwrap();
    let original = Capture::from_bytes(sample(2)).unwrap().fingerprint();
    assert_eq!(copies[1].fingerprint(), original);
    assert_ne!(copies[0].fingerprint(), original);
}

#[test]
fn damaged_data_is_not_given_a_fresh_checksum() {
    let mut file = sample(1);
    let damaged = position(&file, &data(1, 0));
    file[damaged] ^= 1;
    let trace = &Capture::from_bytes(merge(&[file])).unwrap().traces[0];
    assert_eq!(trace.status(), Status::Truncated);
    assert!(trace.engines[0].data.is_empty());
    assert_eq!(*trace.engines[1].data.read().unwrap(), data(1, 1));
}
