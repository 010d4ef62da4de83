//! Offsets past 32 bits, and a million records.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use wavetap_capture::{Capture, Dispatch, Engine, Run, Status, Trace, Writer};
use wavetap_testkit::count;

const BLANK_BYTES: usize = 64 << 20;

/// Leaves a hole in place of each blank trace, so that the test needs no disk.
struct Sparse(File);

impl Write for Sparse {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match bytes.len() {
            BLANK_BYTES => self.0.seek(SeekFrom::Current(BLANK_BYTES as i64)).map(|_| BLANK_BYTES),
            _ => self.0.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn f21_a_capture_over_4_gib_with_a_million_dispatches_opens() {
    let (blanks, dispatches) = count((1, 10_000), (66, 1_000_000));
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::new(Sparse(file.reopen().unwrap()), &Run::default()).unwrap();
    let blank = vec![0; BLANK_BYTES];
    for (id, data) in (1..).zip(std::iter::repeat_n(&blank[..], blanks).chain([&b"the last"[..]])) {
        writer
            .trace(&Trace { id, engines: vec![Engine { index: 0, data }], ..Trace::default() })
            .unwrap();
    }
    (1..=dispatches)
        .for_each(|id| writer.dispatch(&Dispatch { id, ..Dispatch::default() }).unwrap());
    writer.finish().unwrap();

    let capture = Capture::open(&file).unwrap();
    assert_eq!((capture.status(), capture.dispatches.len() as u64), (Status::Complete, dispatches));
    assert_eq!(&*capture.traces[blanks].engines[0].data.read().unwrap(), b"the last");
}
