//! Runs a model in every schedule, and the steps and checks that the models share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use loom::thread::{self, JoinHandle};
use wavetap_capture::Capture;
use wavetap_hw::aql::{BARRIER, Packet};
use wavetap_rig::Rig;
use wavetap_sim::{Matmul, Queue, Runtime};
use wavetap_sim_gpu::Event;

/// The session and the simulator need more than loom gives a thread.
const STACK_WORDS: usize = 1 << 15;
/// Only the soak gets this far. Loom looks at the limit every 20,000 schedules.
const MOST_SCHEDULES: usize = 300_000;

/// Runs `model` in every schedule that interrupts a running thread at most `preemptions` times,
/// and once more than that in the soak. `LOOM_MAX_PREEMPTIONS` overrides both.
pub fn explore(preemptions: usize, model: fn()) {
    let mut builder = loom::model::Builder::new();
    let bound = builder.preemption_bound.unwrap_or(preemptions + wavetap_testkit::count(0, 1));
    (builder.preemption_bound, builder.max_branches) = (Some(bound), 1_000_000);
    builder.max_permutations = Some(MOST_SCHEDULES);
    let schedules = Arc::new(AtomicUsize::new(0));
    let counter = schedules.clone();
    builder.check(move || {
        counter.fetch_add(1, Relaxed);
        spawn(model).join().unwrap();
    });
    let (test, schedules) = (std::thread::current(), schedules.load(Relaxed));
    let cut = if schedules + 1 >= MOST_SCHEDULES { ", cut short" } else { "" };
    println!(
        "{}: {schedules} schedules, {bound} preemptions{cut}",
        test.name().unwrap_or_default()
    );
    assert!(schedules > 1, "nothing in the model races");
}

pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread::Builder::new().stack_size(STACK_WORDS).spawn(work).unwrap()
}

/// Starts a thread with its own handle on the rig.
pub fn beside<T: Send + 'static>(
    rig: &Rig,
    work: impl FnOnce(Rig) -> T + Send + 'static,
) -> JoinHandle<T> {
    let rig = rig.clone();
    spawn(move || work(rig))
}

/// A runtime with the built-in kernel loaded on GPU 0.
pub struct Program {
    pub runtime: Runtime,
    packet: Packet,
    one_workgroup: Packet,
}

impl Program {
    pub fn new(rig: &Rig) -> Arc<Self> {
        let runtime = rig.init();
        let module = Matmul::load(&runtime, 0).unwrap().module;
        // Zeroed arguments give an empty product. There is one wave for each compute unit.
        let arguments = rig.hardware.with(|machine| machine.allocate(32)).unwrap();
        let kernel = module.kernel(Matmul::KERNEL).unwrap();
        let packet = kernel.dispatch([64, 4, 1], [16, 4, 1], arguments).with_header_bits(BARRIER);
        let one_workgroup =
            kernel.dispatch([16, 4, 1], [16, 4, 1], arguments).with_header_bits(BARRIER);
        Arc::new(Self { runtime, packet, one_workgroup })
    }

    /// Gives the signal that the dispatch completes.
    pub fn launch(&self, queue: Queue) -> u64 {
        self.submit(queue, self.packet)
    }

    pub fn launch_one_workgroup(&self, queue: Queue) -> u64 {
        self.submit(queue, self.one_workgroup)
    }

    pub fn submit(&self, queue: Queue, packet: Packet) -> u64 {
        let done = self.runtime.hardware().with(|machine| machine.create_signal(1)).unwrap();
        self.runtime.submit(queue, &[packet.with_completion_signal(done)]).unwrap();
        done
    }

    /// Makes a queue, runs one dispatch on it, and destroys it.
    pub fn run_once(&self) {
        let queue = self.runtime.create_queue(0).unwrap();
        self.runtime.wait(self.launch(queue)).unwrap();
        self.runtime.destroy_queue(queue).unwrap();
    }
}

/// Ends the process, and checks what must hold in every schedule. Gives the capture.
pub fn judge(rig: &Rig, dispatches: usize) -> Capture {
    let capture = rig.exit();
    let journal = rig.hardware.with(|machine| machine.audit().clone());
    assert_eq!(journal.violations(), []);
    assert!(!journal.wedged());
    let count = |kind: fn(&Event) -> bool| journal.events().filter(|event| kind(event)).count();
    assert_eq!(count(|event| matches!(event, Event::DispatchEnded { .. })), dispatches);
    let kept = capture.traces.iter().filter(|trace| !trace.engines.is_empty()).count();
    assert_eq!(count(|event| matches!(event, Event::TraceStarted { .. })), kept);
    assert!(!capture.shortfalls.contains(&wavetap_capture::Shortfall::Unfinished));
    capture
}

pub fn is_tracing(rig: &Rig) -> bool {
    rig.hardware.with(|machine| machine.gpus()[0].is_tracing())
}
