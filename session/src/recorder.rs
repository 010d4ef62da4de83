//! Writes the capture. A failure here costs the rest of the capture, never the program.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use wavetap_capture::{Dispatch, Gpu, RecordingError, Run, Trace, Unload, Writer};
use wavetap_core::Entry;

use crate::code::Code;
use crate::code_store::{CodeStore, Need};
use crate::{GpuInfo, Output, transitions};

pub(crate) struct Recorder {
    run: Run,
    output: Arc<dyn Output>,
    writer: Option<Writer<Destination>>,
    failed: bool,
    sealed: bool,
    last_trace: u64,
    code: CodeStore,
    /// The sequence number of the first transition that is not in the capture.
    pub next_transition: u64,
}

pub(crate) struct Destination(Arc<dyn Output>);

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Recorder {
    pub fn new(run: Run, output: Arc<dyn Output>) -> Self {
        Self {
            run,
            output,
            writer: None,
            failed: false,
            sealed: false,
            last_trace: 0,
            code: CodeStore::default(),
            next_transition: 0,
        }
    }

    pub fn warn(&self, error: &RecordingError) {
        self.output.warn(&format!("{error}; {}", error.remedy()));
    }

    pub fn claim(&mut self) {
        let output = self.output.clone();
        self.write(|_| output.claim());
    }

    pub fn keep(&mut self) {
        let output = self.output.clone();
        self.write(|_| output.keep());
    }

    pub fn say(&self, message: &str) {
        self.output.warn(message);
    }

    pub fn fault(&mut self, fault: &wavetap_capture::Fault, state: &[u8]) {
        let mut fault = fault.clone();
        for queued in fault.queues.iter_mut().flat_map(|queue| &mut queue.dispatches) {
            queued.dispatch.kernel_id = self.code.kernel_id(&queued.dispatch);
        }
        self.write(|writer| writer.fault(&fault, state));
    }

    pub fn gpus(&mut self, gpus: &[GpuInfo]) {
        for (index, info) in (0..).zip(gpus) {
            let count = |field: fn(wavetap_hw::Topology) -> u32| {
                info.hardware.map_or(0, |h| field(h.topology))
            };
            let gpu = Gpu {
                index,
                target: info.target.clone(),
                uuid: info.uuid.clone(),
                xccs: count(|topology| topology.xcc_count),
                shader_engines: count(|topology| topology.se_count),
                compute_units: count(|topology| topology.cu_count),
            };
            self.write(|writer| writer.gpu(&gpu));
        }
    }

    pub fn load(&mut self, code: &Arc<Code>) {
        self.code.forget_unloaded();
        self.code.note_load(code);
    }

    /// Records the load, with as much of its code as is needed.
    pub fn code(&mut self, code: &Code, need: Need) {
        let mut store = std::mem::take(&mut self.code);
        self.write(|writer| store.write(writer, code, need));
        self.code = store;
    }

    /// Records an unload, if there was one and the capture has the code object.
    pub fn unload(&mut self, code: &Code) {
        if code.stored.load(Relaxed) && code.unloaded.load(Relaxed) {
            self.write(|writer| writer.unload(&Unload { code_object: code.record.id }));
        }
    }

    pub fn dispatch(&mut self, dispatch: &Dispatch) {
        let dispatch = Dispatch { kernel_id: self.code.kernel_id(dispatch), ..dispatch.clone() };
        self.write(|writer| writer.dispatch(&dispatch));
    }

    /// Numbers the trace, and gives the number.
    pub fn trace(&mut self, mut trace: Trace<Vec<u8>>) -> u64 {
        self.last_trace += 1;
        trace.id = self.last_trace;
        self.write(|writer| writer.trace(&trace));
        trace.id
    }

    /// Whether the dispatch cannot have run without a vector ALU instruction.
    pub fn has_run_vector_alu(&mut self, dispatch: &Dispatch) -> bool {
        !dispatch.grid.contains(&0) && self.code.always_runs_vector_alu(dispatch) == Some(true)
    }

    pub fn is_simulated(&self) -> bool {
        self.run.simulated
    }

    pub fn code_store(&mut self) -> &mut CodeStore {
        &mut self.code
    }

    pub fn note_error(&mut self, error: RecordingError) {
        self.write(|writer| writer.shortfall(&error.into()));
    }

    pub fn transitions(&mut self, entries: &[Entry]) {
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return };
        let overwritten = first.sequence - self.next_transition;
        self.next_transition = last.sequence + 1;
        let described: Vec<_> = entries.iter().copied().map(transitions::describe).collect();
        self.write(|writer| writer.transitions(&described, overwritten));
    }

    /// Whether the capture was whole when last written.
    pub fn is_sealed(&self) -> bool {
        self.sealed
    }

    pub fn seal(&mut self) {
        if !self.sealed {
            self.write(Writer::seal);
            self.sealed = true;
        }
    }

    pub fn write(&mut self, record: impl FnOnce(&mut Writer<Destination>) -> io::Result<()>) {
        if self.failed {
            return;
        }
        self.sealed = false;
        let opened = match self.writer.take() {
            Some(writer) => Ok(writer),
            None => Writer::new(Destination(self.output.clone()), &self.run),
        };
        // If this panics, the file may end inside a record.
        self.failed = true;
        if let Err(error) = opened.and_then(|writer| record(self.writer.insert(writer))) {
            return self
                .output
                .warn(&format!("cannot write the capture, which ends here: {error}"));
        }
        self.failed = false;
    }
}
