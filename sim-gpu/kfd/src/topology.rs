//! The files in which the driver describes the machine. Node 0 is the CPU, and GPU n is node n + 1.

use std::fmt::Write;

use wavetap_hw::{Family, Target};
use wavetap_sim_gpu::{CLOCK_MHZ, Config, Fault, Shape};

pub const FIRST_RENDER_MINOR: usize = 128;
pub const VRAM_BYTES: u64 = 16 << 30;
const FIRST_GPU_ID: u32 = 1000;
const ROOTS: [&str; 2] = ["/sys/devices/virtual/kfd/kfd/topology", "/sys/class/kfd/kfd/topology"];

/// 64-bit doorbells, watch points, trap debugging, and firmware that supports a debugger. The last
/// makes the runtime list sampling modes and listen for queue errors.
const CAPABILITY: u64 = 0x2000_a280;
/// `HSA_CAP_SRAM_EDCSUPPORTED`, from which the runtime takes the `sramecc+` of a GPU's name.
const SRAM_ECC: u64 = 1 << 26;

/// The level and the size in KiB of each data cache. ROCr 7 asserts that a GPU lists some.
const CACHES: [(u64, u64); 2] = [(1, 32), (2, 4096)];

/// What the driver says about one GPU.
pub struct Card {
    pub shape: Shape,
    pub model: Model,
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

/// Whether `path` is one that only the simulator may answer for.
pub fn covers(path: &str) -> bool {
    ROOTS.iter().chain(&["/sys/class/drm/renderD"]).any(|root| path.starts_with(root))
}

impl Card {
    pub fn new(config: &Config, gpu: usize) -> Self {
        let is_unknown = config.faults.on(gpu).any(|fault| fault == Fault::UnknownTarget);
        let name = if is_unknown { "gfx1036" } else { config.target.name };
        let model = MODELS.iter().find(|model| model.name == name);
        let model = *model.expect("every target has a model");
        let shape = Shape::new(&Self::config(config, gpu), gpu);
        Self { shape, model }
    }

