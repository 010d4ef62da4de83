//! Divisions and precise functions, each of which the compiler turns into many instructions.
//!
//! A lone `v_rcp_f32` or `v_exp_f32` is already the fast form, and is never blamed.

use std::collections::{BTreeMap, BTreeSet};

use super::{Evidence, Finding, Fix, Kind, Saving};
use crate::{Class, Grouped, Percent};

/// One division for each element, as in a softmax, stays below this share of wave time.
const LEAST_SHARE: f64 = 0.25;
/// A fix may also fold away the few instructions that prepare the operands.
const OPERAND_INSTRUCTIONS: usize = 4;

/// The instructions that LLVM emits for one operation.
struct Expansion {
    name: &'static str,
    /// The start of the mnemonic of an instruction that the expansion has once.
    anchor: &'static str,
    /// How many of its instructions lead to the anchor, and how many follow from it.
    before: usize,
    after: usize,
    /// Instructions among those that tell it from other uses of the anchor.
    marks: &'static [&'static str],
    fix: Fix,
}

const DIVISION: Fix = Fix {
    hip: "Multiply by a reciprocal that is computed once. Or, where an error of 1 or 2 ulp will do, \
          use __fdividef or __builtin_amdgcn_rcpf, or build with -ffast-math.",
    triton: "Multiply by a reciprocal that is computed once, or use libdevice.fast_dividef.",
};

const INTEGER_DIVISION: Fix = Fix {
    hip: "Make the divisor a compile-time constant or a power of two, or step the quotient and the \
          remainder along with the loop.",
    triton: "Make the divisor a tl.constexpr, or divide scalars and not whole blocks.",
};

const FUNCTION: Fix = Fix {
    hip: "Where less precision will do, use __expf, __logf, __sinf, __cosf, __powf or \
          __builtin_amdgcn_sqrtf, or build with -ffast-math.",
    triton: "Use tl.exp2, tl.log2, tl.sqrt and tl.rsqrt, and not the precise functions of libdevice.",
};

const DOUBLE: Fix = Fix {
    hip: "Write constants as 0.5f, and call the functions that end in f, so that the arithmetic \
          stays in single precision.",
    triton: "Keep the values in tl.float32.",
};

const EXPANSIONS: [Expansion; 9] = [
    expansion("floating-point division", "v_div_fmas", [9, 1], &[], DIVISION),
    expansion(
        "integer division",
        "v_mul_hi_u32",
        [2, 14],
        &["v_mul_lo", "v_sub", "v_cndmask"],
        INTEGER_DIVISION,
    ),
    expansion(
        "64-bit integer division",
        "v_rcp_f32",
        [4, 120],
        &["v_cvt_u32_f32", "v_trunc", "v_mul_hi_u32"],
        INTEGER_DIVISION,
    ),
    expansion(
        "precise square root",
        "v_sqrt_f32",
        [3, 12],
        &["v_add_u32", "v_fma", "v_cndmask"],
        FUNCTION,
    ),
    expansion("precise square root", "v_rsq_f64", [3, 14], &["v_fma", "v_ldexp_f64"], FUNCTION),
    expansion("precise exponential", "v_exp_f32", [7, 3], &["v_rndne", "v_ldexp"], FUNCTION),
    expansion(
        "precise logarithm",
        "v_log_f32",
        [3, 8],
        &["v_fma", "v_cmp_lt_f32", "v_cndmask"],
        FUNCTION,
    ),
    expansion("precise logarithm or power", "v_frexp_mant", [1, 60], &["v_rcp", "v_fma"], FUNCTION),
    expansion(
        "double-precision arithmetic on floats",
        "v_cvt_f32_f64",
        [8, 0],
        &["v_cvt_f64_f32"],
        DOUBLE,
    ),
];

const fn expansion(
    name: &'static str,
    anchor: &'static str,
    [before, after]: [usize; 2],
    marks: &'static [&'static str],
    fix: Fix,
) -> Expansion {
    Expansion { name, anchor, before, after, marks, fix }
}

/// One operation in the code.
struct Instance {
    name: &'static str,
    fix: Fix,
    anchor: usize,
    instructions: Vec<usize>,
}

