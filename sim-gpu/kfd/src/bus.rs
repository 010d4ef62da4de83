//! What one GPU can reach: its memory, the driver's events and the journal.

use std::fs::File;
use std::io::Write;

use wavetap_sim_gpu::{Entry, Event, Host, Memory, MemoryFault, MemoryView, Sample};

use crate::device::{nanoseconds, realtime};
use crate::events::Events;
use crate::memory::View;
use crate::{say, tool};

/// The offset of a sample's time.
const TIMESTAMP: usize = 0x30;

pub struct Bus<'a> {
    /// The GPU's number.
    pub index: usize,
    pub memory: View<'a>,
    pub events: &'a Events,
    pub journal: Option<&'a File>,
    /// Reports that the driver must act on, and samples that it must store.
    pub alarms: Vec<Event>,
    pub samples: Vec<Sample>,
    /// The address of the last write that the page table refused.
    pub refused_write: Option<u64>,
}

impl Memory for Bus<'_> {
    fn read(&mut self, address: u64, into: &mut [u8]) -> Result<(), MemoryFault> {
        Memory::read(&mut self.memory, address, into)
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryFault> {
        self.memory
            .write(address, bytes)
            .inspect_err(|fault| self.refused_write = Some(fault.address))
    }

    fn update(
        &mut self,
        address: u64,
        bytes: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64, MemoryFault> {
        self.memory
            .update(address, bytes, change)
            .inspect_err(|fault| self.refused_write = Some(fault.address))
    }
}

impl Host for Bus<'_> {
    fn queues_interposed(&self) -> bool {
        tool::queues_interposed()
    }

    fn view(&self) -> Box<dyn MemoryView + '_> {
        Box::new(self.memory.clone())
    }

    fn interrupt(&mut self, event_id: u32) {
        // The waiter may have seen the signal's value and destroyed the event already.
        let _ = self.events.set(event_id);
    }

    fn deliver(&mut self, mut sample: Sample) {
        // The GPU's clock falls behind the host's, and tools order samples among host events.
        sample[TIMESTAMP..][..8].copy_from_slice(&realtime(nanoseconds()).to_le_bytes());
        self.samples.push(sample);
    }

    fn report(&mut self, event: Event) {
        if matches!(event, Event::MemoryFault { .. } | Event::QueueError { .. }) {
            self.alarms.push(event.clone());
        }
        if matches!(event, Event::DispatchStarted { .. }) {
            self.memory.forget_host_pages();
        }
        if let Some(mut journal) = self.journal {
            // One write for each line, so that processes can share the file.
            let line = serde_json::to_string(&Entry { gpu: self.index, event });
            let written = line
                .map_err(Into::into)
                .and_then(|line| journal.write_all((line + "\n").as_bytes()));
            written.unwrap_or_else(|error| say(format_args!("cannot write the journal: {error}")));
        }
    }
}
