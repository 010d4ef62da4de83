//! The context save (CWSR) area, in which a stopped queue's waves lie with all their state.
//!
//! Each XCC has an area of its own: a header, a control stack that lists the waves, and their
//! records from the highest address down. A record is what Linux's `cwsr_trap_handler_gfx9.asm`
//! writes. The control stack, which the GPU writes, is read as AMD's debugger library, ROCdbgapi,
//! reads it. The use of the trap temporaries (TTMPs) is that of ROCr's `trap_handler.s`.

use std::ops::Range;

pub const LANES: usize = 64;
/// The part of the header that says where the rest is.
pub const HEADER_BYTES: usize = 16;

/// What differs between the targets whose areas can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    lds_granule_bytes: usize,
    /// The trap handler moves a stopped wave's PC into TTMPs, and the ring slot is in another.
    /// This is also the one target that sets up TTMPs only on request.
    parks: bool,
}

/// Why an area could not be read to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("its header does not describe a control stack followed by waves")]
    Header,
    #[error("its control stack has a wave of no possible size")]
    Size,
    #[error("its control stack lists more waves than it holds")]
    Short,
    #[error("it holds {bytes} bytes that belong to no wave")]
    Surplus { bytes: usize },
}

/// One saved wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wave<'a> {
    pub pc: u64,
    pub exec: u64,
    pub vcc: u64,
    pub m0: u32,
    pub status: u32,
    pub trapsts: u32,
    pub mode: u32,

    /// Its dispatch packet's place in the queue's ring. gfx90a fills in this and the next two
    /// only while debugging is enabled, and otherwise leaves anything there.
    pub ring_slot: u32,
    pub workgroup: [u32; 3],
    pub wave_in_group: u32,
    /// That of its workgroup.
    pub lds: &'a [u8],
    ttmps: [u32; 16],
    sgprs: &'a [u8],
    vgprs: &'a [u8],
    agprs: &'a [u8],
}

/// Why a wave stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stop {
    /// An access to a page that it may not touch.
    Memory,
    /// An address outside every aperture, or a misaligned atomic.
    Address,
    IllegalInstruction,
    /// `s_trap`. The saved PC is that of the next instruction.
    Trap {
        id: u8,
    },
    /// An enabled arithmetic exception, or something that only a debugger asks for.
    Other,
}

const STATUS_HALT: u32 = 1 << 13;
const TRAPSTS_MEM_VIOL: u32 = 1 << 8;
const TRAPSTS_ILLEGAL_INST: u32 = 1 << 11;
const TRAPSTS_XNACK_ERROR: u32 = 1 << 28;
const TTMP6_WAVE_STOPPED: u32 = 1 << 30;

const ROW_BYTES: usize = 4 * LANES;
/// FLAT_SCRATCH, XNACK_MASK and VCC take the last of a wave's first 108 scalar registers.
const ALIASED_SGPRS: usize = 6;

/// Where the control stack and the waves lie in an area of `area_bytes`. They adjoin.
pub fn locate(header: [u8; HEADER_BYTES], area_bytes: u32) -> Result<[Range<u32>; 2], Damage> {
    let [stack_start, stack_bytes, waves_end, waves_bytes] = dwords(&header);
    let middle = waves_end.checked_sub(waves_bytes).filter(|&middle| {
        stack_start.checked_add(stack_bytes) == Some(middle) && waves_end <= area_bytes
    });
    middle.map(|middle| [stack_start..middle, middle..waves_end]).ok_or(Damage::Header)
}

impl Layout {
    pub fn of(target: &str) -> Option<Self> {
        let (lds_granule_bytes, parks) = match target {
            "gfx90a" => (512, true),
            "gfx940" | "gfx941" | "gfx942" => (512, false),
            "gfx950" => (1280, false),
            _ => return None,
        };
        Some(Self { lds_granule_bytes, parks })
    }

    /// Whether waves know their ring slot and workgroup even if the runtime asked for no debugging.
    pub fn always_places_waves(self) -> bool {
        !self.parks
    }

