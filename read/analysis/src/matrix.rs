//! How long a matrix instruction keeps a SIMD's matrix unit busy.
//!
//! The figures are the pass counts of the CDNA instruction set manuals, at four cycles a pass,
//! and for RDNA the peak rates of AMD's data sheets.

use wavetap_decode::Generation;
use wavetap_isa::Processor;

use crate::{Class, Image, Op};

impl Op<'_> {
    /// How long it keeps the matrix unit busy, if it is a matrix instruction of a known shape.
    pub fn matrix_cycles(&self, image: &Image, generation: Generation) -> Option<u32> {
        busy_cycles(self, image, generation)
    }
}

fn busy_cycles(op: &Op, image: &Image, generation: Generation) -> Option<u32> {
    if op.class() != Class::Matrix {
        return None;
    }
    let name = op.mnemonic().trim_end_matches("_e64");
    let (before, after) = name.split_once('x')?;
    let rows: u32 = before.rsplit('_').next()?.parse().ok()?;
    // What follows the shape: `_2b_f16`, `_bf8_fp8`, or before gfx940 `f16`.
    let inputs = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == 'x');
    if generation != Generation::Gfx9 {
        return Some(rdna_cycles(inputs, generation));
    }
    let full = match rows {
        4 => 8,
        16 => 32,
        32 => 64,
        _ => return None,
    };
    let is_gfx950 = image.arch().is_some_and(|arch| arch.processor() == Processor::Gfx950);
    Some(match inputs {
        _ if inputs.ends_with("f64") => full.max(16) << u32::from(is_gfx950),
        "_f8f6f4" if has_8_bit_input(op) => full,
        "_f32" => full,
        _ if !inputs.starts_with('_') || inputs.contains("b_") => full,
        _ => full / 2,
    })
}

/// `cbsz` and `blgp` give the formats of the two inputs; 0 and 1 have eight bits.
fn has_8_bit_input(op: &Op) -> bool {
    let operands = op.operands();
    let is_narrow = |modifier: &str| {
        operands.iter().any(|word| matches!(word.strip_prefix(modifier), Some("2" | "3" | "4")))
    };
    !(is_narrow("cbsz:") && is_narrow("blgp:"))
}

fn rdna_cycles(inputs: &str, generation: Generation) -> u32 {
    match (generation, inputs) {
        (Generation::Gfx12, "_f16" | "_bf16") => 16,
        (Generation::Gfx12, _) => 8,
        (_, "_iu4") => 16,
        _ => 32,
    }
}
