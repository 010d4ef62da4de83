//! Recording: contexts, ranges, frames, and the capture so far.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use wavetap_capture::{Bytes, Capture};
use wavetap_session::{Annotation, Options};

use crate::{ContextState, Error};

/// Records one process. Clones share it, and every method may be called from any thread.
#[derive(Clone)]
pub struct Profiler {
    recorder: Arc<dyn Recorder>,
    /// Whether a context makes the capture take its name on disk.
    keeps_capture: bool,
    #[cfg(feature = "full")]
    pub(crate) collector: Arc<crate::Collector>,
}

/// What to record and when. Dropping it stops it.
pub struct Context {
    handle: Box<dyn ContextHandle>,
    is_destroyed: AtomicBool,
}

/// What does the recording: a session in this copy of the code, or the library that the runtime
/// has loaded as its tool. The methods are those of [`Profiler`].
pub(crate) trait Recorder: Send + Sync {
    fn context(
        &self,
        options: Options,
        keeps_capture: bool,
    ) -> Result<Box<dyn ContextHandle>, Error>;
    fn annotate(&self, annotation: Annotation);
    fn wait(&self, patience: Duration) -> bool;
    fn capture_path(&self) -> Option<PathBuf>;
    fn capture_bytes(&self) -> Result<Bytes, Error>;
}

/// The methods are those of [`Context`].
pub(crate) trait ContextHandle: Send + Sync {
    fn start(&self) -> Result<(), Error>;
    fn stop(&self) -> Result<(), Error>;
    fn destroy(&self) -> Result<(), Error>;
    fn has_all_its_frames(&self) -> bool;
    fn state(&self) -> Option<ContextState>;
}

impl Profiler {
    pub(crate) fn new(recorder: Arc<dyn Recorder>) -> Self {
        Self {
            recorder,
            keeps_capture: true,
            #[cfg(feature = "full")]
            collector: Arc::default(),
        }
    }

    /// The same profiler, whose contexts leave no capture file on disk unless a GPU crashes.
    pub fn keeping_no_capture(self) -> Self {
        Self { keeps_capture: false, ..self }
    }

    /// Makes a stopped context. The default options trace every GPU from start to stop.
    pub fn context(&self, options: Options) -> Result<Context, Error> {
        let handle = self.recorder.context(options, self.keeps_capture)?;
        Ok(Context { handle, is_destroyed: false.into() })
    }

    /// Marks a frame boundary. Frame N is what is launched between calls N and N+1, from 0.
    pub fn frame(&self) {
        self.recorder.annotate(Annotation::Frame);
    }

    /// Opens a named range, as ROCTx does. [`Selection::range`](crate::Selection::range) selects
    /// the dispatches that are launched while it is open.
    pub fn begin_range(&self, name: &str) {
        self.recorder.annotate(Annotation::RangeBegin(name));
    }

    /// Closes a range of this name.
    pub fn end_range(&self, name: &str) {
        self.recorder.annotate(Annotation::RangeEnd(name));
    }

    /// Has each started context with an [`Options::trigger`] record once more.
    pub fn trigger(&self) {
        self.recorder.annotate(Annotation::Trigger);
    }

    /// Waits at most `patience` until each dispatch and frame that has been selected has its
    /// result, and says whether all have. A frame has none before its closing boundary.
    pub fn wait(&self, patience: Duration) -> bool {
        self.recorder.wait(patience)
    }

    /// Where the capture is kept. It takes its name when the program first launches a kernel.
    pub fn capture_path(&self) -> Option<PathBuf> {
        self.recorder.capture_path()
    }

    /// The bytes of a whole capture file that holds everything so far. Recording goes on.
    pub fn capture_bytes(&self) -> Result<Bytes, Error> {
        self.recorder.capture_bytes()
    }

    /// Everything so far, not decoded.
    pub fn capture(&self) -> Result<Capture, Error> {
        Ok(Capture::from_bytes(self.capture_bytes()?)?)
    }
}

impl Context {
    /// Starts it now if the runtime's queues are interposed, and otherwise as soon as they are.
    pub fn start(&self) -> Result<(), Error> {
        self.handle.start()
    }

    /// Stops it. A device-wide trace is among the results when this returns, so wait for the
    /// kernels first. A dispatch that was already selected is followed to its end.
    pub fn stop(&self) -> Result<(), Error> {
        self.handle.stop()
    }

    /// Stops it for good, as dropping it does, and says if that was refused.
    pub fn destroy(&self) -> Result<(), Error> {
        if self.is_destroyed.swap(true, Relaxed) { Ok(()) } else { self.handle.destroy() }
    }

    /// Whether it takes frames, and the last one that it wants is among the results, retries included.
    pub fn has_all_its_frames(&self) -> bool {
        self.handle.has_all_its_frames()
    }

    /// How far it has come, or `None` in a forked child.
    pub fn state(&self) -> Option<ContextState> {
        self.handle.state()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // Only a process that is ending or was forked refuses, and then nothing runs.
        let _ = self.destroy();
    }
}
