//! Times come back as they were written, or the capture says that some are missing.

use wavetap_capture::{
    Capture, DispatchTime, RangeKind, Run, Status, TimedKernel, TimedRange, Times, Writer,
};

/// Its numbers jump over their whole range, in both directions.
fn dispatch(id: u64) -> DispatchTime {
    let scrambled = id.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let small = scrambled as u32;
    DispatchTime {
        id,
        gpu: small % 8,
        queue: scrambled >> 60,
        thread: small,
        kernel: 1,
        grid: [small, 2, u32::MAX],
        workgroup: [4, small % 1024, 6],
        lds_bytes: small >> 16,
        scratch_bytes: 7,
        start_ns: scrambled,
        end_ns: scrambled.saturating_add(id),
        is_disturbed: id.is_multiple_of(3),
    }
}

fn batch(dispatches: u64) -> Times {
    let range = |(kind, name): (RangeKind, &str)| TimedRange {
        name: name.to_owned(),
        thread: 9,
        start_ns: 100,
        end_ns: 100 + name.len() as u64,
        kind,
    };
    let ranges = [(RangeKind::Pushed, "étape"), (RangeKind::Mark, ""), (RangeKind::Started, "b")];
    Times {
        dispatches: (1..=dispatches).map(dispatch).collect(),
        ranges: ranges.map(range).into(),
        ..Times::default()
    }
}

fn file_of(times: &Times) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), &Run::default()).unwrap();
    let kernel = TimedKernel { number: 1, kernel: "add".into(), ..TimedKernel::default() };
    writer.timed_kernel(&kernel).unwrap();
    writer.times(times).unwrap();
    writer.finish().unwrap()
}

fn merged(capture: &Capture) -> Capture {
    let mut writer = Writer::new(Vec::new(), &capture.run).unwrap();
    writer.append(capture).unwrap();
    Capture::from_bytes(writer.finish().unwrap()).unwrap()
}

fn joined(capture: &Capture) -> Times {
    let mut all = Times::default();
    for times in capture.times.stream() {
        all.dispatches.extend(&times.dispatches);
        all.ranges.extend(times.ranges.clone());
    }
    all
}

#[test]
fn more_times_than_a_batch_holds_survive_writing_and_merging() {
    let written = batch(70_000);
    let capture = Capture::from_bytes(file_of(&written)).unwrap();
    assert_eq!((capture.times.stream().count(), capture.status()), (2, Status::Complete));
    let copy = merged(&capture);
    assert!(joined(&capture) == written && joined(&copy) == written);
    assert_eq!(copy.timed_kernels[&1].kernel, "add");
    assert_eq!(copy.fingerprint(), capture.fingerprint());
    assert_ne!(copy.fingerprint(), Capture::from_bytes(file_of(&batch(1))).unwrap().fingerprint());
}

#[test]
fn a_cut_file_gives_the_first_times_and_is_never_complete() {
    let (written, mut most) = (batch(4), 0);
    let whole = file_of(&written);
    for length in 12..whole.len() {
        let capture = Capture::from_bytes(whole[..length].to_vec()).unwrap();
        let read = joined(&capture);
        assert!(written.dispatches.starts_with(&read.dispatches), "cut at {length}");
        assert!(written.ranges.starts_with(&read.ranges), "cut at {length}");
        assert_ne!(capture.status(), Status::Complete, "cut at {length}");
        most = most.max(read.dispatches.len());
    }
    assert_eq!(most, 4);
}

#[test]
fn damaged_times_are_left_out_and_a_merge_still_says_so() {
    let (written, mut losses) = (batch(4), 0);
    let whole = file_of(&written);
    for position in 12..whole.len() {
        let mut file = whole.clone();
        file[position] ^= 0x20;
        let capture = Capture::from_bytes(file).unwrap();
        if joined(&capture) != written {
            losses += 1;
            assert_eq!(joined(&capture), Times::default(), "damage at {position}");
            assert_eq!(merged(&capture).status(), Status::Truncated, "damage at {position}");
        }
    }
    assert!(losses > 0);
}