pub fn find(evidence: &Evidence) -> Option<Finding> {
    let is_arithmetic = |class| matches!(class, Class::Vector | Class::Transcendental);
    let arithmetic = evidence.select(|it| is_arithmetic(it.class));
    if evidence.share(&arithmetic) < LEAST_SHARE {
        return None;
    }
    let mut instances = library_calls(evidence, &arithmetic);
    for &anchor in &arithmetic {
        instances.extend(EXPANSIONS.iter().find_map(|it| it.instance_at(evidence, anchor)));
    }
    let all: BTreeSet<_> =
        instances.iter().flat_map(|it| it.instructions.iter().copied()).collect();
    let mut all = Vec::from_iter(all);
    let share = evidence.share(&all);
    if share < LEAST_SHARE {
        return None;
    }

    let cost = |instance: &&Instance| evidence.share(&instance.instructions);
    let worst = instances.iter().max_by(|a, b| cost(a).total_cmp(&cost(b)))?;
    let runs: f64 = instances.iter().map(|it| evidence[it.anchor].hits).sum();
    let text = format!(
        "This {} takes about {} instructions. Operations of this sort, {} for each wave, take {} of \
         wave time, and the vector unit is {} busy.",
        worst.name,
        worst.instructions.len(),
        Grouped::rounded(runs / evidence.waves()),
        Percent(share),
        Percent(evidence.summary.units.vector)
    );
    let mut saving = Saving::new(evidence);
    for instance in &instances {
        let most = instance.instructions.len() + OPERAND_INSTRUCTIONS;
        saving.remove(&evidence.feeding(instance.anchor, most));
    }
    // The pauses between the instructions of an expansion go with it.
    let is_pause =
        |&index: &usize| evidence.instructions.get(index).is_some_and(|it| it.class == Class::Nop);
    let pauses: Vec<_> = all.iter().map(|index| index + 1).filter(is_pause).collect();
    all.extend(pauses);
    Some(Finding {
        kind: Kind::SlowMath,
        at: worst.anchor,
        evidence: text,
        fix: worst.fix,
        settle: None,
        gain: saving.remove(&all).gain(),
        explains: all,
    })
}

impl Expansion {
    fn instance_at(&self, evidence: &Evidence, anchor: usize) -> Option<Instance> {
        if !evidence[anchor].op.mnemonic().starts_with(self.anchor) {
            return None;
        }
        let mut instructions = evidence.feeding(anchor, self.before);
        instructions.push(anchor);
        instructions.extend(evidence.fed_by(anchor, self.after));
        let has = |mark: &&str| {
            instructions.iter().any(|&it| evidence[it].op.mnemonic().starts_with(mark))
        };
        let is_whole = self.marks.iter().all(has);
        is_whole.then_some(Instance { name: self.name, fix: self.fix, anchor, instructions })
    }
}

/// Calls of the device library's longer functions, such as `sinf`. They are known by their symbol,
/// or once inlined by their source, which is HIP's header.
fn library_calls(evidence: &Evidence, arithmetic: &[usize]) -> Vec<Instance> {
    /// `fmaf` and `__expf` come from the same header, but need few different instructions.
    const LEAST_MNEMONICS: usize = 10;
    let mut by_call = BTreeMap::<String, Vec<usize>>::new();
    for &index in arithmetic {
        let function = evidence[index].function_name();
        let call = if function.starts_with("__ocml_") {
            function.to_owned()
        } else {
            evidence[index].location.source()
        };
        if call.starts_with("__ocml_") || call.contains("__clang_hip_math.h") {
            by_call.entry(call).or_default().push(index);
        }
    }
    let mut instances = Vec::new();
    for instructions in by_call.into_values() {
        let mnemonics: BTreeSet<_> =
            instructions.iter().map(|&it| evidence[it].op.mnemonic()).collect();
        if mnemonics.len() >= LEAST_MNEMONICS
            && let Some(anchor) = evidence.costliest(&instructions)
        {
            instances.push(Instance {
                name: "precise library function",
                fix: FUNCTION,
                anchor,
                instructions,
            });
        }
    }
    instances
}
