//! Says where a faulting address lies among the program's buffers.

use std::fmt;

use serde::Serialize;
use wavetap_capture::{Allocation, Capture, Fault, FaultCause};

use crate::plural;

/// Linux loads no program below this, so an address there is a null pointer plus an offset.
const NULL_BYTES: u64 = 4 << 20;
/// Below this it may still be one, or the heap of a program that is not position-independent.
const LOW_BYTES: u64 = 4 << 30;
/// Further than this from any buffer, the nearest one is a coincidence.
const NEAR_BYTES: u64 = 1 << 30;

pub fn page(address: u64) -> u64 {
    address & !0xfff
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Whereabouts {
    /// The byte, if a wave's registers gave it, and otherwise what the driver reported.
    pub address: u64,
    pub relation: Relation,
    /// From the buffer's start if the address is inside, and otherwise from its nearer end.
    pub distance: u64,
    pub buffer: Option<Allocation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    Null,
    Inside,
    Freed,
    Past,
    Before,
    InCode,
    Nowhere,
}

impl Whereabouts {
    pub(super) fn of(fault: &Fault, exact: Option<u64>, capture: &Capture) -> Option<Self> {
        let FaultCause::Memory { address: reported, .. } = fault.cause else { return None };
        let address = exact.filter(|&exact| page(exact) == page(reported)).unwrap_or(reported);
        let mut code = fault
            .code_objects
            .iter()
            .filter_map(|id| capture.code.get(id))
            .map(|code| &code.object);
        let alone = |relation| Self { address, relation, distance: 0, buffer: None };
        Some(if address < NULL_BYTES {
            Self { distance: address, ..alone(Relation::Null) }
        } else if code.any(|load| address.wrapping_sub(load.load_base) < load.load_size) {
            alone(Relation::InCode)
        } else {
            Self::among(address, &fault.allocations).unwrap_or(alone(Relation::Nowhere))
        })
    }

    fn among(address: u64, buffers: &[Allocation]) -> Option<Self> {
        let place = |&buffer: &Allocation| {
            let end = buffer.address.saturating_add(buffer.bytes);
            let (relation, distance) = match buffer.freed {
                true if address < end => (Relation::Freed, address.saturating_sub(buffer.address)),
                true => return None,
                false if address < buffer.address => (Relation::Before, buffer.address - address),
                false if address < end => (Relation::Inside, address - buffer.address),
                false => (Relation::Past, address - end),
            };
            Some(Self { address, relation, distance, buffer: Some(buffer) })
        };
        // Overruns are far more common than underruns. One that has only just left its buffer is
        // also likelier than the use of whatever once lay there.
        let doubt = |found: &Self| match found.relation {
            Relation::Inside => 0,
            Relation::Freed => 4096,
            Relation::Before => found.distance.saturating_mul(4).max(4097),
            _ => found.distance + 1,
        };
        let is_near = |found: &Self| {
            matches!(found.relation, Relation::Inside | Relation::Freed)
                || found.distance < NEAR_BYTES
        };
        buffers.iter().filter_map(place).filter(is_near).min_by_key(doubt)
    }
}

/// Completes "The address is ...".
impl fmt::Display for Whereabouts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let distance = plural(self.distance, "byte");
        let buffer = self.buffer.unwrap_or_default();
        let (size, start) = (size(buffer.bytes), buffer.address);
        let number = size.split([' ', '.', ',']).next().unwrap_or_default();
        let article =
            if number.starts_with('8') || ["11", "18"].contains(&number) { "an" } else { "a" };
        let buffer = format!("{article} {size} buffer at {start:#x}");
        match self.relation {
            Relation::Null if self.distance == 0 => write!(f, "a null pointer"),
            Relation::Null => write!(f, "a null pointer plus {distance}"),
            Relation::Inside if self.distance == 0 => write!(f, "the start of {buffer}"),
            Relation::Inside => write!(f, "{distance} into {buffer}"),
            Relation::Freed => {
                write!(f, "inside a buffer that was freed: {distance} into {buffer}")
            }
            Relation::Past if self.distance == 0 => write!(f, "just past the end of {buffer}"),
            Relation::Past => write!(f, "{distance} past the end of {buffer}"),
            Relation::Before => write!(f, "{distance} before the start of {buffer}"),
            Relation::InCode => write!(f, "inside a code object"),
            Relation::Nowhere if self.address < LOW_BYTES => write!(
                f,
                "near no buffer that the GPU runtime knows; it may be a null pointer plus a large offset, or a host pointer"
            ),
            Relation::Nowhere => {
                write!(f, "near no buffer that the GPU runtime knows; it may be a host pointer")
            }
        }
    }
}

/// Exact, in the largest unit that divides it.
fn size(bytes: u64) -> String {
    let units = [(30, " GiB"), (20, " MiB"), (10, " KiB")];
    let (shift, unit) = units
        .into_iter()
        .find(|&(shift, _)| bytes != 0 && bytes.trailing_zeros() >= shift)
        .unwrap_or((0, "-byte"));
    format!("{}{unit}", crate::Grouped(bytes >> shift))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_likeliest_buffer_is_named() {
        let live = |address, bytes| Allocation { address, bytes, freed: false };
        let freed = Allocation { address: 0x20_0000, bytes: 1 << 20, freed: true };
        let buffers = [live(0x10_0000, 1 << 20), freed, live(0x80_0000, 1000)];
        let text = |address| {
            Whereabouts::among(address, &buffers).map(|found| found.to_string()).unwrap_or_default()
        };
        assert_eq!(text(0x10_0010), "16 bytes into a 1 MiB buffer at 0x100000");
        assert_eq!(text(0x20_0000), "just past the end of a 1 MiB buffer at 0x100000");
        assert_eq!(
            text(0x20_2000),
            "inside a buffer that was freed: 8,192 bytes into a 1 MiB buffer at 0x200000"
        );
        assert_eq!(text(0x7f_fffc), "4 bytes before the start of a 1,000-byte buffer at 0x800000");
        assert_eq!(text(0x80_1000), "3,096 bytes past the end of a 1,000-byte buffer at 0x800000");
        assert_eq!(text(1 << 40), "");
    }
}
