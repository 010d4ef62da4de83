//! An instruction, decoded into the form in which it executes.

use wavetap_hw::chip::pipeline;
use wavetap_isa::{Arithmetic, Encoding, Extension};

use crate::access::{LdsAccess, ScalarAccess, Staging, VectorAccess};
use crate::global_sync::{GlobalSync, GlobalSyncInstruction};
use crate::mode::Mode;
use crate::scalar::{Control, ScalarAlu};
use crate::vector::{Conversion, CrossLane, Matrices, Matrix, VectorAlu, Workspace, matrix_work};
use crate::{
    Access, AccessKind, Arch, Event, Exception, Memory, MemoryFault, Pipe, Step, Wave, Work,
};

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
    Conversion(Conversion),
    CrossLane(CrossLane),
    Matrix(Matrix),
    VectorAccess(VectorAccess),
    Lds(LdsAccess),
    GlobalSync(GlobalSyncInstruction),
}

/// What an instruction can reach besides its wave.
pub struct Machine<'a> {
    pub memory: &'a mut dyn Memory,
    pub lds: &'a mut [u8],
    pub cycle: u64,
    pub realtime: u64,
    pub accesses: &'a mut Vec<Access>,
    pub workspace: &'a mut Workspace,
    pub matrices: &'a mut Matrices,
    pub staging: &'a mut Staging,
}

impl Instruction {
    /// Decodes the instruction with which `code` starts, and which lies at `pc`.
    pub fn decode(arch: Arch, mode: Mode, pc: u64, code: &[u8; 16]) -> Result<Self, Exception> {
        let word = u32::from_le_bytes(code.as_chunks().0[0]);
        let known = arch.isa().decode(code).filter(|known| known.encoding() != Encoding::Data);
        let known = known.ok_or(Exception::Illegal { word })?;
        let bits = u128::from_le_bytes(*code) & u128::MAX >> (128 - 8 * known.size().min(16));
        let fields = Fields {
            arch,
            mode,
            name: known.mnemonic(),
            encoding: known.encoding(),
            extension: known.extension(),
            bits,
        };
        let Some(operation) = Operation::decode(&fields) else {
            let is_mode_at_fault =
                Operation::decode(&Fields { mode: Mode::USUAL, ..fields }).is_some();
            let condition = if is_mode_at_fault { " with a directed rounding mode" } else { "" };
            return Err(Exception::Unsupported { name: [fields.name, condition].concat().into() });
        };
        let (words, size) = (crate::split(bits as u64), known.size() as u8);
        let (pipe, event) = (Pipe::of(known.operation()), operation.event());
        let passes = if let Event::Matrix { passes } = event { passes } else { 0 };
        let matrix_cycles = pipeline::ISSUE * u64::from(passes);
        let port_cycles = pipeline::port_cycles(arch.isa().processor(), fields.name, matrix_cycles);
        let work = match &operation {
            Operation::Matrix(_) => matrix_work(&fields),
            _ => Arithmetic::of(fields.name).map(Work::Vector),
        };
        let step = Step {
            pc,
            size,
            words,
            pipe,
            event,
            work: work.unwrap_or(Work::None),
            port_cycles: port_cycles as u8,
            writes_scalar_register: pipeline::writes_scalar_register(fields.name),
            vector_run: 0,
        };
        Ok(Self { step, operation })
    }

    /// The size of the instruction that starts `code`, if it is one that `s_setvskip` can skip.
    pub fn skippable_size(arch: Arch, code: &[u8; 16]) -> Option<usize> {
        use Encoding::*;
        let known = arch.isa().decode(code)?;
        let is_scalar = matches!(known.encoding(), Data | Sop1 | Sop2 | Sopc | Sopk | Sopp | Smem);
        (!is_scalar).then_some(known.size())
    }

    /// Whether it matters when it runs, so that no instruction of a stretch may come before it.
    pub fn starts_stretch(&self) -> bool {
        matches!(&self.operation, Operation::ScalarAccess(access) if access.reads_clock())
            || self.step.event == Event::Memory(AccessKind::Atomic)
    }

    pub fn ends_stretch(&self) -> bool {
        matches!(&self.operation, Operation::Control(control) if control.ends_stretch())
            || matches!(self.operation, Operation::GlobalSync(_))
    }

    /// What a `ds_gws_*` instruction that `wave` has just executed asks for.
    pub fn global_sync(&self, wave: &Wave) -> GlobalSync {
        match &self.operation {
            Operation::GlobalSync(instruction) => instruction.request(wave),
            _ => GlobalSync::default(),
        }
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
            Self::Scalar(_) | Self::Vector(_) | Self::Conversion(_) | Self::CrossLane(_) => {
                Event::None
            }
            Self::Control(control) => control.event(),
            Self::Matrix(matrix) => Event::Matrix { passes: matrix.passes },
            Self::ScalarAccess(access) => Event::Memory(access.kind()),
            Self::VectorAccess(access) => Event::Memory(access.kind()),
            Self::Lds(access) => Event::Memory(access.kind()),
            Self::GlobalSync(_) => Event::GlobalSync(GlobalSync::default()),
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
            Self::Conversion(conversion) => conversion.execute(wave),
            Self::CrossLane(operation) => operation.execute(wave),
            Self::Matrix(matrix) => matrix.execute(wave, machine.matrices),
            Self::GlobalSync(_) => {}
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

    fn decode(fields: &Fields) -> Option<Self> {
        use Encoding::*;
        Some(match fields.encoding {
            Sop1 | Sop2 | Sopc | Sopk | Sopp => match Control::decode(fields) {
                Some(control) => Self::Control(control),
                None => Self::Scalar(ScalarAlu::decode(fields)?),
            },
            Smem => Self::ScalarAccess(ScalarAccess::decode(fields)?),
            Vop3p | Vop3px2 if fields.name.contains("mfma") => {
                Self::Matrix(Matrix::decode(fields)?)
            }
            Vop3 if let Some(conversion) = Conversion::decode(fields) => {
                Self::Conversion(conversion)
            }
            Vop1 | Vop2 | Vopc | Vop3 | Vop3p => match CrossLane::decode(fields) {
                Some(operation) => Self::CrossLane(operation),
                None => Self::Vector(VectorAlu::decode(fields)?),
            },
            Ds if let Some(instruction) = GlobalSyncInstruction::decode(fields) => {
                Self::GlobalSync(instruction)
            }
            Ds => Self::Lds(LdsAccess::decode(fields)?),
            Flat | Global | Scratch | Mubuf => Self::VectorAccess(VectorAccess::decode(fields)?),
            _ => return None,
        })
    }
}

/// An instruction's name and bits. Bits are numbered across its dwords, as in AMD's ISA manuals.
#[derive(Clone, Copy)]
pub struct Fields {
    pub arch: Arch,
    pub mode: Mode,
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

    /// The second of the two instructions that make up a scaled MFMA.
    pub fn second_half(&self) -> Self {
        Self { bits: self.bits >> 64, ..*self }
    }

    /// The second dword, in the formats where it can be a constant.
    pub fn literal(&self) -> Option<u32> {
        use Encoding::*;
        let short = matches!(self.encoding, Sop1 | Sop2 | Sopc | Sopk | Vop1 | Vop2 | Vopc);
        (short && self.extension == Extension::None).then(|| self.get(32, 32))
    }
}
