//! `wstates1.json` to `wstates4.json`: how many waves are in each state, over time.

use std::cmp::Reverse;
use std::io;

use serde::Serialize;

use super::streamed::{Streamed, write_json};
use crate::Folder;
use crate::spool::{Log, Spool};
use crate::timelines::Timeline;

#[derive(Serialize)]
struct StateFile<'a, Counts, Times> {
    state: Counts,
    time: Times,
    name: &'a str,
}

/// The states are numbered from 1.
const STATES: usize = 5;
/// Changes are put in order by adding them up for each cycle, this many cycles at a time.
const SPAN: usize = 4096;

/// A wave that has begun, and the states that it has yet to enter.
struct RunningWave<States> {
    states: States,
    current: Option<usize>,
    current_ends: i64,
}

/// The changes within [`SPAN`] cycles.
struct Changes {
    /// By state and cycle, the waves that entered less those that left.
    sums: Vec<[i32; SPAN]>,
    /// By state, a bit for each cycle in which a wave entered or left.
    happened: [[u64; SPAN / 64]; STATES],
}

pub fn write(folder: &Folder, engines: &[Timeline]) -> io::Result<()> {
    let (mut spool, mut logs) = (Spool::default(), <[Log<2>; STATES]>::default());
    let mut counts = [0; STATES];
    for_each_change(engines, |time, state, change| {
        counts[state] += change;
        logs[state].push(&mut spool, [time, counts[state]]);
    });
    for (state, log) in logs.iter_mut().enumerate().skip(1) {
        log.flush(&mut spool);
        let name = format!("wstates{state}.json");
        let state = Streamed(|| log.records(&spool).map(|[_, count]| count));
        let time = Streamed(|| log.records(&spool).map(|[time, _]| time));
        write_json(folder, &name, &StateFile { state, time, name: &name })?;
    }
    spool.check()
}

/// Visits each time at which waves enter or leave a state, with the change in their number. The
/// times of one state come in order. It reads only the waves that are running at the time.
fn for_each_change(engines: &[Timeline], mut visit: impl FnMut(i64, usize, i64)) {
    let waves =
        engines.iter().flat_map(|engine| engine.waves.iter().map(move |wave| (engine, wave)));
    let mut waiting: Vec<_> = waves.collect();
    waiting.sort_by_key(|(_, kept)| Reverse(kept.wave.begin));
    let mut running = Vec::<RunningWave<_>>::new();
    let mut changes = Changes { sums: vec![[0; SPAN]; STATES], happened: [[0; _]; _] };
    loop {
        let next_begin = waiting.last().map(|(_, kept)| kept.wave.begin as i64);
        let Some(start) = running.iter().map(|wave| wave.current_ends).chain(next_begin).min()
        else {
            return;
        };
        let is_within = |time: i64| time.abs_diff(start) < SPAN as u64;
        while let Some((engine, kept)) = waiting.pop_if(|(_, it)| is_within(it.wave.begin as i64)) {
            let current_ends = kept.wave.begin as i64;
            running.push(RunningWave { states: engine.states(kept), current: None, current_ends });
        }
        running.retain_mut(|wave| {
            while is_within(wave.current_ends) {
                let cycle = (wave.current_ends - start) as usize;
                if let Some(state) = wave.current {
                    changes.add(state, cycle, -1);
                }
                let Some((state, _, end)) = wave.states.next() else { return false };
                changes.add(state as usize, cycle, 1);
                wave.current = Some(state as usize);
                wave.current_ends = wave.current_ends.max(end);
            }
            true
        });
        changes.drain(|cycle, state, change| visit(start + cycle as i64, state, change));
    }
}

impl Changes {
    fn add(&mut self, state: usize, cycle: usize, change: i32) {
        self.sums[state][cycle] += change;
        self.happened[state][cycle / 64] |= 1 << (cycle % 64);
    }

    fn drain(&mut self, mut visit: impl FnMut(usize, usize, i64)) {
        for (state, words) in self.happened.iter_mut().enumerate() {
            for (index, word) in words.iter_mut().enumerate() {
                while *word != 0 {
                    let cycle = 64 * index + word.trailing_zeros() as usize;
                    *word &= *word - 1;
                    visit(cycle, state, std::mem::take(&mut self.sums[state][cycle]).into());
                }
            }
        }
    }
}
