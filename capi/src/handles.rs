//! The numbers by which C callers name our objects.

use std::collections::BTreeMap;
use std::process;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, TryLockError};

use wavetap_session::Refusal;

use crate::Error;

/// One count for all kinds, so that a stale handle, or one of another kind, is never mistaken.
static LAST: AtomicU64 = AtomicU64::new(0);

pub struct Handles<T> {
    live: Mutex<BTreeMap<u64, T>>,
    /// The process that last took the lock.
    user: AtomicU32,
    unknown: fn() -> Error,
}

impl<T: Clone> Handles<T> {
    pub const fn new(unknown: fn() -> Error) -> Self {
        Self { live: Mutex::new(BTreeMap::new()), user: AtomicU32::new(0), unknown }
    }

    pub fn insert(&self, value: T) -> Result<u64, Error> {
        let handle = LAST.fetch_add(1, Relaxed) + 1;
        self.lock()?.insert(handle, value);
        Ok(handle)
    }

    pub fn get(&self, handle: u64) -> Result<T, Error> {
        self.lock()?.get(&handle).cloned().ok_or_else(self.unknown)
    }

    pub fn remove(&self, handle: u64) -> Result<T, Error> {
        self.lock()?.remove(&handle).ok_or_else(self.unknown)
    }

    /// After a fork the lock may be held by a thread that the child does not have.
    fn lock(&self) -> Result<MutexGuard<'_, BTreeMap<u64, T>>, Error> {
        let (user, pid) = (self.user.load(Relaxed), process::id());
        if user != 0 && user != pid && matches!(self.live.try_lock(), Err(TryLockError::WouldBlock))
        {
            return Err(wavetap_session::Error::Refused(Refusal::Closed).into());
        }
        self.user.store(pid, Relaxed);
        Ok(wavetap_session::lock(&self.live))
    }
}
