//! Decoding can make a status worse, and never better.

use wavetap_analysis::{Barriers, Engine, Hidden, Measure, Options, StatusOnly, Summaries, Waves};
use wavetap_capture::{Bytes, Capture, RecordingError, Shortfall, Status};
use wavetap_testkit::needs;

use crate::{measure, measure_with, real};

/// Replaces the data of the first trace's first engine.
fn with_engine(mut capture: Capture, change: impl FnOnce(&mut Vec<u8>)) -> Capture {
    let engine = &mut capture.traces[0].engines[0];
    let mut bytes = engine.data.read().unwrap().to_vec();
    change(&mut bytes);
    engine.data = Bytes::from(bytes).into();
    capture
}

fn shortfalls(capture: &Capture) -> Vec<Shortfall> {
    measure::<StatusOnly>(capture).1.shortfalls
}

#[needs(corpus)]
#[test]
fn a_recorded_shortfall_stays_although_the_trace_decodes() {
    let mut capture = real("gfx950/gemm");
    assert_eq!(shortfalls(&capture), []);
    capture.traces[0].shortfalls.push(Shortfall::BufferFull { engine: 0, buffer_bytes: 4096 });
    assert_eq!(shortfalls(&capture), capture.traces[0].shortfalls);
}

#[needs(corpus)]
#[test]
fn a_cut_engine_is_truncated_and_keeps_its_first_instructions() {
    let capture = real("gfx942/fill");
    let whole = measure::<StatusOnly>(&capture).1.traces[0].wave_counts.instructions;
    let (_, cut) =
        measure::<StatusOnly>(&with_engine(capture, |bytes| bytes.truncate(bytes.len() * 2 / 3)));
    assert_eq!(cut.status(), Status::Truncated);
    assert!((1..whole).contains(&cut.traces[0].wave_counts.instructions));
}

#[needs(corpus)]
#[test]
fn megabytes_of_padding_and_foreign_bytes_are_invalid() {
    for name in ["gfx950/gemm", "gfx1100/gemm"] {
        let capture = real(name);
        let padding = with_engine(capture.clone(), |bytes| {
            *bytes = [&bytes[..8], &vec![0; 2 << 20]].concat()
        });
        assert!(matches!(shortfalls(&padding)[0], Shortfall::OnlyPadding { engine: 0, .. }));
        let tail = with_engine(capture.clone(), |bytes| bytes.extend(vec![0; 2 << 20]));
        assert_eq!(Status::of(&shortfalls(&tail)), Status::Invalid);
        let foreign = with_engine(capture, |bytes| *bytes = b"<html>Not found</html>".to_vec());
        assert!(matches!(shortfalls(&foreign)[0], Shortfall::NotATrace { engine: 0, .. }));
        assert_eq!(Status::of(&shortfalls(&foreign)), Status::Invalid);
    }
}

#[needs(corpus)]
#[test]
fn a_kernel_that_missed_the_traced_unit_is_empty() {
    let capture = real("gfx950/plus");
    assert!(matches!(
        shortfalls(&capture)[..],
        [Shortfall::Recorder(RecordingError::MissedUnit { .. })]
    ));
}

#[needs(corpus)]
#[test]
fn an_empty_trace_among_others_counts_only_when_it_was_asked_for() {
    let mut capture = real("gfx1200/sync");
    let (_, all) = measure::<StatusOnly>(&capture);
    assert_eq!((all.status(), all.traces[1].status()), (Status::Complete, Status::Empty));

    let options = Options { kernel: "sync|E_32".parse().ok(), ..Options::default() };
    assert_eq!(measure_with::<StatusOnly>(&capture, options).1.status(), Status::Empty);
    capture.traces[1].kernel_named = true;
    assert_eq!(shortfalls(&capture), [Shortfall::NoInstructions]);
}

