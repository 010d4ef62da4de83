//! The token format of gfx10, gfx11 and gfx12.

mod common;
mod layout;
mod ops;
mod tokens;
mod wave;

use std::hint::select_unpredictable;

use layout::{Format, Kind, Layouts};
use ops::{Effect, Op, Ops};
use rustc_hash::FxHashMap;
use tokens::Timestamp;
pub(crate) use tokens::Tokens;
use wave::Rdna;

use crate::bits::{field, flag, ones};
use crate::engine::{Engine, Token, TokenSource, pipe_index};
use crate::markers::{USERDATA_2, USERDATA_3};
use crate::stitch::Target;
use crate::track::{Track, Tracks};
use crate::{Generation, OtherSimdOp, Pc, Realtime, ShaderData, Sink, WaveSlot};

pub(crate) fn decode<S: Sink>(tokens: &mut dyn TokenSource, engine: &mut Engine<S>) {
    let generation = engine.outcome.generation;
    let mut unit = Unit {
        engine,
        generation,
        layouts: &Format::of(generation).layouts,
        inst_shift: if generation == Generation::Gfx12 { 6 } else { 7 },
        tracks: Tracks::new(),
        traced: WaveSlot::default(),
        ops: Ops::new(generation, 1, 1),
        saved: FxHashMap::default(),
        realtime: None,
    };
    while let batch @ [_, ..] = tokens.next_batch() {
        batch.iter().for_each(|&token| unit.handle(token));
        unit.engine.sink.progress(tokens.position());
    }
    unit.engine.outcome.damage = tokens.damage();
    unit.realtime.into_iter().for_each(|pair| unit.engine.sink.realtime(pair));
    unit.tracks.close_all(unit.engine);
}

struct Unit<'a, 'e, S: Sink> {
    engine: &'a mut Engine<'e, S>,
    generation: Generation,
    layouts: &'static Layouts,
    /// Where the fields of an INST token begin.
    inst_shift: u64,
    tracks: Tracks<S, Rdna>,
    /// The SIMD that gives instruction tokens.
    traced: WaveSlot,
    ops: Ops,
    /// The entries of the waves that are switched out.
    saved: FxHashMap<WaveSlot, Option<Pc>>,
    /// The latest reading of the reference clock, which the next one may still correct.
    realtime: Option<Realtime>,
}

/// The wave in `slot`, unless it is suspended.
#[inline(always)]
fn active<S: Sink>(tracks: &mut Tracks<S, Rdna>, slot: u64) -> Option<&mut Track<S, Rdna>> {
    tracks.get(slot as usize).filter(|track| !track.own.suspended)
}

impl<S: Sink> Unit<'_, '_, S> {
    #[inline(always)]
    fn handle(&mut self, token: Token) {
        let Token { bits, time } = token;
        // Most tokens are VALU or INST, which the lowest bits tell sooner than the table does.
        if bits & 6 == 2 && S::INSTRUCTIONS {
            return self.issue(token);
        }
        match self.layouts[bits as u8 as usize].kind {
            Kind::Inst if !S::INSTRUCTIONS => self.issue(token),
            Kind::Valu | Kind::ImmedOne | Kind::ImmedMask if !S::INSTRUCTIONS => {
                self.engine.sink.skipped_instruction();
            }
            Kind::ImmedOne => self.immediate(field(bits, 7, 11), time),
            Kind::ImmedMask => {
                ones(field(bits, 8, 23)).for_each(|slot| self.immediate(slot as u64, time));
            }
            Kind::Ready => {
                for slot in ones(field(bits, 8, 23)) {
                    if let Some(track) = self.tracks.get(slot) {
                        track.ready(time);
                    }
                }
            }
            kind => self.handle_rare(kind, token),
        }
    }

    #[inline(always)]
    fn immediate(&mut self, slot: u64, time: i64) {
        if let Some(track) = active(&mut self.tracks, slot) {
            track.immediate(time, self.engine);
        }
    }

