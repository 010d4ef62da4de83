//! `s_nop`s, which the compiler puts where the hardware does not wait for a result by itself.

use super::{Evidence, Executed, Finding, Fix, Kind, Saving};
use crate::{Class, Percent};

/// Any loop around an MFMA or a reduction has a few pauses.
const LEAST_SHARE: f64 = 0.18;
/// How far back the instruction that needs a pause may lie.
const REACH: usize = 4;

const AFTER_MATRIX: Fix = Fix {
    hip: "Do not read an MFMA's result straight away. Keep accumulating in the same registers and \
          read them after the loop, or interleave a second, independent accumulator.",
    triton: "Pass the accumulator to tl.dot and leave it alone until the loop ends, or use a larger \
             block, so that independent products fill the gap.",
};

const OTHER: Fix = Fix {
    hip: "Interleave two or more independent chains, for example by reducing several values at \
          once, so that the compiler has other instructions to put in the gaps.",
    triton: "Give each lane more elements, with a larger block or fewer num_warps, so that \
             independent instructions fill the gaps.",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    let nops = evidence.select(|it| it.class == Class::Nop);
    let (at, share) = (evidence.costliest(&nops)?, evidence.share(&nops));
    if share < LEAST_SHARE {
        return None;
    }
    let before = || evidence.instructions[..at].iter().rev().take(REACH);
    let matrix = before().find(|it| it.class == Class::Matrix);
    let producer = matrix.or_else(|| before().find(|it| it.class != Class::Nop));
    let mut text = format!("s_nop takes {} of wave time.", Percent(share));
    if let Some(producer) = producer {
        text += &format!(
            " This one follows {}, and the compiler found no other work to put before the \
             instruction that depends on it.",
            producer.op.mnemonic()
        );
    }

    // Interleaving chains also spreads a loop's own instructions over more work, and an accumulator
    // that is left alone needs no copies.
    let goes_with_them = |it: &Executed| {
        let is_copy = it.op.mnemonic().starts_with("v_accvgpr_");
        it.in_loop == evidence[at].in_loop
            && (is_copy || matches!(it.class, Class::Scalar | Class::Branch))
    };
    let mut saving = Saving::new(evidence);
    saving.remove(&nops).remove(&evidence.select(goes_with_them));
    saving.unstall(&evidence.select(|it| it.class.is_vector_alu()));
    Some(Finding {
        kind: Kind::HazardNops,
        at,
        explains: nops,
        evidence: text,
        fix: if matrix.is_some() { AFTER_MATRIX } else { OTHER },
        settle: None,
        gain: saving.gain(),
    })
}
