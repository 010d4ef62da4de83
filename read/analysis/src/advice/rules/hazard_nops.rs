//! `s_nop`s, which the compiler puts where the hardware does not wait for a result by itself.

use wavetap_isa::parse_integer;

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
    let share = evidence.share(&nops);
    if share < LEAST_SHARE {
        return None;
    }
    // A trace adds the gap before an `s_nop` to its time, so that time does not show which pauses most.
    let paused = |&index: &usize| slots_paused(&evidence[index]);
    let at = nops.iter().rev().copied().max_by(|a, b| paused(a).total_cmp(&paused(b)))?;
    let before = instructions_before(evidence, at);
    let matrix = before.iter().find(|it| it.class == Class::Matrix);
    let nearest = before.iter().find(|it| !matches!(it.class, Class::Nop | Class::Branch));
    let producer = matrix.or(nearest);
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

/// `s_nop N` pauses for N + 1 issue slots each time that it runs.
fn slots_paused(nop: &Executed) -> f64 {
    let operand = nop.op.operands().first().and_then(|word| parse_integer::<u16>(word).ok());
    nop.hits * (f64::from(operand.unwrap_or(0)) + 1.0)
}

/// The instructions that usually run just before the one at `at`, the nearest first. At the top of
/// a loop, those are the last of the previous pass.
fn instructions_before<'a>(evidence: &'a Evidence, at: usize) -> Vec<&'a Executed<'a>> {
    let (earlier, rest) = evidence.instructions.split_at(at);
    let in_loop = evidence[at].in_loop;
    let previous_pass = rest.iter().rev().filter(|_| in_loop.is_some());
    let all = earlier.iter().rev().chain(previous_pass);
    all.filter(|it| it.in_loop == in_loop).take(REACH).collect()
}
