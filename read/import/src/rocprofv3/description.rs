//! What the database and the JSON have in common: tables of GPUs, code objects and kernels, and
//! records that refer to those by number.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use wavetap_capture::{
    Blob, Bytes, Capture, Code, CodeFormat, CodeObject, Counts, DispatchTime, Gpu, ListedKernel,
    ListedLine, Listing, RecordingError, Run, Samples, Shortfall,
};

use super::{Converted, KernelSymbol, Process, SiteCounts, Traced, WaveState, activity};
use crate::ImportError;

/// Stands for the text of a sampled instruction that the file does not have.
const NO_TEXT: &str = "(not disassembled)";
/// The files give no instruction's size.
const SMALLEST_INSTRUCTION: u32 = 4;

/// The other files of the run.
pub(super) struct Neighbours<'a> {
    /// By id, the code objects that rocprofv3 saved.
    pub code: BTreeMap<u64, PathBuf>,
    pub traced: &'a Traced,
}

/// The tables of one process. Records name an agent, a code object or a kernel by its key here.
#[derive(Default)]
pub(super) struct Description {
    pub run: Run,
    pub agents: HashMap<u64, Agent>,
    pub code_objects: BTreeMap<u64, LoadedCode>,
    pub symbols: HashMap<u64, Symbol>,
    /// The agents on which some dispatch counted a vector instruction.
    pub counts_vector_instructions: HashSet<u64>,
}

/// A CPU or a GPU. The JSON lists these, and the database has the same object for each.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Agent {
    pub id: Handle,
    pub name: String,
    /// The number that rocprofv3's CSV files give it.
    pub logical_node_id: u32,
    num_xcc: u32,
    num_shader_banks: u32,
    cu_count: u32,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Handle {
    pub handle: u64,
}

pub(super) struct LoadedCode {
    pub agent: u64,
    pub uri: String,
    pub load_base: u64,
    pub load_size: u64,
    pub load_delta: u64,
}

pub(super) struct Symbol {
    pub name: String,
    pub code_object: u64,
    /// The GPU address of its first instruction, or 0 if that is not known.
    pub address: u64,
    pub registers: [Option<u32>; 3],
}

/// A dispatch. The GPU and the kernel of `time` are still to be filled in.
pub(super) struct Launch {
    pub agent: u64,
    pub symbol: u64,
    pub time: DispatchTime,
}

pub(super) struct Sample<'a> {
    pub timestamp: u64,
    pub dispatch: Option<u64>,
    pub code_object: u64,
    pub vaddr: u64,
    pub exec_mask: Option<u64>,
    /// Only a stochastic sample has one.
    pub state: Option<WaveState<'a>>,
}

/// Turns the records of one process into a capture.
pub(super) struct Records<'a> {
    pub process: Process,
    description: &'a Description,
    neighbours: &'a Neighbours<'a>,
    /// The names of trace files number GPUs by their handles. If there are any, all results do.
    numbers_gpus_by_handle: bool,
    /// By id, the code objects whose files lie beside.
    saved_code: BTreeMap<u64, Blob>,
    /// By agent and symbol, the kernel's number in `process`.
    kernels: HashMap<(u64, u64), u64>,
    /// By code object and ELF address.
    sites: BTreeMap<(u64, u64), SiteCounts>,
    samples_by_dispatch: BTreeMap<u64, u64>,
    invalid_samples: u64,
    is_stochastic: bool,
}

impl<'a> Records<'a> {
    pub fn new(
        description: &'a Description,
        neighbours: &'a Neighbours,
    ) -> Result<Self, ImportError> {
        let handles = description.handles();
        let mut saved_code = BTreeMap::new();
        for (&id, path) in &neighbours.code {
            let contents = Blob::of_file(path).map_err(ImportError::in_file(path))?;
            // A file of another size was left by an earlier run with the same prefix.
            if description.code_objects.get(&id).is_some_and(|it| it.may_have_size(contents.len()))
            {
                saved_code.insert(id, contents);
            }
        }
        Ok(Self {
            process: Process::new(description.run.clone())?,
            description,
            neighbours,
            numbers_gpus_by_handle: neighbours.traced.iter().any(|(gpu, _)| handles.contains(gpu)),
            saved_code,
            kernels: HashMap::new(),
            sites: BTreeMap::new(),
            samples_by_dispatch: BTreeMap::new(),
            invalid_samples: 0,
            is_stochastic: false,
        })
    }

