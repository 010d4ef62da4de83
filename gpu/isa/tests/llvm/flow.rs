//! Where instructions lead.

use wavetap_isa::{Arch, Flow, Instruction};

fn decode(arch: Arch, words: &[u32]) -> Instruction {
    arch.decode(&Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()))).unwrap()
}

#[test]
fn each_kind_of_transfer_is_told_apart() {
    let cases = [
        (Arch::GFX942, 0xbf82_0003, "s_branch 3", Flow::Jump, Some(0x110)),
        (Arch::GFX1100, 0xbfa5_ffff, "s_cbranch_execz 65535", Flow::Branch, Some(0x100)),
        (Arch::GFX942, 0xba84_0001, "s_call_b64 s[4:5], 1", Flow::Call, Some(0x108)),
        (Arch::GFX942, 0xbe80_1d1e, "s_setpc_b64 s[30:31]", Flow::IndirectJump, None),
        (Arch::GFX1200, 0xbe9e_4904, "s_swappc_b64 s[30:31], s[4:5]", Flow::IndirectCall, None),
        (Arch::GFX1200, 0xbfb0_0000, "s_endpgm", Flow::End, None),
        (Arch::GFX1030, 0xbf80_0003, "s_nop 3", Flow::Next, None),
    ];
    for (arch, word, text, flow, target) in cases {
        let instruction = decode(arch, &[word]);
        assert_eq!(instruction.to_string(), text);
        assert_eq!((instruction.flow(), instruction.branch_target(0x100)), (flow, target));
    }
}

#[test]
fn a_scaled_mfma_is_one_matrix_instruction_and_a_lone_scale_load_is_none() {
    let scaled = decode(Arch::GFX950, &[0xd3ac_0000, 0x0002_8346, 0xd3ad_8c00, 0x8402_711a]);
    assert_eq!((scaled.size(), scaled.mnemonic().starts_with("v_mfma_scale_")), (16, true));
    let alone = decode(Arch::GFX950, &[0xd3ac_0000, 0x0002_8346, 0xbf80_0000, 0xbf80_0000]);
    assert_eq!((alone.size(), alone.mnemonic()), (8, "v_mfma_ld_scale_b32"));
}
