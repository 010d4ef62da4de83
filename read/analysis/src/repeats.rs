//! Recognises what the inputs hold more than once.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use wavetap_capture::{Capture, Fingerprint, Trace};

/// What the inputs so far have held.
#[derive(Default)]
pub struct Repeats {
    captures: HashSet<Fingerprint>,
    /// Each `.att` file, which may be given both alone and as part of its folder.
    files: HashSet<PathBuf>,
    /// By GPU and dispatch, the form in which rocprofv3's trace was read.
    forms: HashMap<(u32, u64), Form>,
}

/// rocprofv3 leaves each trace in both of these forms.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    RawFiles,
    ViewerFolder,
}

impl Repeats {
    /// Takes out of `capture` what an earlier one had, and says whether that was all of it.
    pub fn take_out(&mut self, capture: &mut Capture) -> bool {
        if !self.captures.insert(capture.fingerprint()) {
            return true;
        }
        let form = if !capture.decoded.is_empty() {
            Form::ViewerFolder
        } else if capture.traces.stream().next().is_some_and(|trace| has_loose_files(&trace)) {
            Form::RawFiles
        } else {
            return false;
        };
        capture.traces.retain_mut(|trace| self.keep_new_part(trace, form));
        capture.traces.is_empty()
    }

    /// Returns false if nothing of `trace` is new.
    fn keep_new_part(&mut self, trace: &mut Trace, form: Form) -> bool {
        if let Some(dispatch) = trace.dispatch
            && *self.forms.entry((trace.gpu, dispatch)).or_insert(form) != form
        {
            return false;
        }
        let had_engines = !trace.engines.is_empty();
        trace.engines.retain(|engine| {
            let path = engine.data.path().and_then(|path| path.canonicalize().ok());
            path.is_none_or(|path| self.files.insert(path))
        });
        !had_engines || !trace.engines.is_empty()
    }
}

fn has_loose_files(trace: &Trace) -> bool {
    trace.engines.iter().any(|engine| engine.data.path().is_some())
}
