//! Spilled registers and private arrays, which live in memory.

use super::{Evidence, Finding, Fix, Kind, Saving};
use crate::{Class, Percent, plural};

/// Scratch is never wanted, so less of it is worth a word than of other costs.
const LEAST_SHARE: f64 = 0.04;
/// How many of the instructions before an access may do nothing but make its address and its data.
const MOST_FEEDING: usize = 6;

const SPILLS: Fix = Fix {
    hip: "Keep fewer values alive at once: use a smaller tile or unroll less. If the workgroup is \
          smaller than 1,024, say so with __launch_bounds__, which lets a wave have more registers.",
    triton: "Use smaller blocks or more num_warps, or lower num_stages or waves_per_eu.",
};

const ARRAYS: Fix = Fix {
    hip: "Index the local array only with constants, by unrolling the loops over it, or move it to \
          __shared__ memory, or compute each element where it is used. Inline the functions that \
          take its address.",
    triton: "Use smaller blocks, and inline functions that are marked noinline.",
};

pub fn find(evidence: &Evidence) -> Option<Finding> {
    let accesses = evidence.select(|it| it.class == Class::Scratch);
    let (at, share) = (evidence.costliest(&accesses)?, evidence.share(&accesses));
    if share < LEAST_SHARE {
        return None;
    }
    let mut saving = Saving::new(evidence);
    saving.remove(&accesses);
    for &access in &accesses {
        saving.remove(&evidence.feeding(access, MOST_FEEDING));
    }

    let spills = &evidence.summary.spills;
    let mut text = format!(
        "A wave loads from scratch memory {:.0} times and stores to it {:.0} times, which takes {} \
         of its time.",
        spills.loads_per_wave,
        spills.stores_per_wave,
        Percent(share)
    );
    // A spill's place is a constant, so an address in a vector register means an array.
    let is_indexed = |index: usize| {
        let operands = evidence[index].operands();
        let data = usize::from(operands.written.is_none());
        operands.read.iter().filter(|registers| registers.is_vector()).count() > data
    };
    let fix = match spills.vgprs {
        Some(count @ 1..) => {
            text += &format!(" The compiler spilled {}.", plural(count.into(), "vector register"));
            SPILLS
        }
        _ if is_indexed(at) => {
            text += " A local array is indexed by a variable, so it cannot stay in registers.";
            ARRAYS
        }
        Some(0) => {
            text += " The compiler spilled nothing, so these are local variables or a call stack.";
            ARRAYS
        }
        None => {
            text += " The addresses are constants, as those of spilled registers are.";
            SPILLS
        }
    };
    let gain = saving.gain();
    Some(Finding {
        kind: Kind::Scratch,
        at,
        explains: accesses,
        evidence: text,
        fix,
        settle: None,
        gain,
    })
}