#[needs(corpus)]
#[test]
fn waves_of_the_runtimes_kernels_are_left_out_with_a_note() {
    let mut capture = real("gfx1100/gemm-three");
    let (_, whole) = measure::<StatusOnly>(&capture);
    // As with the runtime's kernels, there is an address and no code.
    let first = capture.code.remove(&1).unwrap().object.load_delta.unwrap() + 0x1600;
    assert_eq!(Status::of(&shortfalls(&capture)), Status::Truncated);

    capture.traces[0].runtime_entries.push(first);
    let (_, overview) = measure::<StatusOnly>(&capture);
    assert_eq!(
        overview.shortfalls,
        [Shortfall::RuntimeWaves { waves: whole.traces[0].wave_counts.waves }]
    );
    assert_eq!(overview.traces[0].shortfalls, [Shortfall::NoWaves]);
    assert_eq!(overview.traces[0].wave_counts, Default::default());
}

#[needs(corpus)]
#[test]
fn a_filter_that_matches_nothing_lists_what_there_is() {
    let capture = real("gfx950/gemm-three");
    let options = Options { dispatch: Some(9), ..Options::default() };
    let (_, overview) = measure_with::<StatusOnly>(&capture, options);
    assert_eq!(overview.status(), Status::Empty);
    assert!(overview.shortfalls[0].remedy().contains("dispatch 2 of E_8_8_16_4"));
}

#[needs(corpus)]
#[test]
fn random_damage_to_traces_and_code_keeps_the_sums_consistent() {
    let mut rng = fastrand::Rng::with_seed(1);
    for name in ["gfx950/mfma-gemm", "gfx1100/gemm-loop", "gfx1200/handwritten"] {
        let mut whole = real(name);
        whole.traces[0].engines.sort_by_key(|engine| std::cmp::Reverse(engine.data.len()));
        whole.traces[0].engines.truncate(1);
        for _ in 0..wavetap_testkit::count(40, 3000) {
            let mut damage = |bytes: &mut Vec<u8>| {
                for _ in 0..rng.usize(..12) {
                    let position = rng.usize(..bytes.len());
                    bytes[position] = rng.u8(..);
                }
            };
            let mut capture = with_engine(whole.clone(), &mut damage);
            for code in capture.code.values_mut() {
                let mut elf = code.contents.read().unwrap().to_vec();
                damage(&mut elf);
                code.contents = Bytes::from(elf).into();
            }
            let (((summaries, mut waves), _), overview) =
                measure::<((Summaries, Waves), (Barriers, Hidden))>(&capture);
            let summaries = summaries.finish(&overview);
            let hits: u64 = summaries.iter().map(|summary| summary.profile.total.hits).sum();
            assert_eq!(hits, waves.drain().flatten().map(|row| row.totals.hits).sum::<u64>());
            assert!(hits > 0 || overview.status() != Status::Complete);
            assert!(summaries.iter().all(|s| !s.sentences(&overview).is_empty()));
        }
    }
}

/// A measure with a bug that one engine's data runs into.
#[derive(Default)]
struct PanicsAtEngineZero;

impl Measure for PanicsAtEngineZero {
    type Probe<'a> = StatusOnly;

    fn probe<'a>(engine: &'a Engine<'a>) -> StatusOnly {
        assert_ne!(engine.index, 0, "the planted bug");
        StatusOnly
    }

    fn absorb(&mut self, _: StatusOnly) {}
}

#[needs(corpus)]
#[test]
fn a_panic_while_decoding_is_a_shortfall_and_the_other_engines_are_kept() {
    let capture = real("gfx950/mfma-gemm");
    let (_, overview) = measure::<PanicsAtEngineZero>(&capture);
    assert_eq!(overview.shortfalls, [RecordingError::Bug.into()]);
    assert_eq!(overview.traces[0].wave_counts.instructions, 1776);
}

#[needs(corpus)]
#[test]
fn no_whole_real_capture_is_taken_for_a_damaged_one() {
    for folder in crate::real_folders() {
        let found = shortfalls(&crate::open(&folder));
        assert!(!found.iter().any(Shortfall::is_loss), "{found:?}");
    }
}
