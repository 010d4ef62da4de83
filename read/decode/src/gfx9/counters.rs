//! SQ counter samples inside a gfx9 trace.

use crate::bits::{field, flag};
use crate::engine::{Engine, Token};
use crate::{CounterSample, Sink};

/// The hardware leaves out samples that are all zero. This puts one back after each run of
/// samples, so that a plot returns to zero.
#[derive(Default)]
pub struct Counters {
    /// The time of the latest sample, by compute unit and bank.
    latest: [[Option<i64>; 4]; 16],
}

impl Counters {
    pub fn sample<S: Sink>(&mut self, token: Token, engine: &mut Engine<S>) {
        let Token { bits, time } = token;
        if flag(bits, 5) {
            return;
        }
        let (cu, bank) = (field(bits, 6, 9) as u8, field(bits, 10, 11) as u8);
        let time = time - 4 * i64::from(cu);
        let latest = self.latest[usize::from(cu)][usize::from(bank)].replace(time);
        if let (Some(latest), Some(interval)) = (latest, engine.markers.counter_interval)
            && time > latest + interval
        {
            engine.sink.counters(CounterSample { time, cu, bank, values: [0; 4] });
        }
        let values = [12, 25, 38, 51].map(|low| field(bits, low, low + 12) as u16);
        engine.sink.counters(CounterSample { time, cu, bank, values });
    }

    pub fn finish<S: Sink>(&self, engine: &mut Engine<S>) {
        let Some(interval) = engine.markers.counter_interval else { return };
        for (cu, banks) in (0..).zip(&self.latest) {
            for (bank, latest) in (0..).zip(banks) {
                if let Some(time) = latest.map(|latest| latest + interval) {
                    engine.sink.counters(CounterSample { time, cu, bank, values: [0; 4] });
                }
            }
        }
    }
}
