//! The size, delta and kind of each token, by its first byte.

use super::common::Common;
use crate::Generation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    /// It only passes time.
    Ignored,
    Valu,
    Inst,
    ImmedOne,
    ImmedMask,
    Ready,
    WaveStart,
    WaveEnd,
    Misc,
    ShaderData,
    ShaderDataImm,
    NewPc,
    Reg,
    RegInit,
    Header,
    Timestamp,
    Unknown,
}

#[derive(Clone, Copy)]
#[repr(align(8))]
pub struct Layout {
    pub kind: Kind,
    pub nibbles: u8,
    pub delta_shift: u8,
    pub delta_bias: u8,
    pub delta_mask: u16,
}

pub type Layouts = [Layout; 256];

pub struct Format {
    pub layouts: Layouts,
    pub common: Common,
}

impl Format {
    pub fn of(generation: Generation) -> &'static Self {
        static GFX10: Format = Format::new(&[SHARED, GFX10_CHANGES]);
        static GFX11: Format = Format::new(&[SHARED]);
        static GFX12: Format = Format::new(&[SHARED, GFX12_CHANGES]);
        match generation {
            Generation::Gfx12 => &GFX12,
            Generation::Gfx11 => &GFX11,
            _ => &GFX10,
        }
    }

    const fn new(sets: &[&[Row]]) -> Self {
        let layouts = build(sets);
        Self { common: Common::new(&layouts), layouts }
    }
}

/// The value of the lowest bits, how many of them count, and the layout.
struct Row(u8, u32, Layout);

/// A token of `bits` bits whose delta is the `width` bits from `shift`.
const fn token(kind: Kind, bits: u8, shift: u8, width: u8) -> Layout {
    Layout {
        kind,
        nibbles: bits / 4,
        delta_shift: shift,
        delta_bias: 0,
        delta_mask: (1 << width) - 1,
    }
}

use Kind::*;

/// The lowest five bits of a READY token.
pub const READY: u8 = 0x14;

const SHARED: &[Row] = &[
    Row(0x00, 4, token(Ignored, 4, 0, 0)), // NOP
    Row(0x02, 3, token(Inst, 20, 4, 3)),
    Row(0x03, 3, token(Valu, 12, 3, 3)),
    Row(0x0d, 4, token(ImmedOne, 12, 4, 3)),
    Row(0x04, 5, token(ImmedMask, 24, 5, 3)),
    Row(READY, 5, token(Ready, 24, 5, 3)),
    Row(0x0e, 4, token(Ignored, 8, 4, 2)), // ALU_EXEC
    Row(0x0f, 4, token(Ignored, 8, 4, 2)), // MEM_EXEC
    Row(0x08, 4, Layout { delta_bias: 4, ..token(Ignored, 8, 4, 4) }), // TIME
    Row(0x01, 7, token(Timestamp, 48, 0, 0)),
    Row(0x21, 7, token(NewPc, 64, 8, 3)),
    Row(0x0c, 5, token(WaveStart, 32, 5, 2)),
    Row(0x1c, 5, token(Ignored, 48, 5, 2)), // WAVE_START_EXT
    Row(0x15, 5, token(WaveEnd, 20, 5, 3)),
    Row(0x05, 5, token(Ignored, 20, 5, 3)), // WAVE_ALLOC
    Row(0x09, 4, token(Reg, 64, 4, 3)),
    Row(0x71, 7, token(RegInit, 64, 7, 3)),
    Row(0x51, 7, token(Misc, 24, 7, 9)),
    Row(0x61, 8, token(Ignored, 24, 8, 3)), // EVENT
    Row(0xe1, 8, token(Ignored, 32, 8, 3)), // EVENT_SYNC
    Row(0x31, 7, token(Ignored, 48, 7, 2)), // UTIL
    Row(0x06, 5, token(ShaderData, 52, 5, 3)),
    Row(0x16, 5, token(ShaderDataImm, 28, 5, 3)),
    Row(0x11, 7, token(Header, 64, 0, 0)),
];

const GFX10_CHANGES: &[Row] = &[
    Row(0x01, 7, token(Timestamp, 64, 0, 0)),
    Row(0x31, 7, token(Ignored, 64, 7, 2)), // UTIL
];

const GFX12_CHANGES: &[Row] = &[
    Row(0x02, 3, token(Inst, 20, 3, 3)),
    Row(0x01, 7, token(Timestamp, 64, 0, 0)),
    Row(0x21, 7, token(NewPc, 72, 8, 3)),
    Row(0x1c, 5, token(Ignored, 40, 5, 2)), // WAVE_START_EXT
    Row(0x05, 5, token(Ignored, 24, 5, 3)), // WAVE_ALLOC
    Row(0x06, 7, token(ShaderData, 56, 7, 3)),
    Row(0x26, 7, token(ShaderData, 56, 7, 3)),
    Row(0x46, 7, token(ShaderDataImm, 32, 7, 3)),
    Row(0x36, 6, token(ShaderDataImm, 32, 7, 3)),
    Row(0x66, 7, token(Ignored, 24, 7, 3)), // POPCOUNT1
    Row(0x16, 6, token(Ignored, 48, 6, 3)), // POPCOUNT3
];

/// Later rows override earlier ones.
const fn build(sets: &[&[Row]]) -> Layouts {
    let mut layouts = [token(Unknown, 4, 0, 0); 256];
    let mut set = 0;
    while set < sets.len() {
        let mut row = 0;
        while row < sets[set].len() {
            let Row(value, bits, layout) = sets[set][row];
            let mut byte = value as usize;
            while byte < 256 {
                layouts[byte] = layout;
                byte += 1 << bits;
            }
            row += 1;
        }
        set += 1;
    }
    layouts
}
