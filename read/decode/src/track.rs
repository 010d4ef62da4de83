//! The waves that are running on the traced unit, as far as all generations treat them alike.

use std::mem;

use crate::engine::Engine;
use crate::records::{KEPT, Record, Records};
use crate::states::States;
use crate::stitch::{Target, Walk};
use crate::{Pc, Sink, Wave, WaveSlot};

/// Enough for four SIMDs of 16 slots, or one of 32.
pub(crate) const SLOTS: usize = 64;

/// One running wave. `G` is what its generation adds.
pub(crate) struct Track<S: Sink, G> {
    pub own: G,
    pub states: States,
    pub records: Records,
    pub walk: Walk,
    pub wave: Wave,
    kept: S::Wave,
}

impl<S: Sink, G> Track<S, G> {
    #[inline(always)]
    pub fn push(&mut self, record: Record, engine: &mut Engine<S>) {
        self.push_if(true, record, engine);
    }

    #[inline(always)]
    pub fn push_if(&mut self, wanted: bool, record: Record, engine: &mut Engine<S>) {
        self.records.push_if(wanted, record);
        if self.records.is_full() {
            std::hint::cold_path();
            self.drain(self.records.len - KEPT, engine);
        }
    }

    /// Says where the wave goes on at its next record.
    pub fn anchor_next(&mut self, target: Target) {
        self.walk.anchors.add(self.records.len, target);
    }

    /// Takes the address that the hardware reports after a jump.
    pub fn new_pc(&mut self, pc: Pc) {
        self.walk.anchors.fill(self.records.len, pc);
    }

    #[inline(never)]
    fn drain(&mut self, until: usize, engine: &mut Engine<S>) {
        let (graph, sink) = (&mut engine.graph, &mut *engine.sink);
        self.walk.run(&mut self.records, until, graph, S::STATES, |instruction| {
            sink.instruction(&mut self.kept, instruction);
        });
    }
}

/// The tracks by slot. Those of ended waves are used again.
pub(crate) struct Tracks<S: Sink, G> {
    slots: [Option<Box<Track<S, G>>>; SLOTS],
    spare: Vec<Box<Track<S, G>>>,
}

impl<S: Sink, G: Default> Tracks<S, G> {
    pub fn new() -> Self {
        Self { slots: std::array::from_fn(|_| None), spare: Vec::new() }
    }

    #[inline(always)]
    pub fn get(&mut self, slot: usize) -> Option<&mut Track<S, G>> {
        self.slots[slot % SLOTS].as_deref_mut()
    }

    pub fn running(&mut self) -> impl Iterator<Item = &mut Track<S, G>> {
        self.slots.iter_mut().filter_map(Option::as_deref_mut)
    }

    /// Starts a wave in `slot`, which must be free.
    pub fn open(
        &mut self,
        slot: usize,
        place: WaveSlot,
        entry: Option<Pc>,
        time: i64,
        engine: &mut Engine<S>,
    ) -> &mut Track<S, G> {
        let mut track = self.spare.pop().unwrap_or_else(|| {
            Box::new(Track {
                own: G::default(),
                states: States::default(),
                records: Records::default(),
                walk: Walk::default(),
                wave: Wave::default(),
                kept: S::Wave::default(),
            })
        });
        track.own = G::default();
        track.states.restart(time);
        track.records.clear();
        track.walk.restart(entry, time);
        track.wave = Wave { place, entry, begin: time as u64, ..Wave::default() };
        track.kept = engine.sink.begin_wave(&track.wave);
        self.slots[slot].insert(track)
    }

    /// Hands the wave in `slot` to the sink. Without an `end`, the trace lost sight of it.
    pub fn close(&mut self, slot: usize, end: Option<i64>, engine: &mut Engine<S>) {
        let Some(mut track) = self.slots[slot].take() else { return };
        let records = &track.records;
        let last_seen = (records.first..records.len).map(|index| records[index].end).max();
        let begin = track.wave.begin as i64;
        track.walk.wave_end = end.unwrap_or(last_seen.unwrap_or(begin).max(begin) + 4);
        track.drain(track.records.len, engine);

        let Track { wave, walk, records, states, kept, .. } = &mut *track;
        if S::STATES {
            states.settle();
            states.insert_waits(begin, &walk.silent_waits);
        }
        wave.end = walk.wave_end as u64;
        wave.finished = end.is_some();
        wave.instructions = (records.len + walk.inserted) as u64;
        wave.unresolved = walk.unresolved;
        engine.outcome.waves += 1;
        engine.outcome.instructions += wave.instructions;
        engine.outcome.unresolved += wave.unresolved;
        engine.outcome.misfits += walk.misfits;
        engine.outcome.unfinished_waves += u64::from(!wave.finished);
        engine.sink.end_wave(mem::take(kept), wave, &states.spans);
        self.spare.push(track);
    }

    pub fn close_all(&mut self, engine: &mut Engine<S>) {
        (0..SLOTS).for_each(|slot| self.close(slot, None, engine));
    }

    /// The hardware dropped tokens, so no running wave's position in the code is known any more.
    pub fn lose_packets(&mut self, engine: &mut Engine<S>) {
        engine.outcome.packet_losses += 1;
        self.running().for_each(|track| track.anchor_next(Target::Lost));
    }
}
