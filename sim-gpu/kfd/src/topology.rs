//! The machine as the driver describes it. Node 0 is the CPU, and GPU n is node n + 1.

use wavetap_hw::{Generation, Target};
use wavetap_kfd_abi::kfd;
use wavetap_sim_gpu::{Config, Fault, Shape};

pub const FIRST_RENDER_MINOR: usize = 128;
pub const VRAM_BYTES: u64 = 16 << 30;
pub const AMD_VENDOR_ID: u64 = 0x1002;
const FIRST_GPU_ID: u32 = 1000;
const DEFAULT_FIRMWARE: u64 = 192;
/// Before this version, gfx90a's firmware does not support a debugger.
const GFX90A_DEBUG_FIRMWARE: u64 = 51;

/// The level and the size in KiB of each data cache. ROCr 7 asserts that a GPU lists some.
const CACHES: [(u64, u64); 2] = [(1, 32), (2, 4096)];

/// The lines of a `properties` file.
pub type Properties = Vec<(&'static str, u64)>;

/// What the driver says about one GPU.
pub struct Card {
    pub shape: Shape,
    pub model: Model,
    /// The version of the command processor's firmware.
    pub firmware: u64,
    /// The container has no file for its render node.
    pub is_hidden: bool,
    /// The device cgroup forbids it, so the driver also refuses to describe it.
    pub is_denied: bool,
    pub is_partition: bool,
}

#[derive(Clone, Copy)]
pub struct Model {
    pub name: &'static str,
    /// `gfx_target_version`.
    pub version: u32,
    pub device_id: u32,
    /// `AMDGPU_FAMILY_`.
    pub family: u32,
}

/// One product of each target. Up to gfx10, the runtime trusts the device id over the version.
const MODELS: [Model; 17] = [
    Model { name: "gfx900", version: 90000, device_id: 0x687f, family: 141 },
    Model { name: "gfx908", version: 90008, device_id: 0x738c, family: 141 },
    Model { name: "gfx90a", version: 90010, device_id: 0x740f, family: 141 },
    Model { name: "gfx942", version: 90402, device_id: 0x74a1, family: 141 },
    Model { name: "gfx950", version: 90500, device_id: 0x75a0, family: 141 },
    Model { name: "gfx1030", version: 100300, device_id: 0x73bf, family: 143 },
    Model { name: "gfx1031", version: 100301, device_id: 0x73df, family: 143 },
    Model { name: "gfx1032", version: 100302, device_id: 0x73ff, family: 143 },
    Model { name: "gfx1036", version: 100306, device_id: 0x164e, family: 149 },
    Model { name: "gfx1100", version: 110000, device_id: 0x744c, family: 145 },
    Model { name: "gfx1101", version: 110001, device_id: 0x747e, family: 145 },
    Model { name: "gfx1102", version: 110002, device_id: 0x7480, family: 145 },
    Model { name: "gfx1103", version: 110003, device_id: 0x15bf, family: 148 },
    Model { name: "gfx1150", version: 110500, device_id: 0x150e, family: 150 },
    Model { name: "gfx1151", version: 110501, device_id: 0x1586, family: 150 },
    Model { name: "gfx1200", version: 120000, device_id: 0x7590, family: 152 },
    Model { name: "gfx1201", version: 120001, device_id: 0x7550, family: 152 },
];

pub fn gpu_id(gpu: usize) -> u32 {
    FIRST_GPU_ID + gpu as u32
}

pub fn gpu_of(gpu_id: u32) -> usize {
    gpu_id.wrapping_sub(FIRST_GPU_ID) as usize
}

impl Card {
    pub fn new(config: &Config, gpu: usize) -> Self {
        let has = |wanted| config.faults.on(gpu).any(|fault| fault == wanted);
        // gfx1036 is the integrated GPU of desktop Ryzen processors.
        let name = if has(Fault::UnknownTarget) { "gfx1036" } else { config.target.name };
        let model = MODELS.iter().find(|model| model.name == name);
        Self {
            shape: Shape::new(&Self::config(config, gpu), gpu),
            model: *model.expect("every target has a model"),
            firmware: config.faults.firmware(gpu).unwrap_or(DEFAULT_FIRMWARE),
            is_hidden: has(Fault::HiddenGpu),
            is_denied: has(Fault::DeniedGpu),
            is_partition: has(Fault::Partition),
        }
    }

    /// The configuration that GPU number `gpu` is built from.
    pub fn config(config: &Config, gpu: usize) -> Config {
        let is_unknown = config.faults.on(gpu).any(|fault| fault == Fault::UnknownTarget);
        Config {
            target: if is_unknown { Target::GFX1030 } else { config.target },
            ..config.clone()
        }
    }

    fn capability(&self) -> u32 {
        let target = self.shape.topology.target;
        let mut capability = kfd::HSA_CAP_WATCH_POINTS_SUPPORTED
            | 2 << kfd::HSA_CAP_WATCH_POINTS_TOTALBITS_SHIFT
            | kfd::HSA_CAP_DOORBELL_TYPE_2_0 << kfd::HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT
            | kfd::HSA_CAP_TRAP_DEBUG_SUPPORT
            | kfd::HSA_CAP_SVMAPI_SUPPORTED;
        // The runtime announces itself to the driver, lists sampling modes and listens for queue
        // errors only if every GPU has this.
        if target != Target::GFX90A || self.firmware >= GFX90A_DEBUG_FIRMWARE {
            capability |= kfd::HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED;
        }
        // This is the `sramecc+` in a GPU's name.
        if target.generation == Generation::Gfx9 && target != Target::GFX900 {
            capability |= kfd::HSA_CAP_SRAM_EDCSUPPORTED;
        }
        capability
    }
}

pub fn cpu_properties(gpus: usize) -> Properties {
    vec![
        ("cpu_cores_count", std::thread::available_parallelism().map_or(1, usize::from) as u64),
        ("simd_count", 0),
        ("mem_banks_count", 1),
        ("caches_count", 0),
        ("io_links_count", gpus as u64),
        ("cpu_core_id_base", 0),
        ("location_id", 0),
        ("domain", 0),
        ("drm_render_minor", 0),
        ("hive_id", 0),
        ("max_engine_clk_ccompute", 3000),
    ]
}

pub fn gpu_properties(cards: &[Card], gpu: usize) -> Properties {
    let card = &cards[gpu];
    let (topology, number) = (card.shape.topology, gpu as u64);
    let (simds, waves, lanes) =
        if topology.target.generation == Generation::Gfx9 { (4, 8, 64) } else { (2, 16, 32) };
    vec![
        ("cpu_cores_count", 0),
        ("simd_count", u64::from(topology.cu_count) * simds),
        ("mem_banks_count", 1),
        ("caches_count", CACHES.len() as u64),
        ("io_links_count", cards.len() as u64),
        ("simd_id_base", simd_id_base(gpu)),
        ("max_waves_per_simd", waves),
        ("lds_size_in_kb", if topology.target == Target::GFX950 { 160 } else { 64 }),
        // Without global wave sync, the runtime offers no cooperative launch.
        ("num_gws", 64),
        ("wave_front_size", lanes),
        ("array_count", (topology.se_count * topology.sa_per_se).into()),
        ("simd_arrays_per_engine", topology.sa_per_se.into()),
        ("cu_per_simd_array", card.shape.units_per_array.into()),
        ("simd_per_cu", simds),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", card.model.version.into()),
        ("vendor_id", AMD_VENDOR_ID),
        ("device_id", card.model.device_id.into()),
        // Partitions share a PCI bus, and have their number in place of the PCI function.
        ("location_id", if card.is_partition { 256 | number } else { 256 * (number + 1) }),
        ("domain", 0),
        ("drm_render_minor", FIRST_RENDER_MINOR as u64 + number),
        ("hive_id", (cards.len() > 1).into()),
        ("num_sdma_engines", 2),
        ("num_sdma_xgmi_engines", 0),
        ("num_sdma_queues_per_engine", 8),
        ("num_cp_queues", 24),
        ("max_engine_clk_fcompute", card.shape.chip().clock_mhz),
        ("fw_version", card.firmware),
        ("capability", card.capability().into()),
        ("unique_id", 0x1000 + number),
        ("num_xcc", topology.xcc_count.into()),
    ]
}

pub fn memory_properties(is_gpu: bool) -> Properties {
    vec![
        ("heap_type", is_gpu.into()),
        ("size_in_bytes", VRAM_BYTES),
        ("flags", 0),
        ("width", 8192),
        ("mem_clk_max", 1300),
    ]
}

/// One entry for each of the GPU's caches.
pub fn cache_properties(gpu: usize) -> Vec<Properties> {
    let describe = |(level, size_kib)| {
        vec![
            ("processor_id_low", simd_id_base(gpu)),
            ("level", level),
            ("size", size_kib),
            ("cache_line_size", 128),
            ("type", (kfd::HSA_CACHE_TYPE_DATA | kfd::HSA_CACHE_TYPE_HSACU).into()),
        ]
    };
    CACHES.map(describe).into()
}

pub fn link_properties(from_node: usize, to_node: usize) -> Properties {
    let (kind, weight) = if from_node == 0 || to_node == 0 {
        (kfd::HSA_IOLINK_TYPE_PCIEXPRESS, 20)
    } else {
        (kfd::HSA_IOLINK_TYPE_XGMI, 15)
    };
    vec![
        ("type", kind.into()),
        ("node_from", from_node as u64),
        ("node_to", to_node as u64),
        ("weight", weight),
        ("min_bandwidth", 0),
        ("max_bandwidth", 64000),
        ("flags", 1),
    ]
}

fn simd_id_base(gpu: usize) -> u64 {
    0x8000_1000 + 4096 * gpu as u64
}
