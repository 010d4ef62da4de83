//! Random kernels with calls, traps and skipped blocks, on every generation.

use std::sync::Arc;

use wavetap_capture::{
    Bytes, Capture, Code, CodeFormat, CodeObject, Engine, ListedLine, Listing, Trace,
};
use wavetap_decode::{Generation, Pc};
use wavetap_decode_rig::generate::{Generated, Recipe};

use crate::summarize;

fn capture(Generated { bytes, listing, ran }: Generated) -> Capture {
    let entry = ran.values().flatten().flatten().min().unwrap();
    let lines = (entry.address..).step_by(4).map_while(|address| {
        let (size, text) = listing.get(Pc { address, ..*entry })?;
        Some(ListedLine { vaddr: address, size, text: text.into(), source: String::new() })
    });
    let code = Code {
        object: CodeObject { id: entry.code_object, ..CodeObject::default() },
        format: CodeFormat::Listing(Arc::new(Listing {
            lines: lines.collect(),
            ..Listing::default()
        })),
        contents: Bytes::from(Vec::new()).into(),
        unloaded: false,
    };
    let engines = vec![Engine { index: 0, data: Bytes::from(bytes).into() }];
    let traces = vec![Trace { engines, ..Trace::default() }];
    Capture {
        code: [(entry.code_object, code)].into(),
        traces: traces.into(),
        ..Capture::default()
    }
}

#[test]
fn every_pass_of_every_wave_is_counted() {
    for generation in [Generation::Gfx9, Generation::Gfx10, Generation::Gfx11, Generation::Gfx12] {
        for seed in 0..wavetap_testkit::count(8, 300) {
            let (waves, passes) = (9, 1 + seed as usize % 5);
            let recipe = Recipe { generation, seed, waves, passes, rarities: seed % 2 == 0 };
            let (summaries, _) = summarize(&capture(recipe.generate()));
            let [found] = &summaries[0].outline.loops[..] else { panic!("{recipe:?}") };
            assert_eq!(found.iterations, (waves * passes) as u64, "{recipe:?}");
        }
    }
}
