//! What a question about a trace has to provide, and the table that makes it fast.

use rustc_hash::FxHashMap;
use wavetap_capture::Capture;
use wavetap_decode::{Pc, Sink, Site};

use super::{Engine, Options, Slot};
use crate::TraceReport;

/// Sums something over any number of shader engines. A pair of measures is a measure.
///
/// Engines are decoded on several threads and absorbed in no fixed order, and a probe may be
/// dropped without being absorbed. Waves of kernels that were not selected never reach a probe.
pub trait Measure: Send {
    /// Receives one engine.
    type Probe<'a>: Sink;

    fn probe<'a>(engine: &'a Engine<'a>) -> Self::Probe<'a>;

    fn absorb(&mut self, probe: Self::Probe<'_>);

    /// Told once all engines of a selected trace have been absorbed.
    fn end_trace(&mut self, _capture: &Capture, _reports: &[TraceReport], _: &Options) {}
}

impl<A: Measure, B: Measure> Measure for (A, B) {
    type Probe<'a> = (A::Probe<'a>, B::Probe<'a>);

    fn probe<'a>(engine: &'a Engine<'a>) -> Self::Probe<'a> {
        (A::probe(engine), B::probe(engine))
    }

    fn absorb(&mut self, probe: Self::Probe<'_>) {
        self.0.absorb(probe.0);
        self.1.absorb(probe.1);
    }

    fn end_trace(&mut self, capture: &Capture, reports: &[TraceReport], options: &Options) {
        self.0.end_trace(capture, reports, options);
        self.1.end_trace(capture, reports, options);
    }
}

/// The measure that asks nothing, for when the overview is all that is wanted.
#[derive(Clone, Copy, Debug, Default)]
pub struct StatusOnly;

impl Measure for StatusOnly {
    type Probe<'a> = Self;

    fn probe<'a>(_: &'a Engine<'a>) -> Self {
        Self
    }

    fn absorb(&mut self, _: Self) {}
}

impl Sink for StatusOnly {
    type Wave = ();
}

/// A value for each instruction of each kernel in one engine, found without hashing.
#[derive(Debug)]
pub struct SiteTable<T> {
    /// By `Site::index`, the value of the first kernel to reach the instruction.
    cells: Vec<Option<(Slot, Pc, T)>>,
    /// The values of other kernels, for functions that several call.
    shared: FxHashMap<(Slot, u32), (Pc, T)>,
}

impl<T> SiteTable<T> {
    /// The value for `site` in `kernel`, made by `new` at the first visit.
    ///
    /// Let `new` capture one reference at most: more would be copied for every instruction.
    #[inline(always)]
    pub fn entry(&mut self, kernel: Slot, site: &Site, new: impl FnOnce(Slot, Pc) -> T) -> &mut T {
        let index = site.index as usize;
        if !matches!(self.cells.get(index), Some(Some((owner, ..))) if *owner == kernel) {
            return self.other_entry(kernel, site, new);
        }
        &mut self.cells[index].as_mut().expect("just checked").2
    }

    #[cold]
    #[inline(never)]
    fn other_entry(
        &mut self,
        kernel: Slot,
        site: &Site,
        new: impl FnOnce(Slot, Pc) -> T,
    ) -> &mut T {
        let &Site { pc, index } = site;
        if index as usize >= self.cells.len() {
            self.cells.resize_with(index as usize + 1, || None);
        }
        match &mut self.cells[index as usize] {
            cell @ None => &mut cell.insert((kernel, pc, new(kernel, pc))).2,
            _ => &mut self.shared.entry((kernel, index)).or_insert_with(|| (pc, new(kernel, pc))).1,
        }
    }

    /// The value that [`Self::entry`] has made for the site with this `index`.
    pub fn get_mut(&mut self, kernel: Slot, index: u32) -> Option<&mut T> {
        match self.cells.get_mut(index as usize)? {
            Some((owner, _, value)) if *owner == kernel => Some(value),
            _ => self.shared.get_mut(&(kernel, index)).map(|(_, value)| value),
        }
    }

    pub fn into_entries(self) -> impl Iterator<Item = (Slot, Pc, T)> {
        let shared = self.shared.into_iter().map(|((kernel, _), (pc, value))| (kernel, pc, value));
        self.cells.into_iter().flatten().chain(shared)
    }
}

impl<T> Default for SiteTable<T> {
    fn default() -> Self {
        Self { cells: Vec::new(), shared: FxHashMap::default() }
    }
}
