//! Any bytes disassemble, and an instruction depends on no byte after its end.

#![no_main]

use libfuzzer_sys::fuzz_target;
use wavetap_isa::{Arch, Encoding};

fuzz_target!(|input: &[u8]| {
    let Some((&choice, code)) = input.split_first() else { return };
    let arch = Arch::all().nth(usize::from(choice) % Arch::all().count()).unwrap();
    let mut covered = 0;
    for (offset, instruction) in arch.instructions(code, 0) {
        assert_eq!(offset, covered);
        covered += instruction.size() as u64;

        let text = instruction.to_string();
        assert!(text.starts_with(instruction.mnemonic()) || text.starts_with(".long 0x"));
        assert!(instruction.branch_target(offset).is_none_or(|target| target % 4 == 0));
        if instruction.encoding() != Encoding::Data {
            assert_eq!(arch.decode(&code[offset as usize..covered as usize]), Some(instruction));
        }
    }
    assert_eq!(covered as usize, code.len() / 4 * 4);
});
