//! The file of each wave.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};

use serde_json::{Value, json};
use wavetap_analysis::{COUNTERS, Effect, effect};

use crate::Folder;
use crate::json::{Object, array};
use crate::listing::{self, Line};
use crate::timelines::{Step, Timeline, WaveTimeline};

/// No counter holds more operations than this.
const MAX_OUTSTANDING: usize = 64;

/// An engine, with the line and the effect on the wait counters of each of its sites.
struct Lined<'a> {
    engine: &'a Timeline,
    sites: Vec<Option<(usize, Effect)>>,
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
            folder.write(&name, |out| lined.write(out, kept, turn))?;
            let path = [se, simd.into(), slot.into(), turn].map(|number| number.to_string());
            *path.iter().fold(&mut names, |branch, key| &mut branch[key]) =
                json!([name, kept.wave.begin, kept.wave.end]);
        }
    }
    Ok(names)
}

impl Lined<'_> {
    fn write(&self, out: impl Write, kept: &WaveTimeline, turn: u32) -> io::Result<()> {
        let (wave, mut stitched) = (&kept.wave, 0_u64);
        let mut file = Object::new(out);
        let mut body = Object::new(file.key("wave")?);
        body.field("id", &turn)?.field("begin", &wave.begin)?.field("end", &wave.end)?;
        body.field("cu", &wave.place.cu)?.field("simd", &wave.place.simd)?;
        body.field("slot", &wave.place.slot)?;
        let rows = self.steps(kept).inspect(|_| stitched += 1);
        let rows = rows.map(|(s, line, _)| (s.time, s.category, s.stall, s.duration, line));
        array(body.key("instructions")?, rows)?;
        let spans =
            self.engine.states(kept).map(|(state, begin, end)| (state, end.wrapping_sub(begin)));
        array(body.key("timeline")?, spans)?;
        array(body.key("waitcnt")?, self.waits(kept))?;
        body.end()?;
        file.field("name", &format!("SE{}", self.engine.engine))?;
        file.field("duration", &wave.end.saturating_sub(wave.begin))?;
        file.field("num_insts", &(stitched + wave.unresolved))?
            .field("num_stitched", &stitched)?
            .end()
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
