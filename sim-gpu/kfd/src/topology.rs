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

/// What the driver says about one GPU.
pub struct Card {
    pub shape: Shape,
    pub model: Model,
}

#[derive(Clone, Copy)]
pub struct Model {
    /// `gfx_target_version`.
    pub version: u32,
    pub device_id: u32,
    /// `AMDGPU_FAMILY_`.
    pub family: u32,
}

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
        let (version, device_id, family) = match config.target {
            // gfx1036, the integrated GPU of desktop Ryzen processors.
            _ if is_unknown => (100306, 0x164e, 149),
            Target::GFX900 => (90000, 0x687f, 141),
            Target::GFX90A => (90010, 0x740f, 141),
            Target::GFX942 => (90402, 0x74a1, 141),
            Target::GFX950 => (90500, 0x75a0, 141),
            Target::GFX1030 => (100300, 0x73bf, 143),
            Target::GFX1100 => (110000, 0x744c, 145),
            Target::GFX1200 => (120000, 0x7590, 152),
            _ => (120001, 0x7550, 152),
        };
        let shape = Shape::new(&Self::config(config, gpu), gpu);
        Self { shape, model: Model { version, device_id, family } }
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
    lines(&[
        ("cpu_cores_count", 0),
        ("simd_count", u64::from(topology.cu_count) * simds),
        ("mem_banks_count", 1),
        ("caches_count", 0),
        ("io_links_count", cards.len() as u64),
        ("simd_id_base", 0x8000_1000 + 4096 * number),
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
        ("capability", CAPABILITY),
        ("unique_id", 0x1000 + number),
        ("num_xcc", topology.xcc_count.into()),
    ])
}

fn lines(properties: &[(&str, u64)]) -> String {
    properties.iter().fold(String::new(), |mut text, (name, value)| {
        let _ = writeln!(text, "{name} {value}");
        text
    })
}
