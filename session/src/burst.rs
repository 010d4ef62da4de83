//! Bursts: a selected dispatch and those that follow it on its GPU, traced together as a frame is.

use std::collections::BTreeMap;
use std::num::NonZero;

use wavetap_core::GpuId;

use crate::frame::OpenFrame;

/// One context's bursts that are still taking dispatches.
#[derive(Debug)]
pub(crate) struct Bursts {
    length: NonZero<u64>,
    /// Each with how many more it takes.
    open: BTreeMap<GpuId, (OpenFrame, u64)>,
}

impl Bursts {
    pub fn new(length: NonZero<u64>) -> Self {
        Self { length, open: BTreeMap::new() }
    }

    /// Whether the GPU's next dispatch is in a burst. One that `is_selected` begins the count anew.
    pub fn takes(&mut self, gpu: GpuId, is_selected: bool) -> bool {
        if self.open.get(&gpu).is_some_and(|(frame, _)| frame.is_over()) {
            self.close(gpu);
        }
        if is_selected {
            self.open.entry(gpu).or_default().1 = self.length.get();
        }
        self.open.contains_key(&gpu)
    }

    pub fn frame(&mut self, gpu: GpuId) -> Option<&mut OpenFrame> {
        self.open.get_mut(&gpu).map(|(frame, _)| frame)
    }

    pub fn count(&mut self, gpu: GpuId) {
        let Some((_, left)) = self.open.get_mut(&gpu) else { return };
        *left -= 1;
        if *left == 0 {
            self.close(gpu);
        }
    }

    /// A burst that gets fewer dispatches than it could have is whole all the same.
    pub fn close(&mut self, gpu: GpuId) {
        self.open.remove(&gpu).inspect(|(frame, _)| frame.close());
    }

    pub fn close_all(&mut self) {
        std::mem::take(&mut self.open).values().for_each(|(frame, _)| frame.close());
    }
}
