//! The drop-in library against AMD's, record by record. `WAVETAP_PEER` names AMD's library.
//!
//! Its licence keeps it out of CI, so these tests run only with `--include-ignored`.

use wavetap_decode::Generation;
use wavetap_decode_rig::generate::Recipe;
use wavetap_decode_rig::{Library, Listing};
use wavetap_testkit::needs;

use crate::corpus::Capture;
use crate::generated::GENERATIONS;
use crate::streams::{Stream, listing};

fn amds_decoder() -> Library {
    let path = std::env::var_os("WAVETAP_PEER").expect("WAVETAP_PEER names AMD's decoder");
    Library::open(path.as_ref()).unwrap()
}

#[needs(corpus)]
#[test]
#[ignore = "needs AMD's decoder"]
fn real_captures_give_amds_records() {
    let (amd, ours) = (amds_decoder(), Library::ours());
    let mut differences = Vec::new();
    for capture in Capture::all().iter().filter(|c| c.addresses_trusted()) {
        let mut listing = Listing::default();
        listing.loads = capture.loads();
        listing.insert_table(&capture.expected("isa.tsv")).unwrap();
        for buffer in capture.buffers() {
            let [ours, amd] = [&ours, &amd].map(|side| side.transcript(&buffer.bytes, &listing));
            let name = (capture.folder.display(), buffer.dispatch, buffer.engine);
            differences.extend(ours.difference(&amd).map(|what| format!("{name:?}: {what}")));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
#[ignore = "needs AMD's decoder"]
fn generated_traces_give_amds_records() {
    let (amd, ours) = (amds_decoder(), Library::ours());
    let mut differences = Vec::new();
    for generation in GENERATIONS {
        let compare = |seed: u64| {
            let (waves, passes) = (1 + seed as usize % 23, 1 + seed as usize % 7);
            let recipe =
                Recipe { generation, seed, waves, passes, rarities: !seed.is_multiple_of(4) };
            let trace = recipe.generate();
            let [ours, amd] =
                [&ours, &amd].map(|side| side.transcript(&trace.bytes, &trace.listing));
            assert_eq!(amd.waves().count(), waves);
            Some(format!("{recipe:?}: {}", ours.difference(&amd)?))
        };
        differences.extend((0..wavetap_testkit::count(200, 3000)).filter_map(compare).take(4));
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
#[ignore = "needs AMD's decoder"]
fn traps_replays_switches_and_unfinished_waves_give_amds_records() {
    let (amd, ours) = (amds_decoder(), Library::ours());
    let code = listing(&["s_load_dword s0, s[0:1], 0", "v_nop", "s_mov_b32 s0, 0", "s_endpgm"]);
    let mut differences = Vec::new();
    for generation in GENERATIONS {
        let begun = || Stream::new(generation).op(0, 1).valu();
        let mut streams = vec![
            ("replay", begun().op(19, 200).salu().endpgm()),
            ("trap", begun().op(29, 6).salu().op(7, 117).new_pc(2).salu().endpgm()),
            ("unfinished", begun().salu()),
            ("loss", begun().salu().endpgm().packets_lost()),
            ("two ends", begun().salu().endpgm().end()),
            ("skipped", Stream::new(generation).op(0, 1).immediate().salu().endpgm()),
        ];
        let saved = begun().context_save();
        let restored = match generation {
            Generation::Gfx9 => saved.start(65).end().start(66),
            _ => saved.start(66).start(68),
        };
        streams.push(("switch", restored.op(7, 117).new_pc(2).salu().endpgm()));
        for (name, stream) in streams {
            let bytes = stream.token(256, 0).bytes();
            let [ours, amd] = [&ours, &amd].map(|side| side.transcript(&bytes, &code));
            let difference = ours.difference(&amd);
            differences.extend(difference.map(|what| format!("{generation:?} {name}: {what}")));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}
