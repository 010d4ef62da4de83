//! Runs a kernel on a made-up SIMD of gfx10, gfx11 or gfx12 and writes its tokens.

use fastrand::Rng;
use wavetap_decode::{Generation, Pc, WaveSlot};

use super::kernel::{Cursor, ENTRY, Kernel, Op, Step};
use super::{LOAD, Ran, Recipe, marker_words};

const TRACED: WaveSlot = WaveSlot { cu: 1, simd: 2, slot: 0 };

struct Wave {
    cursor: Cursor,
    ran: Vec<Pc>,
    /// The instruction that is held up.
    current: Option<Step>,
    /// Cycles before it tries to issue.
    asleep: u32,
    wave64: bool,
}

struct Writer<'a> {
    recipe: &'a Recipe,
    kernel: &'a Kernel,
    generation: Generation,
    rng: Rng,
    bytes: Vec<u8>,
    half_full: bool,
    /// Cycles that no token has accounted for yet.
    owed_time: u64,
    cycles: u64,
    /// The slots, as bits, that became ready and that completed an immediate in this cycle.
    ready: u64,
    immediates: u64,
}

pub fn trace(recipe: &Recipe, kernel: &Kernel, rng: Rng, ran: &mut Ran) -> Vec<u8> {
    let mut writer = Writer {
        recipe,
        kernel,
        generation: recipe.generation,
        rng,
        bytes: Vec::new(),
        half_full: false,
        owed_time: 100,
        cycles: 100,
        ready: 0,
        immediates: 0,
    };
    writer.preamble();
    let slots = if recipe.rarities { writer.rng.usize(1..=16) } else { 4 };
    let mut waves: Vec<Option<Wave>> = (0..slots).map(|_| None).collect();
    let mut unstarted = recipe.waves;
    while unstarted > 0 || waves.iter().any(Option::is_some) {
        writer.pause(1);
        for (slot, held) in (0..).zip(&mut waves) {
            let place = WaveSlot { slot, ..TRACED };
            if let Some(wave) = held.take_if(|wave| writer.run(wave, slot.into())) {
                writer.wave_end(place);
                ran.entry(place).or_default().push(wave.ran);
            } else if held.is_none() && unstarted > 0 && writer.rng.u8(..8) == 0 {
                unstarted -= 1;
                writer.wave_start(place);
                let (cursor, wave64) = (kernel.start(recipe.passes), writer.rng.bool());
                *held = Some(Wave { cursor, ran: Vec::new(), current: None, asleep: 9, wave64 });
            }
        }
        writer.end_cycle();
    }
    let mut bytes = writer.bytes;
    bytes.resize((bytes.len() + 32).next_multiple_of(32), 0);
    bytes
}

