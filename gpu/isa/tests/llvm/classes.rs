//! The classifier reads names alone. LLVM's table says in which format each name is encoded.

use wavetap_isa::{Class, Flow};

/// The classes that an instruction encoded in `format` can have.
fn classes_in(format: &str) -> &'static [Class] {
    use Class::*;
    match format {
        "Sop1" | "Sop2" | "Sopc" | "Sopk" | "Sopp" => {
            &[Scalar, Branch, Wait, Barrier, Nop, End, Other]
        }
        "Smem" => &[ScalarMemory, Scalar],
        "Ds" => &[Lds],
        "Scratch" => &[Scratch],
        "Vop3p" | "Vop3px2" => &[Matrix, Vector],
        "Vop1" | "Vop3" => &[Vector, Transcendental],
        "Exp" => &[Other],
        "Flat" | "Global" | "Mubuf" | "Mtbuf" | "Mimg" | "Vsample" => {
            &[VectorLoad, VectorStore, VectorAtomic, CacheControl]
        }
        "Ldsdir" => &[Lds],
        _ => &[Vector],
    }
}

#[test]
fn every_mnemonic_has_a_class_that_its_format_allows() {
    let mut format = "";
    let mut seen = Vec::new();
    for line in include_str!("../../tables/opcodes.txt").lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["#", ..] => {}
            ["format", name, _] => format = name,
            [_, _, mnemonic, ..] => {
                let class = Class::of(mnemonic);
                assert!(classes_in(format).contains(&class), "{mnemonic} of {format} is {class:?}");
                if class == Class::Branch {
                    assert_ne!(Flow::of(mnemonic), Flow::Next, "{mnemonic}");
                }
                seen.push(class);
            }
            _ => {}
        }
    }
    seen.sort();
    seen.dedup();
    assert_eq!(seen, Class::ALL);
}

#[test]
fn names_that_look_alike_are_told_apart() {
    let cases = [
        ("v_rcp_f32_e32", Class::Transcendental),
        ("v_s_sqrt_f32", Class::Transcendental),
        ("v_frexp_exp_i32_f32", Class::Vector),
        ("v_mfma_ld_scale_b32", Class::Vector),
        ("v_mfma_scale_f32_16x16x128_f8f6f4", Class::Matrix),
        ("global_load_lds_dword", Class::VectorLoad),
        ("buffer_atomic_add_f32", Class::VectorAtomic),
        ("buffer_wbl2", Class::CacheControl),
        ("s_buffer_load_dword", Class::ScalarMemory),
        ("s_wait_loadcnt", Class::Wait),
        ("s_waitcnt_depctr", Class::Other),
        ("s_barrier_signal", Class::Barrier),
        ("s_setpc_b64", Class::Branch),
        ("", Class::Other),
    ];
    for (mnemonic, class) in cases {
        assert_eq!(Class::of(mnemonic), class, "{mnemonic}");
    }
}
