//! The file of each wave.

use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::io;

use serde::Serialize;
use serde_json::{Value, json};
use wavetap_analysis::{COUNTERS, Effect, effect};

use super::streamed::{Streamed, write_json};
use crate::Folder;
use crate::listing::{self, Line};
use crate::timelines::{Step, Timeline, WaveTimeline};

/// No counter holds more operations than this.
const MAX_OUTSTANDING: usize = 64;

/// An engine, with the line and the effect on the wait counters of each of its sites.
struct Lined<'a> {
    engine: &'a Timeline,
    sites: Vec<Option<(usize, Effect)>>,
}

#[derive(Serialize)]
struct WaveFile<'a, Body> {
    wave: Body,
    name: String,
    duration: u64,
    /// These two are counted while `wave` is being written, so they have to follow it.
    num_insts: &'a Cell<u64>,
    num_stitched: &'a Cell<u64>,
}

#[derive(Serialize)]
struct WaveBody<Instructions, States, Waits> {
    id: u32,
    begin: u64,
    end: u64,
    cu: u8,
    simd: u8,
    slot: u8,
    instructions: Instructions,
    timeline: States,
    waitcnt: Waits,
}

/// Writes each wave's file, and returns their names by engine, SIMD, slot and turn.
pub fn write_all(folder: &Folder, engines: &[Timeline], lines: &[Line]) -> io::Result<Value> {
    let position = listing::finder(lines);
    let mut names = Value::Null;
    for engine in engines {
        let sites = engine.sites.iter().map(|site| {
            let site = site.as_ref()?;
            Some((position(site)?, effect(&site.op()?, engine.generation)))
        });
        let lined = Lined { engine, sites: sites.collect() };
        let mut turns = HashMap::new();
        for kept in &engine.waves {
            let (se, simd, slot) = (engine.engine, kept.wave.place.simd, kept.wave.place.slot);
            let turn = *turns.entry((simd, slot)).and_modify(|turn| *turn += 1).or_insert(0);
            let name = format!("se{se}_sm{simd}_sl{slot}_wv{turn}.json");
            lined.write(folder, &name, kept, turn)?;
            let path = [se, simd.into(), slot.into(), turn].map(|number| number.to_string());
            *path.iter().fold(&mut names, |branch, key| &mut branch[key]) =
                json!([name, kept.wave.begin, kept.wave.end]);
        }
    }
    Ok(names)
}

impl Lined<'_> {
    fn write(&self, folder: &Folder, name: &str, kept: &WaveTimeline, turn: u32) -> io::Result<()> {
        let wave = &kept.wave;
        let (num_insts, num_stitched) = (&Cell::new(wave.unresolved), &Cell::new(0));
        let instructions = || {
            self.steps(kept).map(|(step, line, _)| {
                num_insts.update(|count| count + 1);
                num_stitched.update(|count| count + 1);
                (step.time, step.category, step.stall, step.duration, line)
            })
        };
        let timeline =
            || self.engine.states(kept).map(|(state, begin, end)| (state, end.wrapping_sub(begin)));
        let body = WaveBody {
            id: turn,
            begin: wave.begin,
            end: wave.end,
            cu: wave.place.cu,
            simd: wave.place.simd,
            slot: wave.place.slot,
            instructions: Streamed(instructions),
            timeline: Streamed(timeline),
            waitcnt: Streamed(|| self.waits(kept)),
        };
        let file = WaveFile {
            wave: body,
            name: format!("SE{}", self.engine.engine),
            duration: wave.end.saturating_sub(wave.begin),
            num_insts,
            num_stitched,
        };
        write_json(folder, name, &file)
    }

    /// The steps that have a line. The format cannot hold the others.
    fn steps<'a>(&'a self, kept: &'a WaveTimeline) -> impl Iterator<Item = (Step, usize, Effect)> {
        self.engine.steps(kept).filter_map(|step| {
            let (line, effect) = self.sites[step.site?]?;
            Some((step, line, effect))
        })
    }

    /// Each wait that retired something, with the lines of what it retired.
    fn waits<'a>(
        &'a self,
        kept: &'a WaveTimeline,
    ) -> impl Iterator<Item = (usize, Vec<(usize, u8)>)> {
        let mut queues: [VecDeque<usize>; COUNTERS] = Default::default();
        self.steps(kept).filter_map(move |(_, line, effect)| {
            if !matches!(effect, Effect::Issue { .. } | Effect::Wait { .. }) {
                return None;
            }
            let mut retired = Vec::new();
            for (counter, queue) in queues.iter_mut().enumerate().rev() {
                match effect {
                    Effect::Issue { counters, .. } if counters >> counter & 1 != 0 => {
                        queue.drain(..queue.len().saturating_sub(MAX_OUTSTANDING - 1));
                        queue.push_back(line);
                    }
                    Effect::Wait { limits } => {
                        let count = queue.len().saturating_sub(limits[counter].into());
                        retired.extend(queue.drain(..count).map(|line| (line, 0)));
                    }
                    _ => {}
                }
            }
            (!retired.is_empty()).then_some((line, retired))
        })
    }
}
