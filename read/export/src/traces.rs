//! What the formats that hold one trace each have in common.

use std::io;

use wavetap_analysis::{Analyzer, KernelKey, Overview, TraceReport};
use wavetap_capture::{Capture, Shortfall, Status, Trace};

use crate::att::file_dispatch_ids;
use crate::{Disclosure, Folder};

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
        [TraceReport { id, kernel: Some(name), .. }] => {
            format!(": {}", kernel_label(&KernelKey { id: *id, name: name.clone() }))
        }
        _ => String::new(),
    };
    let simulated = if capture.run.simulated { " (simulated)" } else { "" };
    let status = match Status::of(reports.iter().flat_map(|report| &report.shortfalls)) {
        Status::Complete => String::new(),
        status => format!(" ({status})"),
    };
    format!("{process}GPU {}, {what}{simulated}{status}{kernel}", trace.gpu)
}

/// What to call a kernel in a timeline. A timeline is written before all kernels are known, so
/// the label always has the id, in case another kernel turns out to have the same name.
pub fn kernel_label(kernel: &KernelKey) -> String {
    let name = wavetap_codeobj::shorten(&kernel.name);
    match kernel.id {
        Some(id) => format!("{name} [id {id}]"),
        None => name,
    }
}

/// What a reader of this trace alone must be told: its own shortfalls, and those of its capture.
pub fn shortfalls(capture: &Capture, reports: &[TraceReport]) -> Vec<Shortfall> {
    let own = reports.iter().flat_map(|report| &report.shortfalls);
    let mut shortfalls = Vec::new();
    for shortfall in capture.shortfalls.iter().chain(own) {
        if !shortfalls.contains(shortfall) {
            shortfalls.push(shortfall.clone());
        }
    }
    shortfalls
}

/// A line for each reason why the whole export is not complete, with the status first.
pub fn reasons(overview: &Overview, disclosure: &Disclosure) -> Vec<String> {
    let mut lines = Vec::new();
    for shortfall in &overview.shortfalls {
        if shortfall.status() != Status::Complete {
            lines.push(disclosure.message(&format!("{}: {shortfall}", shortfall.status())));
        }
    }
    lines
}

pub fn require_raw(capture: &Capture) -> io::Result<()> {
    match capture.decoded.is_empty() {
        true => Ok(()),
        false => Err(io::Error::other("a Compute Viewer folder has no raw trace; try `to=csv`")),
    }
}
