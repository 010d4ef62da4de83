//! What a probe may ask about the shader engine that it receives.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wavetap_capture::{Capture, Trace};
use wavetap_decode::{Generation, Pc};

use super::Options;
use super::batch::Task;
use super::locate::FIRST_SPARE_ID;
use super::process::Placed;
use crate::{Image, Kernel, Location, Op};

/// One shader engine of one trace, while it is being decoded.
pub struct Engine<'a> {
    /// How many captures were added before this one.
    pub input: usize,
    pub capture: &'a Capture,
    pub trace: &'a Trace,
    pub index: u32,
    pub generation: Generation,
    dispatched: Option<&'a Kernel>,
    code: Placed<'a>,
    options: &'a Options,
    kernels: RefCell<Kernels>,
    /// By code object and function, [`Library::first_copy`](crate::code::Library::first_copy).
    first_copies: RefCell<FxHashMap<(u64, usize), Location>>,
    latest: Cell<Option<(Option<Pc>, Slot)>>,
}

/// A small number that stands for a [`Kernel`] within one [`Engine`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);

#[derive(Default)]
struct Kernels {
    /// By slot, with whether the options select it.
    all: Vec<(Kernel, bool)>,
    by_entry: FxHashMap<Option<Pc>, Slot>,
    by_kernel: FxHashMap<Kernel, Slot>,
}

const RUNTIME_KERNELS: &str = "(the runtime's kernels)";
const DURING_DRAWS: &str = "(waves during draws)";

impl<'a> Engine<'a> {
    pub(super) fn new(
        input: usize,
        task: &'a Task,
        index: u32,
        generation: Generation,
        code: Placed<'a>,
        options: &'a Options,
    ) -> Self {
        let (capture, kernels, latest) =
            (code.process.capture, RefCell::default(), Cell::new(None));
        let (trace, dispatched) = (task.trace, task.kernel.as_ref());
        Self {
            input,
            capture,
            trace,
            index,
            generation,
            dispatched,
            code,
            options,
            kernels,
            first_copies: RefCell::default(),
            latest,
        }
    }

    /// The kernel of the waves that begin at `entry`.
    #[inline]
    pub fn slot(&self, entry: Option<Pc>) -> Slot {
        match self.latest.get() {
            Some((latest, slot)) if latest == entry => slot,
            _ => self.find_slot(entry),
        }
    }

    pub fn kernel(&self, slot: Slot) -> Kernel {
        self.kernels.borrow().all[slot.index()].0.clone()
    }

    pub fn image(&self, code_object: u64) -> Option<&'a Arc<Image>> {
        let image = self.code.image(code_object)?;
        image.note_id(code_object % FIRST_SPARE_ID);
        Some(image)
    }

    /// The place that results give for `pc`. All copies of a function have the same places.
    pub fn location(&self, pc: Pc) -> Option<Location> {
        let image = self.image(pc.code_object)?;
        let Some(index) = image.function_index(pc.address) else {
            return Some(Location { image: image.clone(), vaddr: pc.address });
        };
        let mut first_copies = self.first_copies.borrow_mut();
        let start = first_copies
            .entry((pc.code_object, index))
            .or_insert_with(|| self.code.process.library.first_copy(image, index));
        Some(start.plus(pc.address - image.functions()[index].vaddr))
    }

    pub fn op(&self, pc: Pc) -> Option<Op<'a>> {
        self.image(pc.code_object)?.op(pc.address)
    }

    pub(crate) fn is_selected(&self, slot: Slot) -> bool {
        self.kernels.borrow().all[slot.index()].1
    }

    /// Whether `slot` stands for the runtime's own kernels, which lie in no code object.
    pub(super) fn is_runtime(&self, slot: Slot) -> bool {
        let kernel = &self.kernels.borrow().all[slot.index()].0;
        kernel.start.is_none() && kernel.symbol == RUNTIME_KERNELS
    }

    /// Whether `slot` stands for waves that count for no kernel, and whose code is not looked for.
    pub(super) fn is_left_out(&self, slot: Slot) -> bool {
        is_left_out(&self.kernels.borrow().all[slot.index()].0)
    }

    fn find_slot(&self, entry: Option<Pc>) -> Slot {
        let Kernels { all, by_entry, by_kernel } = &mut *self.kernels.borrow_mut();
        let slot = *by_entry.entry(entry).or_insert_with(|| {
            *by_kernel.entry(self.kernel_at(entry)).or_insert_with_key(|kernel| {
                let is_selected =
                    !is_left_out(kernel) && self.options.selects_kernel(&kernel.symbol);
                all.push((kernel.clone(), is_selected));
                Slot(all.len() as u32 - 1)
            })
        });
        self.latest.set(Some((entry, slot)));
        slot
    }

    fn kernel_at(&self, entry: Option<Pc>) -> Kernel {
        if entry.is_some_and(|pc| {
            pc.code_object == 0 && self.trace.runtime_entries.contains(&pc.address)
        }) {
            return Kernel::described(RUNTIME_KERNELS);
        }
        if entry == Some(Pc::DURING_DRAW) {
            return Kernel::described(DURING_DRAWS);
        }
        match entry.and_then(|entry| self.location(entry)) {
            Some(location) => Kernel::holding(&location, self.dispatched),
            None => Kernel::without_code(self.dispatched),
        }
    }
}

fn is_left_out(kernel: &Kernel) -> bool {
    [RUNTIME_KERNELS, DURING_DRAWS].contains(&kernel.symbol.as_str())
}

impl Slot {
    /// Counts from 0, in the order in which the engine met its kernels.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
