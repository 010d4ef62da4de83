//! Builds a gfx9 wave's records. ISSUE says when a wave issued, and a later INST says what.

use std::collections::VecDeque;

use crate::engine::Engine;
use crate::records::Record;
use crate::stitch::Target;
use crate::track::Track;
use crate::{Category, Sink, State};

const OP_PC_WRITE: usize = 7;
const OP_MESSAGE: usize = 15;
const OP_TRAP: usize = 29;

/// The ops that the hardware replays after a page miss; op 19 and the five after it say so.
const REPLAYED: [usize; 6] = [0, 16, 2, 3, 4, 14];
const OP_FIRST_REPLAY: usize = 19;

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

#[derive(Default)]
pub struct Gfx9 {
    pub mode: Mode,
    /// The records that await their INST.
    pending: VecDeque<usize>,
    /// When stalls began that no record has taken yet.
    stalls: VecDeque<i64>,
    /// When the latest message issued. Messages leave no record of their own.
    message: i64,
    /// One more than the index of the latest record of each op, or 0.
    latest: [usize; 32],
}

impl<S: Sink> Track<S, Gfx9> {
    #[inline(always)]
    pub fn stalled(&mut self, time: i64) {
        if self.own.stalls.len() == 64 {
            self.own.stalls.remove(1);
        }
        self.own.stalls.push_back(time);
        self.states.switch::<S>(State::Stall, time);
    }

    #[inline(always)]
    pub fn issued(&mut self, time: i64, engine: &mut Engine<S>) {
        if self.own.pending.len() == 64 {
            self.own.pending.pop_front();
        }
        self.own.pending.push_back(self.records.len);
        self.push(Record { time, end: time, stall: 0, category: Category::None }, engine);
        self.states.switch::<S>(State::Exec, time);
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
        let (end, cycles) = (time + 4, time + 4 - start);
        self.push(Record { time: start, end, stall: cycles, category: Category::Immed }, engine);
        if S::STATES {
            self.states.switch::<S>(State::Exec, start);
            self.states.append(State::Wait, cycles);
            self.states.since = end;
        }
    }

    /// Says what the oldest pending record was. `phase` is that of the whole compute unit.
    #[inline(always)]
    pub fn inst(&mut self, op: usize, time: i64, phase: &mut u8) {
        if self.own.mode != Mode::Normal {
            return self.inst_while_away(op, time);
        }
        let Some(index) = self.own.pending.pop_front() else { return };
        let records = &mut self.records;
        if index <= records.first && records.first > 0 {
            return;
        }
        let issue = records[index].time;
        if records.len >= 2 && issue < records[records.len - 2].end {
            *phase = phase.wrapping_add(1);
        }
        let mut previous_end = 0;
        if index > 0 {
            trim(&mut records[index - 1], issue);
            previous_end = records[index - 1].end;
        }
        let (category, delay) = OPS[op];
        if category == Category::None {
            return self.delete(index, op, time);
        }

        let lag = i64::from(((phase.wrapping_add(self.wave.place.simd) & 3) + delay) & !3);
        let end = issue + 4 + (time - issue - lag).max(0);
        let mut record = Record { time: issue, end, stall: 0, category };
        let mut stalled = None;
        while let Some(stall) = self.own.stalls.pop_front_if(|stall| *stall < issue) {
            stalled = Some(stall);
        }
        if let Some(stall) = stalled {
            record.time = stall.max(previous_end);
            record.stall = (issue - record.time).max(0);
            record.end = end.max(record.time + 4);
        }
        records[index] = record;
        self.own.latest[op] = index + 1;
        match op {
            OP_PC_WRITE => self.walk.anchors.add(index + 1, Target::Awaited),
            OP_TRAP => self.own.mode = Mode::AwaitingPc,
            _ => {}
        }
    }

    /// The wave is switched out.
    pub fn saved(&mut self, time: i64, engine: &mut Engine<S>) {
        self.push(Record { time, end: time + 4, stall: 0, category: Category::Context }, engine);
        self.wave.contexts = self.wave.contexts.saturating_add(1);
        self.own.mode = Mode::Saved;
    }

    /// Rebuilds `s_endpgm`, which was reported as a message, and closes the states.
    pub fn ended(&mut self, time: i64, engine: &mut Engine<S>) {
        let message = self.own.message;
        if let Some(&last) = self.records.last().filter(|last| message > last.time) {
            let stalled = self.own.stalls.iter().copied().find(|&stall| stall >= last.end);
            let start = stalled.unwrap_or(last.end);
            let end = start.max(message + 4);
            let stall = if stalled.is_some() { (message - start).max(0) } else { 0 };
            self.push(Record { time: start, end, stall, category: Category::Message }, engine);
            if S::STATES {
                if let Some(span) = self.states.spans.last_mut() {
                    span.extend(start - message);
                }
                let state = if stalled.is_some() { State::Stall } else { State::Wait };
                self.states.append(state, end - start);
                self.states.since = message + 4;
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
            let after = std::mem::take(&mut self.own.latest[original]);
            if after > self.records.first && after < index {
                let record = &mut self.records[after - 1];
                let growth = (time + 4 - record.end).max(0);
                record.end += growth;
                record.stall += growth;
            }
        }
        self.records.remove(index);
        self.own.pending.iter_mut().for_each(|pending| *pending -= 1);
        self.walk.anchors.record_removed(index);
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
