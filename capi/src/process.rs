//! The one session of this process.

use std::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU32,
    Ordering::{AcqRel, Acquire, Relaxed, Release},
};
use std::sync::{Arc, Mutex, OnceLock};
use std::{process, ptr};

use wavetap_api::{Context, LocalRecorder, Profiler};
use wavetap_handover::{Handover, Identity};
use wavetap_session::{Refusal, lock};

use crate::{Error, Handles, is_first_copy};

/// Never freed. It is a pointer and not a lock, so that a forked child can replace it.
static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

/// A simulated process, which the C ABI addresses in place of the real one while it lasts.
static STAND_IN: Mutex<Option<Arc<Process>>> = Mutex::new(None);
/// The process that has a stand-in, or 0. A forked child leaves the lock above alone.
static SIMULATING: AtomicU32 = AtomicU32::new(0);

pub struct Process {
    pid: u32,
    pub recorder: LocalRecorder,
    pub profiler: Profiler,
    /// A runtime was already up, or starting, when the library was loaded.
    pub loaded_late: bool,
    /// The runtime has called `OnLoad`.
    pub met_runtime: AtomicBool,
    /// The launcher wants the capture saved if a signal ends the process.
    pub saves_at_signal: AtomicBool,
    /// Held while the session ends, and true afterwards.
    pub has_ended: Mutex<bool>,
    /// Runs when a runtime first calls `OnLoad`.
    pub at_first_runtime: OnceLock<fn(&'static Process)>,
    /// Runs when the process ends, after the session has.
    pub at_exit: OnceLock<fn(&Process)>,
    pub contexts: Handles<Arc<Context>>,
    /// The launcher's contexts, and whether they have ever been started.
    pub launched: OnceLock<(Vec<Context>, AtomicBool)>,
}

impl Process {
    /// This process's own, if it has one yet.
    pub fn existing() -> Option<&'static Self> {
        Self::inherited().filter(|current| current.pid == process::id())
    }

    /// A child that was forked while no runtime was up begins afresh. Any other child is inert.
    pub fn get() -> Result<&'static Self, Error> {
        let inherited = Self::inherited();
        if let Some(inherited) = inherited {
            if inherited.pid == process::id() {
                return Ok(inherited);
            }
            inherited.recorder.session.forked();
            if wavetap_hsa::is_attached() {
                return Ok(inherited);
            }
        }
        let handover =
            Handover::from_environment().map_err(|error| Error::Handover(error.to_string()))?;
        let fresh: &'static Self = Box::leak(Box::new(Self::new(
            LocalRecorder::new(&handover),
            wavetap_hsa::runtime_is_up(),
        )));
        let before = inherited.map_or(ptr::null_mut(), |old| ptr::from_ref(old).cast_mut());
        if CURRENT
            .compare_exchange(before, ptr::from_ref(fresh).cast_mut(), AcqRel, Acquire)
            .is_err()
        {
            return Self::get();
        }
        fresh.recorder.session.set_host_clock(Box::new(wavetap_hsa::BootClock::of_this_process()));
        handover.folder.iter().for_each(|folder| folder.note_loaded());
        let who = Identity::of_this_process();
        fresh.saves_at_signal.store(handover.saves_at_signal && handover.selects(&who), Relaxed);
        crate::trigger::listen(&fresh.recorder.session, &handover, &who);
        if handover.selects(&who) && !handover.contexts.is_empty() {
            let contexts =
                handover.contexts.iter().map(|options| fresh.profiler.context(options.clone()));
            let contexts = contexts.collect::<Result<_, _>>()?;
            let (contexts, _) =
                fresh.launched.get_or_init(|| (contexts, (!handover.paused).into()));
            if !handover.paused {
                contexts.iter().try_for_each(Context::start)?;
            }
        }
        Ok(fresh)
    }

    /// Runs `work` on the process that the C ABI addresses: the simulated one, or else this one.
    pub fn addressed<T>(work: impl FnOnce(&Self) -> Result<T, Error>) -> Result<T, Error> {
        let simulating = SIMULATING.load(Acquire) == process::id();
        match simulating.then(|| lock(&STAND_IN).clone()).flatten() {
            Some(simulated) => work(&simulated),
            None => work(Self::get()?),
        }
    }

    /// Refuses where calls would not reach a stand-in: in a second copy, or in its forked child.
    pub fn check_stand_in_is_ours() -> Result<(), Error> {
        match SIMULATING.load(Acquire) {
            _ if !is_first_copy() => Err(Error::OtherCopy),
            pid if pid == 0 || pid == process::id() => Ok(()),
            _ => Err(wavetap_session::Error::Refused(Refusal::Closed).into()),
        }
    }

    pub fn begin_stand_in(recorder: LocalRecorder, profiler: Profiler) -> Result<(), Error> {
        let mut stand_in = lock(&STAND_IN);
        if stand_in.is_some() {
            return Err(Error::Simulating);
        }
        *stand_in = Some(Arc::new(Self { profiler, ..Self::new(recorder, false) }));
        SIMULATING.store(process::id(), Release);
        Ok(())
    }

    pub fn end_stand_in() {
        lock(&STAND_IN).take();
        SIMULATING.store(0, Release);
    }

    /// Refuses if the runtime came up without us.
    pub fn check_in_time(&self) -> Result<(), Error> {
        let missed = self.loaded_late && !self.met_runtime.load(Relaxed);
        if missed && wavetap_hsa::runtime_is_up() { Err(Error::LoadedLate) } else { Ok(()) }
    }

    fn inherited() -> Option<&'static Self> {
        // SAFETY: the pointer is null, or leads to a leaked value.
        unsafe { CURRENT.load(Acquire).as_ref() }
    }

    fn new(recorder: LocalRecorder, loaded_late: bool) -> Self {
        Self {
            pid: process::id(),
            profiler: recorder.profiler(),
            recorder,
            loaded_late,
            met_runtime: false.into(),
            saves_at_signal: false.into(),
            has_ended: Mutex::new(false),
            contexts: Handles::new(|| {
                wavetap_session::Error::Refused(Refusal::UnknownContext).into()
            }),
            at_first_runtime: OnceLock::new(),
            at_exit: OnceLock::new(),
            launched: OnceLock::new(),
        }
    }
}
