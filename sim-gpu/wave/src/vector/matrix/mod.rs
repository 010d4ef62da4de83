//! The matrix instructions, `v_mfma_*` and `v_smfmac_*`: D = A x B + C for each of several blocks.
//!
//! The layouts are those of "General input and output layout" in AMD's CDNA ISA manuals.

mod input;
mod shape;

use wavetap_isa::Encoding;

use self::input::{Element, Input, Scale};
use self::shape::{Shape, has_free_formats, parse_name, passes};
use crate::float::Float;
use crate::instruction::Fields;
use crate::operand::{Operand, Register};
use crate::{Arch, LANES, Wave, bits, split};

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
    pub fn execute(&self, wave: &mut Wave) {
        let Shape { size, depth, blocks } = self.shape;
        // Indexed by block, then k, then the row of A or the column of B.
        let (a, b) = (self.read_a(wave), self.read_b(wave));

        // Indexed by block, row and column.
        let mut sums = vec![0.0; blocks * size * size];
        let results_per_lane = blocks * size * size / LANES;
        for item in 0..results_per_lane {
            for (lane, value) in self.c.read(wave, item).into_iter().enumerate() {
                sums[self.result_index(item, lane)] = value;
            }
        }

        for (row, sums) in sums.chunks_exact_mut(size).enumerate() {
            let (block, i) = (row / size, row % size);
            let a_block = block & !self.shared_a.0 | self.shared_a.1;
            for k in 0..depth {
                let factor = a[(a_block * depth + k) * size + i];
                let terms = sums.iter_mut().zip(&b[(block * depth + k) * size..]);
                match self.a.element {
                    Element::F64 => terms.for_each(|(sum, b)| *sum = factor.mul_add(*b, *sum)),
                    Element::F32 => {
                        terms.for_each(|(sum, b)| *sum = f64::from((factor * b + *sum) as f32));
                    }
                    _ => terms.for_each(|(sum, b)| *sum += factor * b),
                }
            }
        }

        for item in 0..results_per_lane {
            let values = std::array::from_fn(|lane| sums[self.result_index(item, lane)]);
            self.write(wave, item, values);
        }
    }

    fn read_a(&self, wave: &Wave) -> Vec<f64> {
        let shape = self.shape;
        let mut a = vec![0.0; shape.per_lane() * LANES];
        if let Some((indices, first_bit)) = self.sparsity {
            // A lane holds two values out of each four, and two bits say where each belongs.
            for item in 0..shape.per_lane() / 2 {
                let columns = indices.field(wave, first_bit + 2 * item as u32, 2);
                for (lane, value) in self.a.read(wave, item).into_iter().enumerate() {
                    let dense_item = item / 2 * 4 + columns[lane] as usize;
                    a[shape.factor_index(dense_item, lane, shape.per_lane())] += value;
                }
            }
            return a;
        }
        let run = shape.run(self.a.element);
        for item in 0..shape.per_lane() {
            for (lane, value) in self.a.read(wave, item).into_iter().enumerate() {
                a[shape.factor_index(item, lane, run)] = value;
            }
        }
        if let Some([scale, _]) = self.scales {
            scale.apply(&mut a, shape.size, wave);
        }
        a
    }

    fn read_b(&self, wave: &Wave) -> Vec<f64> {
        let shape = self.shape;
        let mut b = vec![0.0; shape.per_lane() * LANES];
        let run = shape.run(self.b.element);
        for item in 0..shape.per_lane() {
            let values = self.b.read(wave, item);
            for lane in 0..LANES {
                b[shape.factor_index(item, lane, run)] = values[b_lane(self.b_pattern, lane)];
            }
        }
        if let Some([_, scale]) = self.scales {
            scale.apply(&mut b, shape.size, wave);
        }
        b
    }

    /// Where the element that is `item` of `lane` lies among the blocks of D.
    #[inline]
    fn result_index(&self, item: usize, lane: usize) -> usize {
        let size = self.shape.size;
        let shift = size.trailing_zeros();
        let (group, column) = (lane >> shift, lane & (size - 1));
        // Rows are counted through all blocks. A lane holds runs of four rows, or for doubles one.
        let row = match self.c.element {
            Element::F64 if size == 4 => group % 4 * 4 + group / 4,
            Element::F64 => item * 4 + group,
            _ => (item / 4 * (LANES >> shift) + group) * 4 + item % 4,
        };
        row << shift | column
    }

    fn write(&self, wave: &mut Wave, item: usize, values: [f64; LANES]) {
        let mut write = |register, row| wave.write_row(self.d.plus(register), &row, u64::MAX);
        match self.c.element {
            Element::F64 => {
                write(2 * item, values.map(|value| split(value.to_bits())[0]));
                write(2 * item + 1, values.map(|value| split(value.to_bits())[1]));
            }
            Element::I32 if self.clamps => write(item, values.map(|value| value as i32 as u32)),
            Element::I32 => write(item, values.map(|value| value as i64 as u32)),
            _ => write(item, values.map(|value| self.single(value).to_bits())),
        }
    }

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

fn b_lane(pattern: usize, lane: usize) -> usize {
    match pattern {
        0 => lane,
        1 => lane % 32,
        2 => lane % 32 + 32,
        3 => (lane + 16) % LANES,
        _ => lane % 16 + 16 * (pattern - 4),
    }
}
