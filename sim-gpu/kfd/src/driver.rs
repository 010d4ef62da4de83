//! The driver of one process, and the thread on which its GPUs run.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{io, mem, panic, process, ptr};

use wavetap_sim_gpu::Progress;

use crate::device::Devices;
use crate::events::Events;
use crate::settings::Settings;
use crate::sysfs::Sysfs;
use crate::topology::Card;
use crate::{Errno, say};

/// A doorbell is a plain store, so it has to be polled: often after work, and seldom at rest.
const SPIN: Duration = Duration::from_micros(100);
const SHORTEST_SLEEP: Duration = Duration::from_micros(20);
const LONGEST_SLEEP: Duration = Duration::from_millis(5);

/// Replaced in a forked child, where the parent's locks may be held by threads that are gone.
static CURRENT: AtomicPtr<OnceLock<Option<Driver>>> = AtomicPtr::new(ptr::null_mut());

pub struct Driver {
    pub cards: Vec<Card>,
    pub sysfs: Sysfs,
    pub events: &'static Events,
    devices: Mutex<Devices>,
    /// How many threads are waiting for `devices`. The GPUs' thread gives way to them.
    waiting: AtomicUsize,
    thread: OnceLock<Thread>,
    /// The device files that were opened, by inode. Their descriptors get duplicated.
    files: Mutex<BTreeMap<Inode, Node>>,
}

/// A device number and an inode number.
type Inode = (u64, u64);

/// A device file.
#[derive(Clone, Copy)]
pub enum Node {
    Kfd,
    Render(usize),
    /// An exported buffer, by its handle.
    Buffer(u64),
}

impl Driver {
    /// Sets the driver up at its first use. If that fails, it says why once.
    pub fn start() -> Option<&'static Self> {
        if CURRENT.load(SeqCst).is_null() {
            let fresh = Box::into_raw(Box::default());
            let _ = CURRENT.compare_exchange(ptr::null_mut(), fresh, SeqCst, SeqCst);
        }
        Self::cell()?.get_or_init(|| Self::new().map_err(say).ok()).as_ref()
    }

    pub fn running() -> Option<&'static Self> {
        Self::cell()?.get()?.as_ref()
    }

    /// Leaves a forked child with no driver, as if it had never opened one.
    pub extern "C" fn forget() {
        CURRENT.store(ptr::null_mut(), SeqCst);
    }

    /// Gives a new descriptor that stands for `node`.
    pub fn open(&self, node: Node) -> io::Result<c_int> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"wavetap-sim".as_ptr(), libc::MFD_CLOEXEC) };
        let inode = (descriptor >= 0).then(|| inode_of(descriptor)).flatten();
        let inode = inode.ok_or_else(io::Error::last_os_error)?;
        lock(&self.files).insert(inode, node);
        Ok(descriptor)
    }

    pub fn node(&self, descriptor: c_int) -> Option<Node> {
        let inode = inode_of(descriptor)?;
        lock(&self.files).get(&inode).copied()
    }

    pub fn devices(&self) -> MutexGuard<'_, Devices> {
        self.waiting.fetch_add(1, SeqCst);
        let devices = lock(&self.devices);
        self.waiting.fetch_sub(1, SeqCst);
        devices
    }

    /// Has the GPUs look at their doorbells now.
    pub fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }

    pub fn start_thread(&'static self) -> Result<(), Errno> {
        let _only_caller = self.devices();
        if self.thread.get().is_none() {
            let builder = thread::Builder::new().name("wavetap-sim".to_owned());
            // If the GPUs died quietly, the program would wait for them for ever.
            let body = || panic::catch_unwind(|| self.run()).unwrap_or_else(|_| process::abort());
            let handle = without_signals(|| builder.spawn(body)).map_err(|_| libc::EAGAIN)?;
            self.thread.get_or_init(|| handle.thread().clone());
        }
        Ok(())
    }

    fn new() -> Result<Self, String> {
        let settings = Settings::from_environment()?;
        let cards: Vec<_> =
            (0..settings.gpus).map(|gpu| Card::new(&settings.config, gpu)).collect();
        let events = Box::leak(Box::default());
        let devices = Devices::new(settings, events).map_err(|errno| {
            format!("cannot map doorbells: {}", io::Error::from_raw_os_error(errno))
        })?;
        let (waiting, thread, files) = Default::default();
        Ok(Self {
            sysfs: Sysfs::new(&cards),
            cards,
            events,
            devices: Mutex::new(devices),
            waiting,
            thread,
            files,
        })
    }

    fn cell() -> Option<&'static OnceLock<Option<Self>>> {
        // SAFETY: the pointer is null or came from a box that is never freed.
        unsafe { CURRENT.load(SeqCst).as_ref() }
    }

    fn run(&self) {
        let mut last_work = Instant::now();
        loop {
            let mut devices = lock(&self.devices);
            let (progress, has_queues) = (devices.step(), devices.has_queues());
            drop(devices);
            if progress == Progress::Advanced {
                last_work = Instant::now();
            }
            if last_work.elapsed() < SPIN {
                while self.waiting.load(SeqCst) > 0 {
                    thread::yield_now();
                }
            } else if has_queues {
                thread::park_timeout(
                    (last_work.elapsed() / 8).clamp(SHORTEST_SLEEP, LONGEST_SLEEP),
                );
            } else {
                thread::park();
                last_work = Instant::now();
            }
        }
    }
}

fn inode_of(descriptor: c_int) -> Option<Inode> {
    // SAFETY: `stat` is plain data, and a bad descriptor only gives an error.
    unsafe {
        let mut status: libc::stat = mem::zeroed();
        (libc::fstat(descriptor, &mut status) == 0).then_some((status.st_dev, status.st_ino))
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A thread that `action` starts will not receive the program's signals.
fn without_signals<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: both sets are plain data, and the first call fills each before it is read.
    unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let result = action();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        result
    }
}
