//! The 64-byte records of PC sampling, as ROCr's trap handler writes them.

use std::fmt;

use crate::{Generation, Target};

pub const RECORD_BYTES: usize = 64;

/// How samples are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The driver interrupts waves on a timer.
    HostTrap,
    /// The hardware takes snapshots, which also say whether a wave issued.
    Stochastic,
}

/// A method that a GPU has, and the intervals that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    pub method: Method,
    pub least: u64,
    pub most: u64,
    pub power_of_two: bool,
}

impl Offer {
    pub fn allows(&self, interval: u64) -> bool {
        (self.least.max(1)..=self.most).contains(&interval)
            && (!self.power_of_two || interval.is_power_of_two())
    }
}

impl fmt::Display for Offer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.power_of_two { "a power of two " } else { "" };
        let unit = if self.method == Method::HostTrap { "microseconds" } else { "cycles" };
        match self.most {
            u64::MAX => write!(formatter, "{kind}{} or more {unit}", self.least.max(1)),
            most => write!(formatter, "{kind}from {} to {most} {unit}", self.least.max(1)),
        }
    }
}

/// One record. Each field is decoded when it is asked for.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    bytes: &'a [u8; RECORD_BYTES],
    target: Target,
    method: Method,
}

/// Where a sampled wave ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub xcc: u8,
    /// Within the XCC.
    pub engine: u8,
    pub array: u8,
    /// On gfx12, a workgroup processor.
    pub unit: u8,
    pub simd: u8,
    pub slot: u8,
}

/// What a stochastic sample says of its wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    Issued(InstructionType),
    Stalled(StallReason),
}

/// Defines an enum with the names that rocprofv3 prints, after their common prefix.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident $name:literal)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $type { $($variant),+ }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// rocprofv3's name, without its prefix.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }
        }
    };
}

named! {
    /// The first fourteen are in the order of gfx9's codes.
    InstructionType {
        Valu "VALU"
        Matrix "MATRIX"
        Scalar "SCALAR"
        Texture "TEX"
        Lds "LDS"
        Flat "FLAT"
        Export "EXPORT"
        Message "MESSAGE"
        Barrier "BARRIER"
        BranchNotTaken "BRANCH_NOT_TAKEN"
        BranchTaken "BRANCH_TAKEN"
        Jump "JUMP"
        Other "OTHER"
        None "NO_INST"
        LdsDirect "LDS_DIRECT"
        DualValu "DUAL_VALU"
    }
}

named! {
    /// The first eight are in the order of gfx9's codes.
    StallReason {
        NoInstruction "NO_INSTRUCTION_AVAILABLE"
        AluDependency "ALU_DEPENDENCY"
        Waitcnt "WAITCNT"
        Internal "INTERNAL_INSTRUCTION"
        Barrier "BARRIER_WAIT"
        LostArbitration "ARBITER_NOT_WIN"
        PipeStalled "ARBITER_WIN_EX_STALL"
        Other "OTHER_WAIT"
        Sleep "SLEEP_WAIT"
    }
}

const GFX12_TYPES: [InstructionType; 16] = {
    use InstructionType::*;
    [
        Valu,
        Scalar,
        Texture,
        Lds,
        LdsDirect,
        Export,
        Message,
        Barrier,
        BranchNotTaken,
        BranchTaken,
        Jump,
        Other,
        None,
        DualValu,
        Flat,
        Matrix,
    ]
};

const GFX12_REASONS: [StallReason; 8] = {
    use StallReason::*;
    [NoInstruction, AluDependency, Waitcnt, LostArbitration, Sleep, Barrier, Other, Internal]
};

/// A record's correlation id: the place in a hardware queue of the packet that launched the wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RingSlot {
    /// The number of the queue's doorbell among those of its GPU.
    pub doorbell: u32,
    pub slot: u32,
}

const DOORBELL_MASK: u32 = (1 << 10) - 1;
const SLOT_MASK: u32 = (1 << 25) - 1;