    pub fn add_time(&mut self, launch: &Launch) -> Result<(), ImportError> {
        let mut time = self.resolve(launch);
        if self.neighbours.traced.contains(&(time.gpu, time.id)) {
            time.is_disturbed = true;
            self.process.add_dispatch(&time)?;
        }
        self.process.add_time(time)
    }

    /// `values` has a counter once for each of its instances in the hardware, and those are summed.
    pub fn add_reading(
        &mut self,
        launch: &Launch,
        values: &[(&str, f64)],
    ) -> Result<(), ImportError> {
        let (mut sums, mut positions) = (Vec::<(&str, f64)>::new(), HashMap::new());
        for &(name, value) in values {
            let position = *positions.entry(name).or_insert(sums.len());
            match sums.get_mut(position) {
                Some((_, sum)) => *sum += value,
                None => sums.push((name, value)),
            }
        }
        let time = self.resolve(launch);
        let counter_works = self.description.counts_vector_instructions.contains(&launch.agent);
        let activity = activity(time.grid.contains(&0), counter_works);
        self.process.add_reading(
            &time,
            Counts { gpu: time.gpu, ..Counts::default() },
            sums,
            activity,
        )
    }

    pub fn add_sample(&mut self, sample: Sample) {
        let Sample { timestamp, dispatch, code_object, vaddr, exec_mask, state } = sample;
        self.process.marks.samples.add(timestamp, [dispatch, exec_mask].map(|it| it.unwrap_or(0)));
        self.is_stochastic |= state.is_some();
        if let Some(dispatch) = dispatch {
            *self.samples_by_dispatch.entry(dispatch).or_default() += 1;
        }
        if code_object == 0 {
            self.invalid_samples += 1;
        } else {
            self.sites.entry((code_object, vaddr)).or_default().add(exec_mask, state);
        }
    }

    /// `text_at` gives the instruction and its source at an address of a code object.
    pub fn finish(
        mut self,
        text_at: impl Fn(u64, u64) -> Option<(String, String)>,
    ) -> Result<Converted, ImportError> {
        let mut listings = self.listings_of_samples(text_at);
        let samples = self.take_samples();
        let has_results = !self.kernels.is_empty() || !samples.is_empty();
        if !has_results {
            // Then its code objects and their kernels are all that the file has to tell.
            for (id, kernels) in self.description.kernels_by_code_object() {
                let kernels = kernels.iter().map(|&(vaddr, key)| self.listed(vaddr, key));
                listings.insert(id, Listing::new(Vec::new(), kernels.collect()));
            }
        }
        let code = self.code(listings);
        let mut gpus = BTreeMap::new();
        for (&key, agent) in &self.description.agents {
            let index = self.gpu_of(key);
            if agent.name.starts_with("gfx") {
                gpus.insert(index, Gpu { index, ..agent.gpu() });
            }
        }
        let mut converted = self.process.finish(|_| None)?;
        converted.handles = self.description.handles();
        let capture = &mut converted.capture;
        (capture.gpus, capture.code, capture.samples) = (gpus, code, samples.into());
        use_ids_of_code(capture);
        Ok(converted)
    }

    fn gpu_of(&self, agent: u64) -> u32 {
        match self.description.agents.get(&agent) {
            Some(agent) if self.numbers_gpus_by_handle => agent.id.handle as u32,
            Some(agent) => agent.logical_node_id,
            None => agent as u32,
        }
    }

    fn resolve(&mut self, launch: &Launch) -> DispatchTime {
        let kernel = self.kernel_number(launch.agent, launch.symbol);
        DispatchTime { gpu: self.gpu_of(launch.agent), kernel, ..launch.time }
    }

