//! How long a matrix instruction keeps a SIMD's matrix unit busy.
//!
//! The figures are the pass counts of the CDNA manuals, at four cycles a pass, and for RDNA the
//! peak rates of the data sheets.

use wavetap_isa::Processor;

/// `None` if `mnemonic` has no known shape. `has_8_bit_input` matters only to the `_f8f6f4`
/// instructions, whose modifiers give the formats of their two inputs.
pub fn matrix_cycles(processor: Processor, mnemonic: &str, has_8_bit_input: bool) -> Option<u32> {
    let (before, after) = mnemonic.trim_end_matches("_e64").split_once('x')?;
    let rows: u32 = before.rsplit('_').next()?.parse().ok()?;
    // What follows the shape: `_2b_f16`, `_bf8_fp8`, or before gfx940 `f16`.
    let inputs = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == 'x');
    if processor >= Processor::Gfx1010 {
        return Some(rdna_cycles(processor, inputs));
    }
    let full = match rows {
        4 => 8,
        16 => 32,
        32 => 64,
        _ => return None,
    };
    let is_older_than_gfx940 = !inputs.starts_with('_');
    let has_several_blocks = inputs.contains("b_");
    Some(match inputs {
        _ if inputs.ends_with("f64") && processor == Processor::Gfx950 => 2 * full.max(16),
        _ if inputs.ends_with("f64") => full.max(16),
        "_f8f6f4" if has_8_bit_input => full,
        "_f32" => full,
        _ if is_older_than_gfx940 || has_several_blocks => full,
        _ => full / 2,
    })
}

fn rdna_cycles(processor: Processor, inputs: &str) -> u32 {
    match (processor, inputs) {
        (Processor::Gfx1200, "_f16" | "_bf16") => 16,
        (Processor::Gfx1200, _) => 8,
        (_, "_iu4") => 16,
        _ => 32,
    }
}
