//! The check of the start order: a run starts a trace on every simulated GPU before the runtime is
//! up, executes a kernel on one of them, and decodes what it left.

use std::num::NonZero;
use std::sync::Arc;

use wavetap_analysis::{Analyzer, StatusOnly};
use wavetap_capture::{Capture, CodeObject, Run, Status, Trace, Writer};
use wavetap_session::{Deadlines, MemoryOutput, Options, Session};
use wavetap_sim::{Config, DirectTrace, Error, Hardware, Matmul, Product, Runtime};
use wavetap_sim_gpu::{Journal, Violation};

/// How many GPUs each run has.
pub const GPUS: usize = 8;
/// Four workgroups: one for each compute unit of a simulated GPU.
const MATRIX_ORDER: u32 = 32;

/// When the trace hardware is programmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartOrder {
    /// After queues are interposed, as wavetap does.
    Interposed,
    /// While resources are being built, past wavetap's core. This order hung real GPUs.
    Early,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// How one run ended.
#[derive(Debug)]
pub enum Ending {
    /// The product was right, and the trace holds each instruction that the traced waves ran.
    Decoded,
    /// A command processor no longer advances.
    Hang,
    /// It neither hung nor gave a right product and a whole trace.
    Failure(Failure),
}

/// Makes the run that follows from `seed`.
pub fn run(order: StartOrder, seed: u64) -> Ending {
    let hardware = Hardware::new(&Config { seed, record_waves: true, ..Config::default() }, GPUS);
    let gpu = seed as usize % GPUS;
    let capture = match order {
        StartOrder::Interposed => through_the_session(&hardware, gpu),
        StartOrder::Early => past_the_session(&hardware, gpu),
    };
    hardware.with(|machine| {
        // The session survives a hang, so it is the GPU that is asked.
        if machine.audit().wedged() {
            return Ending::Hang;
        }
        let judged = capture.and_then(|bytes| judge(bytes, machine.journal(), order, gpu));
        judged.map_or_else(Ending::Failure, |()| Ending::Decoded)
    })
}

/// Asks for the trace before there is a runtime, as `record --from-start` does.
fn through_the_session(hardware: &Hardware, gpu: usize) -> Result<Vec<u8>, Failure> {
    let output = Arc::new(MemoryOutput::default());
    let session = Arc::new(Session::new(Run::default(), output.clone(), Deadlines::default()));
    session.start(session.create_context(Options::default())?)?;

    let runtime = Runtime::init(&session, hardware);
    Matmul::load(&runtime, gpu)?.run(&runtime, runtime.create_queue(gpu)?, MATRIX_ORDER)?;
    runtime.shut_down();
    Ok(output.bytes())
}

/// Starts each GPU's trace as its resources are built, and interposes afterwards.
fn past_the_session(hardware: &Hardware, gpu: usize) -> Result<Vec<u8>, Failure> {
    let start = |gpu| DirectTrace::start(hardware, gpu);
    let traces = (0..GPUS).map(start).collect::<Result<Vec<_>, _>>()?;
    let code = hardware.with(|machine| {
        machine.set_queues_interposed(true);
        let (code, queue) = (machine.load(Matmul::CODE_OBJECT)?, machine.create_queue(gpu)?);
        let kernel = code.kernel(Matmul::KERNEL).ok_or("the built-in kernel is missing")?;
        let product = Product::prepare(machine, kernel, MATRIX_ORDER)?;
        machine.submit(queue, product.packet)?;
        if !machine.wait(product.done)? {
            return Err(Failure::from(Error::Hang));
        }
        product.check(machine)?;
        Ok(code)
    })?;
    let mut engines = traces.into_iter().map(DirectTrace::stop).collect::<Result<Vec<_>, _>>()?;

    let object = CodeObject {
        id: 1,
        gpu: gpu as u32,
        load_delta: Some(code.base),
        load_base: code.base,
        load_size: code.size,
        ..CodeObject::default()
    };
    let engines = engines.swap_remove(gpu);
    let mut writer = Writer::new(Vec::new(), &Run::default())?;
    writer.code_object(&object, Matmul::CODE_OBJECT)?;
    writer.trace(&Trace { id: 1, gpu: object.gpu, engines, ..Trace::default() })?;
    Ok(writer.finish()?)
}

/// Holds the capture against the GPUs' own account.
fn judge(
    capture: Vec<u8>,
    journal: &Journal,
    order: StartOrder,
    gpu: usize,
) -> Result<(), Failure> {
    let intended =
        |rule: &Violation| order == StartOrder::Early && *rule == Violation::ProgrammedEarly;
    if let Some(rule) = journal.violations().into_iter().find(|rule| !intended(rule)) {
        return Err(rule.into());
    }
    for gpu in 0..GPUS {
        let (starts, stops) = (journal.trace_starts(gpu), journal.trace_stops(gpu));
        if (starts, stops) != (1, 1) {
            return Err(format!("GPU {gpu} saw {starts} starts and {stops} stops").into());
        }
    }

    let options = wavetap_analysis::Options { threads: NonZero::new(1), ..Default::default() };
    let mut analyzer = Analyzer::new(options);
    analyzer.run(&Capture::from_bytes(capture)?, &mut StatusOnly);
    let overview = analyzer.finish();
    let status = overview.status();
    if status != Status::Complete {
        return Err(format!("the trace is {status}: {}", overview.shortfalls[0]).into());
    }

    let decoded: u64 = overview.traces.iter().map(|trace| trace.wave_counts.instructions).sum();
    let ran: u64 = journal.waves(gpu).map(|wave| wave.instructions.len() as u64).sum();
    if decoded != ran {
        return Err(
            format!("the trace holds {decoded} instructions, and its waves ran {ran}").into()
        );
    }
    Ok(())
}
