//! Adds samples up as they arrive. Its memory follows the distinct instructions and masks.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use wavetap_capture::{CodeObject, SampleSite, Samples};
use wavetap_hw::Target;
use wavetap_hw::sample::{
    Activity, InstructionType, Method, RECORD_BYTES, Record, RingSlot, StallReason,
};

use super::attribution::{Attribution, Owner, PlacedDispatch, Placement};
use super::sample_table::SampleTable;

/// GPU addresses have 48 bits. A key keeps the sample's activity above them.
const ADDRESS_BITS: u32 = 48;
/// Activity codes: 0 for none, then the instruction types, then the stall reasons.
const FIRST_REASON: usize = 1 + InstructionType::ALL.len();
/// A delivery's samples come from few dispatches; this many are looked up only once.
const RECENT: usize = 64;
/// Records that are decoded before any is counted.
const BLOCK: usize = 256;

/// The samples of one GPU since they were last taken.
#[derive(Debug)]
pub struct Profile {
    target: Target,
    method: Method,
    /// By GPU address with activity, and execution mask.
    counts: SampleTable,
    by_dispatch: FxHashMap<u64, u64>,
    pub(super) attribution: Attribution,
    invalid: u64,
    unselected: u64,
    unattributed: u64,
}

/// A slot's owner during some span of time, and the samples of one delivery that it has had.
#[derive(Clone)]
struct Recent {
    at: RingSlot,
    span: Range<u64>,
    owner: Owner,
    samples: u64,
}

impl Recent {
    /// No sample lies in its span.
    const VACANT: Self = Self {
        at: RingSlot { doorbell: 0, slot: 0 },
        span: 0..0,
        owner: Owner::Unknown,
        samples: 0,
    };
}

impl Profile {
    pub fn new(target: Target, method: Method) -> Self {
        Self {
            target,
            method,
            counts: SampleTable::default(),
            by_dispatch: FxHashMap::default(),
            attribution: Attribution::default(),
            invalid: 0,
            unselected: 0,
            unattributed: 0,
        }
    }

    /// Call this for every dispatch, selected or not, before its samples are added.
    pub fn place(&mut self, dispatch: PlacedDispatch, placement: &Placement) {
        self.attribution.place(dispatch, placement);
    }

    /// Takes whole records, as the runtime delivers them.
    pub fn add(&mut self, records: &[u8]) {
        let mut recent = [Recent::VACANT; RECENT];
        let mut keys = [(0, 0); BLOCK];
        for block in records.chunks(BLOCK * RECORD_BYTES) {
            // Decoding apart from counting lets the cache misses of each overlap.
            let mut kept = 0;
            for record in Record::all(block, self.target, self.method) {
                if !record.is_valid() {
                    self.invalid += 1;
                    continue;
                }
                let (at, time) = (record.ring_slot(), record.timestamp());
                let recent = &mut recent[(at.slot ^ at.doorbell << 3) as usize % RECENT];
                if recent.at != at || !recent.span.contains(&time) {
                    self.credit(recent);
                    let (owner, span) = self.attribution.owner(at, time);
                    *recent = Recent { at, span, owner, samples: 0 };
                }
                recent.samples += 1;
                if let Owner::Dispatch(_) = recent.owner {
                    keys[kept] = (key(&record), record.exec());
                    kept += 1;
                }
            }
            for &key in &keys[..kept] {
                self.counts.count(key);
            }
        }
        for recent in &recent {
            self.credit(recent);
        }
    }

    /// How many distinct addresses, activities and masks it holds.
    pub fn entries(&self) -> usize {
        self.counts.len()
    }

    /// Empties it. `code` is all that was loaded while these samples were taken, and no two overlap.
    pub fn take<'a>(&mut self, code: impl IntoIterator<Item = &'a CodeObject>) -> Samples {
        let by_base: BTreeMap<_, _> = code.into_iter().map(|code| (code.load_base, code)).collect();
        let mut samples = Samples {
            invalid: std::mem::take(&mut self.invalid),
            unselected: std::mem::take(&mut self.unselected),
            unattributed: std::mem::take(&mut self.unattributed),
            dispatches: self.by_dispatch.drain().collect(),
            ..Samples::default()
        };
        samples.dispatches.sort_unstable();
        let split = |((key, mask), count): ((u64, u64), u64)| {
            (key % (1 << ADDRESS_BITS), mask, (key >> ADDRESS_BITS) as usize, count)
        };
        let mut rows: Vec<_> = self.counts.drain().map(split).collect();
        rows.sort_unstable();
        for rows in rows.chunk_by(|a, b| a.0 == b.0) {
            let address = rows[0].0;
            let nearest = by_base.range(..=address).next_back().map(|(_, code)| code);
            match nearest.filter(|code| address - code.load_base < code.load_size) {
                Some(code) => samples.sites.push(site(code, rows)),
                None => samples.invalid += rows.iter().map(|row| row.3).sum::<u64>(),
            }
        }
        samples
    }

    fn credit(&mut self, recent: &Recent) {
        match recent.owner {
            Owner::Dispatch(id) => *self.by_dispatch.entry(id).or_default() += recent.samples,
            Owner::Unselected => self.unselected += recent.samples,
            Owner::Unknown => self.unattributed += recent.samples,
        }
    }
}

/// The address with the activity.
#[inline]
fn key(record: &Record) -> u64 {
    let activity = match record.activity() {
        None => 0,
        Some(Activity::Issued(kind)) => 1 + kind as u64,
        Some(Activity::Stalled(reason)) => FIRST_REASON as u64 + reason as u64,
    };
    activity << ADDRESS_BITS | if record.pc() >> ADDRESS_BITS == 0 { record.pc() } else { 0 }
}

/// `rows` are of one address, by mask: each has the address, a mask, an activity and a count.
fn site(code: &CodeObject, rows: &[(u64, u64, usize, u64)]) -> SampleSite {
    let vaddr = rows[0].0.wrapping_sub(code.load_delta.unwrap_or(code.load_base));
    let masks = rows.chunk_by(|a, b| a.1 == b.1);
    let exec_masks = masks.map(|rows| (rows[0].1, rows.iter().map(|row| row.3).sum())).collect();
    let mut site = SampleSite { code_object: code.id, vaddr, exec_masks, ..SampleSite::default() };
    for &(_, _, activity, count) in rows {
        let (totals, name) = match activity.checked_sub(FIRST_REASON) {
            Some(reason) => (&mut site.stalled, StallReason::ALL[reason].name()),
            None if activity == 0 => continue,
            None => (&mut site.issued, InstructionType::ALL[activity - 1].name()),
        };
        *totals.entry(name.to_owned()).or_default() += count;
    }
    site
}
