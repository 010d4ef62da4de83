//! Triggers from outside the program: a file that appears, or a signal.

use std::ffi::OsString;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use wavetap_session::TriggerSource;

use crate::{Identity, RunFolder};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Triggers {
    /// It fires for the one process that manages to delete it.
    pub file: Option<OsString>,
    pub signal: Option<i32>,
}

impl Triggers {
    /// `signalled` is set by the process's own handler, and `folder` tells of the launcher's.
    pub fn source(
        &self,
        who: &Identity,
        folder: Option<RunFolder>,
        signalled: &'static AtomicBool,
    ) -> Option<TriggerSource> {
        let file = self.file.as_ref().map(|pattern| who.fill_in(pattern));
        let (folder, seen) = (folder.filter(|_| self.signal.is_some()), AtomicU64::new(0));
        let fired = move || {
            let noted = folder.as_ref().map_or(0, RunFolder::signals_noted);
            // Each is asked, so that one signal to a whole process group fires once.
            signalled.swap(false, Relaxed)
                | (seen.fetch_max(noted, Relaxed) < noted)
                | file.as_ref().is_some_and(|file| file.exists() && fs::remove_file(file).is_ok())
        };
        (self.file.is_some() || self.signal.is_some()).then(|| Arc::new(fired) as TriggerSource)
    }
}
