//! Adds one capture's times to the ranking of kernels and to the overview.

use std::convert::Infallible;

use rustc_hash::FxHashMap;
use wavetap_capture::{DispatchTime, TimedKernel};
use wavetap_codeobj::shorten;

use super::Visit;
use crate::{Kernel, KernelKey, KernelTimes};

/// A kernel that the options select, and its place among the sums.
struct Selected {
    key: KernelKey,
    position: usize,
}

impl Visit<'_> {
    /// Call this after adding the traces, whose kernels say more than those of times do.
    pub fn add_times(&mut self, times: &mut KernelTimes) -> &mut Self {
        let Ok(()) = self.stream_times(times, |_, _| Ok::<_, Infallible>(()));
        self
    }

    /// Like [`Self::add_times`], and shows each selected dispatch to `visit`. It stops at the first
    /// error.
    pub fn stream_times<E>(
        &mut self,
        times: &mut KernelTimes,
        mut visit: impl FnMut(&DispatchTime, &KernelKey) -> Result<(), E>,
    ) -> Result<(), E> {
        let (capture, options) = (self.process.capture, self.options);
        let mut kernels = FxHashMap::default();
        for batch in capture.times.stream() {
            self.overview.add_other(true, &batch.shortfalls);
            for time in &batch.dispatches {
                if !options.selects_dispatch(Some(time.id)) {
                    continue;
                }
                let kernel = kernels.entry(time.kernel).or_insert_with(|| self.select(time, times));
                if let Some(Selected { key, position }) = kernel {
                    times.add(*position, time);
                    visit(time, key)?;
                }
            }
        }
        // Sums cannot be told apart by dispatch.
        for timed in capture.timed_kernels.values().filter(|_| options.dispatch.is_none()) {
            for totals in timed.totals.iter().filter(|totals| totals.dispatches > 0) {
                let time = DispatchTime { kernel: timed.number, ..DispatchTime::default() };
                let kernel =
                    kernels.entry(time.kernel).or_insert_with(|| self.select(&time, times));
                if let Some(Selected { position, .. }) = kernel {
                    times.add_totals(*position, totals);
                }
            }
        }
        if kernels.is_empty() && options.dispatch.is_some() && !capture.timed_kernels.is_empty() {
            self.overview.offer(|| "the times of other dispatches".to_owned());
        }
        Ok(())
    }

    /// Meets the kernel of `time`, which is its first dispatch.
    fn select(&mut self, time: &DispatchTime, times: &mut KernelTimes) -> Option<Selected> {
        let unknown = TimedKernel::default();
        let timed = self.process.capture.timed_kernels.get(&time.kernel).unwrap_or(&unknown);
        let dispatch = timed.dispatch(time);
        let kernel = Kernel::without_code(Kernel::named_by(&dispatch).as_ref());
        if !self.options.selects_kernel(&kernel.symbol) {
            self.overview.offer(|| shorten(&kernel.short_name()));
            return None;
        }
        let key = kernel.key();
        self.overview.titles.add_timed(&key.name, &kernel, &dispatch);
        self.overview.has_other_data = true;
        Some(Selected { position: times.position_of(key.clone()), key })
    }
}
