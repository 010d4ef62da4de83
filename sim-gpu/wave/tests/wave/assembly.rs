//! Instructions and modes that one target has alone, or that no test program reaches.

use half::f16;
use wavetap_sim_wave::Arch::{Gfx90a, Gfx942, Gfx950};

use crate::rig::{Rig, gfx950, registers, row};

#[test]
fn the_denormal_mode_flushes_sources_and_results() {
    let products = |to| format!("v_mul_f32 v{to}, 4.0, v1; v_mul_f32 v{}, 0.5, v2;", to + 1);
    let text =
        format!("{} s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0; {}", products(3), products(5));
    let v = registers(Gfx942, &text, &[[0x40_0000; 64], [0x80_0000; 64]]);
    assert_eq!([3, 4, 5, 6].map(|n| v[n][0]), [0x100_0000, 0x40_0000, 0, 0]);
}

#[test]
fn eight_bit_floats_follow_each_targets_format() {
    // The largest finite number and its code.
    let formats = [
        (Gfx942, "fp8", 240.0, 0x7f),
        (Gfx942, "bf8", 57344.0, 0x7f),
        (Gfx950, "fp8", 448.0, 0x7e),
        (Gfx950, "bf8", 57344.0_f32, 0x7b),
    ];
    for (arch, name, largest, largest_code) in formats {
        let text = format!(
            "v_cvt_pk_f32_{name} v[2:3], v1; v_cvt_pk_{name}_f32 v4, v2, v3; v_add_f32 v5, v2, v3;
             v_mul_f32 v5, -0.5, v5; v_cvt_pk_{name}_f32 v5, v5, 0 op_sel:[0,0,1]"
        );
        let codes = row(|lane| (2 * lane + lane / 32).min(largest_code - 1) * 0x101 + 0x100);
        let v = registers(arch, &text, &[codes]);
        assert_eq!(v[4], codes, "each value converts back");
        assert_eq!(v[3][63], largest.to_bits());
        for lane in 1..64 {
            assert_eq!(
                v[5][lane] >> 16,
                0x80 | (codes[lane] + 1) & 0xfe,
                "a tie goes to the even code"
            );
        }
    }
}

#[test]
fn a_load_into_lds_packs_the_lanes_from_m0() {
    let loads = [
        (Gfx90a, "global_load_dword v1, s[0:1] lds"),
        (Gfx942, "global_load_lds_dword v1, s[0:1]"),
    ];
    for (arch, load) in loads {
        let text = format!("s_mov_b32 m0, 40; {load}; ds_read_b32 v3, v63 offset:40");
        let inputs = [row(|lane| 256 + 4 * (63 - lane)), row(|lane| lane * lane)];
        let v = registers(arch, &text, &inputs);
        assert_eq!(v[3], row(|lane| (63 - lane).pow(2)));
    }
}

#[test]
fn lds_beyond_the_allocation_reads_zero_and_ignores_writes() {
    let text = "ds_write_b32 v63, v1 offset:2040; ds_read_b32 v1, v63 offset:2040";
    let v = registers(Gfx942, text, &[[7; 64]]);
    assert_eq!(v[1], row(|lane| if lane < 2 { 7 } else { 0 }));
}

#[test]
fn a_packed_move_takes_one_dword_from_each_source() {
    let text = "v_pk_mov_b32 v[6:7], v[2:3], v[4:5] op_sel:[1,0]";
    let v = registers(Gfx942, text, &[1, 2, 3, 4, 5].map(|value| [value; 64]));
    assert_eq!([v[6][0], v[7][0]], [3, 4]);
}

#[test]
fn append_counts_the_active_lanes() {
    let text =
        "s_mov_b32 m0, 0; s_mov_b64 exec, 0x70; ds_append v1 offset:4; ds_append v1 offset:4";
    let mut rig = Rig::new(Gfx942, text, &[]);
    rig.finish().unwrap();
    assert_eq!((rig.lds[4], rig.wave.vgprs()[1][4]), (6, 3));
}

