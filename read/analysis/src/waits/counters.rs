//! Each generation's rules for the counters that wait instructions test.
//!
//! They follow the "Data Dependency Resolution" chapters of AMD's instruction set manuals.

use wavetap_isa::{Generation, Operation, Path, Transfer, parse_integer};

use crate::Op;

/// A count of a wave's outstanding memory operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    /// `vmcnt`, and on gfx12 `loadcnt`.
    Load,
    /// `vscnt` or `storecnt`. On gfx9, stores count as `Load`.
    Store,
    /// `lgkmcnt`, and on gfx12 `dscnt`.
    Lgkm,
    /// The rest are gfx12's `kmcnt`, `samplecnt` and `bvhcnt`.
    Scalar,
    Sample,
    Bvh,
}

pub const COUNTERS: usize = 6;

/// What an instruction does to the counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// It adds one to each counter whose bit is set, until it completes.
    Issue {
        counters: u8,
        typical_cycles: u16,
    },
    /// It waits until each counter is at most its limit.
    Wait {
        limits: [u8; COUNTERS],
    },
}

const NO_LIMIT: u8 = u8::MAX;

// These only rank the counters of one wait. They are never charged.
const VECTOR_MEMORY_CYCLES: u16 = 500;
const SCALAR_MEMORY_CYCLES: u16 = 200;
const LDS_CYCLES: u16 = 64;

pub fn effect(op: &Op, generation: Generation) -> Effect {
    let issue = |counters: u8, typical_cycles| Effect::Issue { counters, typical_cycles };
    let scalar = if generation == Generation::Gfx12 { Counter::Scalar } else { Counter::Lgkm };
    match op.operation() {
        Operation::Wait | Operation::NamedWait => Effect::Wait { limits: limits(op) },
        Operation::VectorMemory(path, transfer) => {
            let lds = if path == Path::Flat { Counter::Lgkm.bit() } else { 0 };
            let counter = vector_counter(op, path, transfer, generation).map_or(0, Counter::bit);
            issue(counter | lds, VECTOR_MEMORY_CYCLES)
        }
        Operation::Lds if op.mnemonic() != "ds_nop" => issue(Counter::Lgkm.bit(), LDS_CYCLES),
        Operation::ScalarMemory(transfer) if transfer != Transfer::Prefetch => {
            issue(scalar.bit(), SCALAR_MEMORY_CYCLES)
        }
        Operation::Message => issue(scalar.bit(), LDS_CYCLES),
        _ => Effect::None,
    }
}

impl Counter {
    pub fn bit(self) -> u8 {
        1 << self as u8
    }
}

fn vector_counter(
    op: &Op,
    path: Path,
    transfer: Transfer,
    generation: Generation,
) -> Option<Counter> {
    let is_store = match transfer {
        Transfer::Store | Transfer::WriteBack => true,
        Transfer::Atomic => !op.returns_old_value(),
        _ => false,
    };
    Some(match generation {
        Generation::Gfx9 => Counter::Load,
        Generation::Gfx10 | Generation::Gfx11 if transfer == Transfer::Invalidate => return None,
        _ if is_store => Counter::Store,
        Generation::Gfx12 if path == Path::RayTracing => Counter::Bvh,
        Generation::Gfx12 if path == Path::Sampler => Counter::Sample,
        _ => Counter::Load,
    })
}

fn limits(op: &Op) -> [u8; COUNTERS] {
    let operands = op.operands();
    let value = operands.last().and_then(|last| parse_integer::<i64>(last).ok()).unwrap_or(0);
    let mut limits = [NO_LIMIT; COUNTERS];
    let mut limit = |name: &str, value: i64| {
        if let Some(counter) = counter_named(name) {
            limits[counter as usize] = (value & 0x3f) as u8;
        }
    };
    match op.mnemonic().split('_').skip(2).collect::<Vec<_>>()[..] {
        ["idle"] => return [0; COUNTERS],
        [counter] => limit(counter, value),
        [high, low] => {
            limit(high, value >> 8);
            limit(low, value);
        }
        _ => {
            for (name, value) in operands.iter().filter_map(|word| word.split_once('(')) {
                limit(name, parse_integer(value.trim_end_matches(')')).unwrap_or(0));
            }
        }
    }
    limits
}

fn counter_named(name: &str) -> Option<Counter> {
    Some(match name {
        "vmcnt" | "loadcnt" => Counter::Load,
        "vscnt" | "storecnt" => Counter::Store,
        "lgkmcnt" | "dscnt" => Counter::Lgkm,
        "kmcnt" => Counter::Scalar,
        "samplecnt" => Counter::Sample,
        "bvhcnt" => Counter::Bvh,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the second instruction waits for the first.
    fn waits_for(generation: Generation, first: &str, second: &str) -> bool {
        let effects = [first, second].map(|text| effect(&Op::listed(0, 4, text), generation));
        let [Effect::Issue { counters, .. }, Effect::Wait { limits }] = effects else {
            return false;
        };
        (0..COUNTERS).any(|counter| counters >> counter & 1 != 0 && limits[counter] == 0)
    }

    #[test]
    fn stores_count_with_loads_only_on_gfx9() {
        let store = "global_store_dword v0, v1, s[0:1]";
        assert!(waits_for(Generation::Gfx9, store, "s_waitcnt vmcnt(0)"));
        assert!(!waits_for(Generation::Gfx11, store, "s_waitcnt vmcnt(0) lgkmcnt(0)"));
        assert!(waits_for(Generation::Gfx11, store, "s_waitcnt_vscnt null, 0x0"));
        assert!(waits_for(Generation::Gfx12, store, "s_wait_storecnt_dscnt 0x1"));
        assert!(!waits_for(Generation::Gfx12, store, "s_wait_storecnt_dscnt 0x100"));
    }

    #[test]
    fn an_atomic_counts_as_a_load_if_it_returns() {
        let (plain, wait) = ("global_atomic_add_u32 v0, v1, s[0:1]", "s_wait_loadcnt 0x0");
        assert!(!waits_for(Generation::Gfx12, plain, wait));
        assert!(waits_for(Generation::Gfx12, &format!("{plain} th:TH_ATOMIC_RETURN"), wait));
        assert!(waits_for(Generation::Gfx11, &format!("{plain} glc"), "s_waitcnt vmcnt(0)"));
    }

    #[test]
    fn gfx12_counts_scalar_loads_apart_from_lds() {
        let load = "s_load_b32 s0, s[0:1], 0x0";
        assert!(waits_for(Generation::Gfx11, load, "s_waitcnt vmcnt(3) lgkmcnt(0)"));
        assert!(!waits_for(Generation::Gfx12, load, "s_wait_dscnt 0x0"));
        assert!(waits_for(Generation::Gfx12, load, "s_wait_kmcnt 0x0"));
    }

    #[test]
    fn a_flat_load_counts_twice() {
        for wait in ["s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)"] {
            assert!(waits_for(Generation::Gfx9, "flat_load_dword v0, v[0:1]", wait));
        }
    }
}
