//! The matrix instructions, `v_mfma_*` and `v_smfmac_*`: D = A x B + C for each of several blocks.
//!
//! The layouts are those of "General input and output layout" in AMD's CDNA ISA manuals.

mod input;
mod shape;

pub use self::shape::matrix_work;
use wavetap_isa::Encoding;

use self::input::{Element, Input, Scale};
use self::shape::{Shape, has_free_formats, parse_name, passes};
use crate::float::Float;
use crate::instruction::Fields;
use crate::operand::{Operand, Register};
use crate::{Arch, LANES, Wave, bits, each_lane, split};

/// Room for the largest operands, so that no instruction has to allocate.
#[repr(C, align(64))]
pub struct Matrices {
    /// Indexed by block, then k, then the row of A or the column of B.
    a: [f64; MOST_ELEMENTS],
    b: [f64; MOST_ELEMENTS],
    /// Indexed by block, row and column.
    sums: [f64; MOST_ELEMENTS],
    /// One element of each lane, on its way from or to a register.
    lanes: [f64; LANES],
}

const MOST_ELEMENTS: usize = 32 * LANES;

impl Default for Matrices {
    fn default() -> Self {
        Self { a: [0.0; _], b: [0.0; _], sums: [0.0; _], lanes: [0.0; _] }
    }
}

pub struct Matrix {
    shape: Shape,
    a: Input,
    b: Input,
    c: Input,
    d: Register,
    /// CBSZ and ABID: within each group of blocks under the mask, all use this block of A.
    shared_a: (usize, usize),
    /// BLGP: which lanes supply B.
    b_pattern: usize,
    /// For a sparse A: the register that says which two of every four columns are present, and
    /// the bit at which it starts.
    sparsity: Option<(Operand, u32)>,
    /// For `v_mfma_scale_*`, the block scales of A and of B.
    scales: Option<[Scale; 2]>,
    /// Whether a sum that overflows becomes the largest number.
    clamps: bool,
    pub passes: u8,
}

impl Matrix {
    pub fn decode(fields: &Fields) -> Option<Self> {
        if fields.encoding == Encoding::Vop3px2 {
            let scales = [Scale::decode(fields, 0)?, Scale::decode(fields, 1)?];
            return Some(Self { scales: Some(scales), ..Self::unscaled(&fields.second_half())? });
        }
        Self::unscaled(fields)
    }

    fn unscaled(fields: &Fields) -> Option<Self> {
        let sparse = fields.name.starts_with("v_smfmac_");
        let (shape, [a, b, sum]) = parse_name(fields)?;
        // gfx90a's matrix cores have no denormals in their 16-bit products.
        let flushed = fields.arch == Arch::Gfx90a && matches!(a, Element::F16 | Element::Bf16);
        let (cbsz, abid, blgp) = (fields.get(8, 3), fields.get(11, 4), fields.get(61, 3));
        // In double precision BLGP negates the operands instead, except on gfx90a.
        let double = sum == Element::F64;
        let negations = if double && fields.arch != Arch::Gfx90a { blgp } else { 0 };
        let input = |index: u32, element: Element, accumulator: bool| {
            let operand = Operand::decode(fields.get(32 + 9 * index, 9), element.kind(), None)?;
            let negated = bits(negations, index, 1) == 1;
            Some(Input { operand: operand.in_file(accumulator), element, negated, flushed })
        };
        let d = Register::new(fields.get(0, 8), fields.flag(15));
        let mut matrix = Self {
            shape,
            a: input(0, a, fields.flag(59))?,
            b: input(1, b, fields.flag(60))?,
            c: input(2, sum, fields.flag(15))?,
            d,
            shared_a: (0, 0),
            b_pattern: 0,
            sparsity: None,
            scales: None,
            clamps: fields.mode.clamps_overflow() && !double,
            passes: passes([a, b], fields)?,
        };
        if sparse {
            let first_bit = if cbsz % 4 == 0 { abid * shape.per_lane() as u32 % 32 } else { 0 };
            matrix.sparsity = Some((matrix.c.operand.in_file(false), first_bit));
            matrix.c.operand = Operand::Vector(d);
        } else if !double && !has_free_formats(fields) {
            let group = ((1 << cbsz) - 1) & (shape.blocks - 1);
            matrix.shared_a = (group, abid as usize & group);
            matrix.b_pattern = blgp as usize;
        }
        Some(matrix)
    }

