//! The matrix instructions, `v_mfma_*` and `v_smfmac_*`: D = A x B + C for each of several blocks.
//!
//! The layouts are those of "General input and output layout" in AMD's CDNA ISA manuals.

use half::{bf16, f16};
use wavetap_isa::Encoding;

use crate::float::Float;
use crate::instruction::Fields;
use crate::minifloat::{Minifloat, block_scale};
use crate::operand::{Operand, Register};
use crate::value::Kind;
use crate::{Arch, LANES, Wave, bits, join, split};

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

/// An exponent in each lane, for [`SCALE_BLOCK`] values of one row of A or one column of B.
#[derive(Clone, Copy)]
struct Scale {
    operand: Operand,
    first_bit: u32,
}

const SCALE_BLOCK: usize = 32;

/// D is `size` x `size`, and each of its elements sums `depth` products.
#[derive(Clone, Copy)]
struct Shape {
    size: usize,
    depth: usize,
    blocks: usize,
}

#[derive(Clone, Copy)]
struct Input {
    operand: Operand,
    element: Element,
    negated: bool,
    /// Whether denormals count as zero.
    flushed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Element {
    F64,
    F32,
    /// Single precision, of which only 10 fraction bits count.
    Xf32,
    F16,
    Bf16,
    /// A float of 4, 6 or 8 bits.
    Small(Minifloat),
    I32,
    I8,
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
            passes: passes(shape, [a, b], fields),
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

impl Scale {
    /// The scale of A (`index` 0) or B (1), from the first half of the instruction.
    fn decode(fields: &Fields, index: u32) -> Option<Self> {
        let operand = Operand::decode(fields.get(32 + 9 * index, 9), Kind::F32, None)?;
        let byte = fields.get(11 + index, 1) | fields.get(59 + index, 1) << 1;
        // The hardware takes a scalar for a float, and uses its exponent.
        let first_bit = if matches!(operand, Operand::Vector(_)) { 8 * byte } else { 23 };
        Some(Self { operand, first_bit })
    }

    /// Scales `factors`, which are indexed by k and then by one of `size` rows or columns.
    fn apply(self, factors: &mut [f64], size: usize, wave: &Wave) {
        let scales = self.operand.field(wave, self.first_bit, 8).map(block_scale);
        for (k, factors) in factors.chunks_exact_mut(size).enumerate() {
            let first_lane = k / SCALE_BLOCK * size;
            for (factor, scale) in factors.iter_mut().zip(&scales[first_lane..]) {
                *factor *= scale;
            }
        }
    }
}

impl Shape {
    /// Elements of B in each lane.
    fn per_lane(self) -> usize {
        self.blocks * self.size * self.depth / LANES
    }

    /// How many successive values of k a lane holds. An operand of eight registers is laid out as
    /// two of four, one for each half of the depth.
    fn run(self, element: Element) -> usize {
        let has_eight_registers = self.per_lane() * element.width() == 256;
        if has_eight_registers { self.per_lane() / 2 } else { self.per_lane() }
    }

    /// Where `item` of `lane` lies in A or B, if lanes hold values of k in runs of `run`.
    #[inline]
    fn factor_index(self, item: usize, lane: usize, run: usize) -> usize {
        let (group, place) = (lane >> self.size.trailing_zeros(), lane & (self.size - 1));
        let block = group & (self.blocks - 1);
        let run_start = (group >> self.blocks.trailing_zeros()) * run;
        let within = if item < run { item } else { self.depth / 2 + item - run };
        (block * self.depth + run_start + within) * self.size + place
    }
}

impl Input {
    /// Element `item` of every lane.
    fn read(self, wave: &Wave, item: usize) -> [f64; LANES] {
        let width = self.element.width() as u32;
        let first_bit = item as u32 * width;
        let raw = self.operand.field(wave, first_bit, width.min(32));
        let values = match self.element {
            Element::F64 => {
                let high = match self.operand {
                    Operand::Uniform(uniform) => [split(uniform.read(wave))[1]; LANES],
                    vector => vector.field(wave, first_bit + 32, 32),
                };
                std::array::from_fn(|lane| f64::from_bits(join(raw[lane], high[lane])))
            }
            Element::F32 if self.flushed => raw.map(|raw| f32::from_bits(raw).flush().into()),
            Element::F16 if self.flushed => {
                raw.map(|raw| f16::from_bits(raw as u16).flush().widen())
            }
            Element::Bf16 if self.flushed => {
                raw.map(|raw| f32::from_bits(raw << 16).flush().into())
            }
            Element::F32 => raw.map(|raw| f32::from_bits(raw).into()),
            Element::Xf32 => raw.map(|raw| f32::from_bits(raw & !0x1fff).into()),
            Element::F16 => raw.map(|raw| f16::from_bits(raw as u16).to_f32().into()),
            Element::Bf16 => raw.map(|raw| bf16::from_bits(raw as u16).to_f32().into()),
            Element::Small(format) => raw.map(|raw| format.decode(raw)),
            Element::I32 => raw.map(|raw| (raw as i32).into()),
            Element::I8 => raw.map(|raw| (raw as i8).into()),
        };
        if self.negated { values.map(|value| -value) } else { values }
    }
}

impl Element {
    fn named(name: &str, arch: Arch) -> Option<Self> {
        Some(match name {
            "f64" => Self::F64,
            "f32" => Self::F32,
            "xf32" => Self::Xf32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "i32" => Self::I32,
            "i8" => Self::I8,
            _ => Self::Small(Minifloat::named(name, arch)?),
        })
    }

    fn width(self) -> usize {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 | Self::I32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::I8 => 8,
            Self::Small(format) => format.width() as usize,
        }
    }

    fn kind(self) -> Kind {
        if self == Self::F64 { Kind::F64 } else { Kind::F32 }
    }
}

/// The shape, and the elements of A, B and C, from a name such as `v_mfma_f32_32x32x4_2b_f16`,
/// `v_mfma_f32_16x16x32_fp8_bf8` or gfx90a's `v_mfma_f32_32x32x4bf16_1k`.
fn parse_name(fields: &Fields) -> Option<(Shape, [Element; 3])> {
    let Fields { name, arch, .. } = *fields;
    let mut parts = name.split('_').skip(2).filter(|&part| part != "scale");
    let sum = Element::named(parts.next()?, arch)?;
    let (size, rest) = parts.next()?.split_once('x')?;
    let rest = rest.split_once('x')?.1;
    let (depth, joined_type) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
    let (size, depth): (usize, usize) = (size.parse().ok()?, depth.parse().ok()?);
    if has_free_formats(fields) {
        let format = |code: u32| {
            Element::named(["fp8", "bf8", "fp6", "bf6", "fp4"].get(code as usize)?, arch)
        };
        let (a, b) = (format(fields.get(8, 3))?, format(fields.get(61, 3))?);
        return Some((Shape { size, depth, blocks: 1 }, [a, b, sum]));
    }
    let mut types = parts.chain([joined_type]).filter_map(|part| Element::named(part, arch));
    let a = types.next()?;

    // Where one block leaves lanes with less than a full share of A, there are several.
    let full_share = match a {
        Element::F64 | Element::F32 | Element::Xf32 => 1,
        Element::Bf16 if arch == Arch::Gfx90a && !name.ends_with("_1k") => 2,
        _ => 4,
    };
    let blocks = (LANES * full_share / (size * depth)).max(1);
    Some((Shape { size, depth, blocks }, [a, types.next().unwrap_or(a), sum]))
}

/// Whether CBSZ and BLGP give the formats of A and B, in place of their usual meanings.
fn has_free_formats(fields: &Fields) -> bool {
    fields.name.ends_with("_f8f6f4")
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

/// From the instruction tables of the CDNA 2, 3 and 4 manuals.
fn passes(shape: Shape, [element, b]: [Element; 2], fields: &Fields) -> u8 {
    let arch = fields.arch;
    if has_free_formats(fields) {
        let has_bytes = element.width() == 8 || b.width() == 8;
        return shape.size as u8 / if has_bytes { 2 } else { 4 };
    }
    let double_rate = arch != Arch::Gfx90a && shape.blocks == 1 && element != Element::F32;
    match (shape.size, element) {
        (size, Element::F64) => (if size == 4 { 4 } else { 8 }) << u8::from(arch == Arch::Gfx950),
        (4, _) => 2,
        (size, _) => size as u8 / if double_rate { 4 } else { 2 },
    }
}
