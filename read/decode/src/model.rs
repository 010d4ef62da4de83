//! What a decode yields. Times are shader clock cycles from the start of the buffer.

use crate::Pc;

/// One execution of one instruction by one wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// Which instruction it was, or `None` if that cannot be told.
    pub site: Option<Site>,
    pub category: Category,
    /// The first attempt to issue.
    pub time: u64,
    /// Cycles until it issued.
    pub stall: u64,
    /// `stall` plus the cycles to issue (gfx9) or to execute (gfx10 and later).
    pub duration: u64,
    /// Cycles since the wave began or its earlier instructions ended; 0 without a `site`.
    pub idle: u64,
}

/// An instruction of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub pc: Pc,
    /// A small number that stands for `pc` during one call of `decode`, for indexing arrays.
    pub index: u32,
}

/// The kind of an instruction, as the hardware reports it. The numbers are AMD's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Category {
    /// It issued, but the trace ended before saying what it was.
    #[default]
    None,
    Smem,
    Salu,
    Vmem,
    Flat,
    Lds,
    Valu,
    /// A branch that was taken.
    Jump,
    /// A branch that was not taken.
    Next,
    /// An instruction that needs no execution unit, such as a wait.
    Immed,
    /// Time in a trap handler or switched out. It has no site.
    Context,
    Message,
    Bvh,
}

impl Category {
    /// The name that AMD's tools print.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "NONE",
            Self::Smem => "SMEM",
            Self::Salu => "SALU",
            Self::Vmem => "VMEM",
            Self::Flat => "FLAT",
            Self::Lds => "LDS",
            Self::Valu => "VALU",
            Self::Jump => "JUMP",
            Self::Next => "NEXT",
            Self::Immed => "IMMED",
            Self::Context => "CONTEXT",
            Self::Message => "MESSAGE",
            Self::Bvh => "BVH",
        }
    }
}

/// Where in a shader engine a wave runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WaveSlot {
    /// From gfx10 on, the workgroup processor, plus 128 in the second shader array.
    pub cu: u8,
    pub simd: u8,
    pub slot: u8,
}

/// A wave of the traced unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wave {
    pub place: WaveSlot,
    /// Its first instruction, unless the trace began after the dispatch.
    pub entry: Option<Pc>,
    pub begin: u64,
    pub end: u64,
    /// False if the trace ended first.
    pub finished: bool,
    /// How often it was switched out or back in.
    pub contexts: u32,
    /// All its instructions, the unresolved ones included.
    pub instructions: u64,
    /// Those without a site, context records aside.
    pub unresolved: u64,
}

/// What a wave is doing. The numbers are AMD's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub enum State {
    Empty,
    #[default]
    Idle,
    Exec,
    Wait,
    Stall,
}

/// A stretch of a wave's life. The first begins with the wave, and each other where the last ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct StateSpan {
    pub state: State,
    /// Signed as in AMD's decoder, whose correction before `s_endpgm` on gfx9 can go below zero.
    pub cycles: i32,
}

/// A wave starts or ends, anywhere in the engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    pub time: u64,
    pub place: WaveSlot,
    pub entry: Option<Pc>,
    pub start: bool,
    /// A start at time 0 that stands in for one before the trace began. It comes with its end.
    pub inferred: bool,
}

/// The two clocks at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Realtime {
    pub time: u64,
    /// Ticks of the reference clock, at `Outcome::realtime_hz`.
    pub ticks: u64,
}

/// Four SQ counters of one compute unit (gfx9).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterSample {
    /// Units report one after another, so the first samples can date from before the buffer.
    pub time: i64,
    pub cu: u8,
    /// The values are those of counters `4 * bank` and up.
    pub bank: u8,
    pub values: [u16; 4],
}

/// A value that a wave wrote with `s_ttracedata` or `s_ttracedata_imm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShaderData {
    pub time: u64,
    pub place: WaveSlot,
    pub value: u32,
    pub immediate: bool,
    /// Written by a trap handler.
    pub privileged: bool,
}

/// A memory instruction of the SIMD that shares its memory path with the traced one (gfx11+).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OtherSimdOp {
    pub time: u64,
    pub cycles: u16,
    pub wgp: u8,
    pub category: Category,
}
