//! How long a matrix instruction keeps a SIMD's matrix unit busy.

use wavetap_decode::Generation;
use wavetap_hw::chip;
use wavetap_isa::Processor;

use crate::{Class, Image, Op};

impl Op<'_> {
    /// How long it keeps the matrix unit busy, if it is a matrix instruction of a known shape.
    pub fn matrix_cycles(&self, image: &Image, generation: Generation) -> Option<u32> {
        if self.class() != Class::Matrix {
            return None;
        }
        // A listing names no processor, so the trace's generation stands in for it.
        let usual = match generation {
            Generation::Gfx9 => Processor::Gfx942,
            Generation::Gfx12 => Processor::Gfx1200,
            _ => Processor::Gfx1100,
        };
        let processor = image.arch().map_or(usual, |arch| arch.processor());
        chip::matrix_cycles(processor, self.mnemonic(), has_8_bit_input(self))
    }
}

/// `cbsz` and `blgp` give the formats of the two inputs; 0 and 1 have eight bits.
fn has_8_bit_input(op: &Op) -> bool {
    let operands = op.operands();
    let is_narrow = |modifier: &str| {
        operands.iter().any(|word| matches!(word.strip_prefix(modifier), Some("2" | "3" | "4")))
    };
    !(is_narrow("cbsz:") && is_narrow("blgp:"))
}
