//! The checks that only look. None starts the runtime or touches a GPU's registers.

use std::io::ErrorKind;
use std::path::Path;
use std::{env, fs, io};

use wavetap_hsa::kfd::{self, Node};
use wavetap_hw::{Generation, Target, Topology};
use wavetap_session::Hardware;

use super::{Finding, library};
use crate::launch::visible;

const JOIN_GROUPS: &str = "run `sudo usermod -aG render,video $USER`, and log in again";
/// AMD warns that on gfx942, older firmware resets the GPU or faults while it is profiled.
const LEAST_GFX942_FIRMWARE: u64 = 186;
/// Libraries that program the same hardware.
const RIVALS: [&str; 5] = [
    "librocprofiler-sdk-tool",
    "librocprofiler64",
    "librocprof-sys",
    "librdc_rocp",
    "libwavetap.so",
];

/// Every check of the driver, the runtime and the GPUs.
pub fn all() -> Vec<Finding> {
    let mut findings = vec![driver(), runtime()];
    if !findings[0].is_bad() {
        findings.extend(gpus());
    }
    findings.push(other_profilers());
    findings
}

fn driver() -> Finding {
    let error = match kfd::open().and_then(|_| driver_versions()) {
        Ok(versions) => {
            return Finding::good("driver", format!("{} can be opened: {versions}", kfd::DEVICE));
        }
        Err(error) => error,
    };
    let remedy = match error.kind() {
        ErrorKind::PermissionDenied => JOIN_GROUPS,
        _ => {
            "load the amdgpu module, or give the container /dev/kfd and /dev/dri; with no GPU, use `sim`"
        }
    };
    Finding::bad("driver", format!("{}: {error}", kfd::DEVICE), remedy)
}

/// The versions of the kernel, of the amdgpu module and of its compute interface.
pub fn driver_versions() -> io::Result<String> {
    let (major, minor) = kfd::interface_version()?;
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    // Only AMD's packaged module has a version of its own.
    let module = match fs::read_to_string("/sys/module/amdgpu/version") {
        Ok(version) => format!("amdgpu {}", version.trim()),
        Err(_) => "its own amdgpu".to_owned(),
    };
    Ok(format!("Linux {} with {module}, KFD {major}.{minor}", kernel.trim()))
}

/// The check of the runtime alone, which is all that a simulated GPU needs.
pub fn runtime() -> Finding {
    let Some((library, path)) = library::open(&["libhsa-runtime64.so.1"]) else {
        let remedy = "install ROCm 6.0 or later, or set ROCM_PATH; a program that brings its own runtime needs neither";
        return Finding::bad("runtime", "libhsa-runtime64.so.1 cannot be loaded", remedy);
    };
    // SAFETY: the symbol is only looked up. It came with ROCm 6.0.
    let recent = unsafe { library.get::<*const ()>("hsa_amd_vmem_address_reserve") }.is_ok();
    // Unloading it would run its destructors.
    std::mem::forget(library);
    match recent {
        true => Finding::good("runtime", format!("{} is from ROCm 6.0 or later", path.display())),
        false => Finding::bad(
            "runtime",
            format!("{} is older than ROCm 6.0", path.display()),
            "install a later ROCm",
        ),
    }
}

/// The GPUs that a program will see, each with its number for `ROCR_VISIBLE_DEVICES`. `None` if
/// that variable names a GPU by its UUID.
pub fn visible_gpus() -> Option<Vec<(usize, Node)>> {
    visible(kfd::gpus().into_iter().enumerate().collect()).into_iter().collect()
}

/// The number, for `ROCR_VISIBLE_DEVICES`, of the first visible GPU that wavetap can record on.
pub fn first_supported_gpu() -> Option<usize> {
    let (number, _) = visible_gpus()?.into_iter().find(|(_, node)| is_supported(node))?;
    Some(number)
}

/// The target of this machine's first GPU that wavetap can record on.
pub fn first_target() -> Option<Target> {
    kfd::gpus().iter().find_map(|node| node.target().parse().ok())
}

fn is_supported(node: &Node) -> bool {
    node.target().parse::<Target>().is_ok()
}