    /// The waves that could be read, and what kept the others from it.
    pub fn waves<'a>(self, stack: &[u8], mut records: &'a [u8]) -> (Vec<Wave<'a>>, Option<Damage>) {
        const IS_EVENT: u32 = 1 << 30;
        const IS_STATE: u32 = 1 << 31;
        const FIRST_IN_GROUP: u32 = 1 << 17;
        let (mut waves, mut state) = (Vec::<Wave>::new(), 0);
        // Two dwords of PM4 come first.
        for word in words(stack).skip(2).filter(|word| word & IS_EVENT == 0) {
            if word & IS_STATE != 0 {
                state = word;
                continue;
            }
            let shared_lds = waves.last().map_or(&[][..], |previous| previous.lds);
            let shared_lds = (word & FIRST_IN_GROUP == 0).then_some(shared_lds);
            match self.wave(state, shared_lds, &mut records) {
                Ok(wave) => waves.push(wave),
                Err(damage) => return (waves, Some(damage)),
            }
        }
        (waves, (!records.is_empty()).then_some(Damage::Surplus { bytes: records.len() }))
    }

    /// Takes one wave off the end of `records`. Only a workgroup's first has the LDS.
    fn wave<'a>(
        self,
        state: u32,
        shared_lds: Option<&'a [u8]>,
        records: &mut &'a [u8],
    ) -> Result<Wave<'a>, Damage> {
        let count = |low, width| field(state, low, width) as usize;
        let (sgprs, vgprs) = (count(6, 3) * 16, (count(24, 6) + 1) * 4);
        let agprs = ((count(0, 6) + 1) * 8).checked_sub(vgprs).filter(|_| sgprs > 0);
        let agprs = agprs.ok_or(Damage::Size)?;
        let mut take = |bytes: usize| {
            let start = records.len().checked_sub(bytes).ok_or(Damage::Short)?;
            let taken;
            (*records, taken) = records.split_at(start);
            Ok(taken)
        };

        let _gap = take(64)?;
        let lds = shared_lds.map_or_else(|| take(count(9, 8) * self.lds_granule_bytes), Ok)?;
        let ttmps: [u32; 16] = dwords(take(64)?);
        let [m0, pc_low, pc_high, exec_low, exec_high, status, trapsts, _, _, mode] =
            dwords(take(64)?);
        let (named, aliased) = take(4 * sgprs)?.split_at(4 * (sgprs.min(108) - ALIASED_SGPRS));
        let [_, _, _, _, vcc_low, vcc_high] = dwords(aliased);
        let parked = self.parks && was_handled(status, &ttmps);
        Ok(Wave {
            pc: if parked {
                join(ttmps[7], field(ttmps[11], 7, 16))
            } else {
                join(pc_low, pc_high & 0xffff)
            },
            exec: join(exec_low, exec_high),
            vcc: join(vcc_low, vcc_high),
            m0,
            status,
            trapsts,
            mode,
            ttmps,
            ring_slot: if self.parks { field(ttmps[6], 0, 25) } else { field(ttmps[11], 6, 25) },
            workgroup: [ttmps[8], ttmps[9], ttmps[10]],
            wave_in_group: field(ttmps[11], 0, 6),
            lds,
            sgprs: named,
            agprs: take(agprs * ROW_BYTES)?,
            vgprs: take(vgprs * ROW_BYTES)?,
        })
    }
}

impl Wave<'_> {
    /// `None` for a wave that did nothing wrong, and was only stopped along with its queue.
    pub fn stop(&self) -> Option<Stop> {
        let raised = |bit| self.trapsts & bit != 0;
        let handled = was_handled(self.status, &self.ttmps);
        // The queue may be stopped before the wave has entered the trap handler.
        match field(self.ttmps[6], 25, 4) as u8 {
            _ if raised(TRAPSTS_XNACK_ERROR) => Some(Stop::Memory),
            _ if raised(TRAPSTS_MEM_VIOL) => Some(Stop::Address),
            _ if raised(TRAPSTS_ILLEGAL_INST) => Some(Stop::IllegalInstruction),
            0 => handled.then_some(Stop::Other),
            id => handled.then_some(Stop::Trap { id }),
        }
    }

    /// The PC, or after a trap that of the `s_trap`, which may be the last of its function.
    pub fn stopped_at(&self) -> u64 {
        self.pc.wrapping_sub(if matches!(self.stop(), Some(Stop::Trap { .. })) { 4 } else { 0 })
    }

    /// Only 4 to 11 and 13 are saved. The places of the others hold whatever was there before.
    pub fn ttmps(&self) -> [Option<u32>; 16] {
        std::array::from_fn(|index| matches!(index, 4..=11 | 13).then_some(self.ttmps[index]))
    }

    pub fn sgprs(&self) -> impl Iterator<Item = u32> {
        words(self.sgprs)
    }

    pub fn vgprs(&self) -> impl Iterator<Item = [u32; LANES]> {
        self.vgprs.chunks_exact(ROW_BYTES).map(dwords)
    }

    pub fn agprs(&self) -> impl Iterator<Item = [u32; LANES]> {
        self.agprs.chunks_exact(ROW_BYTES).map(dwords)
    }
}

/// Whether the trap handler has stopped the wave. Its mark alone does not say so: until then, TTMP6
/// can hold what an earlier wave or the sampler left.
fn was_handled(status: u32, ttmps: &[u32; 16]) -> bool {
    status & STATUS_HALT != 0 && ttmps[6] & TTMP6_WAVE_STOPPED != 0
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
}

fn dwords<const N: usize>(bytes: &[u8]) -> [u32; N] {
    let mut words = words(bytes);
    std::array::from_fn(|_| words.next().unwrap_or(0))
}

