//! The hardware blocks that have counters, from aqlprofile's block tables.

use std::fmt;

use crate::Target;
use crate::target::CounterGroup;

/// A kind of hardware block, in the order of AMD's `hsa_ven_amd_aqlprofile_block_name_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Block {
    Cpc,
    Cpf,
    Grbm,
    Spi,
    Sq,
    Ta,
    Tca,
    Tcc,
    Tcp,
    Td,
    Gcea,
    Gl1a,
    Gl1c,
    Gl2c,
    Sqg,
}

/// What has its own copy of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Xcc,
    Engine,
    Array,
    Wgp,
}

/// The registers of one counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub select: u32,
    pub low: u32,
    /// A counter without it has 32 bits.
    pub high: Option<u32>,
}

/// A block as one target has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// In each copy.
    pub instances: u32,
    pub scope: Scope,
    /// The bits of a select register that hold the event, and those that are always set.
    pub event_mask: u32,
    pub fixed_bits: u32,
    pub slots: &'static [Slot],
}

const fn wide(select: u32, low: u32) -> Slot {
    Slot { select, low, high: Some(low + 1) }
}

/// SPI has each high register before its low one.
const fn reversed(select: u32, low: u32) -> Slot {
    Slot { select, low, high: Some(low - 1) }
}

const fn narrow(select: u32, low: u32) -> Slot {
    Slot { select, low, high: None }
}

/// Slots with the given select registers, whose results lie two registers apart from `first` on.
macro_rules! slots {
    ($make:ident, $first:literal: $($select:literal)+) => {
        &const {
            let selects = [$($select),+];
            let mut slots = [$($make($select, $first)),+];
            let mut index = 0;
            while index < slots.len() {
                slots[index] = $make(selects[index], $first + 2 * index as u32);
                index += 1;
            }
            slots
        }
    };
}

const CPC: &[Slot] = &[wide(0xd809, 0xd006), wide(0xd803, 0xd004)];
const CPF: &[Slot] = &[wide(0xd807, 0xd00a), wide(0xd805, 0xd008)];
const GRBM: &[Slot] = &[wide(0xd840, 0xd040), wide(0xd841, 0xd043)];
const SPI: &[Slot] = slots!(reversed, 0xd181: 0xd980 0xd981 0xd982 0xd983 0xd988 0xd989);
const SPI_12: &[Slot] = slots!(reversed, 0xd181: 0xd980 0xd981 0xd982 0xd983 0xd984 0xd985);
const SQ: &[Slot] = slots!(wide, 0xd1c0: 0xd9c0 0xd9c1 0xd9c2 0xd9c3 0xd9c4 0xd9c5 0xd9c6 0xd9c7);
const SQ_11: &[Slot] =
    slots!(narrow, 0xd1c0: 0xd9c0 0xd9c2 0xd9c4 0xd9c6 0xd9c8 0xd9ca 0xd9cc 0xd9ce);
const TA: &[Slot] = slots!(wide, 0xd2c0: 0xdac0 0xdac2);
const TD: &[Slot] = slots!(wide, 0xd300: 0xdb00 0xdb02);
const TCP: &[Slot] = slots!(wide, 0xd340: 0xdb40 0xdb42 0xdb44 0xdb45);
const L2: &[Slot] = slots!(wide, 0xd380: 0xdb80 0xdb82 0xdb84 0xdb85);
const L2_12: &[Slot] = slots!(wide, 0xd380: 0xdb80 0xdb82 0xdb84 0xdb86);
const TCA: &[Slot] = slots!(wide, 0xd390: 0xdb90 0xdb92 0xdb94 0xdb95);
/// Both counters are read through one pair of registers.
const GCEA: &[Slot] = &[wide(0xda03, 0xd262), wide(0xda04, 0xd262)];
const SQG: &[Slot] = slots!(wide, 0xd1e4: 0xd9d0 0xd9d1 0xd9d2 0xd9d3 0xd9d4 0xd9d5 0xd9d6 0xd9d7);
const GL1A: &[Slot] = slots!(wide, 0xd5c0: 0xddc0 0xddc2 0xddc3 0xddc4);
const GL1C: &[Slot] = slots!(wide, 0xd3a0: 0xdba0 0xdba2 0xdba3 0xdba4);
const GL1C_12: &[Slot] = slots!(wide, 0xd3a0: 0xdba0 0xdba2 0xdba4 0xdba6);

