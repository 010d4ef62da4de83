//! The code object of a Vulkan pipeline, which has the metadata of AMD's PAL library and no
//! kernel descriptors.

use rmpv::ValueRef;

use crate::metadata::{MAX_DEPTH, field, list, number, text};
use crate::{Descriptor, Function, KernelMetadata};

/// `EI_OSABI`, and its value `ELFOSABI_AMDGPU_PAL`.
const OS_ABI_OFFSET: usize = 7;
const PAL: u8 = 65;
const COMPUTE_ENTRY: &str = "_amdgpu_cs_main";
const WAVE32_PROPERTY: u16 = 1 << 10;

/// What the note `amdpal.pipelines` says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipeline {
    /// The hash by which the driver and its tools name the pipeline.
    pub hash: u64,
    stages: Vec<Stage>,
}

/// The shader of one hardware stage.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Stage {
    /// The symbol, which is the same in every pipeline.
    entry_point: String,
    vgprs: Option<u32>,
    sgprs: Option<u32>,
    wave_size: Option<u32>,
    lds_bytes: u32,
    /// For a whole wave.
    scratch_bytes: u32,
}

impl Pipeline {
    /// Whether an ELF file's header says that it is a pipeline.
    pub fn is_pipeline(elf: &[u8]) -> bool {
        elf.get(OS_ABI_OFFSET) == Some(&PAL)
    }

    pub(crate) fn parse(mut note: &[u8]) -> Option<Self> {
        let root = rmpv::decode::read_value_ref_with_max_depth(&mut note, MAX_DEPTH).ok()?;
        let pipeline = list(&root, "amdpal.pipelines").first()?;
        let hash = list(pipeline, ".internal_pipeline_hash").first()?.as_u64()?;
        let mut stages = Vec::new();
        if let Some(ValueRef::Map(entries)) = field(pipeline, ".hardware_stages") {
            stages.extend(entries.iter().filter_map(|(_, stage)| Stage::parse(stage)));
        }
        Some(Self { hash, stages })
    }

    /// Whether it has a shader that a draw runs.
    pub fn draws(&self) -> bool {
        self.stages.iter().any(|stage| stage.entry_point != COMPUTE_ENTRY)
    }

    /// Adds the hash to each shader's name, and gives the shader the descriptor that a kernel with
    /// its registers, LDS and wave size would have on `target`.
    pub(crate) fn describe(&self, functions: &mut [Function], target: &str) {
        for function in functions {
            let stage = self.stages.iter().find(|stage| stage.entry_point == function.name);
            function.descriptor = stage.and_then(|stage| stage.descriptor(function.vaddr, target));
            function.name = self.name_of(&function.name);
        }
    }

    pub(crate) fn metadata(&self) -> impl Iterator<Item = KernelMetadata> {
        self.stages.iter().map(|stage| KernelMetadata {
            name: self.name_of(&stage.entry_point),
            sgpr_count: stage.sgprs,
            vgpr_count: stage.vgprs,
            wavefront_size: stage.wave_size,
            ..KernelMetadata::default()
        })
    }

    fn name_of(&self, symbol: &str) -> String {
        format!("{symbol}_{:016x}", self.hash)
    }
}

impl Stage {
    fn parse(map: &ValueRef) -> Option<Self> {
        Some(Self {
            entry_point: text(map, ".entry_point")?.to_owned(),
            vgprs: number(map, ".vgpr_count"),
            sgprs: number(map, ".sgpr_count"),
            wave_size: number(map, ".wavefront_size"),
            lds_bytes: number(map, ".lds_size").unwrap_or(0),
            scratch_bytes: number(map, ".scratch_memory_size").unwrap_or(0),
        })
    }

    fn descriptor(&self, vaddr: u64, target: &str) -> Option<Descriptor> {
        let wave_size = self.wave_size.filter(|size| matches!(size, 32 | 64))?;
        let has_wide_granules = wave_size == 32 || ["gfx90a", "gfx942", "gfx950"].contains(&target);
        let vgpr_granules = self.vgprs?.div_ceil(if has_wide_granules { 8 } else { 4 });
        Some(Descriptor {
            group_segment_fixed_size: self.lds_bytes,
            private_segment_fixed_size: self.scratch_bytes / wave_size,
            compute_pgm_rsrc1: vgpr_granules.clamp(1, 64) - 1,
            kernel_code_properties: if wave_size == 32 { WAVE32_PROPERTY } else { 0 },
            ..Descriptor::new(vaddr, &[0; Descriptor::SIZE])
        })
    }
}
