//! The buffers that stand for the runtime's sampling service.

use super::{Error, Machine, Queue};
use crate::{Sample, Sampling};

/// What a GPU has sampled since the buffer was last taken.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    pub records: Vec<Sample>,
    /// Samples that found the buffer full.
    pub lost: u64,
    /// The intercept markers that were answered while the GPU was sampled.
    pub markers: Vec<Marker>,
}

/// What ROCr tells the owner of an intercept marker, as the packet after it enters the ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub queue: Queue,
    pub data: [u64; 2],
    /// The number of the packet after the marker.
    pub index: u64,
    pub read_index: u64,
    pub realtime: u64,
}

#[derive(Debug, Default)]
pub(super) struct SampleBuffer {
    samples: Samples,
    capacity: usize,
}

impl SampleBuffer {
    pub fn push_marker(&mut self, marker: Marker) {
        self.samples.markers.push(marker);
    }

    pub fn push(&mut self, sample: Sample) {
        if self.samples.records.len() < self.capacity {
            self.samples.records.push(sample);
        } else {
            self.samples.lost += 1;
        }
    }
}

impl Machine {
    /// Samples into a buffer of `capacity` records. A record's correlation id is its queue's id in
    /// the high half, and the packet's number modulo [`Self::RING_SLOTS`] in the low one.
    pub fn start_sampling(
        &mut self,
        gpu: usize,
        sampling: Sampling,
        capacity: usize,
    ) -> Result<(), Error> {
        let device = self.gpus.get_mut(gpu).ok_or(Error::NoSuchGpu(gpu))?;
        if let Some(errno) = self.faults.sampler_errno(gpu) {
            return Err(Error::Refused { errno });
        }
        self.board.samples.entry(gpu).or_default().capacity = capacity;
        device.start_sampling(self.board.serving(gpu), sampling);
        Ok(())
    }

    /// What is in the buffer stays there.
    pub fn stop_sampling(&mut self, gpu: usize) -> Result<(), Error> {
        self.gpus.get_mut(gpu).ok_or(Error::NoSuchGpu(gpu))?.stop_sampling(self.board.serving(gpu));
        Ok(())
    }

    pub fn take_samples(&mut self, gpu: usize) -> Samples {
        let buffer = self.board.samples.get_mut(&gpu);
        buffer.map(|buffer| std::mem::take(&mut buffer.samples)).unwrap_or_default()
    }
}