    fn kernel_number(&mut self, agent: u64, key: u64) -> u64 {
        if let Some(&number) = self.kernels.get(&(agent, key)) {
            return number;
        }
        let mut symbol = KernelSymbol { number: key.to_string(), ..KernelSymbol::default() };
        match self.description.symbols.get(&key).filter(|known| !known.name.is_empty()) {
            Some(known) => {
                (symbol.name, symbol.registers) = (known.name.clone(), known.registers);
                if self.saved_code.contains_key(&known.code_object) {
                    symbol.code_object = Some(known.code_object);
                }
            }
            None => symbol.name = format!("(kernel {key})"),
        }
        let number = self.process.kernel(self.gpu_of(agent), symbol);
        self.kernels.insert((agent, key), number);
        number
    }

    /// For each sampled code object whose file is not at hand: its sampled instructions, and its
    /// kernels with the ids that their times and counters have.
    fn listings_of_samples(
        &mut self,
        text_at: impl Fn(u64, u64) -> Option<(String, String)>,
    ) -> BTreeMap<u64, Listing> {
        let (mut lines_by_code_object, mut without_text) = (BTreeMap::<u64, Vec<_>>::new(), 0);
        for &(id, vaddr) in self.sites.keys().filter(|(id, _)| !self.saved_code.contains_key(id)) {
            let (text, source) = text_at(id, vaddr).unwrap_or_else(|| {
                without_text += 1;
                (NO_TEXT.to_owned(), String::new())
            });
            let line = ListedLine { vaddr, size: SMALLEST_INSTRUCTION, text, source };
            lines_by_code_object.entry(id).or_default().push(line);
        }
        if without_text > 0 {
            self.process.shortfalls.push(Shortfall::NotDisassembled { instructions: without_text });
        }
        let mut symbols = self.description.kernels_by_code_object();
        let mut listings = BTreeMap::new();
        for (id, lines) in lines_by_code_object {
            let mut kernels = Vec::new();
            for (vaddr, key) in symbols.remove(&id).unwrap_or_default() {
                let number = self.kernel_number(self.description.code_objects[&id].agent, key);
                let kernel_id = self.process.kernels.all[number as usize].kernel_id;
                kernels.push(ListedKernel { id: kernel_id, ..self.listed(vaddr, key) });
            }
            listings.insert(id, Listing::new(lines, kernels));
        }
        listings
    }

    fn listed(&self, vaddr: u64, key: u64) -> ListedKernel {
        let name = &self.description.symbols[&key].name;
        ListedKernel { name: name.strip_suffix(".kd").unwrap_or(name).to_owned(), vaddr, id: None }
    }

    /// A batch for each GPU. A sample's GPU is the one that its code object was loaded on.
    fn take_samples(&mut self) -> Vec<Samples> {
        let mut by_gpu = BTreeMap::<u32, Samples>::new();
        let new = |gpu| Samples { gpu, stochastic: self.is_stochastic, ..Samples::default() };
        for ((id, vaddr), counts) in std::mem::take(&mut self.sites) {
            let gpu = self.description.code_objects.get(&id).map_or(0, |it| self.gpu_of(it.agent));
            by_gpu.entry(gpu).or_insert_with(|| new(gpu)).sites.push(counts.into_site(id, vaddr));
        }
        let mut batches: Vec<_> = by_gpu.into_values().collect();
        let invalid = self.invalid_samples;
        if batches.is_empty() && invalid > 0 {
            let shortfalls = vec![RecordingError::NoSamples { gpu: 0, invalid }.into()];
            batches.push(Samples { shortfalls, ..new(0) });
        }
        if let Some(first) = batches.first_mut() {
            first.invalid = invalid;
            first.dispatches = std::mem::take(&mut self.samples_by_dispatch).into_iter().collect();
        }
        batches
    }

