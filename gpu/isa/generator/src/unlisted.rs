//! Opcodes that real traces show the hardware to issue, and that LLVM leaves out by default.

use wavetap_isa::syntax::{File, Operand, Piece, Width};
use wavetap_isa::{Arch, Encoding, Extension, Generation, Processor};

use crate::fit::Form;
use crate::probe::Opcode;

/// Features under which LLVM is asked again about an opcode that it refused.
pub fn features(arch: Arch) -> Option<&'static str> {
    match arch.processor() {
        Processor::Gfx1100 => Some("+salu-float"),
        Processor::Gfx1200 => Some("+real-true16"),
        _ => None,
    }
}

/// The VOP3 form of `v_readfirstlane_b32`, which no feature gives.
pub fn form(opcode: &Opcode) -> Option<Form> {
    let key = (opcode.layout.encoding, opcode.extension, opcode.number);
    let is_present = opcode.arch.generation() >= Generation::Gfx11;
    let operand = |at, file| Piece::Value(Operand::new(at, file, Width::Fixed(1)));
    (is_present && key == (Encoding::Vop3, Extension::None, 0x182)).then(|| Form {
        archs: opcode.arch.bit() | opcode.arch.with_wave64().bit(),
        mnemonic: "v_readfirstlane_b32".to_owned(),
        pieces: vec![Piece::Text("_e64"), operand(0, File::Sgpr), operand(32, File::Any)],
        misfit: None,
    })
}
