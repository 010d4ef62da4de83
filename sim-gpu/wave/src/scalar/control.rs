//! Scalar instructions that steer the wave: branches, waits, messages and hardware registers.

use crate::instruction::Fields;
use crate::mode::{GPR_IDX_EN, VSKIP};
use crate::operand::Uniform;
use crate::value::Kind;
use crate::wave::M0;
use crate::{Event, Exception, PRIVATE_APERTURE, SHARED_APERTURE, Wave, bits};

pub enum Control {
    /// Changes nothing in the wave.
    Announce(Event),
    End,
    Trap(u8),
    TraceData,
    Branch {
        condition: Option<fn(&Wave) -> bool>,
        offset: i64,
    },
    /// Saves the next PC in the pair `link`, if there is one, and jumps.
    Jump {
        link: Option<usize>,
        target: Target,
    },
    GetPc(usize),
    GetRegister {
        destination: usize,
        field: HardwareField,
    },
    SetMode {
        source: Uniform,
        field: HardwareField,
    },
    /// `s_setvskip`: one bit of `source` says whether vector instructions are skipped from here on.
    SetSkipping {
        source: Uniform,
        bit: Uniform,
    },
    /// `s_movrels_*` and `s_movreld_*`, which add M0 to one of the register numbers.
    MoveRelative {
        destination: usize,
        source: Uniform,
        indexes_source: bool,
        dwords: usize,
    },
    /// `s_set_gpr_idx_*`. Each part is left alone if it is `None`.
    SetIndexing {
        enabled: Option<bool>,
        index: Option<Uniform>,
        operands: Option<u32>,
    },
}

pub enum Target {
    Relative(i64),
    Absolute(Uniform),
}

/// Some bits of a hardware register.
#[derive(Clone, Copy)]
pub struct HardwareField {
    register: u32,
    offset: u32,
    mask: u32,
}

const HW_REG_MODE: u32 = 1;
const HW_REG_STATUS: u32 = 2;
const HW_REG_HW_ID: u32 = 4;
const HW_REG_SH_MEM_BASES: u32 = 15;
const HW_REG_XCC_ID: u32 = 20;
const READABLE: [u32; 5] =
    [HW_REG_MODE, HW_REG_STATUS, HW_REG_HW_ID, HW_REG_SH_MEM_BASES, HW_REG_XCC_ID];

/// `llvm.debugtrap`, which does nothing while no debugger is attached.
const DEBUG_TRAP: u32 = 3;

impl Control {
    pub fn decode(fields: &Fields) -> Option<Self> {
        let immediate = fields.get(0, 16);
        let part = |low, width| bits(immediate, low, width) as u8;
        let offset = i64::from(immediate as i16) * 4;
        let register = fields.get(16, 7) as usize;
        let source = |kind| Uniform::decode(fields.get(0, 8), kind, fields.literal());
        let branch = |condition| Self::Branch { condition: Some(condition), offset };
        let field = HardwareField {
            register: bits(immediate, 0, 6),
            offset: bits(immediate, 6, 5),
            mask: u32::MAX >> (31 - bits(immediate, 11, 5)),
        };
        let indexing = |enabled, index, operands| Self::SetIndexing { enabled, index, operands };
        Some(match fields.name.strip_prefix("s_")? {
            "nop" => Self::Announce(Event::Nop { slots: part(0, 4) + 1 }),
            "waitcnt" => Self::Announce(Event::Wait {
                vmcnt: part(0, 4) | part(14, 2) << 4,
                lgkmcnt: part(8, 4),
            }),
            "barrier" => Self::Announce(Event::Barrier),
            "sleep" => Self::Announce(Event::Sleep { cycles: u16::from(part(0, 7)) * 64 }),
            "sendmsg" => Self::Announce(Event::Message(immediate as u16)),
            "setprio" | "wakeup" | "icache_inv" | "incperflevel" | "decperflevel" => {
                Self::Announce(Event::None)
            }
            "trap" if immediate == DEBUG_TRAP => Self::Announce(Event::None),
            "trap" => Self::Trap(part(0, 8)),
            "endpgm" | "endpgm_saved" => Self::End,
            "ttracedata" => Self::TraceData,

            "branch" => Self::Branch { condition: None, offset },
            "cbranch_scc0" => branch(|wave| !wave.scc),
            "cbranch_scc1" => branch(|wave| wave.scc),
            "cbranch_vccz" => branch(|wave| wave.vcc() == 0),
            "cbranch_vccnz" => branch(|wave| wave.vcc() != 0),
            "cbranch_execz" => branch(|wave| wave.exec() == 0),
            "cbranch_execnz" => branch(|wave| wave.exec() != 0),
            name if name.starts_with("cbranch_cdbg") => branch(|_| false),
            "call_b64" => Self::Jump { link: Some(register), target: Target::Relative(offset) },
            name @ ("setpc_b64" | "swappc_b64") => Self::Jump {
                link: (name == "swappc_b64").then_some(register),
                target: Target::Absolute(source(Kind::U64)?),
            },
            "getpc_b64" => Self::GetPc(register),

            "getreg_b32" if READABLE.contains(&field.register) => {
                Self::GetRegister { destination: register, field }
            }
            "setreg_b32" if field.register == HW_REG_MODE => {
                Self::SetMode { source: Uniform::Sgpr(register as u8), field }
            }
            "setreg_imm32_b32" if field.register == HW_REG_MODE => {
                Self::SetMode { source: Uniform::Constant(fields.literal()?.into()), field }
            }
            "setvskip" => Self::SetSkipping {
                source: source(Kind::B32)?,
                bit: Uniform::decode(fields.get(8, 8), Kind::B32, fields.literal())?,
            },
            name @ ("movrels_b32" | "movrels_b64" | "movreld_b32" | "movreld_b64") => {
                let wide = name.ends_with("b64");
                Self::MoveRelative {
                    destination: register,
                    source: source(if wide { Kind::U64 } else { Kind::B32 })?,
                    indexes_source: name.starts_with("movrels"),
                    dwords: if wide { 2 } else { 1 },
                }
            }
            "set_gpr_idx_on" => {
                indexing(Some(true), Some(source(Kind::B32)?), Some(fields.get(8, 4)))
            }
            "set_gpr_idx_off" => indexing(Some(false), None, None),
            "set_gpr_idx_idx" => indexing(None, Some(source(Kind::B32)?), None),
            "set_gpr_idx_mode" => indexing(None, None, Some(fields.get(0, 4))),
            _ => return None,
        })
    }

