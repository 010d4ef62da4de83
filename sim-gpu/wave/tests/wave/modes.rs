//! What the fields of the MODE register do to vector instructions.

use wavetap_sim_wave::Arch::{self, Gfx90a, Gfx942, Gfx950};
use wavetap_sim_wave::Exception;

use crate::rig::{Rig, registers, row};

fn set_mode(low: u32, width: u32, value: u32) -> String {
    format!("s_setreg_imm32_b32 hwreg(HW_REG_MODE, {low}, {width}), {value};")
}

/// What `text` leaves in v3, with `a` in v1 and `b` in v2.
fn result(arch: Arch, text: &str, a: u32, b: u32) -> u32 {
    registers(arch, text, &[[a; 64], [b; 64]])[3][0]
}

#[test]
fn skipped_vector_instructions_do_nothing_and_leave_no_step() {
    let text = "s_mov_b32 s4, 2; s_setvskip s4, 1; v_mov_b32 v1, 5; s_mov_b32 s5, 6;
        global_store_dword v63, v0, s[0:1]; ds_write_b32 v63, v0; s_setvskip s4, 0; v_mov_b32 v2, s5";
    let mut rig = Rig::new(Gfx942, text, &[[9; 64]]);
    let offsets: Vec<u64> = rig.finish().unwrap().iter().map(|step| step.pc - rig.start).collect();
    assert_eq!(offsets, [0, 4, 12, 32, 36, 40]);
    let v = rig.wave.vgprs();
    assert_eq!((v[1][1], v[2][1], rig.memory.bytes[4], rig.lds[4]), (9, 6, 9, 0));
}

#[test]
fn the_overflow_mode_clamps_narrow_results() {
    let (huge, infinity) = (1e6_f32.to_bits(), f32::INFINITY.to_bits());
    // Each instruction with its operands, and its result without and with the mode.
    let cases = [
        (Gfx942, "v_cvt_pk_fp8_f32 v3, v1, -v2", [huge, infinity], [0x8080, 0xff7f]),
        (Gfx950, "v_cvt_pk_fp8_f32 v3, v1, -v2", [huge, infinity], [0xff7f, 0xfe7e]),
        (Gfx950, "v_cvt_pk_bf8_f32 v3, v1, -v2", [huge, infinity], [0xfc7c, 0xfb7b]),
        (Gfx942, "v_cvt_f16_f32 v3, v1", [huge, 0], [0x7c00, 0x7bff]),
        (Gfx942, "v_cvt_f16_f32 v3, v1", [infinity, 0], [0x7c00, 0x7c00]),
        (Gfx942, "v_pk_add_f16 v3, v1, v2", [0x3c00_7bff; 2], [0x4000_7c00, 0x4000_7bff]),
    ];
    for (arch, text, [a, b], expected) in cases {
        for clamps in [0, 1] {
            let got = result(arch, &(set_mode(23, 1, clamps) + text), a, b);
            assert_eq!(got, expected[clamps as usize], "{text} with FP16_OVFL={clamps}");
        }
    }
}

#[test]
fn each_rounding_mode_picks_its_neighbour() {
    let (one, tiny) = (1_f32.to_bits(), 1e-30_f32.to_bits());
    let (minus_one, minus_zero) = ((-1_f32).to_bits(), (-0_f32).to_bits());
    // To nearest, up, down and toward zero.
    let cases = [
        ("v_add_f32 v3, v1, v2", [one, tiny], [one, one + 1, one, one]),
        ("v_sub_f32 v3, v1, v2", [one, tiny], [one, one, one - 1, one - 1]),
        ("v_sub_f32 v3, v1, v1", [one, 0], [0, 0, minus_zero, 0]),
        ("v_fma_f32 v3, v2, v2, -v1", [one, tiny], [0, 1, 0, 1].map(|less| minus_one - less)),
        ("v_cvt_f16_f32 v3, -v1", [one + 1, 0], [0xbc00, 0xbc00, 0xbc01, 0xbc00]),
        ("v_cvt_f16_f32 v3, v1", [1e6_f32.to_bits(), 0], [0x7c00, 0x7c00, 0x7bff, 0x7bff]),
    ];
    for (text, [a, b], expected) in cases {
        for mode in 0..4 {
            let both_precisions = set_mode(0, 4, mode << 2 | mode);
            let got = result(Gfx942, &(both_precisions + text), a, b);
            assert_eq!(got, expected[mode as usize], "{text} in mode {mode}");
        }
    }
}

#[test]
fn an_instruction_that_cannot_round_as_asked_stops_the_wave() {
    let text = set_mode(2, 2, 3) + "v_add_f64 v[2:3], v[2:3], 1.0";
    let mut rig = Rig::new(Gfx942, &text, &[]);
    let name = "v_add_f64 with a directed rounding mode".into();
    assert_eq!(rig.finish(), Err(Exception::Unsupported { name }));
}

#[test]
fn the_output_modifier_needs_neither_denormals_nor_ieee_mode() {
    for (denormals, ieee, expected) in [(0, 0, 4_f32), (3, 0, 2.0), (0, 1, 2.0)] {
        let text = set_mode(4, 2, denormals) + &set_mode(9, 1, ieee) + "v_add_f32 v3, v1, v1 mul:2";
        let got = result(Gfx942, &text, 1_f32.to_bits(), 0);
        assert_eq!(f32::from_bits(got), expected);
    }
}

#[test]
fn clamping_keeps_a_nan_unless_the_mode_asks_for_zero() {
    for dx10_clamp in [0, 1] {
        let text = set_mode(8, 1, dx10_clamp) + "v_add_f32 v3, v1, v1 clamp";
        let got = result(Gfx942, &text, f32::NAN.to_bits(), 0);
        assert_eq!(f32::from_bits(got).is_nan(), dx10_clamp == 0);
    }
}

#[test]
fn dot_products_and_gfx90as_half_precision_matrices_flush_denormals() {
    let (denormal, one) = (0x0001, 0x3c00);
    let dot = result(Gfx942, "v_dot2_f32_f16 v3, v1, v2, 0", denormal, one);
    assert_eq!(dot, 0);

    let text = "v_mov_b32 v4, v1; v_mov_b32 v6, v2; v_mfma_f32_4x4x4f16 v[0:3], v[4:5], v[6:7], 0";
    assert_eq!(result(Gfx90a, text, denormal, one), 0);
    assert_eq!(result(Gfx942, text, denormal, one), 2_f32.powi(-24).to_bits());
}

#[test]
fn register_indexing_reaches_every_kind_of_operand() {
    let inputs = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(|value: f32| [value.to_bits(); 64]);
    let text = "s_mov_b32 s4, 2; s_set_gpr_idx_on s4, gpr_idx(SRC0);
        v_pk_add_f32 v[10:11], v[2:3], v[2:3]; v_readlane_b32 s5, v1, 0;
        s_set_gpr_idx_mode gpr_idx(DST); v_fmac_f32 v4, v2, v2; v_writelane_b32 v10, s5, 7;
        s_set_gpr_idx_off";
    let v = registers(Gfx942, text, &inputs);
    assert_eq!([v[10][0], v[11][0], v[6][0]].map(f32::from_bits), [6.0, 8.0, 10.0]);
    assert_eq!(v[12], row(|lane| if lane == 7 { 3_f32.to_bits() } else { 0 }));
}
