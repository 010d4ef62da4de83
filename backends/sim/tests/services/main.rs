//! Each service, from the session down to the simulated GPU.

mod counters;
mod samples;
mod times;
mod traces;

use std::sync::Arc;

use wavetap_capture::{Capture, RecordingError, Run};
use wavetap_session::{
    ContextId, Deadlines, MemoryOutput, Options, Selection, Session, What, When,
};
use wavetap_sim::{Config, Hardware, Matmul, Runtime};
use wavetap_sim_gpu::Journal;

struct Rig {
    session: Arc<Session>,
    hardware: Hardware,
    output: Arc<MemoryOutput>,
}

impl Rig {
    fn new(config: Config, gpus: usize) -> Self {
        let output = Arc::new(MemoryOutput::default());
        let session = Arc::new(Session::new(Run::default(), output.clone(), Deadlines::default()));
        Self { session, hardware: Hardware::new(&config, gpus), output }
    }

    fn with_faults(faults: &str, gpus: usize) -> Self {
        Self::new(Config { faults: faults.parse().unwrap(), ..Config::default() }, gpus)
    }

    fn create(&self, what: What, when: When) -> ContextId {
        self.session.create_context(Options { what, when, ..Options::default() }).unwrap()
    }

    /// Starts a context before there is a runtime, and then the runtime.
    fn begin(&self, what: What, when: When) -> Runtime {
        self.session.start(self.create(what, when)).unwrap();
        Runtime::init(&self.session, &self.hardware)
    }

    /// Ends the process, and checks that the GPUs have no complaint.
    fn end(&self, runtime: &Runtime) -> (Capture, Journal) {
        runtime.shut_down();
        self.session.exit(RecordingError::NoRuntime);
        let journal = self.hardware.with(|machine| machine.audit().clone());
        assert_eq!(journal.violations(), []);
        (self.capture(), journal)
    }

    fn capture(&self) -> Capture {
        Capture::from_bytes(self.output.bytes()).unwrap()
    }
}

fn every_dispatch() -> When {
    When::Dispatches(Selection::default())
}

/// Multiplies matrices of each order in turn.
fn multiply(runtime: &Runtime, gpu: usize, orders: &[u32]) {
    let (matmul, queue) = (Matmul::load(runtime, gpu).unwrap(), runtime.create_queue(gpu).unwrap());
    let products: Vec<_> =
        orders.iter().map(|&n| matmul.launch(runtime, queue, n).unwrap()).collect();
    products.into_iter().for_each(|product| product.finish(runtime).unwrap());
    runtime.destroy_queue(queue).unwrap();
    runtime.unload(matmul.module).unwrap();
}

/// Each reason that decides the capture's status, with its remedy.
fn reasons(capture: &Capture) -> Vec<String> {
    capture.recorded_shortfalls().iter().map(|it| format!("{it}; {}", it.remedy())).collect()
}
