//! A program on simulated GPUs, for testing a frontend without hardware.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use wavetap_capture::RecordingError;
use wavetap_handover::{DEFAULT_OUTPUT, Handover, Identity, Naming};
use wavetap_session::{BackendError, GpuId, Session};
use wavetap_sim::{Config, Hardware, Matmul, Product, Queue, Runtime};
use wavetap_sim_gpu::{Event, Faults};

use crate::{Error, LocalRecorder, Profiler};

const UNMAPPED: u64 = 0x1000;

/// Simulated gfx942 GPUs, their runtime, and a program that multiplies two matrices on each.
///
/// It has no threads and its own clock. The program moves only when told to, so a test decides
/// where the frontend's calls fall, and the same seed gives the same run.
pub struct Simulation {
    config: SimulationConfig,
    recorder: LocalRecorder,
    profiler: Profiler,
    hardware: Hardware,
    schedule: fastrand::Rng,
    stage: Stage,
    runtime: Option<Runtime>,
    gpus: Vec<(Queue, Matmul)>,
    running: Vec<Product>,
}

/// What to simulate, and what is to go wrong.
#[derive(Clone, Debug)]
pub struct SimulationConfig {
    /// Decides the GPUs' timing and the steps of [`Simulation::wander`].
    pub seed: u64,
    /// How many GPUs there are.
    pub gpus: usize,
    /// Rows and columns of each matrix. Below 48, no wave may reach the traced compute unit.
    pub order: u32,
    /// Failures of the GPUs, such as a hang or an allocation that is refused.
    pub faults: Faults,
    /// The profiler cannot attach to the runtime. The program runs all the same.
    pub init_fails: bool,
    /// The kernel reads memory that is not mapped.
    pub memory_fault: bool,
}

/// How far the simulated program has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// There is no runtime yet.
    NotStarted,
    /// The runtime is up, with a queue and the kernel on each GPU.
    Initialised,
    /// The kernel has been launched, and has not been waited for.
    Launched,
    /// The kernel has ended, and its result has been checked.
    Finished,
    /// The runtime has gone.
    ShutDown,
    /// The process has ended, so that a context that recorded nothing says why.
    Exited,
}

impl Default for SimulationConfig {
    fn default() -> Self {
        let faults = Faults::default();
        Self { seed: 0, gpus: 1, order: 48, faults, init_fails: false, memory_fault: false }
    }
}

impl Simulation {
    /// One whose capture is a temporary file with no name.
    pub fn new(config: SimulationConfig) -> Self {
        Self::create(config, Naming::new(DEFAULT_OUTPUT.as_ref(), SystemTime::now()), false)
    }

    /// One that keeps its capture at `path`. An earlier file there is kept as `NAME.old`.
    pub fn recording_to(config: SimulationConfig, path: &Path) -> Result<Self, Error> {
        let naming = Naming::new(path, SystemTime::now());
        naming.check(&Identity::of_this_process())?;
        Ok(Self::create(config, naming, true))
    }

    fn create(config: SimulationConfig, naming: Naming, keeps_capture: bool) -> Self {
        let recorder = LocalRecorder::new(&Handover { simulated: true, ..Handover::new(naming) });
        let profiler = recorder.profiler();
        let gpu = Config { seed: config.seed, faults: config.faults.clone(), ..Config::default() };
        Self {
            profiler: if keeps_capture { profiler } else { profiler.keeping_no_capture() },
            hardware: Hardware::new(&gpu, config.gpus),
            schedule: fastrand::Rng::with_seed(config.seed),
            config,
            recorder,
            stage: Stage::NotStarted,
            runtime: None,
            gpus: Vec::new(),
            running: Vec::new(),
        }
    }

    /// The profiler of the simulated process.
    pub fn profiler(&self) -> &Profiler {
        &self.profiler
    }

    #[doc(hidden)]
    pub fn recorder(&self) -> &LocalRecorder {
        &self.recorder
    }

