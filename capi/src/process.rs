//! The one session of this process.

use std::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU32,
    Ordering::{AcqRel, Acquire, Relaxed, Release},
};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{env, process, ptr};

use wavetap_launch::{CaptureFile, Handover, Identity};
use wavetap_session::{ContextId, Options, Output, Refusal, Session};

use crate::{Error, Handles, is_first_copy};

/// Never freed. It is a pointer and not a lock, so that a forked child can replace it.
static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

/// A simulated process, which the C ABI addresses in place of the real one while it lasts.
static STAND_IN: Mutex<Option<Arc<Process>>> = Mutex::new(None);
/// The process that has a stand-in, or 0. A forked child leaves the lock above alone.
static SIMULATING: AtomicU32 = AtomicU32::new(0);

pub struct Process {
    pid: u32,
    pub session: Arc<Session>,
    pub file: Arc<CaptureFile>,
    /// A runtime was already up, or starting, when the library was loaded.
    pub loaded_late: bool,
    /// The runtime has called `OnLoad`.
    pub met_runtime: AtomicBool,
    /// Runs when the process ends, after the session has.
    pub at_exit: OnceLock<fn(&Process)>,
    pub contexts: Handles<ContextId>,
    /// False for a simulated one, whose capture is never given a name.
    keeps_capture: bool,
    /// The launcher's contexts, and whether they have ever been started.
    pub launched: OnceLock<(Vec<ContextId>, AtomicBool)>,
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
            inherited.session.forked();
            if wavetap_hsa::is_attached() {
                return Ok(inherited);
            }
        }
        let handover =
            Handover::from_environment().map_err(|error| Error::Handover(error.to_string()))?;
        let fresh: &'static Self = Box::leak(Box::new(Self::new(&handover)));
        let before = inherited.map_or(ptr::null_mut(), |old| ptr::from_ref(old).cast_mut());
        if CURRENT
            .compare_exchange(before, ptr::from_ref(fresh).cast_mut(), AcqRel, Acquire)
            .is_err()
        {
            return Self::get();
        }
        handover.folder.iter().for_each(|folder| folder.note_loaded());
        let who = Identity::of_this_process();
        crate::trigger::listen(&fresh.session, &handover, &who);
        if handover.selects(&who) && !handover.contexts.is_empty() {
            let ids = handover.contexts.iter().map(|options| fresh.create_context(options.clone()));
            let ids = ids.collect::<Result<_, _>>()?;
            let (ids, _) = fresh.launched.get_or_init(|| (ids, (!handover.paused).into()));
            if !handover.paused {
                ids.iter().try_for_each(|&id| fresh.session.start(id))?;
            }
        }
        Ok(fresh)
    }

    /// Runs `work` on the process that the C ABI addresses: the simulated one, or else this one.
    pub fn addressed<T>(work: impl FnOnce(&Self) -> Result<T, Error>) -> Result<T, Error> {
        let simulating = SIMULATING.load(Acquire) == process::id();
        match simulating.then(|| stand_in().clone()).flatten() {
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

    pub fn begin_stand_in(session: Arc<Session>, file: Arc<CaptureFile>) -> Result<(), Error> {
        let mut stand_in = stand_in();
        if stand_in.is_some() {
            return Err(Error::Simulating);
        }
        *stand_in = Some(Arc::new(Self { keeps_capture: false, ..Self::of(session, file, false) }));
        SIMULATING.store(process::id(), Release);
        Ok(())
    }

    pub fn end_stand_in() {
        stand_in().take();
        SIMULATING.store(0, Release);
    }

    /// Refuses if the runtime came up without us.
    pub fn check_in_time(&self) -> Result<(), Error> {
        let missed = self.loaded_late && !self.met_runtime.load(Relaxed);
        if missed && wavetap_hsa::runtime_is_up() { Err(Error::LoadedLate) } else { Ok(()) }
    }

    pub fn create_context(&self, options: Options) -> Result<ContextId, Error> {
        let id = self.session.create_context(options)?;
        if self.keeps_capture
            && let Err(error) = self.file.want()
        {
            self.file.warn(&format!("cannot create the capture: {error}"));
        }
        Ok(id)
    }

    fn inherited() -> Option<&'static Self> {
        // SAFETY: the pointer is null, or leads to a leaked value.
        unsafe { CURRENT.load(Acquire).as_ref() }
    }

    fn new(handover: &Handover) -> Self {
        let who = Identity::of_this_process();
        let command = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let run = who.run(command, handover.simulated);
        let file =
            Arc::new(CaptureFile::new(handover.naming.clone(), who, handover.folder.clone()));
        let session = Arc::new(Session::new(run, file.clone(), handover.deadlines));
        Self::of(session, file, wavetap_hsa::runtime_is_up())
    }

    fn of(session: Arc<Session>, file: Arc<CaptureFile>, loaded_late: bool) -> Self {
        Self {
            pid: process::id(),
            session,
            file,
            loaded_late,
            met_runtime: false.into(),
            contexts: Handles::new(|| {
                wavetap_session::Error::Refused(Refusal::UnknownContext).into()
            }),
            at_exit: OnceLock::new(),
            keeps_capture: true,
            launched: OnceLock::new(),
        }
    }
}

fn stand_in() -> MutexGuard<'static, Option<Arc<Process>>> {
    STAND_IN.lock().unwrap_or_else(PoisonError::into_inner)
}