impl RingSlot {
    /// The place of packet number `index` in a ring of `ring_slots` packets.
    pub fn new(doorbell_address: u64, index: u64, ring_slots: u64) -> Self {
        Self {
            doorbell: (doorbell_address / 8) as u32 & DOORBELL_MASK,
            slot: (index % ring_slots.max(1)) as u32 & SLOT_MASK,
        }
    }
}

impl<'a> Record<'a> {
    /// The whole records in `bytes`.
    pub fn all(bytes: &'a [u8], target: Target, method: Method) -> impl Iterator<Item = Self> {
        bytes.as_chunks().0.iter().map(move |bytes| Self { bytes, target, method })
    }

    /// A host-trap record has no mark for this, and is always valid.
    #[inline]
    pub fn is_valid(&self) -> bool {
        let has_error = self.is_gfx9() && self.field(DATA, 26, 1) == 1;
        self.method == Method::HostTrap || self.field(DATA, 0, 1) == 1 && !has_error
    }

    #[inline]
    pub fn pc(&self) -> u64 {
        let is_ahead = self.method == Method::Stochastic
            && self.field(DATA1, 31, 1) == 1
            && self.target == Target::GFX950;
        self.quad(0x00).wrapping_sub(if is_ahead { 8 } else { 0 })
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.quad(0x08)
    }

    pub fn workgroup(&self) -> [u32; 3] {
        [0x10, 0x14, 0x18].map(|offset| self.dword(offset))
    }

    pub fn wave_in_workgroup(&self) -> u8 {
        self.field(WAVE, 0, 6)
    }

    pub fn location(&self) -> Location {
        let fields = match self.is_gfx9() {
            true => [(13, 3), (12, 1), (8, 4), (4, 2), (0, 4)],
            false => [(18, 2), (16, 1), (10, 4), (14, 2), (0, 5)],
        };
        let [engine, array, unit, simd, slot] =
            fields.map(|(low, width)| self.field(HW_ID, low, width));
        Location { xcc: self.field(WAVE, 8, 4), engine, array, unit, simd, slot }
    }

    /// `None` for a host-trap record.
    #[inline]
    pub fn activity(&self) -> Option<Activity> {
        let field = |low, width| usize::from(self.field(DATA, low, width));
        (self.method == Method::Stochastic).then(|| match (field(1, 1) == 1, self.is_gfx9()) {
            (true, true) => Activity::Issued(InstructionType::ALL[field(3, 4).min(13)]),
            (true, false) => Activity::Issued(GFX12_TYPES[field(2, 4)]),
            (false, true) => Activity::Stalled(StallReason::ALL[field(7, 3)]),
            (false, false) => Activity::Stalled(GFX12_REASONS[field(6, 3)]),
        })
    }

    /// The waves that shared the unit. `None` for a host-trap record.
    pub fn wave_count(&self) -> Option<u8> {
        (self.method == Method::Stochastic).then(|| self.field(DATA1, 0, 6))
    }

    /// In the GPU's ticks, which the runtime turns into the system's before it hands records on.
    #[inline]
    pub fn timestamp(&self) -> u64 {
        self.quad(0x30)
    }

    #[inline]
    pub fn ring_slot(&self) -> RingSlot {
        RingSlot { doorbell: self.dword(0x3c) & DOORBELL_MASK, slot: self.dword(0x38) & SLOT_MASK }
    }

    #[inline]
    fn is_gfx9(&self) -> bool {
        self.target.generation == Generation::Gfx9
    }

    #[inline]
    fn field(&self, offset: usize, low: u32, width: u32) -> u8 {
        (self.dword(offset) >> low & ((1 << width) - 1)) as u8
    }

    #[inline]
    fn dword(&self, offset: usize) -> u32 {
        u32::from_le_bytes(self.bytes.as_chunks().0[offset / 4])
    }

    #[inline]
    fn quad(&self, offset: usize) -> u64 {
        u64::from_le_bytes(self.bytes.as_chunks().0[offset / 8])
    }
}

// Offsets of the dwords that hold several fields.
const WAVE: usize = 0x1c;
const HW_ID: usize = 0x20;
const DATA: usize = 0x24;
const DATA1: usize = 0x28;
