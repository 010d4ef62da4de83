//! Everything in a buffer that is not a wave's instruction.

use crate::{CounterSample, Launch, Occupancy, OtherSimdOp, Outcome, Realtime, ShaderData, Sink};

/// Keeps the events of one buffer, each kind in the order of the stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Events {
    pub launches: Vec<Launch>,
    /// Inferred starts come first.
    pub occupancy: Vec<Occupancy>,
    pub realtime: Vec<Realtime>,
    pub counters: Vec<CounterSample>,
    pub shader_data: Vec<ShaderData>,
    pub other_simd: Vec<OtherSimdOp>,
    inferred_starts: Vec<Occupancy>,
}

impl Sink for Events {
    type Wave = ();
    const INSTRUCTIONS: bool = false;

    fn launch(&mut self, launch: Launch) {
        self.launches.push(launch);
    }

    fn occupancy(&mut self, event: Occupancy) {
        if event.inferred { &mut self.inferred_starts } else { &mut self.occupancy }.push(event);
    }

    fn realtime(&mut self, pair: Realtime) {
        self.realtime.push(pair);
    }

    fn counters(&mut self, sample: CounterSample) {
        self.counters.push(sample);
    }

    fn shader_data(&mut self, data: ShaderData) {
        self.shader_data.push(data);
    }

    fn other_simd(&mut self, op: OtherSimdOp) {
        self.other_simd.push(op);
    }

    fn finish(&mut self, outcome: &Outcome) {
        self.occupancy.splice(..0, self.inferred_starts.drain(..).rev());
        // A wave can start before the markers of code that was loaded long ago.
        let of_waves = self.occupancy.iter_mut().map(|event| &mut event.entry);
        let of_launches = self.launches.iter_mut().map(|launch| &mut launch.entry);
        for entry in of_waves.chain(of_launches).flatten() {
            if entry.code_object == 0 {
                *entry = outcome.preloaded.translate(entry.address).unwrap_or(*entry);
            }
        }
    }
}
