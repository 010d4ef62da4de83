//! Seeded random encodings.

use fastrand::Rng;
use wavetap_isa::Arch;
use wavetap_isa::syntax::{Layout, VOP3PX2, Words};
use wavetap_llvm::Code;

use crate::judge::{self, Verdict};

const SDWA_WHOLE_DESTINATION: u32 = 6 << 8;

#[test]
fn random_encodings_have_llvms_size_and_text() {
    let count = wavetap_testkit::count(20_000, 500_000);
    let mut verdict = Verdict::default();
    for (seed, arch) in (0..).zip(Arch::all()) {
        let mut llvm = judge::llvm(arch);
        let mut random = Rng::with_seed(seed);
        let codes: Vec<Code> = (0..count).map(|_| encoding(arch, &mut random)).collect();
        let before = verdict.equal;
        verdict.compare(&mut llvm, arch, &codes);
        assert!(verdict.equal - before > count / 10, "too few {arch:?} encodings were judged");
    }
    verdict.assert_no_differences();
}

/// LLVM takes some of these only with the default in DST_SEL, which random bits seldom spell.
#[test]
fn every_one_source_opcode_with_sdwa_has_llvms_size_and_text() {
    let mut verdict = Verdict::default();
    for arch in [Arch::GFX90A, Arch::GFX942, Arch::GFX950, Arch::GFX1030] {
        let mut llvm = judge::llvm(arch);
        let codes: Vec<Code> = (0..256)
            .map(|opcode| [0x7e04_00f9 | opcode << 9, 0x0001_0003 | SDWA_WHOLE_DESTINATION])
            .map(|words| judge::code(words.map(u32::to_le_bytes).as_flattened()))
            .collect();
        verdict.compare(&mut llvm, arch, &codes);
    }
    verdict.assert_no_differences();
    assert!(verdict.equal > 200);
}

/// Mostly a format's prefix, an opcode and sparse bits, as LLVM wants unused fields to be zero.
fn encoding(arch: Arch, random: &mut Rng) -> Code {
    let sparseness = random.usize(1..=4);
    let mut words: Words =
        std::array::from_fn(|_| (0..sparseness).fold(u32::MAX, |word, _| word & random.u32(..)));
    let layouts: Vec<_> = Layout::all(arch).chain([&VOP3PX2]).collect();
    // The first draws favour the formats that have the most opcodes.
    let drawn = [(); 2].map(|()| layouts[random.usize(..layouts.len())]);
    let layout = drawn.into_iter().max_by_key(|layout| layout.opcode_count()).unwrap();
    if random.u8(..10) > 0 {
        words[0] = words[0] & !layout.mask | layout.value;
        layout.set_opcode(&mut words, random.u16(..layout.opcode_count()));
        if layout.encoding == VOP3PX2.encoding {
            words[2] = words[2] & 0xffff | 0x800 | random.u32(0xd3ad..=0xd3ae) << 16;
        }
    }
    if let Some(source) = layout.extension_field(arch).filter(|_| random.bool()) {
        source.write(&mut words, random.choice([0xe9, 0xea, 0xf9, 0xfa, 0xff]).unwrap());
    }
    judge::code(words.map(u32::to_le_bytes).as_flattened())
}