fn gpus() -> Vec<Finding> {
    let all = kfd::gpus();
    if all.is_empty() {
        let remedy = "give the container the GPU's node in /dev/dri, or look for errors in `dmesg | grep amdgpu`";
        return vec![Finding::bad(
            "GPUs",
            "the driver lists none that this process may open",
            remedy,
        )];
    }
    let nodes: Vec<Node> = match visible_gpus() {
        Some(gpus) => gpus.into_iter().map(|(_, node)| node).collect(),
        None => all,
    };
    if nodes.is_empty() {
        return vec![Finding::bad(
            "GPUs",
            "ROCR_VISIBLE_DEVICES hides them all",
            "unset it, or name one",
        )];
    }
    let has_supported_gpu = nodes.iter().any(is_supported);
    let mut findings = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let topic = format!("GPU {index}");
        let unsupported = format!("{} is not supported", node.target());
        match node.hardware(0) {
            Ok(Hardware { topology, .. }) => {
                findings.push(shape(&topic, topology, node));
                findings.push(firmware(&format!("{topic} firmware"), topology.target, node));
                findings.push(power(&format!("{topic} power"), topology.target, node));
            }
            // Many desktop processors have a small GPU of their own, beside the one that computes.
            Err(_) if has_supported_gpu => {
                findings.push(Finding::note(
                    topic,
                    format!("{unsupported}, and wavetap leaves it alone"),
                ));
            }
            Err(_) => {
                let known = Target::ALL.map(|target| target.name).join(", ");
                let remedy = format!("use `sim`, or one of these GPUs: {known}");
                findings.push(Finding::bad(topic, unsupported, remedy));
            }
        }
    }
    findings
}

fn shape(topic: &str, topology: Topology, node: &Node) -> Finding {
    if let Err(error) = node.cu_bitmap() {
        return Finding::bad(
            topic,
            format!("{}: {error}", node.render_node().display()),
            JOIN_GROUPS,
        );
    }
    let Topology { target, cu_count, se_count, .. } = topology;
    Finding::good(topic, format!("{target}, {cu_count} compute units in {se_count} shader engines"))
}

fn firmware(topic: &str, target: Target, node: &Node) -> Finding {
    let text = format!("the command processor has version {}", node.firmware());
    if target == Target::GFX942 && node.firmware() < LEAST_GFX942_FIRMWARE {
        return Finding::bad(
            topic,
            format!(
                "{text}, and before {LEAST_GFX942_FIRMWARE} profiling can reset the GPU or fault"
            ),
            "update amdgpu-dkms-firmware or linux-firmware, and reboot",
        );
    }
    if !node.firmware_supports_debugging() {
        let limit = "which supports no debugger, so a fault report has only the waves of queues that stopped";
        return Finding::note(topic, format!("{text}, {limit}"));
    }
    Finding::good(topic, text)
}

fn power(topic: &str, target: Target, node: &Node) -> Finding {
    let level = node.power_level().unwrap_or_else(|error| format!("unreadable ({error})"));
    if target.generation == Generation::Gfx9 || level.starts_with("profile_") {
        return Finding::good(topic, format!("the performance level is {level}"));
    }
    let file = node.power_level_file();
    let text = format!(
        "the performance level is {level}, and wavetap asks for a stable one while it records; if \
         the driver refuses, run `echo profile_standard | sudo tee {}`",
        file.display()
    );
    Finding::note(topic, text)
}

fn other_profilers() -> Finding {
    const TOPIC: &str = "other profilers";
    let rival_in = |text: &str| RIVALS.into_iter().find(|rival| text.contains(rival));
    for variable in ["ROCP_TOOL_LIBRARIES", "HSA_TOOLS_LIB", "LD_PRELOAD"] {
        let value = env::var(variable).unwrap_or_default();
        if rival_in(&value).is_some() || (variable == "ROCP_TOOL_LIBRARIES" && !value.is_empty()) {
            return Finding::bad(
                TOPIC,
                format!("{variable} names one: {value:?}"),
                format!("unset {variable}"),
            );
        }
    }
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let files = fs::read_dir(process.path().join("fd")).into_iter().flatten().flatten();
        let uses_gpu = files
            .filter_map(|file| fs::read_link(file.path()).ok())
            .any(|to| to == Path::new(kfd::DEVICE));
        let maps = uses_gpu
            .then(|| fs::read(process.path().join("maps")).ok())
            .flatten()
            .unwrap_or_default();
        if let Some(rival) = rival_in(&String::from_utf8_lossy(&maps)) {
            let pid = process.file_name();
            let text = format!("process {} uses a GPU and has {rival} loaded", pid.display());
            return Finding::bad(
                TOPIC,
                text,
                "let it finish, or record on another GPU: each has one trace unit",
            );
        }
    }
    Finding::good(TOPIC, "none in the environment, or among the processes that this user can see")
}