impl Writer<'_> {
    fn is_gfx12(&self) -> bool {
        self.generation == Generation::Gfx12
    }

    fn pause(&mut self, cycles: u64) {
        self.owed_time += cycles;
        self.cycles += cycles;
    }

    fn raw(&mut self, size: u32, bits: u64) {
        for nibble in 0..size / 4 {
            let nibble = bits.checked_shr(4 * nibble).unwrap_or(0) as u8 & 15;
            match self.bytes.last_mut().filter(|_| self.half_full) {
                Some(last) => *last |= nibble << 4,
                None => self.bytes.push(nibble),
            }
            self.half_full ^= true;
        }
    }

    fn timestamp(&mut self, value: u64, realtime: bool) {
        let realtime = u64::from(realtime);
        match self.generation {
            Generation::Gfx12 => self.raw(64, 1 | realtime << 7 | value << 12),
            Generation::Gfx11 => self.raw(48, 1 | realtime << 9 | value << 12),
            _ => self.raw(64, 1 | (1 + realtime) << 14 | value << 16),
        }
    }

    /// A token whose delta lies at bit `shift` and has room for at least 3.
    fn token(&mut self, size: u32, shift: u32, bits: u64) {
        let mut delta = 0;
        match std::mem::take(&mut self.owed_time) {
            cycles @ ..4 => delta = cycles,
            cycles @ 4..20 => self.raw(8, 8 | (cycles - 4) << 4),
            cycles => self.timestamp(cycles, false),
        }
        self.raw(size, bits | delta << shift);
    }

    fn preamble(&mut self) {
        let version = self.generation as u64 - 8;
        let traced = u64::from(TRACED.simd) << 13 | u64::from(TRACED.cu) << 15;
        let rates = self.rng.u64(1..7) << 28 | self.rng.u64(..3) << 33;
        self.raw(64, 0x11 | version << 7 | traced | rates | u64::from(self.is_gfx12()) << 59);
        for word in marker_words() {
            self.token(64, 4, 9 | 1 << 9 | 0xC342 << 16 | u64::from(word) << 32);
        }
        let entry = (LOAD.base + ENTRY) >> 8;
        self.token(64, 4, 9 | 1 << 9 | 1 << 15 | 0xC << 16 | entry << 32);
        self.token(64, 4, 9 | 1 << 9 | 1 << 15 | 0xD << 16 | entry >> 32 << 32);
    }

    fn wave_start(&mut self, place: WaveSlot) {
        let (slot, me) = if self.is_gfx12() { (15, 22) } else { (13, 23) };
        let place = unit_bits(place) << 7 | u64::from(place.slot) << slot;
        self.token(32, 5, 0xc | place | 1 << me | 127 << 25);
    }

    fn wave_end(&mut self, place: WaveSlot) {
        self.token(20, 5, 0x15 | unit_bits(place) << 8 | u64::from(place.slot) << 15);
    }

    fn inst(&mut self, op: u64, slot: u64, wave64: bool) {
        let fields = u64::from(wave64) | slot << 1 | op << 6;
        let shift = if self.is_gfx12() { 3 } else { 4 };
        self.token(20, shift, 2 | fields << (shift + 3));
    }

    fn new_pc(&mut self, slot: u64, address: u64) {
        self.token(
            if self.is_gfx12() { 72 } else { 64 },
            8,
            0x21 | slot << 11 | (address / 4) << 16,
        );
    }

    /// Gives the wave one cycle, and returns whether it has ended.
    fn run(&mut self, wave: &mut Wave, slot: u64) -> bool {
        wave.asleep = wave.asleep.saturating_sub(1);
        if wave.asleep > 0 {
            return false;
        }
        let held_up = wave.current.take();
        let step = held_up.unwrap_or_else(|| self.kernel.step(&mut wave.cursor, &mut self.rng));
        if held_up.is_none() && (step.op == Op::End || self.rng.u8(..6) == 0) {
            wave.current = Some(step);
            wave.asleep = match step.op {
                // `s_endpgm` shows only as the time after all else is done.
                Op::End => 20_000 * u32::from(self.recipe.rarities) + 200,
                Op::Wait | Op::Barrier | Op::BarrierWait => self.rng.u32(1..100),
                _ => {
                    self.ready |= 1 << slot;
                    self.rng.u32(1..6)
                }
            };
            return false;
        }
        if self.recipe.rarities && step.op == Op::Salu && self.rng.u8(..50) == 0 {
            self.trap(slot, step);
        }
        wave.ran.push(step.pc);
        wave.asleep = self.rng.u32(1..8);
        match step.op {
            Op::End => return true,
            Op::Wait => self.immediates |= 1 << slot,
            Op::BarrierWait => {}
            Op::Valu if !self.recipe.rarities || self.rng.bool() => {
                self.token(12, 3, 3 | u64::from(wave.wave64) << 6 | slot << 7);
            }
            _ => {
                let ops = self.ops(step);
                let op = ops[self.rng.usize(..ops.len())];
                self.inst(op, slot, wave.wave64);
                if let Some(target) = step.target.filter(|_| op == 5) {
                    self.new_pc(slot, target);
                }
            }
        }
        false
    }

    /// The ops that can report `step`.
    fn ops(&self, step: Step) -> Vec<u64> {
        use Generation::*;
        let ranges = match (step.op, self.generation) {
            (Op::Valu, Gfx12) => vec![10..16, 18..19, 115..117, 140..144, 146..148, 153..154],
            (Op::Valu, Gfx11) => vec![10..19, 115..117],
            (Op::Valu, _) => vec![10..14, 14..19],
            (Op::Salu, Gfx12) => vec![0..1, 7..8, 114..115, 135..138, 152..153, 155..157],
            (Op::Salu, Gfx11) => vec![0..1, 7..8, 112..115],
            (Op::Salu, _) => vec![0..1, 7..8, 112..114],
            (Op::Smem, Gfx12) => vec![1..3, 150..152],
            (Op::Smem, _) => return vec![1, 2],
            (Op::Buffer, _) => vec![47..67, 68..79],
            (Op::Global, Gfx12) => vec![33..41, 222..256],
            (Op::Global, Gfx11) => return (33..41).collect(),
            (Op::Global, _) => return (35..41).collect(),
            (Op::Flat, Gfx10) => return (30..35).collect(),
            (Op::Flat, _) => return (28..33).collect(),
            (Op::Lds, _) => vec![41..47, 110..112],
            (Op::Barrier, _) => return vec![19],
            (Op::Signal, _) => return vec![122],
            (Op::Call | Op::Return, _) => return vec![5],
            _ => return vec![if step.target.is_some() { 3 } else { 4 }],
        };
        ranges.into_iter().flatten().collect()
    }

    /// A trap handler runs and returns to `step`.
    fn trap(&mut self, slot: u64, step: Step) {
        self.inst(6, slot, false);
        self.pause(5);
        self.inst(0, slot, false);
        self.pause(30);
        self.inst(117, slot, false);
        self.new_pc(slot, LOAD.base + step.pc.address);
    }

    fn end_cycle(&mut self) {
        match std::mem::take(&mut self.immediates) {
            0 => {}
            one if one.is_power_of_two() => self.token(12, 4, 0xd | u64::from(one.ilog2()) << 7),
            several => self.token(24, 5, 4 | several << 8),
        }
        if let ready @ 1.. = std::mem::take(&mut self.ready) {
            self.token(24, 5, 0x14 | ready << 8);
        }
        if self.recipe.rarities && self.rng.u8(..4) == 0 {
            self.rarity();
        }
    }

    fn rarity(&mut self) {
        let cu = self.rng.u8(2..4) | self.rng.u8(..2) << 7;
        let other = WaveSlot { cu, simd: self.rng.u8(..4), slot: self.rng.u8(..2) };
        let random = self.rng.u64(..);
        let data = unit_bits(other) | u64::from(other.slot) << 7 | random << 12;
        let (gfx10, gfx12) = (self.generation == Generation::Gfx10, self.is_gfx12());
        match self.rng.u8(..200) {
            0 | 1 => self.wave_start(other),
            2 | 3 => self.wave_end(other),
            4 if gfx12 => self.token(56, 7, 0x06 | data << 10),
            4 => self.token(52, 5, 0x06 | data << 8),
            5 if gfx12 => self.token(32, 7, 0x46 | data << 10),
            5 => self.token(28, 5, 0x16 | data << 8),
            6 => {
                self.token(8, 4, 0xe);
                self.timestamp(1000 + self.cycles, true);
            }
            7 => self.token(24, 7, 0x51 | 1 << 17),
            8 => self.token(24, 8, 0x61),
            9 => self.token(32, 8, 0xe1),
            10 => self.token(if gfx10 { 64 } else { 48 }, 7, 0x31),
            11 => self.token(if gfx12 { 24 } else { 20 }, 5, 0x05),
            12 => self.token(64, 7, 0x71),
            13 => self.pause(random % 500),
            14..20 => self.inst(80 + random % 23, random >> 60, random >> 59 & 1 != 0),
            20..40 => self.token(8, 4, 0xe | random & 0xc1),
            40..60 => self.raw(4, 0),
            _ => {}
        }
    }
}

/// The shader array, SIMD and workgroup processor, in the order that all tokens have them.
fn unit_bits(place: WaveSlot) -> u64 {
    u64::from(place.cu >> 7 | place.simd << 1 | (place.cu & 15) << 3)
}
