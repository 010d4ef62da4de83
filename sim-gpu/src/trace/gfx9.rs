//! gfx9's trace tokens, and their encoding as whole 16-bit words.

use wavetap_sim_wave::{AccessKind, Event, Pipe, Step};

use crate::UnitPosition;

/// Token types. `SQ_THREAD_TRACE_TOKEN_MASK` has the bit of each that is wanted.
mod kind {
    pub const MISC: u64 = 0;
    pub const REG: u64 = 2;
    pub const WAVE_START: u64 = 3;
    pub const REG_CS: u64 = 5;
    pub const WAVE_END: u64 = 6;
    pub const INST: u64 = 10;
    pub const INST_PC: u64 = 11;
    pub const SHADERDATA: u64 = 12;
    pub const ISSUE: u64 = 13;
    pub const PERF: u64 = 14;
}

/// Where a wave is within its engine.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub unit: u8,
    pub simd: u8,
    pub index: u8,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Token {
    Userdata {
        register: u32,
        value: u32,
    },
    /// The command processor sets up a dispatch.
    ComputeRegister {
        register: u8,
        value: u32,
    },
    /// It starts the dispatch, whose waves will begin at `entry`.
    Launch {
        entry: u64,
    },
    WaveStart {
        slot: Slot,
        entry: u64,
    },
    WaveEnd(Slot),
    /// The wave has begun to wait for an execution unit.
    Stall(Slot),
    Issue {
        slot: Slot,
        op: Op,
    },
    /// The two halves of `Issue`, for an instruction that holds its wave for several issue slots.
    LongIssue(Slot),
    LongIssueEnd {
        slot: Slot,
        op: Op,
    },
    /// A wait, barrier or other instruction that needs no execution unit has ended.
    Immediate(Slot),
    /// Where a jump went.
    NewPc {
        slot: Slot,
        pc: u64,
    },
    ShaderData {
        slot: Slot,
        value: u32,
    },
    /// What four SQ counters of a unit have counted since their last token.
    Counters {
        unit: u8,
        bank: u8,
        counts: [u16; 4],
    },
    Lost,
}

/// What an INST token says of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    ScalarLoad = 0,
    Scalar = 1,
    BufferLoad = 2,
    BufferStore = 3,
    FlatStore = 4,
    Vector = 5,
    Lds = 6,
    PcWrite = 7,
    Taken = 12,
    NotTaken = 13,
    FlatLoad = 14,
    Message = 15,
    ScalarStore = 16,
    Matrix = 28,
}

impl Op {
    /// `None` for an instruction that gives no INST token.
    pub fn of(step: &Step) -> Option<Self> {
        let stores = matches!(step.event, Event::Memory(AccessKind::Write | AccessKind::Atomic));
        let either = |load, store| if stores { store } else { load };
        Some(match (step.pipe, step.event) {
            (_, Event::Barrier | Event::End | Event::Message(_)) => Self::Message,
            (Pipe::Internal, _) => return None,
            (Pipe::Scalar, _) => Self::Scalar,
            (Pipe::ScalarMemory, _) => either(Self::ScalarLoad, Self::ScalarStore),
            (Pipe::Branch, Event::Branch { taken: true }) => Self::Taken,
            (Pipe::Branch, _) => Self::NotTaken,
            (Pipe::Jump, _) => Self::PcWrite,
            (Pipe::Vector | Pipe::Transcendental, _) => Self::Vector,
            (Pipe::Matrix, _) => Self::Matrix,
            (Pipe::Lds, _) => Self::Lds,
            _ if has_flat_encoding(step) => either(Self::FlatLoad, Self::FlatStore),
            (Pipe::VectorMemory | Pipe::Flat, _) => either(Self::BufferLoad, Self::BufferStore),
        })
    }
}

/// The hardware counts `global_` and `scratch_` instructions as flat, like `flat_` ones.
pub(crate) fn has_flat_encoding(step: &Step) -> bool {
    step.words[0] >> 26 == 0b11_0111
}

/// `SQ_THREAD_TRACE_MASK` and `SQ_THREAD_TRACE_TOKEN_MASK`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Selection {
    mask: u32,
    tokens: u32,
}

impl Selection {
    pub(super) fn new(mask: u32, tokens: u32) -> Self {
        Self { mask, tokens }
    }

    /// Whether the waves of this SIMD give instruction tokens.
    pub fn details(&self, place: UnitPosition, simd: u8) -> bool {
        self.mask & 0x3f == place.array << 5 | place.unit
            && self.mask >> (8 + simd) & 1 == 1
            && self.takes_instructions()
    }

    pub fn takes_instructions(&self) -> bool {
        self.tokens >> kind::ISSUE & 1 == 1
    }

    pub(super) fn takes_counters(&self) -> bool {
        self.tokens >> kind::PERF & 1 == 1
    }

