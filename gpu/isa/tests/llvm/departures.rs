//! The encodings on which we knowingly differ from LLVM 22. No compiler emits any of them.

use wavetap_isa::{Arch, Encoding, Extension, Generation, Instruction, Processor};
use wavetap_llvm::{Answer, Code};

/// Why our answer differs from LLVM's, if the reason is a known one.
pub fn explain(arch: Arch, code: &Code, ours: &Instruction, llvm: &Answer) -> Option<&'static str> {
    let words = ours.words();
    let generation = arch.generation();
    if generation > Generation::Gfx9 && words[0] >> 24 == 0xd3 && llvm.text.starts_with("v_fma_mix")
    {
        return Some("LLVM takes gfx9's encoding of v_fma_mix on later targets");
    }
    if ["v_nop", "v_pipeflush", "v_clrexcp"].contains(&&*llvm.text)
        && matches!(code[llvm.size - 4], 0xe9 | 0xea | 0xf9 | 0xfa)
    {
        return Some("LLVM ignores the extension of an operation without sources");
    }
    if ours.encoding() == Encoding::Vop3px2 && llvm.size == 8 {
        return Some("LLVM refuses the operands of a scaled MFMA, and prints its first half");
    }
    if ours.size() != llvm.size || !llvm.text.starts_with(ours.mnemonic()) {
        return None;
    }

    let text = ours.to_string();
    let has_constant = text.contains("ak_f") || text.contains("mk_f");
    let is_dpp = matches!(ours.extension(), Extension::Dpp | Extension::Dpp8);
    let pattern = words[words.len() - 1] >> 8;
    let pattern = if ours.extension() == Extension::Dpp { pattern & 0x1ff } else { pattern };
    let reasons = [
        (
            is_dpp && (128..=255).contains(&pattern),
            "LLVM takes a lane pattern for an inline constant",
        ),
        (
            is_dpp && words.len() == 4,
            "a literal after a DPP word, which the hardware does not have",
        ),
        (
            is_dpp && ours.mnemonic().starts_with("v_fmac_") && words[1] >> 16 & 3 == 1,
            "LLVM prints the code of v_fmac's inline constant in place of its value",
        ),
        (
            has_constant && (128..=255).contains(&words[words.len() - 1]),
            "LLVM takes the constant of fmaak and its kin for an inline constant",
        ),
        (llvm.text.contains("vcc_lo|") || llvm.text.contains("vcc|"), "LLVM misplaces a bar"),
        (
            generation == Generation::Gfx11
                && ours.encoding() == Encoding::Vop3
                && words[0] & 0x7800 != 0
                && !llvm.text.contains("op_sel"),
            "LLVM drops all of op_sel if a bit of it has no operand",
        ),
        (
            ours.encoding() == Encoding::Vopd && has_constant && text.contains("lit("),
            "LLVM leaves lit() off a VOPD source that shares the constant of fmaak or fmamk",
        ),
        (
            matches!(ours.encoding(), Encoding::Mimg | Encoding::Vsample)
                && is_malformed_image(arch, ours, &text),
            "LLVM prints default widths for a malformed image access",
        ),
    ];
    reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
}

fn is_malformed_image(arch: Arch, ours: &Instruction, text: &str) -> bool {
    let (name, has) = (ours.mnemonic(), |word| text.contains(word));
    let samples = ["sample", "gather", "mip"].iter().any(|word| name.contains(word));
    let masks: &[_] = if name.contains("cmpswap") { &["0x3", "0xf"] } else { &["0x1", "0x3"] };
    let has_atomic_mask = masks.iter().any(|mask| text.contains(&format!("dmask:{mask}")));

    let ranges: Vec<(u32, u32)> = (text.split(" s[").next().unwrap().split('['))
        .filter_map(|range| range.split_once(']')?.0.split_once(':'))
        .filter_map(|(first, last)| first.parse().ok().zip(last.parse().ok()))
        .collect();
    let list = text.split_once(", [").map_or("", |(_, list)| list.split("], s").next().unwrap());
    let listed = list.matches('v').count();
    let address_words_are_wrong = match (arch.generation(), ours.words().len() - 2) {
        (Generation::Gfx10, extra @ 1..) => listed <= extra * 4 - 3 || list.contains("v["),
        (Generation::Gfx11, 1) => listed < 2,
        _ => false,
    };

    address_words_are_wrong
        || samples && has("MSAA")
        || name.contains("gather") && has("tfe") && has("d16")
        || name.contains("atomic") && !has_atomic_mask
        || ranges.iter().any(|&(_, last)| last > 255)
        || arch.processor() == Processor::Gfx90a && ranges.iter().any(|(first, _)| first % 2 == 1)
}
