//! The token format of gfx900, gfx90a, gfx942 and gfx950.

mod common;
mod counters;
mod stalls;
mod tokens;
mod wave;

use counters::Counters;
pub(crate) use tokens::Tokens;
use wave::{Gfx9, Mode};

use crate::bits::{field, flag, ones, padded};
use crate::engine::{COMPUTE_DISPATCH_INITIATOR, Engine, Token, TokenSource, pipe_index};
use crate::markers::{USERDATA_2, USERDATA_3};
use crate::track::Tracks;
use crate::{Realtime, ShaderData, Sink, WaveSlot};

const REALTIME_MARKER: u32 = 5;

/// A WAVE_START with a higher count saves or restores a wave.
const MAX_LAUNCH_COUNT: u64 = 64;

pub(crate) fn decode<S: Sink>(bytes: &[u8], tokens: &mut dyn TokenSource, engine: &mut Engine<S>) {
    let traced_cu = field(u64::from_le_bytes(padded(bytes, 0)), 20, 24) as u8;
    engine.outcome.traced_cu = traced_cu;
    let mut unit = Unit {
        engine,
        tracks: Tracks::new(),
        traced_cu,
        phase: 15,
        counters: Counters::default(),
        realtime: Vec::new(),
    };
    while let batch @ [_, ..] = tokens.next_batch() {
        batch.iter().for_each(|&token| unit.handle(token));
        unit.engine.sink.progress(tokens.position());
    }
    unit.engine.outcome.damage = tokens.damage();
    unit.tracks.close_all(unit.engine);
    unit.counters.finish(unit.engine);
}

struct Unit<'a, 'e, S: Sink> {
    engine: &'a mut Engine<'e, S>,
    tracks: Tracks<S, Gfx9>,
    traced_cu: u8,
    /// Which of the four cycles of a quad SIMD 0 issues in, as far as the tokens betray it.
    phase: u8,
    counters: Counters,
    /// The words of an unfinished reading of the reference clock.
    realtime: Vec<u32>,
}

impl<S: Sink> Unit<'_, '_, S> {
    #[inline(always)]
    fn handle(&mut self, token: Token) {
        match token.bits & 15 {
            tokens::ISSUE | tokens::INST if !S::INSTRUCTIONS => {
                self.engine.sink.skipped_instruction();
            }
            tokens::ISSUE => self.issue(token),
            tokens::INST => self.inst(token),
            _ => self.handle_rare(token),
        }
    }

    #[inline(always)]
    fn issue(&mut self, Token { bits, time }: Token) {
        let codes = field(bits, 8, 27);
        let first_slot = field(bits, 5, 6) as usize * 16;
        for bit in ones((codes | codes >> 1) & 0x5_5555) {
            let Some(track) = self.tracks.get(first_slot + bit / 2) else { continue };
            match codes >> bit & 3 {
                _ if track.own.mode != Mode::Normal => {}
                3 => track.immediate(time, self.engine),
                code => track.attempt(code == 2, time, self.engine),
            }
        }
    }

    #[inline(always)]
    fn inst(&mut self, Token { bits, time }: Token) {
        let slot = field(bits, 5, 10) as usize;
        match self.tracks.get(slot) {
            Some(track) => track.inst(field(bits, 11, 15) as usize, time, &mut self.phase),
            None => self.adopt(slot, time),
        }
    }

    /// Follows a wave that was already running when the trace began.
    #[cold]
    fn adopt(&mut self, slot: usize, time: i64) {
        let place = WaveSlot { cu: self.traced_cu, simd: slot as u8 / 16, slot: slot as u8 % 16 };
        self.tracks.open(slot, place, None, time, self.engine);
    }

