//! `wstates1.json` to `wstates4.json`: how many waves are in each state, over time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use rustc_hash::FxHashMap;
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

pub fn write(folder: &Folder, engines: &[Timeline]) -> io::Result<()> {
    let (mut spool, mut logs) = (Spool::default(), <[Log<2>; 5]>::default());
    // Of the changes at one time, only the outcome is logged.
    let (mut counts, mut changed_at) = ([0; 5], [None; 5]);
    for_each_change(engines, |time, state, step| {
        if let Some(earlier) = changed_at[state].replace(time).filter(|&earlier| earlier != time) {
            logs[state].push(&mut spool, [earlier, counts[state]]);
        }
        counts[state] += step;
    });
    for (state, log) in logs.iter_mut().enumerate().skip(1) {
        changed_at[state].into_iter().for_each(|time| log.push(&mut spool, [time, counts[state]]));
        log.flush(&mut spool);
        let name = format!("wstates{state}.json");
        let state = Streamed(|| log.records(&spool).map(|[_, count]| count));
        let time = Streamed(|| log.records(&spool).map(|[time, _]| time));
        write_json(folder, &name, &StateFile { state, time, name: &name })?;
    }
    spool.check()
}

/// Visits in order each time that a wave enters (1) or leaves (-1) a state. It reads only the
/// waves that are running at the time.
fn for_each_change(engines: &[Timeline], mut visit: impl FnMut(i64, usize, i64)) {
    let waves =
        engines.iter().flat_map(|engine| engine.waves.iter().map(move |wave| (engine, wave)));
    let mut waiting: Vec<_> = waves.collect();
    waiting.sort_by_key(|(_, kept)| Reverse(kept.wave.begin));
    // For each running wave: when its state ends, its number and that state.
    let mut ends = BinaryHeap::<Reverse<(i64, usize, Option<usize>)>>::new();
    let mut running = FxHashMap::default();
    loop {
        let next_end = ends.peek().map_or(i64::MAX, |end| end.0.0);
        if let Some((engine, kept)) = waiting.pop_if(|(_, kept)| kept.wave.begin as i64 <= next_end)
        {
            running.insert(waiting.len(), engine.states(kept));
            ends.push(Reverse((kept.wave.begin as i64, waiting.len(), None)));
            continue;
        }
        let Some(Reverse((time, number, left))) = ends.pop() else { return };
        left.into_iter().for_each(|state| visit(time, state, -1));
        match running.get_mut(&number).and_then(Iterator::next) {
            Some((state, _, end)) => {
                visit(time, state as usize, 1);
                ends.push(Reverse((end.max(time), number, Some(state as usize))));
            }
            None => drop(running.remove(&number)),
        }
    }
}