    /// Handles a VALU token as an INST token whose op is plain vector arithmetic.
    #[inline(always)]
    fn issue(&mut self, Token { bits, time }: Token) {
        let as_inst = field(bits, 0, 19) >> self.inst_shift;
        let as_valu = field(bits, 6, 11) | ops::PLAIN_VALU << 6;
        let fields = select_unpredictable(flag(bits, 0), as_valu, as_inst);
        let (wave64, slot) = (fields & 1, field(fields, 1, 5));
        let op = &self.ops.0[field(fields, 6, 13) as usize];
        let cycles = i64::from(op.cycles) << wave64;
        if op.effect == Effect::OtherSimd {
            let (time, cycles, wgp) = (time as u64, op.cycles as u16, self.traced.cu & 0x7f);
            self.engine.sink.other_simd(OtherSimdOp { time, cycles, wgp, category: op.category });
        } else if !S::INSTRUCTIONS {
            self.engine.sink.skipped_instruction();
        } else if op.effect != Effect::Plain {
            self.unusual_inst(*op, slot, cycles, time);
        } else if let Some(track) = active(&mut self.tracks, slot) {
            track.issued(op.category, cycles, time, self.engine);
        }
    }

    #[inline(never)]
    fn unusual_inst(&mut self, op: Op, slot: u64, cycles: i64, time: i64) {
        match (op.effect, self.tracks.get(slot as usize)) {
            (Effect::Barrier, _) => self.immediate(slot, time),
            (Effect::Jump, Some(track)) if !track.own.suspended => {
                track.issued(op.category, cycles, time, self.engine);
                track.anchor_next(Target::Awaited);
            }
            (Effect::TrapEntry, Some(track)) => track.own.suspended = true,
            (Effect::TrapReturn, Some(track)) => {
                track.own.suspended = false;
                track.anchor_next(Target::Awaited);
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn handle_rare(&mut self, kind: Kind, token: Token) {
        let bits = token.bits;
        match kind {
            Kind::Header => self.header(bits),
            Kind::Timestamp => self.timestamp(token),
            Kind::WaveStart => self.wave_start(token),
            Kind::WaveEnd => self.wave_end(token),
            Kind::Reg => self.register(bits),
            Kind::RegInit => self.initiator(token),
            Kind::Misc => self.misc(bits),
            Kind::ShaderData => self.shader_data(token, false),
            Kind::ShaderDataImm => self.shader_data(token, true),
            Kind::NewPc if S::INSTRUCTIONS => {
                if let Some(track) = active(&mut self.tracks, field(bits, 11, 15)) {
                    track.new_pc(self.engine.translate(field(bits, 16, 61) * 4));
                }
            }
            Kind::NewPc => {
                let target = self.engine.translate(field(bits, 16, 61) * 4);
                self.engine.sink.skipped_jump(target);
            }
            _ => {}
        }
    }

    fn header(&mut self, bits: u64) {
        let cu = field(bits, 15, 17) | field(bits, 19, 19) << 7;
        self.traced = WaveSlot { cu: cu as u8, simd: field(bits, 13, 14) as u8, slot: 0 };
        self.engine.outcome.traced_cu = self.traced.cu;
        let rate = field(bits, 28, if self.generation == Generation::Gfx10 { 31 } else { 30 });
        self.ops = Ops::new(self.generation, (1 << rate) / 2, 1 << field(bits, 33, 35));
        self.engine.graph.silent_barriers = self.generation == Generation::Gfx12 && flag(bits, 59);
    }

    fn timestamp(&mut self, Token { bits, time }: Token) {
        let pair = match Timestamp::read(self.generation, bits) {
            Timestamp::Delta { packets_lost: true, .. } => {
                return self.tracks.lose_packets(self.engine);
            }
            Timestamp::Realtime(ticks) => Realtime { time: time as u64, ticks },
            _ => return,
        };
        match self.realtime.replace(pair) {
            Some(last)
                if self.generation == Generation::Gfx12
                    && (pair.time <= last.time || pair.ticks <= last.ticks) =>
            {
                let (time, ticks) =
                    (last.time.midpoint(pair.time), last.ticks.midpoint(pair.ticks));
                self.realtime = Some(Realtime { time, ticks });
            }
            Some(last) => self.engine.sink.realtime(last),
            None => {}
        }
    }

    fn register(&mut self, bits: u64) {
        let pipe = pipe_index(field(bits, 9, 10), field(bits, 7, 8));
        let (register, value) = (field(bits, 16, 31), (bits >> 32) as u32);
        let compute = flag(bits, 15);
        let may_be_marker = !compute || self.generation == Generation::Gfx10;
        if register == USERDATA_2 && may_be_marker {
            self.engine.write_marker(pipe, value);
        } else if register == USERDATA_3 && may_be_marker {
            self.engine.write_driver_marker(pipe, value);
        } else if compute {
            self.engine.write_compute_register(pipe, register, value);
        }
    }

    /// A write to one of the registers that start work: a draw, an event or a dispatch.
    fn initiator(&mut self, Token { bits, time }: Token) {
        const DISPATCH: u64 = 2;
        if field(bits, 18, 19) == DISPATCH {
            let pipe = pipe_index(field(bits, 16, 17), field(bits, 14, 15));
            self.engine.initiate(pipe, field(bits, 20, 43) as u32, time);
        }
    }

    fn misc(&mut self, bits: u64) {
        if flag(bits, 16) && self.generation == Generation::Gfx10 {
            self.tracks.lose_packets(self.engine);
        }
        if flag(bits, 19) {
            self.tracks.running().for_each(|track| track.own.suspended = true);
        }
        self.engine.outcome.trace_stalls += field(bits, 20, 20);
    }

    /// The place whose shader array is bit `first` and whose slot begins at bit `slot`.
    fn place(&self, bits: u64, first: u32, slot: u32) -> WaveSlot {
        let wgp_mask = if self.generation == Generation::Gfx12 { 15 } else { 7 };
        let cu = bits >> (first + 3) & wgp_mask | field(bits, first, first) << 7;
        let (simd, slot) = (field(bits, first + 1, first + 2), field(bits, slot, slot + 4));
        WaveSlot { cu: cu as u8, simd: simd as u8, slot: slot as u8 }
    }

    fn traced_slot(&self, place: WaveSlot) -> Option<usize> {
        (WaveSlot { slot: 0, ..place } == self.traced).then_some(place.slot.into())
    }

    fn wave_start(&mut self, Token { bits, time }: Token) {
        let (slot, pipe) = if self.generation == Generation::Gfx12 { (15, 20) } else { (13, 21) };
        let place = self.place(bits, 7, slot);
        let slot = self.traced_slot(place);
        match field(bits, 25, 31) {
            66 | 67 | 70 | 71 => {
                let entry = self.engine.vacate(place).flatten();
                self.saved.insert(place, entry);
                self.engine.report_end(place, entry, time);
                self.switch_context(slot);
            }
            68 | 69 | 72..=75 => {
                let entry = self.saved.remove(&place).flatten();
                self.engine.occupy(place, entry);
                self.engine.report_start(place, entry, time);
                if let Some(slot) = slot.filter(|&slot| self.tracks.get(slot).is_none()) {
                    self.tracks.open(slot, place, None, time, self.engine);
                }
                self.switch_context(slot);
            }
            _ => {
                let entry = self.engine.wave_entry(pipe_index(bits >> (pipe + 2), bits >> pipe));
                self.engine.occupy(place, entry);
                self.engine.report_start(place, entry, time);
                if let Some(slot) = slot {
                    self.tracks.close(slot, None, self.engine);
                    self.tracks.open(slot, place, entry, time, self.engine);
                }
            }
        }
    }

    fn switch_context(&mut self, slot: Option<usize>) {
        if let Some(track) = slot.and_then(|slot| self.tracks.get(slot)) {
            track.own.suspended = true;
            track.wave.contexts = track.wave.contexts.saturating_add(1);
        }
    }

    fn wave_end(&mut self, Token { bits, time }: Token) {
        let place = self.place(bits, 8, 15);
        if let Some(slot) = self.traced_slot(place) {
            let Some(track) = self.tracks.get(slot) else { return };
            track.ended(time, self.engine);
            self.tracks.close(slot, Some(time), self.engine);
        }
        match self.engine.vacate(place) {
            Some(entry) => self.engine.report_end(place, entry, time),
            None => self.engine.report_orphan(place, time),
        }
    }

    fn shader_data(&mut self, Token { bits, time }: Token, immediate: bool) {
        let gfx12 = self.generation == Generation::Gfx12;
        if self.generation == Generation::Gfx11 && flag(bits, 14) {
            return;
        }
        let bits = if gfx12 { bits >> 2 } else { bits };
        let width = if immediate { 8 } else { 32 };
        self.engine.sink.shader_data(ShaderData {
            time: time as u64,
            place: self.place(bits, 8, 15),
            value: field(bits, 20, 19 + width) as u32,
            immediate,
            privileged: gfx12 && field(bits, 20 + width, 21 + width) != 0,
        });
    }
}