    /// The configuration that GPU number `gpu` is built from.
    pub fn config(config: &Config, gpu: usize) -> Config {
        let is_unknown = config.faults.on(gpu).any(|fault| fault == Fault::UnknownTarget);
        Config {
            target: if is_unknown { Target::GFX1030 } else { config.target },
            ..config.clone()
        }
    }
}

/// The entries of the one directory that the runtime lists.
pub fn directory(cards: &[Card], path: &str) -> Option<Vec<String>> {
    (parts(path)? == ["nodes"]).then(|| (0..=cards.len()).map(|node| node.to_string()).collect())
}

pub fn file(cards: &[Card], path: &str) -> Option<String> {
    if let Some(rest) = path.strip_prefix("/sys/class/drm/renderD") {
        let minor = rest.strip_suffix("/device/power_dpm_force_performance_level")?;
        cards.get(minor.parse::<usize>().ok()?.checked_sub(FIRST_RENDER_MINOR)?)?;
        return Some("profile_standard\n".to_owned());
    }
    match parts(path)?[..] {
        ["generation_id"] => Some("1\n".to_owned()),
        ["system_properties"] => {
            Some(lines(&[("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)]))
        }
        ["nodes", node, ref rest @ ..] => {
            node_file(cards, node.parse().ok().filter(|&node| node <= cards.len())?, rest)
        }
        _ => None,
    }
}

fn parts(path: &str) -> Option<Vec<&str>> {
    let rest = ROOTS.iter().find_map(|root| path.strip_prefix(root))?;
    Some(rest.split('/').filter(|part| !part.is_empty()).collect())
}

fn node_file(cards: &[Card], node: usize, path: &[&str]) -> Option<String> {
    let gpu = node.checked_sub(1);
    Some(match (path, gpu) {
        (["gpu_id"], _) => format!("{}\n", gpu.map_or(0, gpu_id)),
        (["properties"], None) => cpu_properties(cards.len()),
        (["properties"], Some(gpu)) => gpu_properties(cards, gpu),
        (["mem_banks", "0", "properties"], _) => lines(&[
            ("heap_type", gpu.is_some().into()),
            ("size_in_bytes", VRAM_BYTES),
            ("flags", 0),
            ("width", 8192),
            ("mem_clk_max", 1300),
        ]),
        (["caches", cache, "properties"], Some(gpu)) => {
            const DATA_CACHE_OF_COMPUTE_UNITS: u64 = 9;
            let &(level, size_kib) = CACHES.get(cache.parse::<usize>().ok()?)?;
            lines(&[
                ("processor_id_low", simd_id_base(gpu)),
                ("level", level),
                ("size", size_kib),
                ("cache_line_size", 128),
                ("type", DATA_CACHE_OF_COMPUTE_UNITS),
            ])
        }
        (["io_links", link, "properties"], _) => {
            let to = (0..=cards.len()).filter(|&to| to != node).nth(link.parse().ok()?)?;
            // PCI Express to the CPU, and xGMI between GPUs.
            let (kind, weight) = if node == 0 || to == 0 { (2, 20) } else { (11, 15) };
            lines(&[
                ("type", kind),
                ("node_from", node as u64),
                ("node_to", to as u64),
                ("weight", weight),
                ("min_bandwidth", 0),
                ("max_bandwidth", 64000),
                ("flags", 1),
            ])
        }
        _ => return None,
    })
}

fn cpu_properties(gpus: usize) -> String {
    lines(&[
        ("cpu_cores_count", std::thread::available_parallelism().map_or(1, usize::from) as u64),
        ("simd_count", 0),
        ("mem_banks_count", 1),
        ("caches_count", 0),
        ("io_links_count", gpus as u64),
        ("cpu_core_id_base", 0),
        ("max_engine_clk_ccompute", 3000),
    ])
}

fn gpu_properties(cards: &[Card], gpu: usize) -> String {
    let Card { shape, model } = &cards[gpu];
    let (topology, number) = (shape.topology, gpu as u64);
    let (simds, waves, lanes) =
        if topology.target.family == Family::Gfx9 { (4, 8, 64) } else { (2, 16, 32) };
    let has_sram_ecc = topology.target.family == Family::Gfx9 && topology.target != Target::GFX900;
    lines(&[
        ("cpu_cores_count", 0),
        ("simd_count", u64::from(topology.cu_count) * simds),
        ("mem_banks_count", 1),
        ("caches_count", CACHES.len() as u64),
        ("io_links_count", cards.len() as u64),
        ("simd_id_base", simd_id_base(gpu)),
        ("max_waves_per_simd", waves),
        ("lds_size_in_kb", if topology.target == Target::GFX950 { 160 } else { 64 }),
        ("wave_front_size", lanes),
        ("array_count", (topology.se_count * topology.sa_per_se).into()),
        ("simd_arrays_per_engine", topology.sa_per_se.into()),
        ("cu_per_simd_array", shape.units_per_array.into()),
        ("simd_per_cu", simds),
        ("max_slots_scratch_cu", 32),
        ("gfx_target_version", model.version.into()),
        ("vendor_id", 0x1002),
        ("device_id", model.device_id.into()),
        ("location_id", 256 * (number + 1)),
        ("domain", 0),
        ("drm_render_minor", FIRST_RENDER_MINOR as u64 + number),
        ("hive_id", (cards.len() > 1).into()),
        ("num_sdma_engines", 2),
        ("num_sdma_xgmi_engines", 0),
        ("num_sdma_queues_per_engine", 8),
        ("num_cp_queues", 24),
        ("max_engine_clk_fcompute", CLOCK_MHZ),
        ("fw_version", 150),
        ("capability", if has_sram_ecc { CAPABILITY | SRAM_ECC } else { CAPABILITY }),
        ("unique_id", 0x1000 + number),
        ("num_xcc", topology.xcc_count.into()),
    ])
}

fn simd_id_base(gpu: usize) -> u64 {
    0x8000_1000 + 4096 * gpu as u64
}

fn lines(properties: &[(&str, u64)]) -> String {
    properties.iter().fold(String::new(), |mut text, (name, value)| {
        let _ = writeln!(text, "{name} {value}");
        text
    })
}