    /// Matrix instructions ignore EXEC.
    #[inline]
    pub fn execute(&self, wave: &mut Wave, matrices: &mut Matrices) {
        match self.shape.size {
            4 => execute::<4>(self, wave, matrices),
            16 => execute::<16>(self, wave, matrices),
            _ => execute::<32>(self, wave, matrices),
        }
    }

    /// `SIZE` neighbouring lanes hold one row of a matrix, so elements move in vectors of that length.
    #[inline(always)]
    fn execute_with_size<const SIZE: usize>(&self, wave: &mut Wave, matrices: &mut Matrices) {
        let Matrices { a, b, sums, lanes } = matrices;
        let (a, b) = (a.as_chunks_mut::<SIZE>().0, b.as_chunks_mut::<SIZE>().0);
        let sums = sums.as_chunks_mut::<SIZE>().0;
        let Shape { depth, blocks, .. } = self.shape;

        match self.sparsity {
            Some(sparsity) => self.read_sparse_a(sparsity, wave, lanes, a.as_flattened_mut()),
            None => self.read_factors(&self.a, 0, wave, lanes, a),
        }
        self.read_factors(&self.b, self.b_pattern, wave, lanes, b);
        if let Some([of_a, of_b]) = self.scales {
            of_a.apply(&mut a[..blocks * depth], wave);
            of_b.apply(&mut b[..blocks * depth], wave);
        }
        let results_per_lane = blocks * SIZE * SIZE / LANES;
        for item in 0..results_per_lane {
            self.c.read(wave, item, lanes);
            for (group, values) in lanes.as_chunks::<SIZE>().0.iter().enumerate() {
                sums[self.result_row(item, group)] = *values;
            }
        }

        for (block, sums) in sums.chunks_exact_mut(SIZE).take(blocks).enumerate() {
            let a_block = block & !self.shared_a.0 | self.shared_a.1;
            let (a, b) = (&a[a_block * depth..][..depth], &b[block * depth..][..depth]);
            match self.a.element {
                Element::F64 => add_products(a, b, sums, |a, b, sum| a.mul_add(b, sum)),
                Element::F32 => {
                    add_products(a, b, sums, |a, b, sum| f64::from((a * b + sum) as f32))
                }
                _ => add_products(a, b, sums, |a, b, sum| sum + a * b),
            }
        }

        for item in 0..results_per_lane {
            for (group, values) in lanes.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
                *values = sums[self.result_row(item, group)];
            }
            self.write(wave, item, lanes);
        }
    }

    /// Fills `factors` with A or B. `pattern` says which lanes supply it.
    #[inline(always)]
    fn read_factors<const SIZE: usize>(
        &self,
        input: &Input,
        pattern: usize,
        wave: &Wave,
        lanes: &mut [f64; LANES],
        factors: &mut [[f64; SIZE]],
    ) {
        let run = self.shape.run(input.element);
        for item in 0..self.shape.per_lane() {
            input.read(wave, item, lanes);
            if pattern != 0 {
                let own = *lanes;
                for (lane, value) in lanes.iter_mut().enumerate() {
                    *value = own[b_lane(pattern, lane)];
                }
            }
            for (group, values) in lanes.as_chunks::<SIZE>().0.iter().enumerate() {
                factors[self.shape.factor_row(item, group, run)] = *values;
            }
        }
    }

    /// A lane holds two values out of each four, and two bits say where each belongs.
    fn read_sparse_a(
        &self,
        (indices, first_bit): (Operand, u32),
        wave: &Wave,
        lanes: &mut [f64; LANES],
        a: &mut [f64],
    ) {
        let (shape, per_lane) = (self.shape, self.shape.per_lane());
        let size_shift = shape.size.trailing_zeros();
        a[..per_lane * LANES].fill(0.0);
        for item in 0..per_lane / 2 {
            let columns = indices.field(wave, first_bit + 2 * item as u32, 2);
            self.a.read(wave, item, lanes);
            for (lane, value) in lanes.iter().enumerate() {
                let dense_item = item / 2 * 4 + columns[lane] as usize;
                let row = shape.factor_row(dense_item, lane >> size_shift, per_lane);
                a[row << size_shift | lane & (shape.size - 1)] += value;
            }
        }
    }

    /// The row of D that is `item` of a group of lanes. Rows are counted through all blocks.
    #[inline(always)]
    fn result_row(&self, item: usize, group: usize) -> usize {
        let groups = LANES >> self.shape.size.trailing_zeros();
        // A lane holds runs of four rows, or for doubles one.
        match self.c.element {
            Element::F64 if self.shape.size == 4 => group % 4 * 4 + group / 4,
            Element::F64 => item * 4 + group,
            _ => (item / 4 * groups + group) * 4 + item % 4,
        }
    }

    #[inline(always)]
    fn write(&self, wave: &mut Wave, item: usize, values: &[f64; LANES]) {
        let mut write = |register, row| wave.write_row(self.d.plus(register), &row, u64::MAX);
        match self.c.element {
            Element::F64 => {
                write(2 * item, each_lane(values, |value| split(value.to_bits())[0]));
                write(2 * item + 1, each_lane(values, |value| split(value.to_bits())[1]));
            }
            Element::I32 if self.clamps => {
                write(item, each_lane(values, |value| value as i32 as u32))
            }
            Element::I32 => write(item, each_lane(values, wrap_to_dword)),
            _ if self.clamps || self.c.flushed => {
                write(item, each_lane(values, |value| self.single(value).to_bits()));
            }
            _ => write(item, each_lane(values, |value| (value as f32).to_bits())),
        }
    }

    #[inline(always)]
    fn single(&self, sum: f64) -> f32 {
        let value = sum as f32;
        if self.clamps && sum.is_finite() {
            value.clamp(f32::MIN, f32::MAX)
        } else if self.c.flushed {
            value.flush()
        } else {
            value
        }
    }
}

