//! The code of one capture: which image each id stands for, and where it was loaded.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use wavetap_capture::{Capture, Code, CodeFormat, Dispatch, Shortfall, Trace};
use wavetap_codeobj::{CodeObject, KernelId, Pipeline};
use wavetap_decode::{AddressMap, Line, Load, Pc};

use crate::code::{Image, Kernel, Library, Location};

/// A capture with its code objects, each of which is opened when a wave first reaches it.
pub struct Process<'a> {
    pub capture: &'a Capture,
    /// Code that the user supplied.
    pub spare: &'a [Arc<Image>],
    pub library: &'a Library,
    images: BTreeMap<u64, OnceLock<Result<Arc<Image>, Shortfall>>>,
    has_graphics_shaders: OnceLock<bool>,
}

/// Where one trace's code lay, as far as its own markers do not say.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    pub loads: AddressMap,
    /// Images that stand in for code objects that the capture lacks.
    pub stand_ins: BTreeMap<u64, Arc<Image>>,
    /// Why some waves still have no code.
    pub shortfalls: Vec<Shortfall>,
}

/// Remembers the kernel of each dispatch and its demangled name, which are slow to find.
#[derive(Default)]
pub struct Launched(FxHashMap<LaunchedKey, Option<(Kernel, String)>>);

type LaunchedKey = (String, Option<u64>, Option<KernelId>);

impl Launched {
    pub fn find(&mut self, process: &Process, dispatch: &Dispatch) -> Option<&(Kernel, String)> {
        let key = (dispatch.kernel.clone(), dispatch.code_object, dispatch.kernel_id);
        let find = || {
            let kernel = process.kernel_of(dispatch)?;
            let name = kernel.name();
            Some((kernel, name))
        };
        self.0.entry(key).or_insert_with(find).as_ref()
    }
}

/// The code of one trace.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub process: &'a Process<'a>,
    pub placement: &'a Placement,
}

impl<'a> Process<'a> {
    pub fn new(capture: &'a Capture, library: &'a Library, spare: &'a [Arc<Image>]) -> Self {
        let images = capture.code.keys().map(|&id| (id, OnceLock::new())).collect();
        Self { capture, spare, library, images, has_graphics_shaders: OnceLock::new() }
    }

    pub fn image(&self, id: u64) -> Result<&Arc<Image>, Shortfall> {
        let cell = self.images.get(&id).ok_or(Shortfall::CodeMissing { id })?;
        cell.get_or_init(|| self.open(&self.capture.code[&id])).as_ref().map_err(Clone::clone)
    }

    /// The kernel that `dispatch` launched, with its code if the capture has that.
    fn kernel_of(&self, dispatch: &Dispatch) -> Option<Kernel> {
        let symbol = dispatch.symbol()?;
        if let Some(id) = dispatch.code_object
            && let Ok(image) = self.image(id)
            && let Some(index) = image.functions().iter().position(|it| it.name == symbol)
        {
            image.note_id(id);
            return Some(Kernel::holding(&self.library.first_copy(image, index), None));
        }
        Kernel::named_by(dispatch)
    }

    /// The place that results give for the instruction at `vaddr` of the code object `id`.
    pub fn location(&self, id: u64, vaddr: u64) -> Result<Location, Shortfall> {
        let image = self.image(id)?;
        image.note_id(id);
        let Some(index) = image.function_index(vaddr) else {
            return Ok(Location { image: image.clone(), vaddr });
        };
        let start = self.library.first_copy(image, index);
        Ok(start.plus(vaddr - image.functions()[index].vaddr))
    }

    /// The load addresses that the capture states.
    pub fn stated_placement(&self, trace: &Trace) -> Placement {
        let loads = self.capture.code_during(trace).filter_map(|Code { object, .. }| {
            let base = object.load_delta.filter(|_| object.id != 0)?;
            let size = object.extent().or_else(|| Some(self.image(object.id).ok()?.end()))?;
            Some(Load { code_object: object.id, base, size })
        });
        Placement { loads: loads.collect(), ..Placement::default() }
    }

    fn open(&self, code: &Code) -> Result<Arc<Image>, Shortfall> {
        let unusable = |why: String| Shortfall::CodeUnusable { id: code.object.id, why };
        let image = match &code.format {
            CodeFormat::Listing(listing) => self.library.listing(listing),
            CodeFormat::Elf => {
                let gpus = &self.capture.gpus;
                let gpu = gpus.get(&code.object.gpu).or(gpus.values().next());
                let bytes = code.contents.read().map_err(|error| unusable(error.to_string()))?;
                self.library.elf(bytes, gpu.map_or("", |gpu| &gpu.target))
            }
        };
        let image = image.map_err(|error| unusable(error.to_string()))?;
        image.offer_sources(&self.capture.source_copies);
        Ok(image)
    }
}

impl<'a> Placed<'a> {
    pub fn image(&self, id: u64) -> Option<&'a Arc<Image>> {
        self.placement.stand_ins.get(&id).or_else(|| self.process.image(id).ok())
    }

    pub fn has_code_at(&self, pc: Pc) -> bool {
        self.image(pc.code_object).is_some_and(|image| image.function_index(pc.address).is_some())
    }
}

impl wavetap_decode::Code for Placed<'_> {
    fn line(&self, pc: Pc) -> Option<Line> {
        self.image(pc.code_object)?.line(pc.address)
    }

    fn has_graphics_shaders(&self) -> bool {
        let draws = |code: &Code| {
            let Ok(elf) = code.contents.read() else { return false };
            Pipeline::is_pipeline(&elf)
                && CodeObject::parse(&elf)
                    .is_ok_and(|it| it.pipeline().is_some_and(Pipeline::draws))
        };
        let Process { capture, has_graphics_shaders, .. } = self.process;
        *has_graphics_shaders.get_or_init(|| capture.code.values().any(draws))
    }
}