    fn code(&self, listings: BTreeMap<u64, Listing>) -> BTreeMap<u64, Code> {
        let mut forms = BTreeMap::new();
        for (id, listing) in listings {
            let no_file = Blob::from(Bytes::from(Vec::new()));
            forms.insert(id, (CodeFormat::Listing(Arc::new(listing)), no_file));
        }
        for (&id, contents) in &self.saved_code {
            forms.insert(id, (CodeFormat::Elf, contents.clone()));
        }
        let reused = self.description.code_at_reused_addresses();
        let mut code = BTreeMap::new();
        for (id, (format, contents)) in forms {
            let mut object = CodeObject { id, ..CodeObject::default() };
            if let Some(loaded) = self.description.code_objects.get(&id) {
                (object.gpu, object.uri) = (self.gpu_of(loaded.agent), loaded.uri.clone());
                if !reused.contains(&id) {
                    (object.load_base, object.load_size) = (loaded.load_base, loaded.load_size);
                    object.load_delta = Some(loaded.load_delta);
                }
            }
            code.insert(id, Code { object, format, contents, unloaded: false });
        }
        code
    }
}

/// Where a kernel's code is at hand, its times get the id that its traces and samples have.
fn use_ids_of_code(capture: &mut Capture) {
    let mut by_code_object = BTreeMap::<u64, Vec<_>>::new();
    for kernel in capture.timed_kernels.values_mut() {
        if let Some(id) = kernel.code_object {
            by_code_object.entry(id).or_default().push(kernel);
        }
    }
    for (id, kernels) in by_code_object {
        let Ok(elf) = capture.code[&id].contents.read() else { continue };
        let Ok(object) = wavetap_codeobj::CodeObject::parse(&elf) else { continue };
        for kernel in kernels {
            let name = kernel.kernel.strip_suffix(".kd").unwrap_or(&kernel.kernel);
            if let Some(function) = object.functions().iter().find(|it| it.name == name) {
                kernel.kernel_id = Some(object.kernel_id(function));
            }
        }
    }
}

impl Description {
    fn handles(&self) -> Vec<u32> {
        self.agents.values().map(|agent| agent.id.handle as u32).collect()
    }

    /// For each code object, the ELF address and the key of each kernel, in order.
    fn kernels_by_code_object(&self) -> BTreeMap<u64, Vec<(u64, u64)>> {
        let mut kernels: BTreeMap<_, _> =
            self.code_objects.keys().map(|&id| (id, Vec::new())).collect();
        for (&key, symbol) in &self.symbols {
            if let Some(loaded) = self.code_objects.get(&symbol.code_object)
                && symbol.address != 0
            {
                let vaddr = symbol.address.wrapping_sub(loaded.load_delta);
                kernels.entry(symbol.code_object).or_default().push((vaddr, key));
            }
        }
        kernels.values_mut().for_each(|kernels| kernels.sort_unstable());
        kernels
    }

    /// The files do not say when a code object was unloaded. Where two had the same addresses,
    /// only a trace's own markers can tell which one ran.
    fn code_at_reused_addresses(&self) -> HashSet<u64> {
        let mut loads: Vec<_> = self.code_objects.iter().collect();
        loads.sort_by_key(|(_, loaded)| loaded.load_base);
        let (mut reused, mut furthest) = (HashSet::new(), (0, 0));
        for (&id, loaded) in loads {
            let (end, earlier) = furthest;
            if loaded.load_base < end {
                reused.extend([earlier, id]);
            }
            furthest = furthest.max((loaded.load_base.saturating_add(loaded.load_size), id));
        }
        reused
    }
}

impl Agent {
    fn gpu(&self) -> Gpu {
        Gpu {
            target: self.name.clone(),
            xccs: self.num_xcc,
            shader_engines: self.num_shader_banks,
            compute_units: self.cu_count,
            ..Gpu::default()
        }
    }
}

impl LoadedCode {
    /// A URI ends in `size=BYTES`, unless the code object is a whole file.
    fn may_have_size(&self, bytes: u64) -> bool {
        let stated = self.uri.rsplit_once("size=").and_then(|(_, size)| size.parse::<u64>().ok());
        stated.is_none_or(|stated| stated == bytes)
    }
}
