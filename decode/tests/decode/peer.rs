//! The drop-in library against AMD's, record by record. `WAVETAP_PEER` names AMD's library.
//!
//! Its licence keeps it out of CI, so these tests run only with `--include-ignored`.

use wavetap_decode::{Generation, Pc};
use wavetap_decode_rig::generate::Recipe;
use wavetap_decode_rig::{Library, Listing};

use crate::corpus::Capture;

fn amds_decoder() -> Library {
    let path = std::env::var_os("WAVETAP_PEER").expect("WAVETAP_PEER names AMD's decoder");
    Library::open(path.as_ref()).unwrap()
}

#[test]
#[ignore = "needs AMD's decoder"]
fn real_captures_give_amds_records() {
    let (amd, ours) = (amds_decoder(), Library::ours());
    let mut differences = Vec::new();
    for capture in Capture::all().unwrap_or_default().iter().filter(|c| c.addresses_trusted()) {
        let mut listing = Listing::default();
        listing.loads = capture.loads();
        for (code_object, address, size, text) in capture.listing() {
            listing.insert(Pc { code_object, address }, size, text);
        }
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
    for generation in [Generation::Gfx9, Generation::Gfx10, Generation::Gfx11, Generation::Gfx12] {
        let compare = |seed: u64| {
            let (waves, passes) = (1 + seed as usize % 23, 1 + seed as usize % 7);
            let recipe = Recipe { generation, seed, waves, passes, rarities: seed % 4 != 0 };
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