impl Block {
    pub const ALL: [Self; 15] = [
        Self::Cpc,
        Self::Cpf,
        Self::Grbm,
        Self::Spi,
        Self::Sq,
        Self::Ta,
        Self::Tca,
        Self::Tcc,
        Self::Tcp,
        Self::Td,
        Self::Gcea,
        Self::Gl1a,
        Self::Gl1c,
        Self::Gl2c,
        Self::Sqg,
    ];

    /// Takes AMD's spelling, such as `TCC`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|block| block.to_string() == name)
    }

    pub fn layout(self, target: Target) -> Option<Layout> {
        use crate::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
        use Scope::{Array, Engine, Wgp, Xcc};
        let l2_channels = target.l2_channels;
        let is_gfx115x = target.counter_group == CounterGroup::Rdna35;
        let (instances, scope, event_mask, fixed_bits, slots) = match (self, target.generation) {
            (Self::Cpc, _) => (1, Xcc, 0x3ff, 0, CPC),
            (Self::Cpf, _) => (1, Xcc, 0x3ff, 0, CPF),
            (Self::Grbm, Gfx12) => (1, Xcc, 0x3ff, 0, GRBM),
            (Self::Grbm, _) => (1, Xcc, 0x3f, 0, GRBM),
            (Self::Spi, Gfx12) => (1, Engine, 0x3ff, 0, SPI_12),
            (Self::Spi, _) => (1, Engine, 0x3ff, 0, SPI),
            (Self::Sq, Gfx9) => (1, Engine, 0x1ff, 0xf0f_f000, SQ),
            (Self::Sq, Gfx10) => (1, Engine, 0x1ff, 0xf000, SQ),
            (Self::Sq, Gfx11 | Gfx12) => (1, Wgp, 0x1ff, 0, SQ_11),
            (Self::Ta, Gfx9) => (16, Engine, 0xff, 0, TA),
            (Self::Ta, Gfx10 | Gfx11) => (16, Engine, 0x3ff, 0, TA),
            (Self::Ta, Gfx12) => (2, Wgp, 0x3ff, 0, TA),
            (Self::Td, Gfx9) => (16, Engine, 0xff, 0, TD),
            (Self::Td, Gfx12) => (2, Wgp, 0x3ff, 0, TD),
            (Self::Tcp, Gfx9) => (16, Engine, 0x3ff, 0, TCP),
            (Self::Tcp, Gfx12) => (2, Wgp, 0x3ff, 0, TCP),
            (Self::Tcc, Gfx9) | (Self::Gl2c, Gfx10 | Gfx11) => (l2_channels, Xcc, 0x3ff, 0, L2),
            (Self::Gl2c, Gfx12) => (l2_channels, Xcc, 0x3ff, 0, L2_12),
            (Self::Gl1c, Gfx10) => (8, Array, 0x3ff, 0, GL1C),
            (Self::Gl1c, Gfx11) => (4, Array, 0x3ff, 0, GL1C),
            (Self::Gl1c, Gfx12) => (4, Array, 0x3ff, 0, GL1C_12),
            (Self::Tca, Gfx9) if target != Target::GFX900 => (32, Xcc, 0x3ff, 0, TCA),
            (Self::Gl1a, _) if is_gfx115x => (4, Array, 0x3ff, 0, GL1A),
            (Self::Gcea, _) if is_gfx115x => (16, Xcc, 0xff, 0x1000_0000, GCEA),
            // These three follow aqlprofile's source of 2026. Version 7.2 lacks TD and SQG here,
            // and reads TCP for each array, which misses the fifth workgroup processor.
            (Self::Tcp, _) if is_gfx115x => (2, Wgp, 0x3ff, 0, TCP),
            (Self::Td, _) if is_gfx115x => (16, Engine, 0xff, 0, TD),
            (Self::Sqg, _) if is_gfx115x => (1, Engine, 0x1ff, 0, SQG),
            _ => return None,
        };
        Some(Layout { instances, scope, event_mask, fixed_bits, slots })
    }

    /// The caches and texture units count only the shader stages that SQ enables.
    pub fn is_cache(self) -> bool {
        (Self::Ta..=Self::Td).contains(&self) || (Self::Gl1a..=Self::Gl2c).contains(&self)
    }
}

impl fmt::Display for Block {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_uppercase())
    }
}