    /// Where the program stands.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// Runs the program until it has reached `stage`. After an error it has shut down.
    pub fn run_to(&mut self, stage: Stage) -> Result<(), Error> {
        while self.stage < stage {
            self.step().inspect_err(|_| self.shut_down())?;
        }
        Ok(())
    }

    /// Runs the program for none, one or two stages, as the seed decides, but not past `ShutDown`.
    ///
    /// Called between a frontend's own calls, over many seeds, it explores their interleavings.
    pub fn wander(&mut self) -> Result<(), Error> {
        for _ in 0..self.schedule.usize(..3) {
            if self.stage < Stage::ShutDown {
                self.step().inspect_err(|_| self.shut_down())?;
            }
        }
        Ok(())
    }

    /// Has a program that is `Finished` go back to `Initialised`, so that it launches again.
    pub fn repeat(&mut self) {
        if self.stage == Stage::Finished {
            self.stage = Stage::Initialised;
        }
    }

    fn session(&self) -> &Arc<Session> {
        &self.recorder.session
    }

    fn step(&mut self) -> Result<(), Error> {
        self.stage = match (self.stage, &self.runtime) {
            (Stage::NotStarted, _) => self.init().map(|()| Stage::Initialised)?,
            (Stage::Initialised, Some(runtime)) => {
                for (queue, matmul) in &self.gpus {
                    let product = matmul.launch(runtime, *queue, self.config.order)?;
                    if self.config.memory_fault {
                        self.misplace_a_factor(&product)?;
                    }
                    self.running.push(product);
                }
                Stage::Launched
            }
            (Stage::Launched, Some(runtime)) => {
                let finished =
                    self.running.drain(..).try_for_each(|product| product.finish(runtime));
                self.report_faults()?;
                finished.map(|()| Stage::Finished)?
            }
            (Stage::ShutDown, _) => {
                self.session().exit(RecordingError::NoRuntime);
                Stage::Exited
            }
            _ => {
                self.shut_down();
                Stage::ShutDown
            }
        };
        Ok(())
    }

    fn init(&mut self) -> Result<(), Error> {
        if self.config.init_fails {
            let failure = BackendError::new("attach to the runtime", "an injected failure");
            self.session().runtime_loaded(Err(failure));
        }
        let runtime = self.runtime.insert(Runtime::init(&self.recorder.session, &self.hardware));
        for gpu in 0..self.config.gpus {
            self.gpus.push((runtime.create_queue(gpu)?, Matmul::load(runtime, gpu)?));
        }
        Ok(())
    }

    /// Points the kernel's first argument, which it has not read yet, at nothing.
    fn misplace_a_factor(&self, product: &Product) -> Result<(), wavetap_sim::Error> {
        let arguments = product.packet.as_dispatch().map_or(0, |dispatch| dispatch.kernarg_address);
        Ok(self.hardware.with(|machine| machine.write(arguments, &UNMAPPED.to_le_bytes()))?)
    }

    /// Tells the session of memory faults, as a real runtime does.
    fn report_faults(&self) -> Result<(), Error> {
        let faulted = |&gpu: &usize| {
            let is_fault = |event: &Event| matches!(event, Event::MemoryFault { .. });
            self.hardware.with(|machine| machine.journal().of(gpu).any(is_fault))
        };
        let gpus: Vec<_> = (0..self.config.gpus).filter(faulted).collect();
        gpus.iter().for_each(|&gpu| self.session().gpu_faulted(GpuId(gpu as u8)));
        if gpus.is_empty() { Ok(()) } else { Err(Error::MemoryFault) }
    }

    fn shut_down(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            // A queue that cannot be destroyed goes with the runtime.
            self.gpus.drain(..).for_each(|(queue, _)| drop(runtime.destroy_queue(queue)));
            runtime.shut_down();
        }
        self.stage = Stage::ShutDown;
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        // This also leaves the capture whole. From `ShutDown` on, no step can fail.
        if self.stage < Stage::Exited {
            self.shut_down();
            let _ = self.step();
        }
    }
}
