//! Executes a vector instruction whose lanes are independent once their sources are fetched.

use super::dpp::Dpp;
use super::kernel::{Kernel, Place, Places};
use super::source::{Adjustment, Origin, Select, Source, map};
use crate::operand::{Operand, Register, ZEROS};
use crate::value::{Kind, sign_extend};
use crate::wave::{AlignedRow, GPR_IDX_EN};
use crate::{Class, Row, Wave, bits, mask};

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
    pub(super) plain: Option<Plain>,
}

/// What is known in advance of an instruction that takes whole ordinary registers lane for lane, and
/// changes at most their signs. Most are such, and their kernel writes straight to the destination.
pub struct Plain {
    /// The bits of MODE that it needs, which allow denormals.
    mode: u32,
    places: Places,
    /// A bit for each source that has to be put in its temporary.
    staged: u64,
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

/// Temporaries of one instruction: two rows for each source, and two for the result.
pub struct Workspace([[AlignedRow; 2]; 5]);

const RESULT: usize = 4;

impl Default for Workspace {
    fn default() -> Self {
        Self([[AlignedRow(ZEROS); 2]; 5])
    }
}

fn temporary(index: usize) -> Place {
    Place { is_temporary: true, row: 2 * index as u16 }
}

impl VectorAlu {
    pub fn class(name: &str) -> Class {
        match name.split('_').nth(1) {
            Some("rcp" | "rsq" | "sqrt" | "exp" | "log" | "sin" | "cos") => Class::Transcendental,
            _ => Class::Vector,
        }
    }

    pub(super) fn as_plain(&self) -> Option<Plain> {
        let is_plain = self.sources.iter().all(|source| source.select == Select::Whole)
            && self.high_sources.is_none()
            && self.dpp.is_none()
            && self.placement == Placement::Whole
            && self.output_modifier == 0
            && !self.clamp;
        let result = Place { is_temporary: false, row: self.destination.fixed_row()? };
        let places = Places { result, ..Places::default() };
        let mut plain = Plain { mode: keeps_denormals(self.kernel.result, 1), places, staged: 0 };
        for (index, source) in self.sources.iter().enumerate() {
            let row = source.untouched_register().and_then(Register::fixed_row);
            plain.places.sources[index] =
                row.map_or(temporary(index), |row| Place { row, ..result });
            plain.staged |= u64::from(row.is_none() && source.kind != Kind::None) << index;
            plain.mode |= keeps_denormals(source.kind, 0);
        }
        is_plain.then_some(plain)
    }

    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave, workspace: &mut Workspace) {
        let plain = self.plain.as_ref().filter(|it| wave.mode & (it.mode | GPR_IDX_EN) == it.mode);
        let Some(Plain { places, staged, .. }) = plain else {
            return execute_any(self, wave, workspace);
        };
        for index in mask::lanes(*staged) {
            let (source, rows) = (&self.sources[index % 4], &mut workspace.0[index % 4]);
            source.fetch(wave, rows);
            source.change_signs(rows);
        }
        let active = wave.exec();
        let flags = if active == u64::MAX {
            self.run_kernel(places, wave, workspace)
        } else {
            let flags =
                self.run_kernel(&Places { result: temporary(RESULT), ..*places }, wave, workspace);
            self.write(self.destination, self.kernel.result.is_wide(), active, wave, workspace);
            flags
        };
        self.write_flags(flags & active, wave);
    }

    #[inline(always)]
    fn execute_any(&self, wave: &mut Wave, workspace: &mut Workspace) {
        let (mut sources, mut destination) = (&self.sources, self.destination);
        let shifted;
        if wave.mode & GPR_IDX_EN != 0 {
            (shifted, destination) = self.indexed_by(wave.m0());
            sources = &shifted;
        }
        let (active, flags) = self.compute(sources, wave, workspace);
        let mut wide = self.kernel.result.is_wide();

        if let Some(high_sources) = &self.high_sources {
            let low = workspace.0[RESULT][0];
            self.compute(high_sources, wave, workspace);
            let [first, second] = &mut workspace.0[RESULT];
            wide = !self.kernel.result.is_narrow();
            if wide {
                *second = std::mem::replace(first, low);
            } else {
                first.0.iter_mut().zip(&low.0).for_each(|(value, low)| *value = *value << 16 | low);
            }
        }
        self.placement.apply(&mut workspace.0[RESULT][0].0, wave.row(destination));
        self.write(destination, wide, active, wave, workspace);
        self.write_flags(flags & active, wave);
    }

    /// Leaves the result in `workspace`, and returns the lanes that write it and the flags.
    #[inline(always)]
    fn compute(
        &self,
        sources: &[Source; 4],
        wave: &mut Wave,
        workspace: &mut Workspace,
    ) -> (u64, u64) {
        let mut active = wave.exec();
        let mut places = Places { sources: [0, 1, 2, 3].map(temporary), result: temporary(RESULT) };
        let mut dpp = self.dpp.as_deref();
        for ((source, rows), place) in sources.iter().zip(&mut workspace.0).zip(&mut places.sources)
        {
            if source.kind == Kind::None {
                break;
            }
            let flushed = flushes(wave.mode, source.kind, 0);
            if let Some(register) = source.untouched_register()
                && !flushed
                && dpp.is_none()
            {
                *place = Place { is_temporary: false, row: wave.index_of(register) as u16 };
                continue;
            }
            source.fetch(wave, rows);
            if let Some(dpp) = dpp.take() {
                active = dpp.permute(rows, active);
            }
            source.select.apply(&mut rows[0].0);
            source.change_signs(rows);
            if flushed {
                Adjustment::Flush.apply(source.kind, rows);
            }
        }
        let flags = self.run_kernel(&places, wave, workspace);

        let (result, rows) = (self.kernel.result, &mut workspace.0[RESULT]);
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
        (active, flags)
    }

    #[inline(always)]
    fn run_kernel(&self, places: &Places, wave: &mut Wave, workspace: &mut Workspace) -> u64 {
        (self.kernel.run)(&mut [&mut wave.vgprs, workspace.0.as_flattened_mut()], places)
    }

    /// Copies the `active` lanes of the result from `workspace`.
    #[inline(always)]
    fn write(&self, to: Register, wide: bool, active: u64, wave: &mut Wave, workspace: &Workspace) {
        let [low, high] = &workspace.0[RESULT];
        if self.kernel.result != Kind::None {
            wave.write_row(to, &low.0, active);
        }
        if wide {
            wave.write_row(to.plus(1), &high.0, active);
        }
    }

    #[inline(always)]
    fn write_flags(&self, flags: u64, wave: &mut Wave) {
        if self.kernel.has_flag {
            wave.set_sgpr_pair(self.flags_to, flags);
            if self.writes_exec {
                wave.set_exec(flags);
            }
        }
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
        alu.execute_any(wave, workspace);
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
