//! Records with a session in this copy of the code: in the runtime's tool, or in a simulation.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use wavetap_capture::Bytes;
use wavetap_handover::{CaptureFile, Handover, Identity};
use wavetap_session::{Annotation, ContextId, Options, Session};

use crate::profiler::{ContextHandle, Recorder};
use crate::{ContextState, Error, Profiler};

/// A session and its capture file, for the code that connects them to a runtime.
#[doc(hidden)]
#[derive(Clone)]
pub struct LocalRecorder {
    pub session: Arc<Session>,
    pub file: Arc<CaptureFile>,
}

struct LocalContext {
    session: Arc<Session>,
    id: ContextId,
}

impl LocalRecorder {
    pub fn new(settings: &Handover) -> Self {
        let who = Identity::of_this_process();
        let command = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
        let run = settings.run(&who, command.collect());
        let file =
            Arc::new(CaptureFile::new(settings.naming.clone(), who, settings.folder.clone()));
        Self { session: Arc::new(Session::new(run, file.clone(), settings.deadlines)), file }
    }

    pub fn profiler(&self) -> Profiler {
        Profiler::new(Arc::new(self.clone()))
    }
}

impl Recorder for LocalRecorder {
    fn context(
        &self,
        options: Options,
        keeps_capture: bool,
    ) -> Result<Box<dyn ContextHandle>, Error> {
        let id = self.session.create_context(options)?;
        if keeps_capture && let Err(error) = self.file.want() {
            self.session.destroy(id)?;
            return Err(error.into());
        }
        Ok(Box::new(LocalContext { session: self.session.clone(), id }))
    }

    fn annotate(&self, annotation: Annotation) {
        self.session.annotate(annotation);
    }

    fn wait(&self, patience: Duration) -> bool {
        self.session.wait_for_results(patience)
    }

    fn capture_path(&self) -> Option<PathBuf> {
        self.file.path()
    }

    fn capture_bytes(&self) -> Result<Bytes, Error> {
        let (file, length) = self.file.snapshot(&self.session)?;
        Ok(Bytes::start_of(file, length)?)
    }
}

impl ContextHandle for LocalContext {
    fn start(&self) -> Result<(), Error> {
        Ok(self.session.start(self.id)?)
    }

    fn stop(&self) -> Result<(), Error> {
        Ok(self.session.stop(self.id)?)
    }

    fn destroy(&self) -> Result<(), Error> {
        Ok(self.session.destroy(self.id)?)
    }

    fn has_all_its_frames(&self) -> bool {
        self.session.has_all_its_frames(self.id)
    }

    fn state(&self) -> Option<ContextState> {
        self.session.context_state(self.id)
    }
}
