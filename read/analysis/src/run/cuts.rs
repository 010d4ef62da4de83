//! Finds the engines whose files were cut. A raw trace states neither its length nor its end.

use wavetap_capture::{Shortfall, Trace};
use wavetap_decode::{Generation, Outcome, ends_on_a_block};

use super::Testimony;

/// What the end of one engine's data shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// Its length is known to be right, or it has no data to judge by.
    #[default]
    NotJudged,
    /// It ends where no trace unit stops, or while waves are running.
    Cut,
    /// It ends before the flush that follows a dispatch.
    BeforeFlush,
    /// It ends after such a flush. `dispatches` are those that it saw, where all engines see the same.
    AfterFlush { dispatches: u64 },
}

impl Ending {
    pub fn of(outcome: &Outcome, bytes: usize) -> Self {
        // Where the traced unit's own waves are cut, decoding has said so, and the cause may be a
        // full buffer. After a loss of packets, the end of a wave may be among those lost.
        let is_explained = outcome.unfinished_waves > 0 || outcome.packet_losses > 0;
        if !ends_on_a_block(outcome.generation, bytes) {
            Self::Cut
        } else if is_explained {
            Self::NotJudged
        } else if outcome.resident_waves > 0 {
            Self::Cut
        } else if outcome.reaches_flush {
            // gfx11 also flushes just before a dispatch, so the flush alone proves too little. On
            // gfx9 and gfx12, the engines of one real trace differ in the writes that they hold.
            let are_alike = outcome.generation == Generation::Gfx11;
            Self::AfterFlush { dispatches: if are_alike { outcome.program_writes } else { 0 } }
        } else {
            Self::BeforeFlush
        }
    }
}

/// Adds a shortfall to the testimony of each engine that was cut. `testimonies` are by engine.
pub fn name_cut_engines(trace: &Trace, testimonies: &mut [(u32, Testimony)]) {
    // Some recorders leave register writes out of a trace. The flush is expected only of a
    // recorder that got it from another engine.
    let mut most_dispatches = None;
    for (_, seen) in testimonies.iter() {
        if let Ending::AfterFlush { dispatches } = seen.ending {
            most_dispatches = most_dispatches.max(Some(dispatches));
        }
    }
    for (index, seen) in testimonies {
        let is_cut = match seen.ending {
            Ending::NotJudged => false,
            Ending::Cut => true,
            Ending::BeforeFlush => most_dispatches.is_some(),
            Ending::AfterFlush { dispatches } => Some(dispatches) < most_dispatches,
        };
        let is_symptom = |found: &Shortfall| {
            matches!(found, Shortfall::WavesCut { .. } | Shortfall::BadTokens { .. })
        };
        let Some(engine) = trace.engines.iter().find(|engine| engine.index == *index) else {
            continue;
        };
        let cut = match engine.data.path() {
            Some(path) => {
                Shortfall::FileCut { name: path.display().to_string(), bytes: engine.data.len() }
            }
            None => Shortfall::EngineCut { engine: *index },
        };
        let is_known = trace.shortfalls.contains(&cut);
        if is_cut || is_known {
            seen.shortfalls.retain(|found| !is_symptom(found));
        }
        if is_cut && !is_known {
            seen.shortfalls.push(cut);
        }
    }
}
