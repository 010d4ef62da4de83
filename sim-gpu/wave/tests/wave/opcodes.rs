//! Sweeps over every opcode of every format.

use std::collections::BTreeSet;

use wavetap_sim_wave::{Arch, Exception};

use crate::sandbox;

/// Each format's fixed bits, a mask of them, and the lowest bit and the width of its opcode.
const FORMATS: [(u32, u32, u32, u32); 19] = [
    (0x8000_0000, 0xc000_0000, 23, 7),  // SOP2
    (0xb000_0000, 0xf000_0000, 23, 5),  // SOPK
    (0xbe80_0000, 0xff80_0000, 8, 8),   // SOP1
    (0xbf00_0000, 0xff80_0000, 16, 7),  // SOPC
    (0xbf80_0000, 0xff80_0000, 16, 7),  // SOPP
    (0xc000_0000, 0xfc00_0000, 18, 8),  // SMEM
    (0x0000_0000, 0x8000_0000, 25, 6),  // VOP2
    (0x0000_00f9, 0x8000_01ff, 25, 6),  // VOP2 with SDWA
    (0x0000_00fa, 0x8000_01ff, 25, 6),  // VOP2 with DPP
    (0x7e00_0000, 0xfe00_0000, 9, 8),   // VOP1
    (0x7c00_0000, 0xfe00_0000, 17, 8),  // VOPC
    (0xd000_0000, 0xfc00_0000, 16, 10), // VOP3 and VOP3P
    (0xd800_0000, 0xfc01_0000, 17, 8),  // DS
    (0xdc00_0000, 0xfc00_c000, 18, 7),  // FLAT
    (0xdc00_4000, 0xfc00_c000, 18, 7),  // SCRATCH
    (0xdc00_8000, 0xfc00_c000, 18, 7),  // GLOBAL
    (0xe000_0000, 0xfc00_0000, 18, 7),  // MUBUF
    (0xe800_0000, 0xfc00_0000, 15, 4),  // MTBUF
    (0xf000_0000, 0xfc00_0000, 18, 7),  // MIMG
];

/// For each instruction that `arch` has: its first word, and the bits of it that hold operands.
fn instructions(arch: Arch) -> impl Iterator<Item = (u32, u32)> {
    let all = FORMATS.into_iter().flat_map(|(fixed, mask, low, width)| {
        (0..1 << width)
            .map(move |opcode| (fixed | opcode << low, !(mask | ((1 << width) - 1) << low)))
    });
    all.filter(move |&(word, _)| arch.isa().decode(&code(word, 0)).unwrap().mnemonic() != ".long")
}

/// One instruction, followed by `s_endpgm` whether or not it takes the second word.
fn code(first: u32, second: u32) -> Vec<u8> {
    [first, second, 0xbf81_0000, 0xbf81_0000].map(u32::to_le_bytes).concat()
}

#[test]
fn the_manual_lists_exactly_the_instructions_that_are_missing() {
    let manual = include_str!("../../../../docs/internals/interpreter.md");
    let table = manual.split("## Instructions that are missing").nth(1).unwrap();
    let rows = table.lines().take_while(|line| !line.starts_with('#'));
    let listed: Vec<&str> = (rows.filter(|line| line.starts_with('|')))
        .flat_map(|line| line.split('`').skip(1).step_by(2))
        .collect();
    let covers = |pattern: &str, name: &str| match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => pattern == name,
    };

    let mut missing = BTreeSet::new();
    for arch in Arch::ALL {
        for (word, operands) in instructions(arch) {
            // Operands that are valid for one instruction or another: s0, v1, and MODE.
            let lacks = |operand: u32| {
                let code = code(word | operand & operands, operand);
                let name = arch.isa().decode(&code).unwrap().mnemonic();
                let outcome = sandbox::execute(arch, &code, &[]);
                (outcome == Err(Exception::Unsupported { name: name.into() })).then_some(name)
            };
            missing.extend(lacks(0).and(lacks(0x101)));
        }
    }
    let unlisted: Vec<_> =
        missing.iter().filter(|name| !listed.iter().any(|pattern| covers(pattern, name))).collect();
    assert!(unlisted.is_empty(), "not in the manual: {unlisted:?}");
    for pattern in listed {
        assert!(missing.iter().any(|name| covers(pattern, name)), "{pattern} is implemented");
    }
}

#[test]
fn no_instruction_panics_whatever_its_operands() {
    let mut state = 1_u64;
    let mut random = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 32) as u32
    };
    let (mut completed, mut tried) = (0, 0);
    for arch in Arch::ALL {
        for (word, operands) in instructions(arch) {
            for _ in 0..wavetap_testkit::count(2, 100) {
                let edges = [0, u32::MAX, 1 << 31, random() % 1024, random(), random()];
                let data: Vec<u8> =
                    (0..64).flat_map(|_| edges[random() as usize % 6].to_le_bytes()).collect();
                // Fewer set bits choose the low registers, which hold the data.
                let mut sparse = || random() & (random() | random());
                let code = code(word | sparse() & operands, sparse());
                completed += u32::from(sandbox::execute(arch, &code, &data).is_ok());
                tried += 1;
            }
        }
    }
    assert!(completed > tried / 3, "only {completed} of {tried} got past their instruction");
}
