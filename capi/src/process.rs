//! The one session of this process.

use std::sync::atomic::{
    AtomicBool, AtomicPtr,
    Ordering::{AcqRel, Acquire},
};
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, process, ptr};

use wavetap_launch::{CaptureFile, Handover, Identity};
use wavetap_session::{ContextId, Options, Output, Session};

use crate::error::Error;

/// Never freed. It is a pointer and not a lock, so that a forked child can replace it.
static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

pub struct Process {
    pid: u32,
    pub session: Session,
    pub file: Arc<CaptureFile>,
    /// A runtime was already up, or starting, when the library was loaded.
    pub loaded_late: bool,
    /// The runtime has called `OnLoad`.
    pub met_runtime: AtomicBool,
    pub contexts: Mutex<Contexts>,
    /// The launcher's context, and whether it has ever been started.
    pub launched: OnceLock<(ContextId, AtomicBool)>,
}

/// The C ABI's contexts. A handle is never used again.
#[derive(Default)]
pub struct Contexts {
    pub last_handle: u64,
    pub live: Vec<(u64, ContextId)>,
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
        if let Some(options) = handover.context.clone().filter(|_| handover.selects(&who)) {
            let id = fresh.create_context(options)?;
            fresh.launched.get_or_init(|| (id, (!handover.paused).into()));
            if !handover.paused {
                fresh.session.start(id)?;
            }
        }
        Ok(fresh)
    }

    pub fn create_context(&self, options: Options) -> Result<ContextId, Error> {
        let id = self.session.create_context(options)?;
        if let Err(error) = self.file.want() {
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
        Self {
            pid: process::id(),
            session: Session::new(run, file.clone(), handover.deadlines),
            file,
            loaded_late: wavetap_hsa::runtime_is_up(),
            met_runtime: false.into(),
            contexts: Mutex::default(),
            launched: OnceLock::new(),
        }
    }
}
