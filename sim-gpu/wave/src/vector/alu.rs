//! Executes a vector instruction whose lanes are independent once their sources are fetched.

use super::dpp::Dpp;
use super::kernel::{Inputs, Kernel, Outputs};
use super::source::{Adjustment, Origin, Select, Source, map};
use crate::operand::{Operand, Register, ZEROS};
use crate::value::{Kind, sign_extend};
use crate::wave::GPR_IDX_EN;
use crate::{Class, LANES, Row, Wave, bits, mask};

pub struct VectorAlu {
    pub(super) kernel: Kernel,
    pub(super) sources: [Source; 4],
    /// A packed instruction runs its kernel again on these, for the high half of its result.
    pub(super) high_sources: Option<Box<[Source; 4]>>,
    pub(super) dpp: Option<Box<Dpp>>,
    pub(super) destination: Register,
    pub(super) placement: Placement,
    /// The scalar pair that takes the kernel's flags.
    pub(super) flags_to: usize,
    /// `v_cmpx_*`: EXEC takes them as well.
    pub(super) writes_exec: bool,
    /// OMOD: 1 doubles a floating-point result, 2 quadruples it and 3 halves it.
    pub(super) output_modifier: u8,
    pub(super) clamp: bool,
    /// If the instruction is plain: the bits of MODE that let it stay so, by allowing denormals.
    pub(super) plain_in: Option<u32>,
}

/// Where in its register a result goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    Whole,
    Field { low: u32, width: u32, rest: Rest },
}

/// What becomes of the bits around a result.
#[derive(Clone, Copy, PartialEq)]
pub enum Rest {
    Zero,
    /// Copies of its sign above it, and zeros below.
    Sign,
    Preserve,
}

/// Temporaries of one instruction.
#[repr(C, align(64))]
pub struct Workspace {
    sources: [[Row; 2]; 4],
    outputs: Outputs,
}

impl Default for Workspace {
    fn default() -> Self {
        Self { sources: [[ZEROS; 2]; 4], outputs: Outputs { rows: [ZEROS; 2], flags: [0; LANES] } }
    }
}

impl VectorAlu {
    pub fn class(name: &str) -> Class {
        match name.split('_').nth(1) {
            Some("rcp" | "rsq" | "sqrt" | "exp" | "log" | "sin" | "cos") => Class::Transcendental,
            _ => Class::Vector,
        }
    }

