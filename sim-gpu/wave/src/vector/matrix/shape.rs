//! What a matrix instruction's name says: its dimensions, their layout over the lanes, and its time.

use wavetap_hw::chip;

use super::input::Element;
use crate::instruction::Fields;
use crate::{Arch, LANES};
use crate::{MatrixFormat, Work};

/// D is `size` x `size`, and each of its elements sums `depth` products.
#[derive(Clone, Copy)]
pub struct Shape {
    pub size: usize,
    pub depth: usize,
    pub blocks: usize,
}

impl Shape {
    /// Elements of B in each lane.
    pub fn per_lane(self) -> usize {
        self.blocks * self.size * self.depth / LANES
    }

    /// How many successive values of k a lane holds. An operand of eight registers is laid out as
    /// two of four, one for each half of the depth.
    pub fn run(self, element: Element) -> usize {
        let has_eight_registers = self.per_lane() * element.width() == 256;
        if has_eight_registers { self.per_lane() / 2 } else { self.per_lane() }
    }

    /// The block and k of `item` in a group of `size` lanes, as `block * depth + k`, if lanes hold
    /// values of k in runs of `run`.
    #[inline(always)]
    pub fn factor_row(self, item: usize, group: usize, run: usize) -> usize {
        let block = group & (self.blocks - 1);
        let run_start = (group >> self.blocks.trailing_zeros()) * run;
        let within = if item < run { item } else { self.depth / 2 + item - run };
        block * self.depth + run_start + within
    }
}

/// The shape, and the elements of A, B and C, from a name such as `v_mfma_f32_32x32x4_2b_f16`,
/// `v_mfma_f32_16x16x32_fp8_bf8` or gfx90a's `v_mfma_f32_32x32x4bf16_1k`.
pub fn parse_name(fields: &Fields) -> Option<(Shape, [Element; 3])> {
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
pub fn has_free_formats(fields: &Fields) -> bool {
    fields.name.ends_with("_f8f6f4")
}

pub fn matrix_work(fields: &Fields) -> Option<Work> {
    let (Shape { size, depth, blocks }, [a, b, _]) = parse_name(fields)?;
    let format = match a {
        Element::F64 => MatrixFormat::F64,
        Element::F32 => MatrixFormat::F32,
        Element::Xf32 => MatrixFormat::Xf32,
        Element::F16 => MatrixFormat::F16,
        Element::Bf16 => MatrixFormat::Bf16,
        Element::I8 | Element::I32 => MatrixFormat::I8,
        Element::Small(_) if a.width().max(b.width()) == 8 => MatrixFormat::F8,
        Element::Small(_) => MatrixFormat::F6OrF4,
    };
    let operations = 2 * blocks * size * size * depth;
    Some(Work::Matrix { format, units_of_512: (operations / 512) as u16 })
}

/// For how many passes of 4 cycles the instruction keeps the matrix unit busy.
pub fn passes(inputs: [Element; 2], fields: &Fields) -> Option<u8> {
    let has_8_bit_input = inputs.iter().any(|element| element.width() == 8);
    let cycles = chip::matrix_cycles(fields.arch.isa().processor(), fields.name, has_8_bit_input)?;
    Some((cycles / 4) as u8)
}
