//! What to change in a kernel: the mistakes that its trace shows, and the most that mending each
//! could gain.
//!
//! [`advise`] gathers what is known of each executed instruction into an [`Evidence`], and hands
//! that to each rule in `rules/`. A rule names the instructions that a fix would remove or stop
//! stalling, and a [`Saving`] turns that into a bound on the gain.

mod dataflow;
mod evidence;
mod executed;
mod kind;
mod machine;
mod round_trips;
mod rules;
mod saving;

use evidence::Evidence;
use executed::Executed;
pub use kind::Kind;
use saving::Saving;
use serde::Serialize;

use crate::{Accesses, CountedKernel, FlatProfile, Location, Summary};

/// Runs of identical code differ by up to 3% on real GPUs, so a smaller gain is not worth an edit.
const LEAST_GAIN: f64 = 0.05;
/// Launching a kernel takes several times as long, so nobody would notice a smaller gain.
const LEAST_CYCLES: f64 = 1000.0;
const MOST_RELATED: usize = 8;

/// One mistake in one kernel.
#[derive(Clone, Debug)]
pub struct Advice {
    pub kind: Kind,
    pub certainty: Certainty,
    /// The instruction to look at first.
    pub location: Location,
    /// The costliest of the other instructions that it is about.
    pub related: Vec<Location>,
    /// What was measured, in whole sentences.
    pub evidence: String,
    pub fix: Fix,
    /// For a suspicion, the recording that would settle it. It names settings between backticks.
    pub settle: Option<&'static str>,
    /// The most that the fix could take off the kernel's duration, as a fraction.
    pub gain: f64,
}

/// How far the recording bears out a piece of advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    Shown,
    /// The timing fits, but a trace has no addresses, and nothing else was recorded.
    Suspected,
}

/// What to do, in the terms of each language.
#[derive(Clone, Copy, Debug)]
pub struct Fix {
    pub hip: &'static str,
    pub triton: &'static str,
}

/// What was recorded besides traces. It can show what a trace only suggests, or rule it out.
#[derive(Clone, Copy)]
pub struct Witnesses<'a> {
    /// Those of the same kernel.
    pub counters: Option<&'a CountedKernel>,
    pub samples: &'a FlatProfile,
    pub accesses: &'a Accesses,
}

/// What a rule has found. Instructions are positions in [`Evidence::instructions`].
struct Finding {
    kind: Kind,
    at: usize,
    /// The instructions whose cost it explains, so that no later rule blames them again.
    explains: Vec<usize>,
    evidence: String,
    fix: Fix,
    /// Set if it is only suspected.
    settle: Option<&'static str>,
    gain: f64,
}

/// The advice for one kernel, the largest gain first. There is at most one of each kind.
pub fn advise(summary: &Summary, witnesses: Witnesses) -> Vec<Advice> {
    let mut evidence = Evidence::new(summary, witnesses);
    let mut all = Vec::new();
    if evidence.instructions.is_empty() {
        return all;
    }
    let duration = summary.residency.duration_cycles().unwrap_or(f64::INFINITY);
    for rule in rules::ALL {
        let Some(finding) = rule(&evidence) else { continue };
        if finding.gain >= LEAST_GAIN && finding.gain * duration >= LEAST_CYCLES {
            for &index in &finding.explains {
                evidence.instructions[index].is_explained = true;
            }
            all.push(finding.into_advice(&evidence));
        }
    }
    all.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    all
}

impl Finding {
    fn into_advice(self, evidence: &Evidence) -> Advice {
        let Self { kind, mut at, mut explains, fix, settle, gain, .. } = self;
        explains.push(at);
        explains.sort_unstable();
        explains.dedup();
        explains.sort_by(|&a, &b| evidence[b].cost().total_cmp(&evidence[a].cost()));
        // The compiler gives line 0 to an instruction that it made from several lines.
        let has_line = |index: usize| {
            let source = evidence[index].location.source();
            !source.split(" -> ").next().is_some_and(|innermost| innermost.ends_with(":0"))
        };
        if !has_line(at) {
            at = explains.iter().copied().take(MOST_RELATED).find(|&it| has_line(it)).unwrap_or(at);
        }
        explains.retain(|&index| index != at);
        explains.truncate(MOST_RELATED);
        Advice {
            kind,
            certainty: if settle.is_some() { Certainty::Suspected } else { Certainty::Shown },
            location: evidence[at].location.clone(),
            related: explains.into_iter().map(|index| evidence[index].location.clone()).collect(),
            evidence: self.evidence,
            fix,
            settle,
            gain,
        }
    }
}