    #[inline(never)]
    fn handle_rare(&mut self, token: Token) {
        let Token { bits, time } = token;
        // Register tokens number the micro engines the other way round than WAVE_START does.
        let pipe = pipe_index(!field(bits, 7, 8), field(bits, 5, 6));
        match bits & 15 {
            tokens::MISC => self.misc(field(bits, 13, 15)),
            tokens::REG => match field(bits, 16, 31) {
                USERDATA_2 => self.engine.write_marker(pipe, (bits >> 32) as u32),
                USERDATA_3 => {
                    self.realtime_word((bits >> 32) as u32, time);
                    self.engine.write_driver_marker(pipe, (bits >> 32) as u32);
                }
                _ => {}
            },
            tokens::REG_CS | tokens::REG_CS_PRIV => {
                let value = (bits >> 16) as u32;
                match field(bits, 9, 15) {
                    COMPUTE_DISPATCH_INITIATOR => self.engine.initiate(pipe, value, time),
                    register => self.engine.write_compute_register(pipe, register, value),
                }
            }
            tokens::WAVE_START => self.wave_start(token),
            tokens::WAVE_END => self.wave_end(token),
            tokens::INST_PC if S::INSTRUCTIONS => {
                if let Some(track) = self.tracks.get(field(bits, 5, 10) as usize) {
                    track.new_pc(self.engine.translate(field(bits, 16, 63) * 4));
                }
            }
            tokens::INST_PC => {
                let target = self.engine.translate(field(bits, 16, 63) * 4);
                self.engine.sink.skipped_jump(target);
            }
            tokens::SHADERDATA => self.engine.sink.shader_data(ShaderData {
                time: time as u64,
                place: place(bits),
                value: (bits >> 16) as u32,
                immediate: false,
                privileged: false,
            }),
            tokens::PERF => self.counters.sample(token, self.engine),
            _ => {}
        }
    }

    fn misc(&mut self, kind: u64) {
        match kind {
            tokens::MISC_PACKETS_LOST => self.tracks.lose_packets(self.engine),
            tokens::MISC_TRACE_STALL => self.engine.outcome.trace_stalls += 1,
            tokens::MISC_CONTEXT_SAVE => {
                self.tracks.running().for_each(|track| track.own.mode = Mode::SaveRequested);
            }
            _ => {}
        }
    }

    /// The slot of the wave that a token names, if it is on the traced unit.
    fn traced_slot(&self, bits: u64) -> Option<usize> {
        (!flag(bits, 5) && place(bits).cu == self.traced_cu).then(|| field(bits, 10, 15) as usize)
    }

    fn wave_start(&mut self, Token { bits, time }: Token) {
        let place = place(bits);
        let entry = self.engine.wave_entry(pipe_index(field(bits, 18, 19), field(bits, 16, 17)));
        if let Some(slot) = self.traced_slot(bits) {
            let launch = field(bits, 22, 28) <= MAX_LAUNCH_COUNT;
            match self.tracks.get(slot) {
                None if launch => _ = self.tracks.open(slot, place, entry, time, self.engine),
                Some(track) if !launch => match track.own.mode {
                    Mode::SaveRequested => track.saved(time, self.engine),
                    Mode::Saved => track.own.mode = Mode::AwaitingPc,
                    Mode::Normal | Mode::AwaitingPc => {}
                },
                _ => {}
            }
            if !launch {
                return;
            }
        }
        if self.engine.occupy(place, entry) {
            self.engine.report_start(place, entry, time);
        }
    }

    fn wave_end(&mut self, Token { bits, time }: Token) {
        if let Some(slot) = self.traced_slot(bits) {
            match self.tracks.get(slot) {
                Some(track) if track.own.mode == Mode::Normal => track.ended(time, self.engine),
                _ => return,
            }
            self.tracks.close(slot, Some(time), self.engine);
        }
        let place = place(bits);
        match self.engine.vacate(place) {
            Some(entry) => self.engine.report_end(place, entry, time),
            None if self.engine.outcome.packet_losses == 0 => self.engine.report_orphan(place, 0),
            None => {}
        }
    }

    /// The clock is read as low, high and low again, since it runs on between the reads.
    fn realtime_word(&mut self, word: u32, time: i64) {
        match self.realtime[..] {
            [] if word != REALTIME_MARKER || !self.engine.markers.is_enabled() => {}
            [_, first_low, high] => {
                let high = high.wrapping_add(u32::from(word < first_low));
                let ticks = u64::from(high) << 32 | u64::from(word);
                self.engine.sink.realtime(Realtime { time: time as u64, ticks });
                self.realtime.clear();
            }
            _ => self.realtime.push(word),
        }
    }
}

fn place(bits: u64) -> WaveSlot {
    let [cu, slot, simd] = [(6, 9), (10, 13), (14, 15)].map(|(low, high)| field(bits, low, high));
    WaveSlot { cu: cu as u8, simd: simd as u8, slot: slot as u8 }
}
