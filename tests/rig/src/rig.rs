//! What every scenario starts from.

use std::ops::RangeInclusive;
use std::sync::Arc;

use wavetap_capture::{Capture, RecordingError, Run};
use wavetap_session::{ContextId, Deadlines, MemoryOutput, Options, Selection, Session, When};
use wavetap_sim::{Config, Hardware, Runtime};
use wavetap_sim_gpu::Journal;

use crate::Ledger;
use crate::flaky::Flaky;

/// A session with no runtime yet, and the machine that it will meet. Clones share both.
#[derive(Clone)]
pub struct Rig {
    pub session: Arc<Session>,
    pub hardware: Hardware,
    pub ledger: Arc<Ledger>,
    pub output: Arc<MemoryOutput>,
}

impl Rig {
    pub fn new(gpus: usize) -> Self {
        Self::on(&Config::default(), gpus)
    }

    pub fn on(config: &Config, gpus: usize) -> Self {
        let output = Arc::new(MemoryOutput::default());
        let run = Run { simulated: true, ..Run::default() };
        Self {
            session: Arc::new(Session::new(run, output.clone(), Deadlines::default())),
            hardware: Hardware::new(config, gpus),
            ledger: Arc::default(),
            output,
        }
    }

    /// Creates a context and starts it.
    pub fn start(&self, options: Options) -> ContextId {
        let context = self.session.create_context(options).expect("the options are valid");
        self.session.start(context).expect("no other context is started");
        context
    }

    pub fn init(&self) -> Runtime {
        Runtime::init_behind(&self.session, &self.hardware, |inner| {
            Arc::new(Flaky { inner, ledger: self.ledger.clone() })
        })
    }

    /// Ends the process, and opens what it left.
    pub fn exit(&self) -> Capture {
        self.session.exit(RecordingError::NoRuntime);
        self.capture()
    }

    pub fn capture(&self) -> Capture {
        Capture::from_bytes(self.output.bytes()).expect("the capture opens")
    }

    pub fn journal(&self) -> Journal {
        self.hardware.with(|machine| machine.journal().clone())
    }
}

/// Options that trace each kernel's first dispatch, as `record` does by default.
pub fn first_dispatch() -> Options {
    Options { when: When::Dispatches(Selection::default()), ..Options::default() }
}

/// Options that trace these dispatches of each kernel.
pub fn dispatches(numbers: RangeInclusive<u64>) -> Options {
    let selection = Selection { dispatches: vec![numbers], ..Selection::default() };
    Options { when: When::Dispatches(selection), ..Options::default() }
}