    /// Whether a branch is taken, and what is traced, are filled in once they are known.
    pub fn event(&self) -> Event {
        match *self {
            Self::Announce(event) => event,
            Self::End => Event::End,
            Self::TraceData => Event::TraceData(0),
            Self::Branch { .. } | Self::Jump { .. } => Event::Branch { taken: false },
            _ => Event::None,
        }
    }

    /// How far a conditional branch goes, from the instruction after it.
    pub fn branch_offset(&self) -> Option<i64> {
        if let Self::Branch { condition: Some(_), offset } = *self { Some(offset) } else { None }
    }

    pub fn ends_stretch(&self) -> bool {
        matches!(
            self,
            Self::Announce(Event::Barrier | Event::Sleep { .. } | Event::Message(_))
                | Self::End
                | Self::Trap(_)
                | Self::TraceData
                | Self::Branch { condition: None, .. }
                | Self::Jump { .. }
                | Self::SetMode { .. }
                | Self::SetSkipping { .. }
        )
    }

    /// Says whether the wave jumped.
    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave) -> Result<bool, Box<Exception>> {
        match *self {
            Self::Announce(_) | Self::TraceData => {}
            Self::End => {
                // Staying here keeps a wave that is run again from running into other code.
                wave.pc = wave.pc.wrapping_sub(4);
            }
            Self::Trap(id) => return Err(Exception::Trap { id }.into()),

            Self::Branch { condition, offset } => {
                let taken = condition.is_none_or(|holds| holds(wave));
                wave.pc = wave.pc.wrapping_add_signed(if taken { offset } else { 0 });
                return Ok(taken);
            }
            Self::Jump { link, ref target } => {
                let next = wave.pc;
                wave.pc = match *target {
                    Target::Relative(offset) => next.wrapping_add_signed(offset),
                    Target::Absolute(source) => source.read(wave) & !3,
                };
                if let Some(link) = link {
                    wave.set_sgpr_pair(link, next);
                }
                return Ok(true);
            }
            Self::GetPc(destination) => wave.set_sgpr_pair(destination, wave.pc),
            Self::GetRegister { destination, field } => wave.sgprs[destination] = field.read(wave),
            Self::SetMode { source, field } => {
                let value = (source.read(wave) as u32 & field.mask) << field.offset;
                wave.mode = wave.mode & !(field.mask << field.offset) | value;
            }
            Self::SetSkipping { source, bit } => {
                let skips = bits(source.read(wave) as u32, bit.read(wave) as u32 % 32, 1);
                wave.mode = wave.mode & !VSKIP | (skips * VSKIP);
            }
            Self::MoveRelative { destination, source, indexes_source, dwords } => {
                let index = wave.m0() as u8;
                let (source, destination) = match source {
                    Uniform::Sgpr(first) if indexes_source => {
                        (Uniform::Sgpr(first.wrapping_add(index)), destination)
                    }
                    _ => (source, destination + usize::from(index)),
                };
                let values = crate::split(source.read(wave));
                for (register, value) in (destination..).zip(values).take(dwords) {
                    wave.sgprs[register % 128] = value;
                }
            }
            Self::SetIndexing { enabled, index, operands } => {
                if let Some(enabled) = enabled {
                    wave.mode = wave.mode & !GPR_IDX_EN | if enabled { GPR_IDX_EN } else { 0 };
                }
                if let Some(index) = index {
                    wave.sgprs[M0] = wave.m0() & !0xff | index.read(wave) as u32 & 0xff;
                }
                if let Some(operands) = operands {
                    wave.sgprs[M0] = wave.m0() & !0xf000 | operands << 12;
                }
            }
        }
        Ok(false)
    }
}

impl HardwareField {
    fn read(self, wave: &Wave) -> u32 {
        let whole = match self.register {
            HW_REG_MODE => wave.mode,
            HW_REG_HW_ID => wave.hw_id,
            HW_REG_XCC_ID => wave.xcc_id,
            HW_REG_SH_MEM_BASES => (SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48) as u32,
            // STATUS: SCC, EXECZ, VCCZ and VALID.
            _ => {
                let (no_exec, no_vcc) = (u32::from(wave.exec() == 0), u32::from(wave.vcc() == 0));
                u32::from(wave.scc) | no_exec << 9 | no_vcc << 10 | 1 << 16
            }
        };
        whole >> self.offset & self.mask
    }
}
