//! Finds the ranks that an earlier run left among the files of a later one.
//!
//! A run of two ranks replaces `run.0.wavetap` and `run.1.wavetap`, and leaves the other files of
//! an earlier run of four. Two whole runs, such as one of samples and one of counters, are meant
//! to be read together. What tells the cases apart is that whole runs have ranks in common.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::chunk::{self, Header};
use crate::{Bytes, Run, Shortfall};

/// The runs of which some inputs hold only what a later run did not overwrite.
#[derive(Debug, Default)]
pub struct EarlierRuns {
    run_ids: HashSet<String>,
}

#[derive(Default)]
struct Job {
    ranks: BTreeSet<u32>,
    started_ns: u64,
}

impl EarlierRuns {
    /// Reads only the first record of each capture among `paths`.
    pub fn among(paths: &[PathBuf]) -> Self {
        let mut jobs = HashMap::<String, Job>::new();
        for run in paths.iter().filter_map(|path| first_run(path)) {
            let Some(rank) = run.rank else { continue };
            let job = jobs.entry(run.run_id).or_default();
            job.ranks.insert(rank);
            job.started_ns = job.started_ns.max(run.started_ns);
        }
        let mut run_ids = HashSet::new();
        for (run_id, job) in &jobs {
            let overwrote_it = |other: &Job| {
                other.started_ns > job.started_ns && other.ranks.is_disjoint(&job.ranks)
            };
            if jobs.values().any(overwrote_it) {
                run_ids.insert(run_id.clone());
            }
        }
        Self { run_ids }
    }

    /// Why the capture of `run` is to be left out, if it is.
    pub fn shortfall(&self, run: &Run) -> Option<Shortfall> {
        let rank = run.rank?;
        if self.run_ids.contains(&run.run_id) { Some(Shortfall::EarlierRun { rank }) } else { None }
    }
}

/// The first process of the capture at `path`, without reading the rest.
pub fn first_run(path: &Path) -> Option<Run> {
    // A pipe can be read only once.
    if !path.is_file() {
        return None;
    }
    let file = Bytes::map(path).ok()?;
    let header = Header::at(&file, chunk::FIRST_CHUNK as u64)?;
    serde_json::from_slice(header.payload(&file[chunk::FIRST_CHUNK..])?).ok()
}
