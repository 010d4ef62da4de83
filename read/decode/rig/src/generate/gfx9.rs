//! Runs a kernel on a made-up gfx9 compute unit and writes its tokens.

use std::collections::VecDeque;

use fastrand::Rng;
use wavetap_decode::{Pc, WaveSlot};

use super::kernel::{Cursor, ENTRY, Kernel, Op, Step};
use super::{LOAD, Ran, Recipe, marker_words};

const TRACED_CU: u8 = 1;
const STALLED: u64 = 1;
const ISSUED: u64 = 2;
const IMMEDIATE: u64 = 3;

struct Wave {
    cursor: Cursor,
    ran: Vec<Pc>,
    /// The instruction that is held up, or the barrier being waited at.
    current: Option<Step>,
    at_barrier: bool,
    /// Quad-cycles before it tries to issue.
    asleep: u32,
    /// The INST tokens still to be sent: their ops and jump targets.
    owed: VecDeque<(u64, Option<u64>)>,
    /// It issues nothing until `owed` is empty.
    blocked: bool,
    ended: bool,
}

struct Writer<'a> {
    recipe: &'a Recipe,
    kernel: &'a Kernel,
    rng: Rng,
    bytes: Vec<u8>,
    /// Quad-cycles that no token has accounted for yet.
    owed_time: u64,
    quads: u64,
}

pub fn trace(recipe: &Recipe, kernel: &Kernel, rng: Rng, ran: &mut Ran) -> Vec<u8> {
    let header = 0xf_8011 | u64::from(TRACED_CU) << 20;
    let bytes = header.to_le_bytes().to_vec();
    let mut writer = Writer { recipe, kernel, rng, bytes, owed_time: 100, quads: 100 };
    marker_words().into_iter().for_each(|word| writer.userdata(0xC342, word));
    let entry = (LOAD.base + ENTRY) >> 8;
    writer.token(6, 15 | 1 << 7 | 0xC << 9 | (entry & 0xffff_ffff) << 16);
    writer.token(6, 5 | 1 << 7 | 0xD << 9 | entry >> 32 << 16);

    let slots = if recipe.rarities { writer.rng.usize(1..=10) } else { 2 };
    let mut simds: [Vec<Option<Wave>>; 4] = [(); 4].map(|()| (0..slots).map(|_| None).collect());
    let mut unstarted = recipe.waves;
    while unstarted > 0 || simds.iter().flatten().any(Option::is_some) {
        writer.owed_time += 1;
        writer.quads += 1;
        for (simd, waves) in (0..).zip(&mut simds) {
            writer.run_simd(simd, waves, &mut unstarted, ran);
        }
        if recipe.rarities {
            writer.rarity();
        }
    }
    let mut bytes = writer.bytes;
    bytes.resize((bytes.len() - 8).next_multiple_of(32) + 8, 0);
    bytes
}

fn place_bits(WaveSlot { cu, simd, slot }: WaveSlot) -> u64 {
    u64::from(cu) << 6 | u64::from(slot) << 10 | u64::from(simd) << 14
}

