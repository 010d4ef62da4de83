//! Recording: contexts, frames, and the capture so far.

use std::path::PathBuf;
use std::sync::Arc;

use wavetap_capture::{Bytes, Capture};
use wavetap_launch::CaptureFile;
use wavetap_session::{Annotation, ContextId, Options, Session};

use crate::{ContextState, Error, Results};

/// Records one process. Clones share it, and every method may be called from any thread.
#[derive(Clone)]
pub struct Profiler {
    session: Arc<Session>,
    file: Arc<CaptureFile>,
    /// Whether a context makes the capture take its name on disk.
    keeps_capture: bool,
}

/// What to record and when. Dropping it stops it.
pub struct Context {
    session: Arc<Session>,
    id: ContextId,
}

impl Profiler {
    /// For the libraries that own a session which writes to `file`.
    #[doc(hidden)]
    pub fn new(session: Arc<Session>, file: Arc<CaptureFile>, keeps_capture: bool) -> Self {
        Self { session, file, keeps_capture }
    }

    /// The inverse of `new`.
    #[doc(hidden)]
    pub fn parts(&self) -> (&Arc<Session>, &Arc<CaptureFile>) {
        (&self.session, &self.file)
    }

    /// Makes a stopped context. The default options trace every GPU from start to stop.
    pub fn context(&self, options: Options) -> Result<Context, Error> {
        let id = self.session.create_context(options)?;
        let context = Context { session: self.session.clone(), id };
        if self.keeps_capture {
            self.file.want()?;
        }
        Ok(context)
    }

    /// Marks a frame boundary. Frame N is what is launched between calls N and N+1, from 0.
    pub fn frame(&self) {
        self.session.annotate(Annotation::Frame);
    }

    /// Where the capture is kept. It takes its name when the program first launches a kernel.
    pub fn capture_path(&self) -> Option<PathBuf> {
        self.file.path()
    }

    /// The bytes of a whole capture file that holds everything so far. Recording goes on.
    pub fn capture_bytes(&self) -> Result<Bytes, Error> {
        let (file, length) = self.file.snapshot(&self.session)?;
        Ok(Bytes::start_of(file, length)?)
    }

    /// Everything so far, not decoded.
    pub fn capture(&self) -> Result<Capture, Error> {
        Ok(Capture::from_bytes(self.capture_bytes()?)?)
    }

    /// Decodes everything so far. A trace that is still running is not part of it.
    pub fn results(&self) -> Result<Results, Error> {
        self.results_after(0)
    }

    /// Decodes only the traces after `last_trace`, which is that of earlier [`Results`].
    pub fn results_after(&self, last_trace: u64) -> Result<Results, Error> {
        Ok(Results::decode(self.capture()?, last_trace))
    }
}

impl Context {
    /// Starts it now if the runtime's queues are interposed, and otherwise as soon as they are.
    pub fn start(&self) -> Result<(), Error> {
        Ok(self.session.start(self.id)?)
    }

    /// Stops it. A device-wide trace is among the results when this returns, so wait for the
    /// kernels first. A dispatch that was already selected is followed to its end.
    pub fn stop(&self) -> Result<(), Error> {
        Ok(self.session.stop(self.id)?)
    }

    /// How far it has come, or `None` in a forked child.
    pub fn state(&self) -> Option<ContextState> {
        self.session.context_state(self.id)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // Only a process that is ending or was forked refuses, and then nothing runs.
        let _ = self.session.destroy(self.id);
    }
}
