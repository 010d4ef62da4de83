//! An instruction, decoded into the form in which it executes.

use wavetap_isa::{Encoding, Extension};

use crate::access::{LdsAccess, ScalarAccess, Staging, VectorAccess};
use crate::scalar::{Control, ScalarAlu};
use crate::vector::{CrossLane, Matrix, VectorAlu, Workspace};
use crate::{Access, AccessKind, Arch, Class, Event, Exception, Memory, MemoryFault, Step, Wave};

pub struct Instruction {
    /// As far as it is known without a wave.
    pub step: Step,
    operation: Operation,
}

// A plain tag is quicker to dispatch on than one packed into a niche.
#[repr(u8)]
enum Operation {
    Scalar(ScalarAlu),
    Control(Control),
    ScalarAccess(ScalarAccess),
    Vector(VectorAlu),
    CrossLane(CrossLane),
    Matrix(Matrix),
    VectorAccess(VectorAccess),
    Lds(LdsAccess),
}

/// What an instruction can reach besides its wave.
pub struct Machine<'a> {
    pub memory: &'a mut dyn Memory,
    pub lds: &'a mut [u8],
    pub cycle: u64,
    pub realtime: u64,
    pub accesses: &'a mut Vec<Access>,
    pub workspace: &'a mut Workspace,
    pub staging: &'a mut Staging,
}

impl Instruction {
    /// Decodes the instruction with which `code` starts, and which lies at `pc`.
    pub fn decode(arch: Arch, pc: u64, code: &[u8; 16]) -> Result<Self, Exception> {
        let word = u32::from_le_bytes(code.as_chunks().0[0]);
        let known = arch.isa().decode(code).filter(|known| known.encoding() != Encoding::Data);
        let known = known.ok_or(Exception::Illegal { word })?;
        let bits = u128::from_le_bytes(*code) & u128::MAX >> (128 - 8 * known.size().min(16));
        let fields = Fields {
            arch,
            name: known.mnemonic(),
            encoding: known.encoding(),
            extension: known.extension(),
            bits,
        };
        let (class, operation) = Operation::decode(&fields)
            .ok_or_else(|| Exception::Unsupported { name: fields.name.into() })?;
        let (words, size) = (crate::split(bits as u64), known.size() as u8);
        Ok(Self { step: Step { pc, size, words, class, event: operation.event() }, operation })
    }

    /// Whether it matters when it runs, so that no instruction of a stretch may come before it.
    pub fn starts_stretch(&self) -> bool {
        matches!(&self.operation, Operation::ScalarAccess(access) if access.reads_clock())
            || self.step.event == Event::Memory(AccessKind::Atomic)
    }

    pub fn ends_stretch(&self) -> bool {
        matches!(&self.operation, Operation::Control(control) if control.ends_stretch())
    }

    /// Whether it is a conditional branch to `target`.
    pub fn branches_to(&self, target: u64) -> bool {
        let offset = target.wrapping_sub(self.step.next_pc()) as i64;
        matches!(&self.operation, Operation::Control(it) if it.branch_offset() == Some(offset))
    }

    /// Executes the instruction, and says whether it jumped. If it raises an exception, the PC stays
    /// where it is.
    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Result<bool, Box<Exception>> {
        wave.pc = self.step.next_pc();
        self.operation.execute(wave, machine).inspect_err(|_| wave.pc = self.step.pc)
    }
}

impl Operation {
    fn event(&self) -> Event {
        match self {
            Self::Scalar(_) | Self::Vector(_) | Self::CrossLane(_) => Event::None,
            Self::Control(control) => control.event(),
            Self::Matrix(matrix) => Event::Matrix { passes: matrix.passes },
            Self::ScalarAccess(access) => Event::Memory(access.kind()),
            Self::VectorAccess(access) => Event::Memory(access.kind()),
            Self::Lds(access) => Event::Memory(access.kind()),
        }
    }

    // The exception is boxed so that success costs little.
    #[inline(always)]
    fn execute(&self, wave: &mut Wave, machine: &mut Machine) -> Result<bool, Box<Exception>> {
        let faulted = |fault: MemoryFault, kind| {
            Box::new(Exception::Memory { fault: fault.as_seen_by_wave(), kind })
        };
        match self {
            Self::Scalar(alu) => alu.execute(wave),
            Self::Control(control) => return control.execute(wave),
            Self::Vector(alu) => alu.execute(wave, machine.workspace),
            Self::CrossLane(operation) => operation.execute(wave),
            Self::Matrix(matrix) => matrix.execute(wave),
            Self::ScalarAccess(access) => {
                access.execute(wave, machine).map_err(|fault| faulted(fault, access.kind()))?
            }
            Self::VectorAccess(access) => {
                access.execute(wave, machine).map_err(|fault| faulted(fault, access.kind()))?
            }
            Self::Lds(access) => {
                access.execute(wave, machine).map_err(|fault| faulted(fault, access.kind()))?
            }
        }
        Ok(false)
    }

    fn decode(fields: &Fields) -> Option<(Class, Self)> {
        use Encoding::*;
        Some(match fields.encoding {
            Sop1 | Sop2 | Sopc | Sopk | Sopp => match Control::decode(fields) {
                Some(control) => (control.class(), Self::Control(control)),
                None => (Class::Scalar, Self::Scalar(ScalarAlu::decode(fields)?)),
            },
            Smem => (Class::ScalarMemory, Self::ScalarAccess(ScalarAccess::decode(fields)?)),
            Vop3p | Vop3px2 if fields.name.contains("mfma") => {
                (Class::Matrix, Self::Matrix(Matrix::decode(fields)?))
            }
            Vop1 | Vop2 | Vopc | Vop3 | Vop3p => match CrossLane::decode(fields) {
                Some(operation) => (Class::Vector, Self::CrossLane(operation)),
                None => (VectorAlu::class(fields.name), Self::Vector(VectorAlu::decode(fields)?)),
            },
            Ds => (Class::Lds, Self::Lds(LdsAccess::decode(fields)?)),
            Flat => (Class::Flat, Self::VectorAccess(VectorAccess::decode(fields)?)),
            Global | Scratch | Mubuf => {
                (Class::VectorMemory, Self::VectorAccess(VectorAccess::decode(fields)?))
            }
            _ => return None,
        })
    }
}

/// An instruction's name and bits. Bits are numbered across its dwords, as in AMD's ISA manuals.
pub struct Fields {
    pub arch: Arch,
    pub name: &'static str,
    pub encoding: Encoding,
    pub extension: Extension,
    bits: u128,
}

impl Fields {
    pub fn get(&self, low: u32, width: u32) -> u32 {
        (self.bits >> low & ((1 << width) - 1)) as u32
    }

    pub fn flag(&self, bit: u32) -> bool {
        self.get(bit, 1) == 1
    }

    /// The second dword, in the formats where it can be a constant.
    pub fn literal(&self) -> Option<u32> {
        use Encoding::*;
        let short = matches!(self.encoding, Sop1 | Sop2 | Sopc | Sopk | Vop1 | Vop2 | Vopc);
        (short && self.extension == Extension::None).then(|| self.get(32, 32))
    }
}