fn field(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ((1 << width) - 1)
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 16 vector registers of which 12 are ordinary, 32 scalar ones, and one granule of LDS.
    const STATE: u32 = 1 << 31 | 2 << 24 | 1 << 9 | 2 << 6 | 1;
    const STACK: [u32; 6] = [0, 0, STATE, 1 << 17, 1 << 30, 1 << 16];
    /// Dwords in the first wave's record, and in the second's.
    const SIZES: [u32; 2] = [16 * 64 + 32 + 32 + 128 + 16, 16 * 64 + 32 + 32 + 16];

    /// Each dword holds its own index.
    fn area() -> (Vec<u8>, Vec<u8>) {
        let records = (0..SIZES[0] + SIZES[1]).flat_map(u32::to_le_bytes).collect();
        (STACK.map(u32::to_le_bytes).concat(), records)
    }

    #[test]
    fn records_are_walked_downward_and_share_their_workgroups_lds() {
        let (stack, records) = area();
        let (waves, damage) = Layout::of("gfx942").unwrap().waves(&stack, &records);
        assert_eq!((waves.len(), damage), (2, None));
        let (first, second) = (waves[0], waves[1]);
        assert_eq!(first.vgprs().next().unwrap()[0], SIZES[1]);
        assert_eq!((first.lds.len(), first.lds), (512, second.lds));
        assert_eq!(dwords(first.lds), [SIZES[1] + 1088]);

        assert_eq!((second.vgprs().count(), second.agprs().next().unwrap()[1]), (12, 769));
        assert_eq!(second.sgprs().collect::<Vec<_>>(), (1024..1050).collect::<Vec<_>>());
        assert_eq!((second.vcc, second.m0), (join(1054, 1055), 1056));
        assert_eq!((second.pc, second.exec), (join(1057, 1058), join(1059, 1060)));
        assert_eq!([second.status, second.trapsts, second.mode], [1061, 1062, 1065]);
        assert_eq!(second.workgroup, [1080, 1081, 1082]);
    }

    /// The offsets are the ones that the kernel's handler adds to a wave's base address.
    #[test]
    fn each_register_is_read_from_where_the_kernels_handler_stores_it() {
        for (target, lds_bytes) in [("gfx90a", 512), ("gfx942", 512), ("gfx950", 1280)] {
            let (sgprs, hardware) = (16 * 256, 16 * 256 + 32 * 4);
            let mut record = vec![0x5a; hardware + 128 + lds_bytes + 64];
            let mut store = |offset: usize, values: &[u32]| {
                let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
                record[offset..][..bytes.len()].copy_from_slice(&bytes);
            };
            store(11 * 256 + 4 * 63, &[100, 101]);
            store(sgprs, &[102]);
            store(hardware, &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
            store(hardware + 0x50, &[24, 25, u32::MAX, 27]);
            store(hardware + 0x60, &[28, 29, 30, 31]);
            store(hardware + 0x74, &[33]);
            store(hardware + 128, &[103]);

            let stack = [0, 0, STATE, 3 << 16].map(u32::to_le_bytes).concat();
            let (waves, damage) = Layout::of(target).unwrap().waves(&stack, &record);
            let (&[wave], None) = (&waves[..], damage) else { panic!("{target}: {damage:?}") };
            assert_eq!(
                (wave.vgprs().last().unwrap()[63], wave.agprs().next().unwrap()[0]),
                (100, 101)
            );
            assert_eq!(
                (wave.sgprs().next(), dwords(wave.lds), wave.lds.len()),
                (Some(102), [103], lds_bytes)
            );
            assert_eq!((wave.m0, wave.pc, wave.exec), (1, join(2, 3), join(4, 5)));
            assert_eq!([wave.status, wave.trapsts, wave.mode], [6, 7, 10]);
            let ttmps: Vec<_> = wave.ttmps().into_iter().flatten().collect();
            assert_eq!(ttmps, [24, 25, u32::MAX, 27, 28, 29, 30, 31, 33]);
            assert_eq!(
                wave.stop(),
                None,
                "a wave that is not halted has no mark, whatever TTMP6 holds"
            );
        }
    }

    #[test]
    fn damage_keeps_the_waves_before_it() {
        let (stack, records) = area();
        let read = |target, stack, records| {
            let (waves, damage) = Layout::of(target).unwrap().waves(stack, records);
            (waves.len(), damage)
        };
        assert_eq!(read("gfx942", &stack, &records[4..]), (1, Some(Damage::Short)));
        assert_eq!(read("gfx950", &stack, &records), (1, Some(Damage::Short)));
        let surplus = Damage::Surplus { bytes: 4 * SIZES[1] as usize };
        assert_eq!(read("gfx942", &stack[..16], &records), (1, Some(surplus)));
        assert_eq!(read("gfx942", &stack[4..], &records), (0, Some(Damage::Size)));
    }

    #[test]
    fn a_header_must_describe_two_adjoining_parts_within_the_area() {
        let header = |fields: [u32; 4]| fields.map(u32::to_le_bytes).concat().try_into().unwrap();
        assert_eq!(locate(header([80, 20, 300, 200]), 300), Ok([80..100, 100..300]));
        for fields in
            [[80, 20, 301, 201], [80, 16, 300, 200], [u32::MAX, 101, 300, 200], [0, 0, 1, 2]]
        {
            assert_eq!(locate(header(fields), 300), Err(Damage::Header));
        }
    }
}
