//! Joins a session to a runtime that is starting, and parts them when it shuts down.

use std::collections::HashMap;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{
    AtomicBool, AtomicPtr, AtomicU32,
    Ordering::{Acquire, Release, SeqCst},
};
use std::sync::{Arc, Mutex};
use std::{process, ptr, thread};

use wavetap_session::{Backend, BackendError, CodeId, GpuId, Session, lock};

use crate::abi::{self, Table};
use crate::backend::HsaBackend;
use crate::cooperative::CooperativeQueue;
use crate::queues::InterceptedQueue;

/// Each life of the runtime leaks one, so that a late hook never finds it freed.
static TOOL: AtomicPtr<Tool> = AtomicPtr::new(ptr::null_mut());
/// The process in which the runtime is up with us as its tool, or 0.
static ATTACHED_IN: AtomicU32 = AtomicU32::new(0);
/// The process that has the worker thread.
static WORKER_IN: AtomicU32 = AtomicU32::new(0);

/// What the hooks share. They take no data pointer, so it is a global.
pub(crate) struct Tool {
    pub session: &'static Session,
    process: u32,
    is_finished: AtomicBool,
    is_unloaded: AtomicBool,
    pub backend: Arc<HsaBackend>,
    pub witness: crate::fault::FaultRecorder,
    /// By address.
    pub queues: Mutex<HashMap<usize, Arc<InterceptedQueue>>>,
    pub cooperative_queues: Mutex<HashMap<GpuId, CooperativeQueue>>,
    /// The ELF bytes of each code object that is loaded but not yet frozen.
    pub unfrozen: Mutex<HashMap<u64, Arc<[u8]>>>,
    pub executables: Mutex<HashMap<abi::Executable, Vec<CodeId>>>,
}

impl Tool {
    /// For hooks only: none is installed before there is a tool.
    #[inline]
    pub fn get() -> &'static Self {
        // SAFETY: the pointer is set before any hook can run, and its target is never freed.
        unsafe { &*TOOL.load(Acquire) }
    }

    /// Does our part of a hook. A forked child skips it, and a panic stays on this side.
    pub fn observe<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        if !self.is_in_own_process() {
            self.session.forked();
            return None;
        }
        self.session.contain_panic(work)
    }

    /// False in a forked child, where our locks may be held by threads that it does not have.
    pub fn is_in_own_process(&self) -> bool {
        self.process == process::id()
    }

    /// Ends the recording of this life of the runtime. A second call does nothing.
    pub fn finish(&self) {
        if !self.is_finished.swap(true, SeqCst) {
            self.session.runtime_unloading();
        }
    }
}

/// Makes `session` the runtime's tool, unless this library already is. A process has one session.
///
/// # Safety
///
/// The caller is inside `OnLoad`, and `table` is its first argument.
pub unsafe fn attach(session: &'static Session, table: *mut c_void) {
    if ATTACHED_IN.swap(process::id(), SeqCst) != 0 {
        return;
    }
    crate::shutdown::count_first_reference();
    // SAFETY: the caller vouches for the table, and `detach` ends its use.
    let (tables, sampling) = unsafe { (Table::pair(table), Table::pc_sampling(table)) };
    let tables = tables
        .ok_or_else(|| BackendError::new("use this runtime", "its function table is too short"));
    let backend = tables.and_then(|tables| {
        let backend = Arc::new(HsaBackend::new(tables, sampling)?);
        start_worker(session)?;
        let tool = Tool {
            session,
            process: process::id(),
            is_finished: false.into(),
            is_unloaded: false.into(),
            backend: backend.clone(),
            witness: Default::default(),
            queues: Mutex::default(),
            cooperative_queues: Mutex::default(),
            unfrozen: Mutex::default(),
            executables: Mutex::default(),
        };
        TOOL.store(Box::leak(Box::new(tool)), Release);
        Ok(backend)
    });
    session.runtime_loaded(backend.clone().map(|backend| backend as Arc<dyn Backend>));
    backend.into_iter().for_each(|backend| backend.is_loading.store(false, SeqCst));
}

/// To be called from `OnUnload`. The runtime is not called after this returns.
pub fn detach(session: &Session) {
    match ATTACHED_IN.load(SeqCst) {
        0 => return,
        owner if owner == process::id() => {
            // SAFETY: the pointer is null, or leads to a leaked value.
            match unsafe { TOOL.load(Acquire).as_ref() } {
                Some(tool) if !tool.is_unloaded.swap(true, SeqCst) => {
                    tool.finish();
                    for queue in lock(&tool.queues).values() {
                        queue.close();
                    }
                }
                // The set-up failed before this life of the runtime had a tool.
                _ => session.runtime_unloading(),
            }
        }
        _ => session.forked(),
    }
    ATTACHED_IN.store(0, SeqCst);
}

/// Whether a runtime with us as its tool is up, here or in the parent that this was forked from.
pub fn is_attached() -> bool {
    ATTACHED_IN.load(SeqCst) != 0
}

/// Whether the process has initialised ROCr, with or without us.
pub fn runtime_is_up() -> bool {
    const HSA_SYSTEM_INFO_VERSION_MAJOR: u32 = 0;
    type GetInfo = unsafe extern "C" fn(u32, *mut u16) -> abi::Status;
    // SAFETY: `RTLD_NOLOAD` only finds a library that is there. The function has this signature,
    // and answers with an error while the runtime is down.
    unsafe {
        let library =
            libc::dlopen(c"libhsa-runtime64.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() {
            return false;
        }
        let get_info = libc::dlsym(library, c"hsa_system_get_info".as_ptr());
        let get_info = std::mem::transmute::<*mut c_void, Option<GetInfo>>(get_info);
        let is_up = get_info.is_some_and(|get| {
            get(HSA_SYSTEM_INFO_VERSION_MAJOR, &mut 0) == abi::HSA_STATUS_SUCCESS
        });
        libc::dlclose(library);
        is_up
    }
}

fn start_worker(session: &'static Session) -> Result<(), BackendError> {
    if WORKER_IN.load(SeqCst) == process::id() {
        return Ok(());
    }
    let serve = move || loop {
        let _ = catch_unwind(AssertUnwindSafe(|| session.serve()));
    };
    spawn_without_signals(serve)?;
    WORKER_IN.store(process::id(), SeqCst);
    Ok(())
}

/// The thread blocks all signals, so that the program's handlers run where they would without it.
pub fn spawn_without_signals(work: impl FnOnce() + Send + 'static) -> Result<(), BackendError> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    let spawned = unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let spawned = thread::Builder::new().name("wavetap".to_owned()).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        spawned
    };
    spawned.map(drop).map_err(|error| BackendError::new("start a thread", error))
}
