//! Builds a gfx9 wave's records. ISSUE says when a wave issued, and a later INST says what.

use std::hint::select_unpredictable;

use super::stalls::Stalls;
use crate::engine::Engine;
use crate::records::{KEPT, Record};
use crate::stitch::Target;
use crate::track::Track;
use crate::{Category, Sink, State};

const OP_PC_WRITE: usize = 7;
const OP_MESSAGE: usize = 15;
const OP_TRAP: usize = 29;

/// The ops that the hardware replays after a page miss; op 19 and the five after it say so.
const REPLAYED: [usize; 6] = [0, 16, 2, 3, 4, 14];
const OP_FIRST_REPLAY: usize = 19;
/// Set in the op of a record that has been replayed, which counts only once.
const REPLAYED_FLAG: u8 = 0x80;

/// The category of each op, and the cycles that its INST token takes to reach the trace unit.
const OPS: [(Category, u8); 32] = {
    use Category::*;
    let mut ops = [(None, 0); 32];
    (ops[0], ops[16]) = ((Smem, 5), (Smem, 5));
    (ops[1], ops[17]) = ((Salu, 5), (Salu, 5));
    (ops[2], ops[3]) = ((Vmem, 0), (Vmem, 0));
    (ops[14], ops[4]) = ((Flat, 0), (Flat, 0));
    (ops[5], ops[18], ops[28]) = ((Valu, 2), (Valu, 2), (Valu, 2));
    ops[6] = (Lds, 1);
    ops[OP_PC_WRITE] = (Salu, 0);
    (ops[12], ops[13]) = ((Jump, 1), (Next, 1));
    ops[OP_TRAP] = (Context, 0);
    ops
};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Normal,
    SaveRequested,
    Saved,
    /// In a trap handler or being restored, until it jumps back.
    AwaitingPc,
}

const _: () = assert!(u32::BITS as usize <= KEPT, "a pending record must stay in the window");

#[derive(Default)]
pub struct Gfx9 {
    pub mode: Mode,
    /// The records that await their INST, as bits. Bit 0 is the latest record.
    pending: u32,
    stalls: Stalls,
    /// When the latest message issued. Messages leave no record of their own.
    message: i64,
}

impl<S: Sink> Track<S, Gfx9> {
    /// The wave tried to issue, and either did or stalled.
    #[inline(always)]
    pub fn attempt(&mut self, issued: bool, time: i64, engine: &mut Engine<S>) {
        self.own.stalls.note_if(!issued, time);
        let pending = self.own.pending;
        self.own.pending = select_unpredictable(issued, pending << 1 | 1, pending);
        if S::STATES {
            self.states.switch::<S>(select_unpredictable(issued, State::Exec, State::Stall), time);
        }
        // Until its INST comes, the record's stall is the time of the latest one.
        let record = Record::new(Category::None, time..time, self.own.stalls.latest);
        self.push_if(issued, record, engine);
    }

    /// An instruction that needs no unit has completed. It took all the time since the last one.
    #[inline(always)]
    pub fn immediate(&mut self, time: i64, engine: &mut Engine<S>) {
        let mut start = time;
        if self.records.last().is_some_and(|last| last.category != Category::None) {
            let index = self.records.len - 1;
            trim(&mut self.records[index], time);
            start = self.records[index].end.max(self.own.message).min(time);
        }
        self.own.pending <<= 1;
        let (end, cycles) = (time + 4, time + 4 - start);
        self.push(Record::new(Category::Immed, start..end, cycles), engine);
        if S::STATES {
            self.states.switch::<S>(State::Exec, start);
            self.states.settle();
            self.states.append(State::Wait, cycles);
            self.states.resume_at(end);
        }
    }