crate::vectorised! {
    fn execute<const SIZE: usize>(matrix: &Matrix, wave: &mut Wave, matrices: &mut Matrices) {
        matrix.execute_with_size::<SIZE>(wave, matrices);
    }
}

/// Adds the products of one block to its `sums`, in the order of k. `a` and `b` are indexed by k.
/// Two rows of sums at a time stay in the host's registers, and share each load of B.
#[inline(always)]
fn add_products<const SIZE: usize>(
    a: &[[f64; SIZE]],
    b: &[[f64; SIZE]],
    sums: &mut [[f64; SIZE]],
    multiply_add: impl Fn(f64, f64, f64) -> f64,
) {
    for (pair, rows) in sums.as_chunks_mut::<2>().0.iter_mut().take(SIZE / 2).enumerate() {
        let [mut upper, mut lower] = *rows;
        for (a, b) in a.iter().zip(b) {
            for column in 0..SIZE {
                upper[column] = multiply_add(a[2 * pair], b[column], upper[column]);
                lower[column] = multiply_add(a[2 * pair + 1], b[column], lower[column]);
            }
        }
        *rows = [upper, lower];
    }
}

/// The low 32 bits of a whole number below 2^51. The sum puts them at the end of a double's fraction,
/// which vectorises where `as i64` does not.
#[inline(always)]
fn wrap_to_dword(whole: f64) -> u32 {
    (whole + (3u64 << 51) as f64).to_bits() as u32
}

#[inline(always)]
fn b_lane(pattern: usize, lane: usize) -> usize {
    match pattern {
        0 => lane,
        1 => lane % 32,
        2 => lane % 32 + 32,
        3 => (lane + 16) % LANES,
        _ => lane % 16 + 16 * (pattern - 4),
    }
}