#[test]
fn a_sparse_product_takes_the_columns_that_its_indices_name() {
    let pair = |low: u32, high: u32| {
        u32::from(f16::from_f32(low as f32).to_bits())
            | u32::from(f16::from_f32(high as f32).to_bits()) << 16
    };
    // In every lane A is 1, 2 at columns 0, 3 and 4, 8 at columns 5, 6; B[k][j] is k + j.
    let b = |register: u32| {
        row(|lane| {
            let value = lane / 16 * 8 + 2 * register + lane % 16;
            pair(value, value + 1)
        })
    };
    let inputs =
        [[0b10_01_11_00 << 8; 64], [pair(1, 2); 64], [pair(4, 8); 64], b(0), b(1), b(2), b(3)];
    let text = "v_smfmac_f32_16x16x32_f16 v[8:11], v[2:3], v[4:7], v1 abid:1";
    let v = registers(Gfx942, text, &inputs);
    let column = |j: u32| (0..4).map(|run| 15 * (8 * run + j) + 2 * 3 + 4 * 5 + 8 * 6).sum::<u32>();
    assert_eq!(v[9], row(|lane| (column(lane % 16) as f32).to_bits()));
}

#[test]
fn gfx950_evaluates_a_truth_table() {
    let text = gfx950("v_bitop3_b32 v4, v1, v2, v3 bitop3:0xca", &[0xd234_0104, 0x5c0e_0501]);
    let v = registers(Gfx950, &text, &[[0xff00; 64], [0x1234; 64], [0xabcd; 64]]);
    assert_eq!(v[4][0], 0x12cd);
}

#[test]
fn gfx950_swaps_halves_and_rows_between_registers() {
    for (distance, word) in [(16, 0x7e02_b302), (32, 0x7e02_b502)] {
        let text = gfx950(&format!("v_permlane{distance}_swap_b32_e32 v1, v2"), &[word]);
        let v = registers(Gfx950, &text, &[row(|lane| lane), row(|lane| 100 + lane)]);
        assert_eq!(
            v[1],
            row(|lane| if lane & distance == 0 { lane } else { 100 + lane - distance })
        );
        assert_eq!(
            v[2],
            row(|lane| if lane & distance == 0 { lane + distance } else { 100 + lane })
        );
    }
}

#[test]
fn gfx950_rounds_a_pair_to_bfloat16() {
    let text = gfx950("v_cvt_pk_bf16_f32 v3, v1, v2", &[0xd268_0003, 0x0002_0501]);
    let v = registers(Gfx950, &text, &[[0x3f80_8000; 64], [0xbf81_8000; 64]]);
    assert_eq!(v[3][0], 0xbf82_3f80);
}

#[test]
fn two_writes_with_equal_offsets_write_the_first_data() {
    let text = "ds_write2_b32 v63, v1, v2 offset0:1 offset1:1; ds_read_b32 v3, v63 offset:4";
    let v = registers(Gfx942, text, &[[1; 64], [2; 64]]);
    assert_eq!(v[3], [1; 64]);
}

/// aiter's FP8 attention kernels add up each row of a 32-row tile with this choice of A. The sums
/// come out right only if A and B differ in their layouts as they do on the chip.
#[test]
fn a_deep_sparse_product_sums_the_rows_of_a_tile_as_aiter_expects() {
    let all_bytes = |code: u32| code * 0x0101_0101;
    let one = 0x38;
    let indices = row(|lane| all_bytes(if lane % 4 == 1 { 0xee } else { 0x44 }));
    let a =
        |half| row(|lane| if lane % 4 < 2 && lane / 4 % 2 == half { all_bytes(one) } else { 0 });
    // Each lane has 32 equal values: 1, 2, 4 or 8, by its group of 16 lanes.
    let b = row(|lane| all_bytes(one + lane / 16 * 8));
    let inputs = [&[indices, a(0), a(0), a(1), a(1)][..], &[b; 8]].concat();
    let product = "v_smfmac_f32_16x16x128_fp8_fp8 v[20:23], v[2:5], v[6:13], v1";
    let text = gfx950(product, &[0xd3c3_0014, 0x0406_0d02]) + "v_add_f32 v20, v20, v21";
    let v = registers(Gfx950, &text, &inputs);
    // Lanes n and n + 32 share a row of the tile.
    let sums = [32.0 * (1.0 + 4.0), 32.0 * (2.0 + 8.0_f32)];
    assert_eq!(v[20], row(|lane| sums[lane as usize / 16 % 2].to_bits()));
}