    #[inline(always)]
    pub(super) fn includes(&self, token: &Token) -> bool {
        let kind = match token {
            Token::Userdata { .. } => kind::REG,
            Token::ComputeRegister { .. } | Token::Launch { .. } | Token::WaveStart { .. } => {
                kind::WAVE_START
            }
            Token::WaveEnd(_) => kind::WAVE_END,
            Token::Stall(_) | Token::Immediate(_) => kind::ISSUE,
            Token::Issue { .. } | Token::LongIssue(_) | Token::LongIssueEnd { .. } => kind::INST,
            Token::NewPc { .. } => kind::INST_PC,
            Token::ShaderData { .. } => kind::SHADERDATA,
            Token::Counters { .. } => kind::PERF,
            Token::Lost => kind::MISC,
        };
        self.tokens >> kind & 1 == 1
    }
}

#[derive(Debug, Default)]
pub(super) struct Encoder {
    /// What has not been written to the buffer yet.
    pub bytes: Vec<u8>,
    /// The time that the tokens so far add up to, in units of four cycles.
    clock: u64,
    /// The one unit of time that the next token carries itself.
    delta: u64,
    /// What `COMPUTE_PGM_LO` and `COMPUTE_PGM_HI` were last seen to hold.
    entry: Option<u64>,
    has_begun: bool,
}

impl Encoder {
    /// `time` is in cycles, and never goes back.
    pub fn encode(&mut self, time: u64, token: Token) {
        self.advance(time / 4);
        match token {
            Token::Userdata { register, value } => {
                const USERDATA_WRITE: u64 = 3 << 10 | 1 << 15;
                let fields = u64::from(register) << 16 | u64::from(value) << 32;
                self.put(8, kind::REG | 1 << 7 | USERDATA_WRITE | fields);
            }
            Token::ComputeRegister { register, value } => {
                self.write_compute_register(register.into(), value.into());
            }
            Token::Launch { entry } => {
                const COMPUTE_DISPATCH_INITIATOR: u64 = 0;
                // The value in traces of real GPUs. Its lowest bit starts the dispatch.
                const START: u64 = 0x825;
                self.set_entry(entry);
                self.write_compute_register(COMPUTE_DISPATCH_INITIATOR, START);
            }
            Token::WaveStart { slot, entry } => {
                self.set_entry(entry);
                self.put(4, kind::WAVE_START | slot.place());
            }
            Token::WaveEnd(slot) => self.put(2, kind::WAVE_END | slot.place()),
            Token::Stall(slot) => self.issue(slot, 1),
            Token::Issue { slot, op } => {
                self.issue(slot, 2);
                self.instruction(slot, op);
            }
            Token::LongIssue(slot) => self.issue(slot, 2),
            Token::LongIssueEnd { slot, op } => self.instruction(slot, op),
            Token::Immediate(slot) => self.issue(slot, 3),
            Token::NewPc { slot, pc } => {
                self.put(8, kind::INST_PC | slot.within_unit() | (pc / 4) << 16);
            }
            Token::ShaderData { slot, value } => {
                self.put(6, kind::SHADERDATA | slot.place() | u64::from(value) << 16);
            }
            Token::Counters { unit, bank, counts } => {
                let counts =
                    counts.iter().rev().fold(0, |all, &count| all << 13 | u64::from(count));
                self.put(
                    8,
                    kind::PERF | u64::from(unit) << 6 | u64::from(bank) << 10 | counts << 12,
                );
            }
            Token::Lost => self.put(2, kind::MISC | 2 << 13),
        }
    }

    /// Ends a stream of our own tokens with the mark of lost data.
    pub fn mark_loss_if_begun(&mut self) {
        if self.has_begun {
            self.encode(self.clock * 4, Token::Lost);
        }
    }

    #[inline(always)]
    fn advance(&mut self, to: u64) {
        let mut gap = to - self.clock;
        while gap > 1 {
            let covered = gap.min(0xff);
            self.put(2, kind::MISC | covered << 4);
            gap -= covered;
        }
        (self.clock, self.delta) = (to, gap);
    }

    fn set_entry(&mut self, entry: u64) {
        const COMPUTE_PGM_LO: u64 = 0xc;
        if self.entry.replace(entry) != Some(entry) {
            for (register, value) in (COMPUTE_PGM_LO..).zip([entry >> 8 & 0xffff_ffff, entry >> 40])
            {
                self.write_compute_register(register, value);
            }
        }
    }

    fn write_compute_register(&mut self, register: u64, value: u64) {
        // Register tokens invert the micro-engine's bit, and WAVE_START does not.
        self.put(6, kind::REG_CS | 1 << 7 | register << 9 | value << 16);
    }

    #[inline(always)]
    fn issue(&mut self, slot: Slot, code: u64) {
        self.put(4, kind::ISSUE | u64::from(slot.simd) << 5 | code << (8 + 2 * slot.index));
    }

    #[inline(always)]
    fn instruction(&mut self, slot: Slot, op: Op) {
        self.put(2, kind::INST | slot.within_unit() | (op as u64) << 11);
    }

    #[inline(always)]
    fn put(&mut self, bytes: usize, token: u64) {
        let token = token | std::mem::take(&mut self.delta) << 4;
        self.bytes.extend_from_slice(&token.to_le_bytes()[..bytes]);
        self.has_begun = true;
    }
}

impl Slot {
    fn place(self) -> u64 {
        u64::from(self.unit) << 6 | u64::from(self.index) << 10 | u64::from(self.simd) << 14
    }

    fn within_unit(self) -> u64 {
        u64::from(self.index) << 5 | u64::from(self.simd) << 9
    }
}
