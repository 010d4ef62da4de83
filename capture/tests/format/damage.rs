//! A file that was cut or damaged gives what is left, and never passes for whole.

use std::io::{self, Write};

use wavetap_capture::{Capture, Dispatch, OpenError, Run, Shortfall, Status, Writer};

use crate::{ELF, assert_is_sample, data, sample};

const FILE_HEADER_BYTES: usize = 12;

fn is_marked(capture: &Capture) -> bool {
    let marks =
        |lack: &Shortfall| matches!(lack, Shortfall::Unfinished | Shortfall::Damaged { .. });
    capture.shortfalls.iter().any(marks)
}

#[test]
fn a_whole_file_reads_back_through_its_index_and_without() {
    let whole = sample(7);
    for (file, lacks) in
        [(&whole[..], &[][..]), (&whole[..whole.len() - 1], &[Shortfall::Unfinished])]
    {
        let capture = Capture::from_bytes(file.to_vec()).unwrap();
        assert_is_sample(&capture, 7);
        assert_eq!(capture.shortfalls, lacks);
    }
    // Four chunks hold trace data, and both loads share one of code.
    assert_eq!(whole.windows(8).filter(|bytes| bytes == b"\xffWTcDATA").count(), 4 + 1);
}

#[test]
fn a_file_cut_at_any_byte_gives_a_marked_prefix() {
    let (whole, mut unmarked, mut bytes_before) = (sample(7), 0, 0);
    for length in 0..whole.len() {
        let capture = match Capture::from_bytes(whole[..length].to_vec()) {
            Err(OpenError::NoHeader { .. }) if length < FILE_HEADER_BYTES => continue,
            opened => opened.unwrap(),
        };
        unmarked += u32::from(!is_marked(&capture));
        let mut bytes = 0;
        for trace in &capture.traces {
            for engine in &trace.engines {
                let (got, all) = (engine.data.read().unwrap(), data(trace.id, engine.index));
                assert!(all.starts_with(&got), "cut at {length}");
                assert!(got.len() == all.len() || trace.status() == Status::Truncated);
                bytes += got.len();
            }
        }
        assert!(bytes >= bytes_before, "a longer prefix lost data, at {length}");
        bytes_before = bytes;
    }
    assert_eq!(bytes_before, 4 * data(1, 0).len());
    assert_eq!(unmarked, 1, "only the cut at the first seal leaves a whole capture");
}

#[test]
fn damage_to_any_byte_changes_nothing_read_and_costs_at_most_one_payload() {
    let whole = sample(7);
    for position in 0..whole.len() {
        let mut file = whole.clone();
        file[position] ^= 0x20;
        if position < FILE_HEADER_BYTES {
            assert!(Capture::from_bytes(file).is_err());
            continue;
        }
        let capture = Capture::from_bytes(file).unwrap();
        let traces = capture.traces.iter();
        let engines = traces.flat_map(|t| t.engines.iter().map(|e| (&e.data, data(t.id, e.index))));
        let blobs: Vec<_> = engines.chain([(&capture.code[&2].contents, ELF.to_vec())]).collect();
        let intact: Vec<_> =
            blobs.iter().filter_map(|(blob, all)| Some((blob.read().ok()?, all))).collect();
        assert!(intact.iter().all(|(got, all)| **got == all[..]), "damage at {position}");
        match intact.len() {
            5 => assert_is_sample(&capture, 7),
            count => assert_eq!(count, 4, "damage at {position}"),
        }
    }
}

#[test]
fn foreign_files_and_later_versions_are_refused_by_name() {
    assert!(matches!(Capture::from_bytes(b"\x7fELF and so on".to_vec()), Err(OpenError::Foreign)));
    let mut later = sample(7);
    later[8] = 3;
    assert!(matches!(Capture::from_bytes(later), Err(OpenError::Version { found: 3 })));
}

#[test]
fn a_long_run_opens_through_many_index_segments() {
    let mut writer = Writer::new(Vec::new(), &Run::default()).unwrap();
    (1..=5000).for_each(|id| writer.dispatch(&Dispatch { id, ..Dispatch::default() }).unwrap());
    let mut file = writer.finish().unwrap();
    // Only the index can still give the first records.
    file[FILE_HEADER_BYTES..2000].fill(0);
    let capture = Capture::from_bytes(file).unwrap();
    assert!(capture.dispatches.keys().copied().eq(1..=5000));
}

/// A disk with little room.
struct Disk<'a>(&'a mut Vec<u8>);

impl Write for Disk<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match 1000 - self.0.len() {
            0 => Err(io::ErrorKind::StorageFull.into()),
            room => self.0.write(&bytes[..bytes.len().min(room)]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_full_disk_keeps_every_record_that_was_acknowledged() {
    let mut file = Vec::new();
    let mut writer = Writer::new(Disk(&mut file), &Run::default()).unwrap();
    let written =
        (1..).take_while(|&id| writer.dispatch(&Dispatch { id, ..Dispatch::default() }).is_ok());
    let written = written.count();
    assert!(written > 0 && writer.finish().is_err());
    let capture = Capture::from_bytes(file).unwrap();
    assert_eq!((capture.dispatches.len(), capture.status()), (written, Status::Truncated));
}
