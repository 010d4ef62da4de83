//! A capture that is opened again and again while it is written.

use wavetap_capture::{Capture, Dispatch, Outcome, Run, TailReader, Trace, Transition, Writer};

/// The file after `frames` frames, each of which ends in a seal. Dispatch ids go backward.
fn file(pid: u32, frames: u64) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), &Run { pid, ..Run::default() }).unwrap();
    for id in 1..=frames {
        writer.dispatch(&Dispatch { id: 100 - id, queue: id, ..Dispatch::default() }).unwrap();
        writer.trace(&Trace::<&[u8]> { id, dispatch: Some(100 - id), ..Trace::default() }).unwrap();
        let ((machine, from, event), outcome) = (Default::default(), Outcome::To("Idle".into()));
        let step = Transition { sequence: id, machine, from, event, outcome };
        writer.transitions(&[step], id % 2).unwrap();
        if id < frames {
            writer.seal().unwrap();
        }
    }
    writer.finish().unwrap()
}

#[test]
fn following_gives_what_opening_afresh_does() {
    let mut reader = TailReader::default();
    // It grows, stands still, is cut, becomes another process's, and shrinks.
    for (pid, frames, cut, continues, new) in [
        (1, 1, 0, false, 1),
        (1, 4, 0, true, 3),
        (1, 4, 0, true, 0),
        (1, 5, 9, false, 5),
        (1, 6, 0, false, 6),
        (2, 7, 0, false, 7),
        (2, 2, 0, false, 2),
    ] {
        let mut bytes = file(pid, frames);
        bytes.truncate(bytes.len() - cut);
        let growth = reader.advance(bytes.clone().into()).unwrap();
        assert_eq!((growth.continues, growth.transitions.len()), (continues, new), "{frames}");

        let mut latest = growth.capture.clone();
        latest.traces.retain_after(frames - 1);
        let queues = latest.current_traces().map(|it| latest.dispatch_of(&it).unwrap().queue);
        assert!(queues.eq([frames]));
        assert_eq!(growth.capture.transitions_overwritten, frames.div_ceil(2));
        let afresh = Capture::from_bytes(bytes).unwrap();
        assert_eq!(format!("{:?}", growth.capture), format!("{afresh:?}"));
    }
}
