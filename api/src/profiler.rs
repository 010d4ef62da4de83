//! Recording: contexts, frames, and the capture so far.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use wavetap_capture::{Bytes, Capture};
use wavetap_handover::{CaptureFile, Handover, Identity};
use wavetap_session::{Annotation, ContextId, Options, Session};

use crate::{ContextState, Error};

/// Records one process. Clones share it, and every method may be called from any thread.
#[derive(Clone)]
pub struct Profiler {
    session: Arc<Session>,
    file: Arc<CaptureFile>,
    /// Whether a context makes the capture take its name on disk.
    keeps_capture: bool,
    #[cfg(feature = "full")]
    pub(crate) collector: Arc<crate::Collector>,
}

/// What to record and when. Dropping it stops it.
pub struct Context {
    session: Arc<Session>,
    id: ContextId,
    is_destroyed: AtomicBool,
}

impl Profiler {
    /// For the libraries that connect a profiler to a runtime, as are the next three.
    #[doc(hidden)]
    pub fn new(settings: &Handover) -> Self {
        let who = Identity::of_this_process();
        let command = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
        let run = settings.run(&who, command.collect());
        let file =
            Arc::new(CaptureFile::new(settings.naming.clone(), who, settings.folder.clone()));
        let session = Arc::new(Session::new(run, file.clone(), settings.deadlines));
        Self {
            session,
            file,
            keeps_capture: true,
            #[cfg(feature = "full")]
            collector: Arc::default(),
        }
    }

    #[doc(hidden)]
    pub fn keeping_no_capture(self) -> Self {
        Self { keeps_capture: false, ..self }
    }

    #[doc(hidden)]
    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    #[doc(hidden)]
    pub fn file(&self) -> &CaptureFile {
        &self.file
    }

    /// Makes a stopped context. The default options trace every GPU from start to stop.
    pub fn context(&self, options: Options) -> Result<Context, Error> {
        let id = self.session.create_context(options)?;
        let context = Context { session: self.session.clone(), id, is_destroyed: false.into() };
        if self.keeps_capture {
            self.file.want()?;
        }
        Ok(context)
    }

    /// Marks a frame boundary. Frame N is what is launched between calls N and N+1, from 0.
    pub fn frame(&self) {
        self.session.annotate(Annotation::Frame);
    }

    /// Waits at most `patience` until each dispatch and frame that has been selected has its
    /// result, and says whether all have. A frame has none before its closing boundary.
    pub fn wait(&self, patience: Duration) -> bool {
        self.session.finish_selected(patience)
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

    /// Stops it for good, as dropping it does, and says if that was refused.
    pub fn destroy(&self) -> Result<(), Error> {
        if self.is_destroyed.swap(true, Relaxed) {
            Ok(())
        } else {
            Ok(self.session.destroy(self.id)?)
        }
    }

    /// Whether it takes frames, and the last one that it wants is among the results, retries included.
    pub fn has_all_its_frames(&self) -> bool {
        self.session.has_all_its_frames(self.id)
    }

    /// How far it has come, or `None` in a forked child.
    pub fn state(&self) -> Option<ContextState> {
        self.session.context_state(self.id)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // Only a process that is ending or was forked refuses, and then nothing runs.
        let _ = self.destroy();
    }
}
