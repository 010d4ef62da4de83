//! What loads leave in registers, and which lanes a buffer resource lets through.

use wavetap_sim_wave::Arch::{self, Gfx942};
use wavetap_sim_wave::Row;

use crate::rig::{registers, row};

#[test]
fn a_load_of_half_a_register_clears_the_other_half() {
    // Each of the five kinds of address, with the dword of v1 behind it.
    let spaces = [
        ("global_load_KIND vTO, v63, s[0:1]", ["short", "sbyte"]),
        ("buffer_load_KIND vTO, v63, s[0:3], 0 offen", ["short", "sbyte"]),
        ("flat_load_KIND vTO, v[60:61]", ["short", "sbyte"]),
        ("scratch_load_KIND vTO, off, s4", ["short", "sbyte"]),
        ("ds_read_KIND vTO, v63", ["u16", "i8"]),
    ];
    for arch in [Arch::Gfx90a, Gfx942] {
        for (load, [short, signed_byte]) in spaces {
            let mut text = "s_mov_b32 s2, 256; s_mov_b32 s3, 0x20000; s_mov_b32 s4, 0;
                v_add_u32 v60, s0, v63; scratch_store_dword off, v1, s4; ds_write_b32 v63, v1;"
                .to_owned();
            let kinds = [(short, "d16"), (short, "d16_hi"), (signed_byte, "d16")];
            for (to, (size, half)) in (2..).zip(kinds) {
                let load = load.replace("KIND", &format!("{size}_{half}"));
                text += &format!("v_mov_b32 v{to}, -1; {};", load.replace("TO", &to.to_string()));
            }
            let v = registers(arch, &text, &[[0x1234_5687; 64]]);
            assert_eq!([v[2][9], v[3][9], v[4][9]], [0x5687, 0x5687_0000, 0xff87], "{load}");
        }
    }
}

/// The registers after `load`, through a resource with these last three words. The buffer's dword
/// n holds 100 + n, v0 the lane's number and v63 four times that.
fn through_resource(words: [u32; 3], load: &str) -> Vec<Row> {
    let [stride_and_flags, records, format] = words;
    let text = format!(
        "s_or_b32 s1, s1, {stride_and_flags}; s_mov_b32 s2, {records}; s_mov_b32 s3, {format}; {load}"
    );
    registers(Gfx942, &text, &[row(|lane| 100 + lane), row(|lane| 164 + lane)])
}

const DWORD_FORMAT: u32 = 4 << 15;
const CACHE_SWIZZLE: u32 = 1 << 30;
const ADD_TID_ENABLE: u32 = 1 << 23;

#[test]
fn a_structured_buffer_checks_its_index() {
    let load = "buffer_load_dword v3, v0, s[0:3], 0 idxen offset:4";
    let v = through_resource([8 << 16, 20, DWORD_FORMAT], load);
    assert_eq!(v[3], row(|lane| if lane < 20 { 101 + 2 * lane } else { 0 }));
}

#[test]
fn without_an_index_the_limit_is_in_bytes_whatever_the_stride() {
    let load = "buffer_load_dword v3, v63, s[0:3], 0 offen";
    let words = [CACHE_SWIZZLE | 4096 << 16, 40, DWORD_FORMAT];
    let v = through_resource(words, load);
    assert_eq!(v[3], row(|lane| if lane < 10 { 100 + lane } else { 0 }));
}

#[test]
fn the_scalar_offset_counts_toward_the_limit_of_each_dword() {
    let load = "buffer_load_dwordx2 v[4:5], v63, s[0:3], 16 offen offset:4";
    let v = through_resource([0, 42, DWORD_FORMAT], load);
    assert_eq!(v[4], row(|lane| if lane < 5 { 105 + lane } else { 0 }));
    assert_eq!(v[5], row(|lane| if lane < 4 { 106 + lane } else { 0 }));
}

#[test]
fn a_buffer_that_adds_the_lane_has_no_limit() {
    let load = "buffer_load_dword v3, off, s[0:3], 0";
    let v = through_resource([8 << 16, 1, ADD_TID_ENABLE], load);
    assert_eq!(v[3], row(|lane| 100 + 2 * lane));
}

#[test]
fn a_resource_without_a_format_is_unbound() {
    let load = "buffer_load_dword v1, v63, s[0:3], 0 offen";
    let v = through_resource([0, 256, 0], load);
    assert_eq!(v[1], [0; 64]);
}

#[test]
fn lanes_past_the_limit_load_zeros_into_lds() {
    let load = "ds_write_b32 v63, v2; s_mov_b32 m0, 0;
        buffer_load_dword v63, s[0:3], 0 offen lds; ds_read_b32 v3, v63";
    let v = through_resource([0, 40, DWORD_FORMAT], load);
    assert_eq!(v[3], row(|lane| if lane < 10 { 100 + lane } else { 0 }));
}
