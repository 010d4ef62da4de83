//! A simulated program in place of the real runtime, for a frontend's tests.

use std::ffi::c_char;
use std::sync::{Mutex, MutexGuard};

use wavetap::{Error, Process, answer, read_sized, read_text, wavetap_status};
use wavetap_api::{Simulation, SimulationConfig, Stage};

const MOST_GPUS: u32 = 64;
const LARGEST_ORDER: u32 = 1024;

/// What to simulate. Set `size`, and leave the rest zero for the defaults.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct wavetap_sim_options {
    /// `sizeof(wavetap_sim_options)`.
    pub size: u32,
    /// How many gfx942 GPUs there are: 1 by default, at most 64.
    pub gpus: u32,
    /// Decides the GPUs' timing and the steps of `wavetap_sim_wander`.
    pub seed: u64,
    /// Failures of the GPUs, with commas between: `stop-hangs=2@1,lost-data`.
    pub faults: *const c_char,
    /// Rows and columns of the matrices that the program multiplies: 48 by default, at most 1024.
    pub order: u32,
    /// Any of `WAVETAP_SIM_INIT_FAILS` and `WAVETAP_SIM_MEMORY_FAULT`.
    pub flags: u32,
}

/// The profiler cannot attach to the runtime. The program runs all the same.
pub const WAVETAP_SIM_INIT_FAILS: u32 = 1;
/// The kernel reads memory that is not mapped.
pub const WAVETAP_SIM_MEMORY_FAULT: u32 = 2;

/// How far the simulated program has come.
#[repr(C)]
pub enum wavetap_sim_stage {
    /// The runtime is up, with a queue and the kernel on each GPU.
    WAVETAP_SIM_INITIALISED = 1,
    /// The kernel has been launched, and has not been waited for.
    WAVETAP_SIM_LAUNCHED = 2,
    /// The kernel has ended, and its result has been checked.
    WAVETAP_SIM_FINISHED = 3,
    /// The runtime has gone.
    WAVETAP_SIM_SHUT_DOWN = 4,
    /// The process has ended, so that a context that recorded nothing says why.
    WAVETAP_SIM_EXITED = 5,
}

static SIMULATION: Mutex<Option<Simulation>> = Mutex::new(None);

/// Until `wavetap_sim_end`, contexts, frames and results are those of a new simulated process.
///
/// Its program moves only when told to, and nothing is written to the current folder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavetap_sim_begin(options: *const wavetap_sim_options) -> wavetap_status {
    answer(|| {
        // SAFETY: the header asks for null or valid pointers, and all zeros is a valid value.
        let (options, faults) = unsafe {
            let options = read_sized(options)?;
            (options, read_text(options.faults).unwrap_or_default())
        };
        let wavetap_sim_options { gpus, seed, order, flags, .. } = options;
        if gpus > MOST_GPUS || order > LARGEST_ORDER {
            return Err(Error::Argument("a simulation has at most 64 GPUs and an order of 1024"));
        } else if flags & !(WAVETAP_SIM_INIT_FAILS | WAVETAP_SIM_MEMORY_FAULT) != 0 {
            return Err(Error::Argument("options.flags has a bit that this release lacks"));
        }
        let default = SimulationConfig::default();
        let simulation = Simulation::new(SimulationConfig {
            seed,
            gpus: gpus.max(1) as usize,
            order: if order == 0 { default.order } else { order },
            faults: faults.parse().map_err(|error| Error::Text(format!("{error}")))?,
            init_fails: flags & WAVETAP_SIM_INIT_FAILS != 0,
            memory_fault: flags & WAVETAP_SIM_MEMORY_FAULT != 0,
        });
        let mut current = current()?;

        Process::begin_stand_in(simulation.recorder().clone(), simulation.profiler().clone())?;
        *current = Some(simulation);
        Ok(())
    })
}

/// Runs the program until it has reached `stage`, a `wavetap_sim_stage`.
///
/// If the program fails, as after a hang, this gives `WAVETAP_PROGRAM_FAILED` and it has shut down.
#[unsafe(no_mangle)]
pub extern "C" fn wavetap_sim_run_to(stage: u32) -> wavetap_status {
    use wavetap_sim_stage::*;
    let stages = [
        (WAVETAP_SIM_INITIALISED, Stage::Initialised),
        (WAVETAP_SIM_LAUNCHED, Stage::Launched),
        (WAVETAP_SIM_FINISHED, Stage::Finished),
        (WAVETAP_SIM_SHUT_DOWN, Stage::ShutDown),
        (WAVETAP_SIM_EXITED, Stage::Exited),
    ];
    let known =
        stages.into_iter().find_map(|(number, known)| (number as u32 == stage).then_some(known));
    drive(|simulation| {
        let stage = known.ok_or(Error::Argument("the stage is not a wavetap_sim_stage"))?;
        simulation.run_to(stage).map_err(Error::from)
    })
}

/// Runs the program for none, one or two stages, as the seed decides, and at most until it has
/// shut down. Called between a frontend's own calls, over many seeds, it explores their orders.
#[unsafe(no_mangle)]
pub extern "C" fn wavetap_sim_wander() -> wavetap_status {
    drive(|simulation| simulation.wander().map_err(Error::from))
}

/// Has a program that is finished go back to being initialised, so that it launches again.
#[unsafe(no_mangle)]
pub extern "C" fn wavetap_sim_repeat() -> wavetap_status {
    drive(|simulation| {
        simulation.repeat();
        Ok(())
    })
}

/// Frees the simulation and its contexts. Results that were collected stay.
#[unsafe(no_mangle)]
pub extern "C" fn wavetap_sim_end() -> wavetap_status {
    answer(|| {
        let mut current = current()?;
        current.take().ok_or(NONE_BEGUN)?;
        Process::end_stand_in();
        Ok(())
    })
}

const NONE_BEGUN: Error = Error::Argument("there is no simulation; call wavetap_sim_begin");

fn drive(work: impl FnOnce(&mut Simulation) -> Result<(), Error>) -> wavetap_status {
    answer(|| work(current()?.as_mut().ok_or(NONE_BEGUN)?))
}

fn current() -> Result<MutexGuard<'static, Option<Simulation>>, Error> {
    Process::check_stand_in_is_ours()?;
    Ok(wavetap_session::lock(&SIMULATION))
}
