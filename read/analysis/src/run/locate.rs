//! Finds the code of waves that neither their engine's markers nor the capture account for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use wavetap_capture::{Bytes, Dispatch, Shortfall, Trace};
use wavetap_decode::{
    Generation, Instruction, Load, Pc, Sink, StateSpan, Wave, decode, survey_with_progress,
};
use wavetap_isa::{Arch, Flow};

use super::process::{Placed, Placement, Process};
use crate::{Image, Op};

/// Loaders put code objects on page boundaries.
const LOAD_ALIGNMENT: u64 = 4096;
/// A wrong kernel shows within its first instructions, so a trial starts with this much.
const FIRST_TRIAL_BYTES: usize = 64 << 10;
/// A real trace has a few kernels without markers. A damaged one can claim any number.
const MAX_TRIALS: usize = 4096;
/// Code that the user supplied takes ids from here, above those of any recorder.
pub const FIRST_SPARE_ID: u64 = 1 << 32;

/// Extends `stated` by the markers of the trace's other engines, then by trying each kernel
/// that could lie where waves start.
pub fn locate(process: &Process, trace: &Trace, stated: &Placement) -> Placement {
    let mut search = Search {
        process,
        trace,
        placement: stated.clone(),
        markers: BTreeMap::new(),
        generation: None,
        trials_left: MAX_TRIALS,
    };
    for (address, witness) in search.survey_engines() {
        let placed = Placed { process, placement: &search.placement };
        let is_placed =
            search.placement.loads.translate(address).is_some_and(|pc| placed.has_code_at(pc));
        if is_placed || trace.runtime_entries.contains(&address) {
            continue;
        }
        if let Err(shortfall) = search.place(address, witness.as_deref()) {
            search.placement.shortfalls.extend(witness.map(|_| shortfall));
        }
    }
    search.placement
}

struct Search<'a> {
    process: &'a Process<'a>,
    trace: &'a Trace,
    placement: Placement,
    /// By base address.
    markers: BTreeMap<u64, Load>,
    generation: Option<Generation>,
    trials_left: usize,
}

impl Search<'_> {
    /// Each GPU address at which waves start, with an engine that has their instructions.
    fn survey_engines(&mut self) -> BTreeMap<u64, Option<Bytes>> {
        let mut entries = BTreeMap::new();
        for bytes in self.trace.engines.iter().filter_map(|engine| engine.data.read().ok()) {
            let Ok(seen) = survey_with_progress(&bytes, bytes.page_releaser()) else { continue };
            self.generation = Some(seen.outcome.generation);
            for entry in seen.entries.keys() {
                let base = seen.loads.get(&entry.code_object).map_or(0, |load| load.base);
                let witness = entries.entry(base.wrapping_add(entry.address)).or_insert(None);
                if seen.has_instructions && seen.traced_entries.contains_key(entry) {
                    witness.get_or_insert_with(|| bytes.clone());
                }
            }
            self.markers.extend(seen.loads.into_values().map(|load| (load.base, load)));
        }
        entries
    }

    fn place(&mut self, address: u64, witness: Option<&[u8]>) -> Result<(), Shortfall> {
        let marker = self.markers.range(..=address).next_back().map(|(_, load)| *load);
        let marker = marker.filter(|load| address - load.base < load.size);
        let mut missing = Shortfall::NoCodeAt { address };
        if let Some(load) = marker.or_else(|| self.stated_load(address)) {
            match self.process.image(load.code_object) {
                Ok(image) if image.function_index(address - load.base).is_some() => {
                    self.placement.loads.insert(load);
                    return Ok(());
                }
                Ok(_) => {}
                Err(shortfall) => missing = shortfall,
            }
        }
        let mut fitting = self.candidates(address, marker);
        if let Some(bytes) = witness {
            fitting.retain(|(load, image)| self.survives_trial(bytes, address, *load, image));
        }
        match &fitting[..] {
            [] => Err(missing),
            [(load, image)] => {
                self.placement.add(*load, image);
                Ok(())
            }
            _ => Err(Shortfall::AmbiguousCode { address, candidates: fitting.len() as u32 }),
        }
    }

    fn stated_load(&self, address: u64) -> Option<Load> {
        let id = self.placement.loads.translate(address)?.code_object;
        self.placement.loads.iter().find(|load| load.code_object == id).copied()
    }

    /// Each way to load an image so that a kernel starts at `address`.
    fn candidates(&self, address: u64, marker: Option<Load>) -> Vec<(Load, Arc<Image>)> {
        let unplaced = self.process.capture.code_during(self.trace).map(|code| &code.object);
        let unplaced = unplaced.filter(|object| object.load_delta.is_none() && marker.is_none());
        let own =
            unplaced.filter_map(|object| Some((object.id, self.process.image(object.id).ok()?)));
        let spare = (FIRST_SPARE_ID + 1..).zip(self.process.spare);

        let (mut candidates, mut seen) = (Vec::new(), BTreeSet::new());
        let runnable = own.chain(spare).filter(|(_, image)| self.can_run(image));
        for (id, image) in runnable.filter(|(_, image)| seen.insert(Arc::as_ptr(image))) {
            for (_, start) in starts(image) {
                let Some(base) = address.checked_sub(start) else { continue };
                let load = marker.unwrap_or(Load { code_object: id, base, size: image.end() });
                if base == load.base && base % LOAD_ALIGNMENT == 0 {
                    candidates.push((load, image.clone()));
                }
            }
        }
        let dispatch = self.process.capture.dispatch_of(self.trace);
        let named = dispatch.as_deref().and_then(Dispatch::symbol);
        let is_named = |(load, image): &(Load, Arc<Image>)| {
            starts(image).any(|(name, start)| Some(name) == named && start == address - load.base)
        };
        if candidates.iter().any(is_named) {
            candidates.retain(is_named);
        }
        candidates
    }

    /// One source gives much the same tokens on every GPU, so a trial cannot tell its builds apart.
    fn can_run(&self, image: &Image) -> bool {
        let Some(arch) = image.arch() else { return true };
        let generation = arch.generation();
        let gpu = self.process.capture.gpus.get(&self.trace.gpu);
        let is_generic = image.target().is_some_and(|target| target.ends_with("generic"));
        let is_same =
            gpu.and_then(|gpu| Arch::from_name(&gpu.target)).is_none_or(|gpu| gpu == arch);
        self.generation == Some(generation) && (is_same || is_generic)
    }

    /// Whether the waves that start at `address` can be followed through `image` to its end.
    fn survives_trial(
        &mut self,
        bytes: &[u8],
        address: u64,
        load: Load,
        image: &Arc<Image>,
    ) -> bool {
        let mut placement = self.placement.clone();
        placement.add(load, image);
        let code = Placed { process: self.process, placement: &placement };
        let entry = Pc { code_object: load.code_object, address: address - load.base };
        let mut length = FIRST_TRIAL_BYTES;
        while let Some(left) = self.trials_left.checked_sub(1) {
            self.trials_left = left;
            let mut trial = Trial { code, entry, failed: false, passed: false };
            let prefix = &bytes[..length.min(bytes.len())];
            if decode(prefix, &code, &placement.loads, &mut trial).is_err() || trial.failed {
                break;
            }
            if trial.passed || prefix.len() == bytes.len() {
                return true;
            }
            length = length.saturating_mul(8);
        }
        false
    }
}