    /// Says what the oldest pending record was. `phase` is that of the whole compute unit.
    #[inline(always)]
    pub fn inst(&mut self, op: usize, time: i64, phase: &mut u8) {
        if self.own.mode != Mode::Normal {
            return self.inst_while_away(op, time);
        }
        let Some(age) = self.own.pending.checked_ilog2() else { return };
        self.own.pending ^= 1 << age;
        let records = &mut self.records;
        let index = records.len - 1 - age as usize;
        let issue = records[index].time;
        *phase = phase.wrapping_add((issue < records.before(records.len, 2).end).into());
        let previous = records.before(index, 1);
        trim(previous, issue);
        let previous_end = previous.end;
        let (category, delay) = OPS[op];
        if category == Category::None {
            return self.delete(index, op, time);
        }

        let lag = i64::from(((phase.wrapping_add(self.wave.place.simd) & 3) + delay) & !3);
        let end = issue + 4 + (time - issue - lag).max(0);
        let (since, stalled) = self.own.stalls.take(records[index].stall, issue);
        let start = select_unpredictable(stalled, since.max(previous_end), issue);
        let record = Record::new(category, start..end.max(start + 4), (issue - start).max(0));
        records[index] = Record { op: op as u8, ..record };
        if op == OP_PC_WRITE {
            self.walk.anchors.add(index + 1, Target::Awaited);
        } else if op == OP_TRAP {
            self.own.mode = Mode::AwaitingPc;
        }
    }

    /// The wave is switched out.
    pub fn saved(&mut self, time: i64, engine: &mut Engine<S>) {
        self.push(Record::new(Category::Context, time..time + 4, 0), engine);
        self.own.pending <<= 1;
        self.wave.contexts = self.wave.contexts.saturating_add(1);
        self.own.mode = Mode::Saved;
    }

    /// Rebuilds `s_endpgm`, which was reported as a message, and closes the states.
    pub fn ended(&mut self, time: i64, engine: &mut Engine<S>) {
        let message = self.own.message;
        if S::STATES {
            self.states.settle();
        }
        if let Some(&last) = self.records.last().filter(|last| message > last.time) {
            let stalled = self.own.stalls.first_from(last.end);
            let start = stalled.unwrap_or(last.end);
            let end = start.max(message + 4);
            let stall = if stalled.is_some() { (message - start).max(0) } else { 0 };
            self.push(Record::new(Category::Message, start..end, stall), engine);
            if S::STATES {
                if let Some(span) = self.states.spans.last_mut() {
                    span.extend(start - message);
                }
                let state = if stalled.is_some() { State::Stall } else { State::Wait };
                self.states.append(state, end - start);
                self.states.resume_at(message + 4);
            }
        }
        if S::STATES && time > self.states.since {
            self.states.append(State::Idle, time - self.states.since);
        }
    }

    #[cold]
    fn inst_while_away(&mut self, op: usize, time: i64) {
        if self.own.mode != Mode::AwaitingPc || op != OP_PC_WRITE {
            return;
        }
        self.own.mode = Mode::Normal;
        self.anchor_next(Target::Awaited);
        if self.records.last().is_some_and(|last| last.category == Category::Context) {
            let index = self.records.len - 1;
            self.records[index].end = self.records[index].time.max(time + 4);
        }
    }

    /// Takes back a pending record that turned out to be a message, a replay or an export.
    #[inline(never)]
    fn delete(&mut self, index: usize, op: usize, time: i64) {
        if op == OP_MESSAGE {
            self.own.message = self.records[index].time;
        } else if let Some(&original) = REPLAYED.get(op.wrapping_sub(OP_FIRST_REPLAY)) {
            self.replay(original, index, time);
        }
        self.records.remove(index);
        self.walk.anchors.record_removed(index);
    }

    /// Stretches the latest record of `op` over its replay, which is record `index`.
    fn replay(&mut self, op: usize, index: usize, time: i64) {
        let records = &mut self.records;
        let is_original = |&earlier: &usize| {
            let record = &records[earlier];
            record.category == OPS[op].0 && usize::from(record.op & !REPLAYED_FLAG) == op
        };
        let Some(original) = (records.first..index).rfind(is_original) else { return };
        let record = &mut records[original];
        if record.op & REPLAYED_FLAG == 0 && original + 1 < index {
            let growth = (time + 4 - record.end).max(0);
            record.end += growth;
            record.stall += growth;
        }
        record.op |= REPLAYED_FLAG;
    }
}

/// Cuts a record short because the next one began at `time`.
#[inline(always)]
fn trim(record: &mut Record, time: i64) {
    if record.end > time {
        record.end = time.max(record.time + 4);
        record.stall = record.stall.min(record.end - record.time);
    }
}
