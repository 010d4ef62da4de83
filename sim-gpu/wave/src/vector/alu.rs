//! Executes a vector instruction whose lanes are independent once their sources are fetched.

use super::dpp::Dpp;
use super::kernel::{Kernel, Places, RegisterRow};
use super::source::{Adjustment, Origin, Select, Source, map};
use crate::mode::{GPR_IDX_EN, Mode};
use crate::operand::{Register, ZEROS};
use crate::value::{Kind, sign_extend};
use crate::wave::AlignedRow;
use crate::{Row, Wave, mask};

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
    /// Whether the third source is the destination's old value, as in `v_fmac_f32`.
    pub(super) accumulates: bool,
    pub(super) mode: Mode,
    pub(super) plain: Option<Plain>,
}

/// What is known in advance of an instruction that takes whole ordinary registers lane for lane, and
/// changes at most their signs. Most are such, and their kernel writes straight to the destination.
pub struct Plain {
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

fn temporary(index: usize) -> RegisterRow {
    RegisterRow { is_temporary: true, row: 2 * index as u16 }
}

impl VectorAlu {
    pub(super) fn as_plain(&self) -> Option<Plain> {
        let is_plain = self.sources.iter().all(|source| source.select == Select::Whole)
            && self.high_sources.is_none()
            && self.dpp.is_none()
            && self.placement == Placement::Whole
            && self.output_modifier == 0
            && !self.clamp
            && !self.mode.flushes_result(self.kernel.result)
            && !self.sources.iter().any(|source| self.mode.flushes_source(source.kind));
        let result = RegisterRow { is_temporary: false, row: self.destination.fixed_row()? };
        let places = Places { result, ..Places::default() };
        let mut plain = Plain { places, staged: 0 };
        for (index, source) in self.sources.iter().enumerate() {
            let row = source.untouched_register().and_then(Register::fixed_row);
            plain.places.sources[index] =
                row.map_or(temporary(index), |row| RegisterRow { row, ..result });
            plain.staged |= u64::from(row.is_none() && source.kind != Kind::None) << index;
        }
        is_plain.then_some(plain)
    }

    #[inline(always)]
    pub fn execute(&self, wave: &mut Wave, workspace: &mut Workspace) {
        let plain = self.plain.as_ref().filter(|_| wave.mode & GPR_IDX_EN == 0);
        let Some(Plain { places, staged }) = plain else {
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
        let (mut sources, mut high_sources) = (&self.sources, self.high_sources.as_deref());
        let destination = self.destination.plus(wave.register_index(3));
        let indexed;
        if wave.mode & GPR_IDX_EN != 0 {
            indexed = (self.indexed(sources, wave), high_sources.map(|it| self.indexed(it, wave)));
            (sources, high_sources) = (&indexed.0, indexed.1.as_ref());
        }
        let (active, flags) = self.compute(sources, wave, workspace);
        let mut wide = self.kernel.result.is_wide();

        if let Some(high_sources) = high_sources {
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
            let flushed = self.mode.flushes_source(source.kind);
            if let Some(register) = source.untouched_register()
                && !flushed
                && dpp.is_none()
            {
                *place = RegisterRow { is_temporary: false, row: wave.index_of(register) as u16 };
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
            Adjustment::Saturate { clamps_nan: self.mode.clamps_nan() }.apply(result, rows);
        }
        if self.mode.flushes_result(result) {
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

    /// The `sources` under `s_set_gpr_idx_on`.
    #[cold]
    fn indexed(&self, sources: &[Source; 4], wave: &Wave) -> [Source; 4] {
        let mut sources = *sources;
        let index_bits = [0, 1, if self.accumulates { 3 } else { 2 }];
        for (source, bit) in sources.iter_mut().zip(index_bits) {
            if let Origin::Operand(operand) = &mut source.origin {
                *operand = operand.plus(wave.register_index(bit));
            }
        }
        sources
    }
}

crate::vectorised! {
    fn execute_any(alu: &VectorAlu, wave: &mut Wave, workspace: &mut Workspace) {
        alu.execute_any(wave, workspace);
    }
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