impl Placement {
    fn add(&mut self, load: Load, image: &Arc<Image>) {
        self.loads.insert(load);
        self.stand_ins.insert(load.code_object, image.clone());
    }
}

/// The name and address of each place in `image` at which waves may start.
fn starts(image: &Image) -> impl Iterator<Item = (&str, u64)> {
    let has_descriptors = image.functions().iter().any(|function| function.descriptor.is_some());
    let has_names = image.functions().iter().any(|function| !function.name.is_empty());
    let kernels = image.functions().iter().filter(move |function| {
        function.descriptor.is_some() == has_descriptors && function.name.is_empty() != has_names
    });
    kernels.flat_map(|kernel| {
        let preload = kernel.descriptor.and_then(|descriptor| descriptor.preload_entry());
        [Some(kernel.vaddr), preload].into_iter().flatten().map(|start| (&*kernel.name, start))
    })
}

/// Judges a guess by the waves that start at `entry`.
struct Trial<'a> {
    code: Placed<'a>,
    entry: Pc,
    failed: bool,
    passed: bool,
}

#[derive(Default)]
struct Walk {
    /// The last instruction, if it was resolved.
    last: Option<Pc>,
    /// How many instructions that would have left a token were stepped over.
    skipped: u64,
}

impl Trial<'_> {
    fn op(&self, pc: Pc) -> Option<Op<'_>> {
        self.code.image(pc.code_object)?.op(pc.address)
    }

    /// The decoder steps over instructions that do not match, so a short trace can pass through a
    /// longer kernel.
    fn skipped_between(&self, from: Pc, to: Pc) -> u64 {
        let straight = self.op(from).filter(|op| op.flow() == Flow::Next);
        let (Some(op), Some(image)) = (straight, self.code.image(from.code_object)) else {
            return 0;
        };
        let between =
            image.ops(op.end()..to.address).filter(|_| from.code_object == to.code_object);
        between.filter(Op::is_always_traced).count() as u64
    }
}

impl Sink for Trial<'_> {
    type Wave = Option<Walk>;

    fn begin_wave(&mut self, wave: &Wave) -> Self::Wave {
        (wave.entry == Some(self.entry) && !self.passed && !self.failed).then(Walk::default)
    }

    fn instruction(&mut self, walk: &mut Self::Wave, instruction: &Instruction) {
        let Some(walk) = walk else { return };
        let pc = instruction.site.map(|site| site.pc);
        if let (Some(from), Some(to)) = (walk.last, pc) {
            walk.skipped += self.skipped_between(from, to);
        }
        walk.last = pc;
    }

    fn end_wave(&mut self, walk: Self::Wave, wave: &Wave, _: &[StateSpan]) {
        let Some(walk) = walk.filter(|_| wave.instructions > 0) else { return };
        // A cut leaves a few last records that never learn their kind.
        const CUT_RECORDS: u64 = 8;
        let fits =
            walk.skipped == 0 && wave.unresolved <= if wave.finished { 0 } else { CUT_RECORDS };
        self.failed |= !fits;
        self.passed |= fits && wave.finished;
    }
}
