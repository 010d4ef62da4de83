//! `v_cmp_*` and `v_cmpx_*`.

use half::f16;

use crate::float::{self, Float};
use crate::value::Value;
use crate::vector::kernel::{Kernel, binary};

/// Each predicate's index has a bit for less, equal, greater and unordered, in that order.
const PREDICATES: [&str; 16] = [
    "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt",
    "tru",
];

pub fn kernel(name: &str) -> Option<Kernel> {
    let (predicate, kind) = name.split_once('_')?;
    let predicate = match (predicate, kind) {
        ("class", "f16") => return Some(class::<f16, f16>()),
        // As integers, because the denormal mode does not apply.
        ("class", "f32") => return Some(class::<f32, u32>()),
        ("class", "f64") => return Some(class::<f64, f64>()),
        ("ne", _) => "lg",
        ("t", _) => "tru",
        _ => predicate,
    };
    let relations = PREDICATES.iter().position(|&known| known == predicate)?;
    Some(match kind {
        "f16" => compare::<f16>(relations),
        "f32" => compare::<f32>(relations),
        "f64" => compare::<f64>(relations),
        "i16" => compare::<i16>(relations),
        "u16" => compare::<u16>(relations),
        "i32" => compare::<i32>(relations),
        "u32" => compare::<u32>(relations),
        "i64" => compare::<i64>(relations),
        "u64" => compare::<u64>(relations),
        _ => return None,
    })
}

fn compare<T: Value + PartialOrd>(relations: usize) -> Kernel {
    // A predicate that holds for unordered values is the opposite of one that does not.
    let opposite = relations & 8 != 0;
    match if opposite { !relations & 7 } else { relations } {
        0 => binary(move |_: T, _: T| ((), opposite)),
        1 => binary(move |a: T, b: T| ((), (a < b) != opposite)),
        2 => binary(move |a: T, b: T| ((), (a == b) != opposite)),
        3 => binary(move |a: T, b: T| ((), (a <= b) != opposite)),
        4 => binary(move |a: T, b: T| ((), (a > b) != opposite)),
        5 => binary(move |a: T, b: T| ((), ((a < b) | (a > b)) != opposite)),
        6 => binary(move |a: T, b: T| ((), (a >= b) != opposite)),
        _ => binary(move |a: T, b: T| ((), a.partial_cmp(&b).is_some() != opposite)),
    }
}

fn class<F: Float, Read: Value>() -> Kernel {
    binary(|a: Read, classes: u32| ((), classes >> float::class(F::from_raw(a.to_raw())) & 1 == 1))
}