    /// A plain instruction takes whole registers lane for lane, and changes at most their signs.
    pub(super) fn note_if_plain(&mut self) {
        let is_plain = self.sources.iter().all(|source| source.select == Select::Whole)
            && self.high_sources.is_none()
            && self.dpp.is_none()
            && self.placement == Placement::Whole
            && self.output_modifier == 0
            && !self.clamp;
        let sources = self.sources.iter().map(|source| keeps_denormals(source.kind, 0));
        let mode = sources.fold(keeps_denormals(self.kernel.result, 1), |all, bit| all | bit);
        self.plain_in = is_plain.then_some(mode);
    }

    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave, workspace: &mut Workspace) {
        match self.plain_in {
            Some(mode) if wave.mode & (mode | GPR_IDX_EN) == mode => {
                self.execute_as::<true>(wave, workspace)
            }
            _ => execute_any(self, wave, workspace),
        }
    }

    /// With `PLAIN`, which most instructions are, the compiler drops the checks for all else.
    #[inline(always)]
    fn execute_as<const PLAIN: bool>(&self, wave: &mut Wave, workspace: &mut Workspace) {
        let (indexed, mut sources, mut destination) =
            (!PLAIN && wave.mode & GPR_IDX_EN != 0, &self.sources, self.destination);
        let shifted;
        if indexed {
            (shifted, destination) = self.indexed_by(wave.m0());
            sources = &shifted;
        }
        let active = self.compute::<PLAIN>(sources, wave, workspace);
        let mut wide = self.kernel.result.is_wide();

        if !PLAIN && let Some(high_sources) = &self.high_sources {
            let low = workspace.outputs.rows[0];
            self.compute::<PLAIN>(high_sources, wave, workspace);
            let [first, second] = &mut workspace.outputs.rows;
            wide = !self.kernel.result.is_narrow();
            if wide {
                *second = std::mem::replace(first, low);
            } else {
                first.iter_mut().zip(low).for_each(|(value, low)| *value = *value << 16 | low);
            }
        }

        let Outputs { rows, flags } = &mut workspace.outputs;
        if self.kernel.result != Kind::None {
            if !PLAIN {
                self.placement.apply(&mut rows[0], wave.row(destination));
            }
            wave.write_row(destination, &rows[0], active);
        }
        if wide {
            wave.write_row(destination.plus(1), &rows[1], active);
        }
        if self.kernel.has_flag {
            let flags = mask::gather(flags) & active;
            wave.set_sgpr_pair(self.flags_to, flags);
            if self.writes_exec {
                wave.set_exec(flags);
            }
        }
    }

    /// Leaves the result in `workspace`, and returns the lanes that write it.
    #[inline(always)]
    fn compute<const PLAIN: bool>(
        &self,
        sources: &[Source; 4],
        wave: &Wave,
        workspace: &mut Workspace,
    ) -> u64 {
        let mut active = wave.exec();
        let mut inputs: Inputs = [[&ZEROS; 2]; 4];
        let mut dpp = self.dpp.as_deref().filter(|_| !PLAIN);
        for ((source, rows), input) in sources.iter().zip(&mut workspace.sources).zip(&mut inputs) {
            if source.kind == Kind::None {
                break;
            }
            let (selected, flushed) = (
                !PLAIN && source.select != Select::Whole,
                !PLAIN && flushes(wave.mode, source.kind, 0),
            );
            let signed = source.clear | source.flip != 0;
            if let Origin::Operand(Operand::Vector(register)) = source.origin
                && !(selected || signed || flushed || dpp.is_some())
            {
                *input = [wave.row(register), wave.row(register.plus(1))];
                continue;
            }
            source.fetch(wave, rows);
            if let Some(dpp) = dpp.take() {
                active = dpp.permute(rows, active);
            }
            if selected {
                source.select.apply(&mut rows[0]);
            }
            if signed {
                source.change_signs(rows);
            }
            if flushed {
                Adjustment::Flush.apply(source.kind, rows);
            }
            *input = rows.each_ref();
        }
        (self.kernel.run)(&inputs, &mut workspace.outputs);
        if PLAIN {
            return active;
        }

        let (result, rows) = (self.kernel.result, &mut workspace.outputs.rows);
        if self.output_modifier != 0 {
            let factor = [1.0, 2.0, 4.0, 0.5][usize::from(self.output_modifier)];
            Adjustment::Scale(factor).apply(result, rows);
        }
        if self.clamp {
            Adjustment::Saturate.apply(result, rows);
        }
        if flushes(wave.mode, result, 1) {
            Adjustment::Flush.apply(result, rows);
        }
        active
    }

    /// The operands under `s_set_gpr_idx_on`: M0 has an index, and a bit for each that adds it.
    #[cold]
    fn indexed_by(&self, m0: u32) -> ([Source; 4], Register) {
        let index = |operand: u32| (bits(m0, 12 + operand, 1) * bits(m0, 0, 8)) as usize;
        let mut sources = self.sources;
        for (operand, source) in (0..3).zip(&mut sources) {
            if let Origin::Operand(Operand::Vector(register)) = &mut source.origin {
                *register = register.plus(index(operand));
            }
        }
        (sources, self.destination.plus(index(3)))
    }
}

crate::vectorised! {
    fn execute_any(alu: &VectorAlu, wave: &mut Wave, workspace: &mut Workspace) {
        alu.execute_as::<false>(wave, workspace);
    }
}

/// The bit of MODE, if any, that lets denormals of `kind` pass on the way in (`side` 0) or out (1).
#[inline(always)]
fn keeps_denormals(kind: Kind, side: u32) -> u32 {
    u32::from(kind.is_float()) << (if kind == Kind::F32 { 4 } else { 6 } + side)
}

#[inline(always)]
fn flushes(mode: u32, kind: Kind, side: u32) -> bool {
    keeps_denormals(kind, side) & !mode != 0
}

impl Placement {
    /// One half of the register, leaving the other as it is.
    pub fn half(high: bool) -> Self {
        Self::Field { low: if high { 16 } else { 0 }, width: 16, rest: Rest::Preserve }
    }

    #[inline(always)]
    fn apply(self, result: &mut Row, old: &Row) {
        let Self::Field { low, width, rest } = self else { return };
        if rest == Rest::Sign {
            return map(result, |value| (sign_extend(value, width) as u32) << low);
        }
        let field = ((1 << width) - 1) << low;
        let kept = if rest == Rest::Preserve { !field } else { 0 };
        for (value, old) in result.iter_mut().zip(old) {
            *value = *value << low & field | old & kept;
        }
    }
}
