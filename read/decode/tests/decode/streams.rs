//! Builds short streams by hand, one token a call.

use wavetap_decode::{AddressMap, Category, Generation, Load, Outcome, Pc, Timelines, decode};
use wavetap_decode_rig::Listing;

pub const BASE: u64 = 0x7f00_0000_0000;
pub const ENTRY: u64 = 0x1000;

/// Instructions of four bytes each, from `ENTRY` in code object 1.
pub fn listing(lines: &[&str]) -> Listing {
    let mut listing = Listing::default();
    listing.loads = AddressMap::from_iter([Load { code_object: 1, base: BASE, size: 0x10_0000 }]);
    for (address, text) in (ENTRY..).step_by(4).zip(lines) {
        listing.insert(Pc { code_object: 1, address }, 4, text.to_string());
    }
    listing
}

/// A stream in which one wave has started, in slot 0 of the traced unit.
pub struct Stream {
    generation: Generation,
    nibbles: Vec<u8>,
}

impl Stream {
    pub fn new(generation: Generation) -> Self {
        let stream = Self { generation, nibbles: Vec::new() };
        let [low, high] = [(BASE + ENTRY) >> 8 & 0xffff_ffff, BASE >> 40];
        let version = generation as u64 - 8;
        match generation {
            Generation::Gfx9 => stream
                .token(64, 0x1f_a011)
                .token(48, 0x188f | low << 16)
                .token(48, 0x1a8f | high << 16),
            _ => stream
                .token(64, 0x1000_0011 | version << 7 | u64::from(version == 4) << 59)
                .token(64, 0xc_8009 | low << 32)
                .token(64, 0xd_8009 | high << 32),
        }
        .start(0)
    }

    pub fn token(mut self, size: u32, bits: u64) -> Self {
        self.nibbles.extend((0..size / 4).map(|n| bits.checked_shr(4 * n).unwrap_or(0) as u8 & 15));
        self
    }

    /// A gfx9 token, or else the one of the later generations.
    fn either(self, gfx9: (u32, u64), later: (u32, u64)) -> Self {
        let (size, bits) = if self.generation == Generation::Gfx9 { gfx9 } else { later };
        self.token(size, bits)
    }

    /// Lets 16 cycles pass.
    fn pause(self) -> Self {
        self.either((16, 4 << 4), (8, 8 | 12 << 4))
    }

    /// A `count` above 64 switches the wave out or in.
    pub fn start(self, count: u64) -> Self {
        self.pause().either((32, 0x43 | count << 22), (32, 0xc | count << 25))
    }

    pub fn end(self) -> Self {
        self.pause().either((16, 0x46), (20, 0x15))
    }

    /// An instruction with the INST op of gfx9 or of the later generations.
    pub fn op(self, gfx9: u64, later: u64) -> Self {
        let shift = if self.generation == Generation::Gfx12 { 12 } else { 13 };
        self.pause().either((48, 0x20d | (0xa | gfx9 << 11) << 32), (20, 2 | later << shift))
    }

    pub fn valu(self) -> Self {
        self.op(5, 10)
    }

    pub fn salu(self) -> Self {
        self.op(1, 0)
    }

    pub fn immediate(self) -> Self {
        self.pause().either((32, 0x30d), (12, 0xd))
    }

    /// The address of line `line` follows a jump.
    pub fn new_pc(self, line: u64) -> Self {
        let address = ((BASE + ENTRY) / 4 + line) << 16;
        let size = if self.generation == Generation::Gfx12 { 72 } else { 64 };
        self.either((64, 11 | address), (size, 0x21 | address))
    }

    pub fn jump_to(self, line: u64) -> Self {
        self.op(7, 5).new_pc(line)
    }

    pub fn endpgm(self) -> Self {
        if self.generation == Generation::Gfx9 { self.op(15, 0).end() } else { self.end() }
    }

    pub fn packets_lost(self) -> Self {
        match self.generation {
            Generation::Gfx9 => self.token(16, 2 << 13),
            Generation::Gfx10 => self.token(24, 0x51 | 1 << 16),
            Generation::Gfx11 => self.token(48, 0x101),
            Generation::Gfx12 => self.token(64, 0x101),
        }
    }

    pub fn context_save(self) -> Self {
        self.either((16, 6 << 13), (24, 0x51 | 1 << 19))
    }

    /// A word in the register that carries markers.
    pub fn marker(self, word: u32) -> Self {
        let payload = 0xC342 << 16 | u64::from(word) << 32;
        self.either((64, 0x8c82 | payload), (64, 9 | payload))
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.nibbles.chunks(2).map(|pair| pair[0] | pair.get(1).unwrap_or(&0) << 4).collect()
    }

    pub fn decode(&self, lines: &[&str]) -> (Outcome, Timelines) {
        let (listing, mut timelines) = (listing(lines), Timelines::default());
        (decode(&self.bytes(), &listing, &listing.loads, &mut timelines).unwrap(), timelines)
    }

    /// The line of each of the first wave's instructions, with -1 for an unresolved one.
    pub fn lines_run(&self, lines: &[&str]) -> Vec<i64> {
        let (_, timelines) = self.decode(lines);
        let ran =
            timelines.waves[0].instructions.iter().filter(|i| i.category != Category::Context);
        ran.map(|ran| ran.site.map_or(-1, |site| (site.pc.address - ENTRY) as i64 / 4)).collect()
    }
}
