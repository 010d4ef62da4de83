//! Adds samples up as they arrive. Its memory follows the distinct instructions and masks.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wavetap_capture::{CodeObject, SampleSite, Samples};
use wavetap_hw::Target;
use wavetap_hw::sample::{Activity, InstructionType, Method, RECORD_BYTES, Record, StallReason};

use super::tally::Tally;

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
    counts: Tally,
    by_dispatch: FxHashMap<u64, u64>,
    /// By correlation id.
    slots: FxHashMap<u64, Slot>,
    invalid: u64,
    unselected: u64,
}

/// The last two dispatches that had one place in a hardware queue. `None` is one that is not wanted.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    /// When `latest` was put there.
    since: u64,
    latest: Option<u64>,
    earlier: Option<u64>,
}

/// A slot that the delivery in hand names, with the samples of its earlier and its latest dispatch.
#[derive(Clone, Copy, Default)]
struct Recent {
    id: Option<u64>,
    slot: Slot,
    samples: [u64; 2],
}

impl Profile {
    pub fn new(target: Target, method: Method) -> Self {
        let (counts, by_dispatch, slots) = Default::default();
        Self { target, method, counts, by_dispatch, slots, invalid: 0, unselected: 0 }
    }

    /// From `timestamp` on, samples with this correlation id belong to `dispatch`. Returns a
    /// dispatch that has no samples here, and can get no more.
    pub fn place(
        &mut self,
        correlation_id: u64,
        dispatch: Option<u64>,
        timestamp: u64,
    ) -> Option<u64> {
        let first = Slot { since: 0, latest: dispatch, earlier: None };
        let before = self.slots.insert(correlation_id, first)?;
        // A queue's ring wraps while the samples of the last round may still be on their way.
        let slot = Slot { since: timestamp, earlier: before.latest, ..first };
        self.slots.insert(correlation_id, slot);
        before.earlier.filter(|dispatch| !self.by_dispatch.contains_key(dispatch))
    }

    /// Takes whole records, as the runtime delivers them.
    pub fn add(&mut self, records: &[u8]) {
        let mut recent = [Recent::default(); RECENT];
        let mut keys = [(0, 0); BLOCK];
        for block in records.chunks(BLOCK * RECORD_BYTES) {
            // Decoding apart from counting lets the cache misses of each overlap.
            let mut kept = 0;
            for record in Record::all(block, self.target, self.method) {
                if !record.is_valid() {
                    self.invalid += 1;
                    continue;
                }
                let id = record.correlation_id();
                let recent = &mut recent[(id ^ id >> 29) as usize % RECENT];
                if recent.id != Some(id) {
                    let slot = self.slots.get(&id).copied().unwrap_or_default();
                    self.settle(std::mem::replace(
                        recent,
                        Recent { id: Some(id), slot, samples: [0; 2] },
                    ));
                }
                let is_latest = record.timestamp() >= recent.slot.since;
                recent.samples[usize::from(is_latest)] += 1;
                keys[kept] = (key(&record), record.exec());
                let owner = if is_latest { recent.slot.latest } else { recent.slot.earlier };
                kept += usize::from(owner.is_some());
            }
            keys[..kept].iter().for_each(|&key| self.counts.count(key));
        }
        recent.into_iter().for_each(|recent| self.settle(recent));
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

    fn settle(&mut self, Recent { slot, samples, .. }: Recent) {
        for (owner, samples) in [slot.earlier, slot.latest].into_iter().zip(samples) {
            match owner {
                _ if samples == 0 => {}
                Some(dispatch) => *self.by_dispatch.entry(dispatch).or_default() += samples,
                None => self.unselected += samples,
            }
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
