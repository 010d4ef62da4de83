//! The driver's files under `/sys`, which the runtime, `rocminfo`, rocm-smi and RCCL read.

use std::collections::{BTreeMap, BTreeSet};

use crate::topology::{self, AMD_VENDOR_ID, Card, FIRST_RENDER_MINOR, Properties, gpu_id};

const KFD: &str = "/sys/devices/virtual/kfd/kfd";
/// On a real machine, this is a link to [`KFD`].
const KFD_BY_CLASS: &str = "/sys/class/kfd/kfd";
const MODULE: &str = "/sys/module/amdgpu";
const RENDER_NODES: &str = "/sys/class/drm/renderD";

/// Every file by its path. A folder exists if it holds a file.
pub struct Sysfs {
    files: BTreeMap<String, Content>,
}

pub enum Content {
    Text(String),
    /// The file can be opened, and reading it fails.
    Denied,
}

/// Whether `path` is one that only the simulator may answer for.
pub fn covers(path: &str) -> bool {
    [KFD, KFD_BY_CLASS, MODULE, RENDER_NODES].iter().any(|root| path.starts_with(root))
}

impl Sysfs {
    pub fn new(cards: &[Card]) -> Self {
        let mut sysfs = Self { files: BTreeMap::new() };
        sysfs.add(format!("{MODULE}/initstate"), "live");
        sysfs.add(format!("{KFD}/topology/generation_id"), 1);
        let system = vec![("platform_oem", 0), ("platform_id", 0), ("platform_rev", 0)];
        sysfs.add(format!("{KFD}/topology/system_properties"), lines(system));
        for node in 0..=cards.len() {
            sysfs.add_node(cards, node);
        }
        for (gpu, card) in cards.iter().enumerate() {
            sysfs.add_pci_device(gpu, card);
        }
        sysfs
    }

    pub fn file(&self, path: &str) -> Option<&Content> {
        self.files.get(&canonical(path))
    }

    /// The names in a folder, or `None` if there is no such folder.
    pub fn folder(&self, path: &str) -> Option<BTreeSet<&str>> {
        let prefix = canonical(path) + "/";
        let mut names = BTreeSet::new();
        for (path, _) in self.files.range(prefix.clone()..) {
            let Some(rest) = path.strip_prefix(&prefix) else { break };
            names.extend(rest.split('/').next());
        }
        (!names.is_empty()).then_some(names)
    }

    fn add_node(&mut self, cards: &[Card], node: usize) {
        let folder = format!("{KFD}/topology/nodes/{node}");
        let gpu = node.checked_sub(1);
        self.add(format!("{folder}/gpu_id"), gpu.map_or(0, gpu_id));
        self.add(format!("{folder}/name"), gpu.map_or("", |gpu| cards[gpu].model.name));
        let properties = match gpu {
            Some(gpu) => topology::gpu_properties(cards, gpu),
            None => topology::cpu_properties(cards.len()),
        };
        self.add(format!("{folder}/properties"), lines(properties));

        let memory = vec![topology::memory_properties(gpu.is_some())];
        let caches = gpu.map(topology::cache_properties).unwrap_or_default();
        let others = (0..=cards.len()).filter(|&other| other != node);
        let links = others.map(|other| topology::link_properties(node, other)).collect();
        for (list, entries) in [("mem_banks", memory), ("caches", caches), ("io_links", links)] {
            for (index, entry) in entries.into_iter().enumerate() {
                self.add(format!("{folder}/{list}/{index}/properties"), lines(entry));
            }
        }

        if gpu.is_some_and(|gpu| cards[gpu].is_denied) {
            let inside = folder + "/";
            for (_, content) in self.files.iter_mut().filter(|(path, _)| path.starts_with(&inside))
            {
                *content = Content::Denied;
            }
        }
    }

    fn add_pci_device(&mut self, gpu: usize, card: &Card) {
        let minor = FIRST_RENDER_MINOR + gpu;
        let folder = format!("{RENDER_NODES}{minor}/device");
        self.add(format!("{folder}/vendor"), format!("{AMD_VENDOR_ID:#06x}"));
        self.add(format!("{folder}/device"), format!("{:#06x}", card.model.device_id));
        // RCCL refuses to start on firmware that is old, or that rocm-smi cannot tell it.
        self.add(format!("{folder}/fw_version/mec_fw_version"), format!("{:#010x}", card.firmware));
        self.add(format!("{folder}/drm/card{gpu}/dev"), format!("226:{gpu}"));
        self.add(format!("{folder}/drm/renderD{minor}/dev"), format!("226:{minor}"));
        self.add(format!("{folder}/power_dpm_force_performance_level"), "auto");
    }

    fn add(&mut self, path: String, text: impl ToString) {
        self.files.insert(path, Content::Text(text.to_string() + "\n"));
    }
}

/// The path with the one link followed, and without doubled or trailing slashes.
fn canonical(path: &str) -> String {
    let path = path.replacen(KFD_BY_CLASS, KFD, 1);
    path.split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect()
}

fn lines(properties: Properties) -> String {
    let lines: Vec<_> = properties.iter().map(|(name, value)| format!("{name} {value}")).collect();
    lines.join("\n")
}
