//! Where our streams differ from those of aqlprofile 7.2. `docs/support.md` gives the reasons.

use wavetap_hw::pm4::{self, opcode};
use wavetap_hw::{Generation, Target};

/// One difference, as an edit to a packet of AMD's.
pub struct Departure {
    pub name: &'static str,
    generations: &'static [Generation],
    /// Gives what we send in place of a packet, or `None` if the packet is not concerned.
    edit: fn(&[u32]) -> Option<Vec<u32>>,
}

pub const DEPARTURES: [Departure; 6] = [
    Departure {
        name: "the stop waits until the busy bit equals 0",
        generations: &[Generation::Gfx9],
        edit: |packet| match *packet {
            [header, 4, 0x338, 0, 1, busy, interval] if is(header, opcode::WAIT_REG_MEM) => {
                Some(vec![header, 3, 0x338, 0, 0, busy, interval])
            }
            _ => None,
        },
    },
    Departure {
        name: "an occupancy trace keeps register tokens",
        generations: &[Generation::Gfx11],
        edit: |packet| edit_write(packet, TOKEN_MASK, |old| swap(old, 0x0308_07cf, 0x831f_032f)),
    },
    Departure {
        name: "an occupancy trace keeps wave and register tokens",
        generations: &[Generation::Gfx12],
        edit: |packet| edit_write(packet, TOKEN_MASK, |old| swap(old, 0x0308_07ff, 0x831f_432f)),
    },
    Departure {
        name: "shader data comes from every SIMD",
        generations: &[Generation::Gfx11, Generation::Gfx12],
        edit: |packet| edit_write(packet, MASK, |old| old & !EXCLUDE_NONDETAIL_SHADERDATA),
    },
    Departure {
        name: "the stop reads STATUS2",
        generations: &[Generation::Gfx12],
        edit: |packet| match *packet {
            [header, control, WPTR, 0, low, high] if is(header, opcode::COPY_DATA) => {
                Some([packet, &[header, control, STATUS2, 0, low + 4, high]].concat())
            }
            _ => None,
        },
    },
    Departure {
        name: "only VMIDs 8 to 15 are counted",
        generations: &[Generation::Gfx11],
        edit: |packet| edit_write(packet, PERFCOUNTER_CTRL2, |old| swap(old, 0x1_ffff, 0x1_fe01)),
    },
];

// These are spelt out here, so that a mistake in `wavetap_hw::reg` cannot hide itself.
const UCONFIG_BASE: u32 = 0xc000;
const PERFCOUNTER_CTRL2: u32 = 0xd9e2;
const MASK: u32 = 0xd9ed;
const TOKEN_MASK: u32 = 0xd9ee;
const WPTR: u32 = 0xd9ef;
const STATUS2: u32 = 0xd9f5;
const EXCLUDE_NONDETAIL_SHADERDATA: u32 = 1 << 17;

/// Turns a stream of AMD's into the one that we should build. Also gives the names of the
/// departures that changed it.
pub fn apply(target: Target, stream: &[u32]) -> (Vec<u32>, Vec<&'static str>) {
    let (mut edited, mut applied) = (Vec::new(), Vec::new());
    for packet in pm4::packets(stream) {
        let mut replacement = packet.to_vec();
        for departure in &DEPARTURES {
            if departure.generations.contains(&target.generation)
                && let Some(ours) = (departure.edit)(packet)
                && ours != packet
            {
                replacement = ours;
                applied.push(departure.name);
            }
        }
        edited.extend(replacement);
    }
    (edited, applied)
}

/// Changes the value in a packet that writes `register`, by either of the two ways to write one.
fn edit_write(packet: &[u32], register: u32, change: fn(u32) -> u32) -> Option<Vec<u32>> {
    let is_write = match *packet {
        [header, offset, _] => {
            is(header, opcode::SET_UCONFIG_REG) && UCONFIG_BASE + offset == register
        }
        [header, _, _, 0, to, 0] => is(header, opcode::COPY_DATA) && to == register,
        _ => false,
    };
    if !is_write {
        return None;
    }
    let mut edited = packet.to_vec();
    edited[2] = change(packet[2]);
    Some(edited)
}

fn is(header: u32, opcode: u8) -> bool {
    (header >> 8) as u8 == opcode
}

fn swap(value: u32, amds: u32, ours: u32) -> u32 {
    if value == amds { ours } else { value }
}
