//! Lists what an instruction's addresses amount to, for the models of the caches and of time.

use super::spaces::runs;
use super::{Addresses, Group, private};
use crate::instruction::Machine;
use crate::{Access, AccessKind, LANES, LaneRun, Space, Wave};

crate::vectorised! {
    /// Each lane of `addresses` touches `bytes`.
    pub fn list(
        addresses: &Addresses,
        bytes: usize,
        kind: AccessKind,
        wave: &Wave,
        machine: &mut Machine,
    ) {
        for Group { space, lanes, max_bytes } in addresses.groups() {
            let bytes = bytes.min(max_bytes);
            match space {
                Space::Global => list_runs(&addresses.of_lane, lanes, bytes, false, machine),
                Space::Lds => {
                    let passes = machine.staging.banks.passes(&addresses.of_lane, lanes, bytes, kind);
                    machine.accesses.push(Access::Lds(passes));
                }
                Space::Private => {
                    for dword in 0..bytes.div_ceil(4) as u64 {
                        let mut places = addresses.of_lane;
                        for (lane, place) in places.iter_mut().enumerate() {
                            *place = private::cached_address(wave, lane, place.wrapping_add(4 * dword));
                        }
                        list_runs(&places, lanes, bytes.min(4), true, machine);
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn list_runs(
    of_lane: &[u64; LANES],
    lanes: u64,
    bytes: usize,
    is_scratch: bool,
    machine: &mut Machine,
) {
    for run in runs(of_lane, lanes, bytes) {
        machine.accesses.push(Access::Memory(LaneRun {
            address: of_lane[run.start],
            first_lane: run.start as u8,
            lanes: run.len() as u8,
            bytes_per_lane: bytes as u8,
            is_scratch,
        }));
    }
}
