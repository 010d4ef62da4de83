//! What the formats that hold one trace each have in common.

use std::io;

use wavetap_analysis::{Analyzer, TraceReport};
use wavetap_capture::{Capture, Trace};

use crate::Folder;
use crate::att::file_dispatch_ids;

/// Gives each selected trace a folder: the export's own if there is only one trace.
pub struct Places<'a> {
    root: &'a Folder,
    are_several: bool,
    label: Box<dyn Fn(&Trace) -> String>,
}

impl<'a> Places<'a> {
    pub fn new(analyzer: &Analyzer, capture: &Capture, root: &'a Folder) -> Self {
        let are_several = analyzer.options().traces(capture).nth(1).is_some();
        Self { root, are_several, label: Box::new(labels(capture)) }
    }

    pub fn folder(&self, trace: &Trace, prefix: &str) -> io::Result<Folder> {
        match self.are_several {
            true => self.root.subfolder(&format!("{prefix}{}", (self.label)(trace))),
            false => Ok(self.root.clone()),
        }
    }
}

/// Gives a trace's `agent_G_dispatch_D`, as in rocprofv3's names.
pub fn labels(capture: &Capture) -> impl Fn(&Trace) -> String + use<> {
    let dispatch_id = file_dispatch_ids(capture);
    move |trace| format!("agent_{}_dispatch_{}", trace.gpu, dispatch_id(trace))
}

/// What to call a trace in a viewer.
pub fn title(capture: &Capture, trace: &Trace, reports: &[TraceReport]) -> String {
    let process = capture.run.rank.map_or(String::new(), |rank| format!("rank {rank}, "));
    let what = trace.dispatch.map_or(format!("trace {}", trace.id), |id| format!("dispatch {id}"));
    let kernel = match reports {
        [TraceReport { kernel: Some(name), .. }] => format!(": {name}"),
        _ => String::new(),
    };
    let simulated = if capture.run.simulated { " (simulated)" } else { "" };
    format!("{process}GPU {}, {what}{simulated}{kernel}", trace.gpu)
}

pub fn require_raw(capture: &Capture) -> io::Result<()> {
    match capture.decoded.is_empty() {
        true => Ok(()),
        false => Err(io::Error::other("a Compute Viewer folder has no raw trace; try --to csv")),
    }
}
