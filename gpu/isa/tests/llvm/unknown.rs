//! What is not an instruction.

use wavetap_isa::{Arch, Encoding};

fn listing(arch: Arch, words: &[u32]) -> Vec<String> {
    let code: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    arch.instructions(&code, 0).map(|(_, instruction)| instruction.to_string()).collect()
}

#[test]
fn an_unknown_word_is_data_and_decoding_goes_on_after_it() {
    assert_eq!(
        listing(Arch::GFX942, &[0xffff_ffff, 0xbf81_0000]),
        [".long 0xffffffff", "s_endpgm"]
    );
}

#[test]
fn an_opcode_of_another_processor_is_data() {
    let mfma = [0xd3c2_0000, 0x0402_0300];
    assert!(listing(Arch::GFX90A, &mfma)[0].starts_with("v_mfma_"));
    assert_eq!(listing(Arch::GFX900, &mfma)[0], ".long 0xd3c20000");
}

#[test]
fn an_instruction_whose_literal_is_cut_off_is_data() {
    assert_eq!(listing(Arch::GFX942, &[0xbe80_00ff, 0x1234]), ["s_mov_b32 s0, 0x1234"]);
    assert_eq!(listing(Arch::GFX942, &[0xbe80_00ff]), [".long 0xbe8000ff"]);
    assert_eq!(Arch::GFX942.decode(&[0, 0, 0x81]), None);
}

#[test]
fn a_reserved_operand_prints_as_data_and_keeps_its_opcode() {
    let instruction = Arch::GFX942.decode(&0xbe80_00d5_u32.to_le_bytes()).unwrap();
    assert_eq!((instruction.encoding(), instruction.mnemonic()), (Encoding::Sop1, "s_mov_b32"));
    assert_eq!(instruction.to_string(), ".long 0xbe8000d5");
}

#[test]
fn target_names_are_taken_with_triple_and_features() {
    assert_eq!(Arch::from_name("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-"), Some(Arch::GFX90A));
    assert_eq!(Arch::from_name("gfx1201"), Some(Arch::GFX1200));
    assert_eq!(Arch::from_name("gfx1250"), None);
    assert_eq!(Arch::from_name("sm_90"), None);
}