impl Writer<'_> {
    fn raw(&mut self, size: usize, bits: u64) {
        self.bytes.extend(&bits.to_le_bytes()[..size]);
    }

    fn pass_time(&mut self, but: u64) {
        while self.owed_time > but {
            let quads = self.owed_time.min(255);
            self.owed_time -= quads;
            self.raw(2, quads << 4);
        }
    }

    fn token(&mut self, size: usize, bits: u64) {
        // Real traces are about half filler.
        if self.rng.u8(..3) == 0 {
            self.raw(2, 0);
        }
        self.pass_time(1);
        let delta = std::mem::take(&mut self.owed_time);
        self.raw(size, bits | delta << 4);
    }

    fn userdata(&mut self, register: u64, word: u32) {
        self.token(8, 2 | 1 << 7 | 3 << 10 | 1 << 15 | register << 16 | u64::from(word) << 32);
    }

    fn run_simd(&mut self, simd: u8, waves: &mut [Option<Wave>], left: &mut usize, ran: &mut Ran) {
        let mut codes = 0;
        for (slot, wave) in (0..).zip(waves.iter_mut()) {
            codes |= wave.as_mut().map_or(0, |wave| self.issue(wave)) << (2 * slot);
        }
        if codes != 0 {
            self.token(4, 13 | u64::from(simd) << 5 | codes << 8);
        }
        for (slot, held) in (0..).zip(waves) {
            let place = WaveSlot { cu: TRACED_CU, simd, slot };
            if let Some(wave) = held.take_if(|wave| wave.ended && wave.owed.is_empty()) {
                self.token(2, 6 | place_bits(place));
                ran.entry(place).or_default().push(wave.ran);
            } else if let Some(wave) = held {
                self.report(wave, u64::from(slot) << 5 | u64::from(simd) << 9);
            } else if *left > 0 && self.rng.u8(..8) == 0 {
                *left -= 1;
                self.token(4, 3 | place_bits(place));
                *held = Some(Wave {
                    cursor: self.kernel.start(self.recipe.passes),
                    ran: Vec::new(),
                    current: None,
                    at_barrier: false,
                    asleep: self.rng.u32(..20),
                    owed: VecDeque::new(),
                    blocked: false,
                    ended: false,
                });
            }
        }
    }

    /// The wave's code in this quad-cycle's ISSUE token.
    fn issue(&mut self, wave: &mut Wave) -> u64 {
        wave.blocked &= !wave.owed.is_empty();
        wave.asleep = wave.asleep.saturating_sub(1);
        if wave.ended || wave.blocked || wave.asleep > 0 {
            return 0;
        }
        if std::mem::take(&mut wave.at_barrier) {
            return IMMEDIATE;
        }
        let held_up = wave.current.take();
        let step = held_up.unwrap_or_else(|| self.kernel.step(&mut wave.cursor, &mut self.rng));
        if held_up.is_none() && self.rng.u8(..6) == 0 {
            wave.current = Some(step);
            wave.asleep = self.rng.u32(1..if step.op == Op::Wait { 60 } else { 6 });
            return if step.op == Op::Wait { 0 } else { STALLED };
        }
        wave.ran.push(step.pc);
        let ops: &[u64] = match step.op {
            Op::Wait => return IMMEDIATE,
            Op::Valu => &[5, 5, 18, 28],
            Op::ScaledMatrix => &[28],
            Op::Salu => &[1, 17],
            Op::Smem => &[0],
            Op::Buffer => &[2, 3],
            Op::Global | Op::Flat => &[4, 14],
            Op::Lds => &[6],
            Op::Skip(_) | Op::Loop if step.target.is_some() => &[12],
            Op::Skip(_) | Op::Loop => &[13],
            Op::Call | Op::Return => &[7],
            Op::Barrier | Op::End => &[15],
            Op::Signal | Op::BarrierWait | Op::Silent => unreachable!("gfx9 has no {:?}", step.op),
        };
        let op = ops[self.rng.usize(..ops.len())];
        wave.owed.push_back((op, step.target.filter(|_| op == 7)));
        wave.blocked = matches!(op, 7 | 15);
        wave.at_barrier = step.op == Op::Barrier;
        wave.ended = step.op == Op::End;
        wave.asleep = self.rng.u32(1..if wave.at_barrier { 30 } else { 5 });
        ISSUED
    }

    fn report(&mut self, wave: &mut Wave, slot_bits: u64) {
        let prompt = self.rng.u8(..4) != 0;
        if let Some((op, target)) = wave.owed.pop_front_if(|_| prompt) {
            self.token(2, 10 | slot_bits | op << 11);
            if let Some(target) = target {
                self.token(8, 11 | slot_bits | (target / 4) << 16);
            }
        }
    }

    fn rarity(&mut self) {
        let other =
            WaveSlot { cu: self.rng.u8(2..5), simd: self.rng.u8(..4), slot: self.rng.u8(..2) };
        let random = self.rng.u64(..);
        match self.rng.u8(..100) {
            0 | 1 => self.token(4, 3 | place_bits(other)),
            2 | 3 => self.token(2, 6 | place_bits(other)),
            4 => self.token(6, 12 | place_bits(other) | random << 16),
            5 | 6 => self.token(8, 14 | (random & 3) << 6 | (random & 4) << 8 | random << 12),
            7 => self.token(2, 4 | place_bits(other)),
            8 => self.token(2, 7 + random % 3),
            9 => {
                let words = [5, random as u32, 17, (random >> 32) as u32];
                words.into_iter().for_each(|word| self.userdata(0xC343, word));
            }
            10 => {
                // The first reset sets the clock back by a quad-cycle, which the pause makes up for.
                self.owed_time += 1;
                self.quads += 1;
                self.pass_time(0);
                self.raw(2, 1 << 13);
                self.raw(2, 0);
                self.raw(8, 1 | (0x1234_5600 + 4 * self.quads) << 16);
            }
            11 => {
                self.owed_time += random % 2000;
                self.quads += random % 2000;
            }
            _ => {}
        }
    }
}
