//! All that a library says about one buffer, in order.

use std::collections::BTreeMap;

use wavetap_decode::{Pc, Totals};

use crate::{Listing, abi};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transcript {
    pub status: abi::Status,
    pub records: Vec<Record>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    Generation(usize),
    Occupancy(abi::Occupancy),
    PerfEvent(abi::PerfEvent),
    Wave(WaveRecord),
    Info(abi::Info),
    ShaderData(abi::ShaderData),
    Realtime(abi::Realtime),
    Frequency(u64),
    OtherSimd(abi::OtherSimd),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WaveRecord {
    /// Compute unit, SIMD and slot.
    pub place: [u8; 3],
    pub contexts: u8,
    pub begin: i64,
    pub end: i64,
    pub instructions: Vec<abi::Inst>,
    pub states: Vec<abi::WaveState>,
}

impl Transcript {
    pub fn waves(&self) -> impl Iterator<Item = &WaveRecord> {
        self.records.iter().filter_map(|record| match record {
            Record::Wave(wave) => Some(wave),
            _ => None,
        })
    }

    /// Adds each instruction to `table`, with rocprofv3's arithmetic.
    pub fn add_up(&self, listing: &Listing, table: &mut BTreeMap<Pc, Totals>) {
        for wave in self.waves() {
            let mut done = wave.begin;
            for inst in wave.instructions.iter().filter(|inst| inst.pc != abi::Pc::default()) {
                let pc = Pc { code_object: inst.pc.code_object_id, address: inst.pc.address };
                *table.entry(listing.relative(pc)).or_default() += Totals {
                    hits: 1,
                    latency: inst.duration as u64,
                    stall: (inst.category_and_stall >> 8).into(),
                    idle: (inst.time - done).max(0) as u64,
                };
                done = done.max(inst.time + i64::from(inst.duration));
            }
        }
    }

    /// Describes the first place where `other` differs.
    pub fn difference(&self, other: &Self) -> Option<String> {
        if self.status != other.status {
            return Some(format!("status {} against {}", self.status, other.status));
        }
        let index = first_difference(&self.records, &other.records)?;
        let (Some(Record::Wave(a)), Some(Record::Wave(b))) =
            (self.records.get(index), other.records.get(index))
        else {
            let [a, b] = [self, other].map(|side| format!("{:?}", side.records.get(index)));
            return Some(format!("record {index}: {a:.200} against {b:.200}"));
        };
        let heads = [a, b].map(|wave| [(wave.place, wave.contexts, wave.begin, wave.end)]);
        let what = describe("header", &heads[0], &heads[1])
            .or_else(|| describe("instruction", &a.instructions, &b.instructions))
            .or_else(|| describe("state", &a.states, &b.states))?;
        Some(format!("record {index}, the wave at {:?}: {what}", a.place))
    }
}

fn first_difference<T: PartialEq>(a: &[T], b: &[T]) -> Option<usize> {
    (0..a.len().max(b.len())).find(|&index| a.get(index) != b.get(index))
}

fn describe<T: PartialEq + std::fmt::Debug>(what: &str, a: &[T], b: &[T]) -> Option<String> {
    let index = first_difference(a, b)?;
    Some(format!("{what} {index}: {:?} against {:?}", a.get(index), b.get(index)))
}
