//! The table of chips, against the totals that AMD's data sheets print.

use wavetap_hw::Target;
use wavetap_hw::chip::{Chip, ComputeUnit, Flops, matrix_cycles};
use wavetap_isa::Processor;

fn matrix_teraflops(target: Target, of_type: fn(Flops) -> u32) -> u64 {
    let chip = Chip::of(target);
    let per_cycle = of_type(chip.rates.unwrap().matrix_flops) * chip.compute_units();
    u64::from(per_cycle) * chip.clock_mhz / 1_000_000
}

#[test]
fn units_clocks_and_rates_multiply_to_the_data_sheets_peaks() {
    assert_eq!(matrix_teraflops(Target::GFX90A, |flops| flops.f16), 181);
    assert_eq!(matrix_teraflops(Target::GFX942, |flops| flops.f64), 163);
    assert_eq!(matrix_teraflops(Target::GFX942, |flops| flops.bf16), 1307);
    assert_eq!(matrix_teraflops(Target::GFX950, |flops| flops.f64), 72);
    assert_eq!(matrix_teraflops(Target::GFX950, |flops| flops.f6_f4), 9227);
}

#[test]
fn the_cycles_of_matrix_instructions_give_the_peak_rates() {
    let peak = |target| Chip::of(target).rates.unwrap().matrix_flops;
    let cases = [
        (Processor::Gfx90a, "v_mfma_f32_32x32x8f16", 32 * 32 * 8, peak(Target::GFX90A).f16),
        (Processor::Gfx942, "v_mfma_i32_16x16x32_i8", 16 * 16 * 32, peak(Target::GFX942).i8),
        (Processor::Gfx950, "v_mfma_f64_16x16x4_f64", 16 * 16 * 4, peak(Target::GFX950).f64),
        (Processor::Gfx950, "v_mfma_f32_32x32x64_f8f6f4", 32 * 32 * 64, peak(Target::GFX950).f8),
    ];
    for (processor, mnemonic, products, peak) in cases {
        let cycles = matrix_cycles(processor, mnemonic, true).unwrap();
        assert_eq!(4 * 2 * products / cycles, peak, "{mnemonic}");
    }
}

#[test]
fn a_wave_of_64_lanes_takes_two_of_rdnas_registers_for_one() {
    let vgprs = |target, lanes| ComputeUnit::of(target).unwrap().for_wave_size(lanes).vgprs;
    assert_eq!([vgprs("gfx1100", 32), vgprs("gfx1100", 64)], [1536, 768]);
    assert_eq!(vgprs("gfx90a:xnack-", 64), 512);
}
