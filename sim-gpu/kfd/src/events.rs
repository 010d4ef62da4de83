//! The driver's events, on which the runtime's threads sleep.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use wavetap_kfd_abi::kfd::{self, CreateEvent, EventData, WaitEvents};

use crate::Errno;
use crate::abi::Items;

/// The ids of signal events are slots in a page. Other events have ids from the second range.
const SIGNAL_IDS: std::ops::Range<u32> = 1..kfd::KFD_SIGNAL_EVENT_LIMIT;
const OTHER_IDS: std::ops::Range<u32> = 1 << 30..1 << 31;

#[derive(Debug, Default)]
pub struct Events {
    table: Mutex<BTreeMap<u32, Event>>,
    changed: Condvar,
}

#[derive(Debug)]
struct Event {
    kind: u32,
    auto_reset: bool,
    is_set: bool,
    /// One more than the number of times that it was set.
    age: u64,
    /// A `kfd_hsa_memory_exception_data` or a `kfd_hsa_hw_exception_data`.
    fault: [u64; 4],
}

impl Events {
    pub fn create(&self, request: &mut CreateEvent) -> Result<(), Errno> {
        let mut table = self.lock();
        let has_slot = matches!(
            request.event_type,
            kfd::KFD_IOC_EVENT_SIGNAL | kfd::KFD_IOC_EVENT_DEBUG_EVENT
        );
        let ids = if has_slot { SIGNAL_IDS } else { OTHER_IDS };
        let taken = table.range(ids.clone()).zip(ids.clone()).take_while(|((a, _), b)| *a == b);
        let id = ids.clone().nth(taken.count()).ok_or(libc::ENOMEM)?;
        let (kind, auto_reset) = (request.event_type, request.auto_reset != 0);
        table.insert(id, Event { kind, auto_reset, is_set: false, age: 1, fault: [0; 4] });
        (request.event_id, request.event_trigger_data, request.event_slot_index) = (id, id, id);
        request.event_page_offset = has_slot.into();
        Ok(())
    }

    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        self.lock().remove(&id).ok_or(libc::EINVAL)?;
        self.changed.notify_all();
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result<(), Errno> {
        self.lock().get_mut(&id).ok_or(libc::EINVAL)?.set();
        self.changed.notify_all();
        Ok(())
    }

    pub fn reset(&self, id: u32) -> Result<(), Errno> {
        self.lock().get_mut(&id).ok_or(libc::EINVAL)?.is_set = false;
        Ok(())
    }

    /// The driver reports the page of the access, and not its address. Its `ReadOnly` flag says
    /// only that a write was refused, so a write to a page that is not mapped has both flags.
    pub fn raise_memory_fault(&self, gpu_id: u32, address: u64, not_present: bool, is_write: bool) {
        let causes = u64::from(not_present) | u64::from(is_write) << 32;
        self.raise(kfd::KFD_IOC_EVENT_MEMORY, [causes, 0, address & !0xfff, gpu_id.into()]);
    }

    /// The whole GPU was reset because it hung, and its memory was lost.
    pub fn raise_hang(&self, gpu_id: u32) {
        self.raise(kfd::KFD_IOC_EVENT_HW_EXCEPTION, [0, 1 | u64::from(gpu_id) << 32, 0, 0]);
    }

    fn raise(&self, kind: u32, fault: [u64; 4]) {
        for event in self.lock().values_mut().filter(|event| event.kind == kind) {
            event.fault = fault;
            event.set();
        }
        self.changed.notify_all();
    }

    pub fn wait(&self, request: &mut WaitEvents) -> Result<(), Errno> {
        let timeout = Duration::from_millis(request.timeout.into());
        let (began, wants_all) = (Instant::now(), request.wait_for_all != 0);
        let entries = request.events_ptr.items(request.num_events);
        let mut table = self.lock();
        // Each event is ready once its age differs from this one.
        let mut seen = Vec::with_capacity(entries.len());
        for entry in entries.iter() {
            seen.push(table.get_mut(&entry.event_id).ok_or(libc::EINVAL)?.enter(entry));
        }
        loop {
            let mut ready = entries.iter().zip(&seen).map(|(entry, &seen)| {
                table.get(&entry.event_id).is_none_or(|event| event.age != seen)
            });
            let is_over =
                if wants_all { ready.all(|ready| ready) } else { ready.any(|ready| ready) };
            if is_over {
                break;
            }
            let Some(left) = timeout.checked_sub(began.elapsed()) else {
                request.wait_result = kfd::KFD_IOC_WAIT_RESULT_TIMEOUT;
                return Ok(());
            };
            table =
                self.changed.wait_timeout(table, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        for (entry, seen) in entries.iter_mut().zip(seen) {
            if let Some(event) = table.get_mut(&entry.event_id).filter(|event| event.age != seen) {
                event.deliver(entry);
            }
        }
        request.wait_result = kfd::KFD_IOC_WAIT_RESULT_COMPLETE;
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<u32, Event>> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Event {
    fn set(&mut self) {
        self.is_set = true;
        self.age += 1;
    }

    /// The last age that a new waiter counts as seen. No event has age 0.
    fn enter(&self, entry: &EventData) -> u64 {
        match entry.details[0] {
            _ if self.is_set => 0,
            age if age != 0 && self.kind == kfd::KFD_IOC_EVENT_SIGNAL => age,
            _ => self.age,
        }
    }

    fn deliver(&mut self, entry: &mut EventData) {
        self.is_set &= !self.auto_reset;
        match self.kind {
            kfd::KFD_IOC_EVENT_MEMORY | kfd::KFD_IOC_EVENT_HW_EXCEPTION => {
                entry.details = self.fault
            }
            kfd::KFD_IOC_EVENT_SIGNAL if entry.details[0] != 0 => entry.details[0] = self.age,
            _ => {}
        }
    }
}
