//! The markers of a graphics driver, and the waves of its draws.

use wavetap_decode::{Code, Line, MarkedDispatch, Pc, Sink, Timelines, decode};
use wavetap_decode_rig::Listing;

use crate::generated::GENERATIONS;
use crate::streams::{ENTRY, Stream, listing};

const DRAW: [u32; 3] = [0, 1, 1];
const DISPATCH_4_BY_2: [u32; 6] = [1 << 31 | 6 << 7, 1, 2, 4, 2, 1];
const BARRIER_AFTER_PIXELS: [u32; 2] = [4 | 1 << 29, 0];
/// A label of eight bytes, whose text would read as two draws.
const LABEL: [u32; 4] = [5 | 2 << 12, 8, 0, 0];

struct WithGraphics(Listing);

impl Code for WithGraphics {
    fn line(&self, pc: Pc) -> Option<Line> {
        self.0.line(pc)
    }

    fn has_graphics_shaders(&self) -> bool {
        true
    }
}

#[derive(Default)]
struct Marked(Vec<MarkedDispatch>);

impl Sink for Marked {
    type Wave = ();

    fn marked_dispatch(&mut self, dispatch: MarkedDispatch) {
        self.0.push(dispatch);
    }
}

fn mark<const N: usize>(stream: Stream, words: [u32; N]) -> Stream {
    words.into_iter().fold(stream, Stream::marker)
}

#[test]
fn a_wave_that_starts_during_a_draw_is_not_charged_to_the_compute_shader() {
    for generation in GENERATIONS {
        let stream = mark(Stream::new(generation).valu().endpgm(), DRAW).start(0).valu().endpgm();
        let stream = mark(mark(mark(stream, BARRIER_AFTER_PIXELS), LABEL), DISPATCH_4_BY_2);
        let bytes = stream.start(0).valu().endpgm().bytes();

        let code = WithGraphics(listing(&["v_nop", "s_endpgm"]));
        let mut sinks = (Timelines::default(), Marked::default());
        let outcome = decode(&bytes, &code, &code.0.loads, &mut sinks).unwrap();
        let compute = Pc { code_object: 1, address: ENTRY };
        let entries: Vec<_> = sinks.0.waves.iter().map(|wave| wave.wave.entry.unwrap()).collect();
        assert_eq!(
            (&entries[..], outcome.waves_during_draws),
            (&[compute, Pc::DURING_DRAW, compute][..], 1)
        );
        assert!(sinks.0.waves[1].instructions.iter().all(|ran| ran.site.is_none()));
        assert_eq!(sinks.1.0, [MarkedDispatch { workgroups: Some([4, 2, 1]) }]);

        // Without a graphics shader the event was one of the driver's own copies.
        let outcome = decode(&bytes, &code.0, &code.0.loads, &mut Marked::default()).unwrap();
        assert_eq!(outcome.waves_during_draws, 0);
    }
}
