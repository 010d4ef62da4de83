//! One run: start a trace on every GPU, execute a kernel on one, and decode what it left.

use std::num::NonZero;
use std::sync::Arc;

use anyhow::{Context, ensure};
use wavetap_analysis::{Analyzer, StatusOnly};
use wavetap_capture::{Capture, CodeObject, Run, Status, Trace, Writer};
use wavetap_session::{Deadlines, MemoryOutput, Options, Session};
use wavetap_sim::{Config, DirectTrace, Error, Hardware, Matmul, Product, Runtime};
use wavetap_sim_gpu::{Journal, Violation};

use super::StartOrder;

pub const GPUS: usize = 8;
/// Four workgroups: one for each compute unit of a simulated GPU.
const MATRIX_ORDER: u32 = 32;

pub enum Ending {
    /// The product was right, and the trace holds each instruction that the traced waves ran.
    Decoded,
    /// A command processor no longer advances.
    Hang,
    Failure(anyhow::Error),
}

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
fn through_the_session(hardware: &Hardware, gpu: usize) -> anyhow::Result<Vec<u8>> {
    let output = Arc::new(MemoryOutput::default());
    let session = Arc::new(Session::new(Run::default(), output.clone(), Deadlines::default()));
    session.start(session.create_context(Options::default())?)?;

    let runtime = Runtime::init(&session, hardware);
    Matmul::load(&runtime, gpu)?.run(&runtime, runtime.create_queue(gpu)?, MATRIX_ORDER)?;
    runtime.shut_down();
    Ok(output.bytes())
}

/// Starts each GPU's trace as its resources are built, and interposes afterwards.
fn past_the_session(hardware: &Hardware, gpu: usize) -> anyhow::Result<Vec<u8>> {
    let start = |gpu| DirectTrace::start(hardware, gpu);
    let traces = (0..GPUS).map(start).collect::<Result<Vec<_>, _>>()?;
    let code = hardware.with(|machine| {
        machine.set_queues_interposed(true);
        let (code, queue) = (machine.load(Matmul::CODE_OBJECT)?, machine.create_queue(gpu)?);
        let kernel = code.kernel(Matmul::KERNEL).context("the built-in kernel is missing")?;
        let product = Product::prepare(machine, kernel, MATRIX_ORDER)?;
        machine.submit(queue, product.packet)?;
        ensure!(machine.wait(product.done)?, Error::Hang);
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
fn judge(capture: Vec<u8>, journal: &Journal, order: StartOrder, gpu: usize) -> anyhow::Result<()> {
    let intended =
        |rule: &Violation| order == StartOrder::Early && *rule == Violation::ProgrammedEarly;
    if let Some(rule) = journal.violations().into_iter().find(|rule| !intended(rule)) {
        return Err(rule.into());
    }
    for gpu in 0..GPUS {
        let (starts, stops) = (journal.trace_starts(gpu), journal.trace_stops(gpu));
        ensure!((starts, stops) == (1, 1), "GPU {gpu} saw {starts} starts and {stops} stops");
    }

    let options = wavetap_analysis::Options { threads: NonZero::new(1), ..Default::default() };
    let mut analyzer = Analyzer::new(options);
    analyzer.run(&Capture::from_bytes(capture)?, &mut StatusOnly);
    let overview = analyzer.finish();
    let status = overview.status();
    ensure!(status == Status::Complete, "the trace is {status}: {}", overview.shortfalls[0]);

    let decoded: u64 = overview.traces.iter().map(|trace| trace.tally.instructions).sum();
    let ran: u64 = journal.waves(gpu).map(|wave| wave.instructions.len() as u64).sum();
    ensure!(decoded == ran, "the trace holds {decoded} instructions, and its waves ran {ran}");
    Ok(())
}
