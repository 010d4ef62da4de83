//! The checks that only look. None starts the runtime or touches a GPU's registers.

use std::io::ErrorKind;
use std::path::Path;
use std::{env, fs};

use wavetap_hsa::kfd::{self, Node};
use wavetap_hw::Target;

use super::{Finding, library};
use crate::launch::machine::{power_trouble, visible};

const JOIN_GROUPS: &str = "run `sudo usermod -aG render,video $USER`, and log in again";
/// Libraries that program the same hardware.
const RIVALS: [&str; 5] = [
    "librocprofiler-sdk-tool",
    "librocprofiler64",
    "librocprof-sys",
    "librdc_rocp",
    "libwavetap.so",
];

pub fn all() -> Vec<Finding> {
    let mut findings = vec![driver(), runtime()];
    if findings[0].remedy.is_none() {
        findings.extend(gpus());
    }
    findings.push(other_profilers());
    findings
}

fn driver() -> Finding {
    let Err(error) = kfd::open() else {
        return Finding::good("driver", format!("{} can be opened", kfd::DEVICE));
    };
    let remedy = match error.kind() {
        ErrorKind::PermissionDenied => JOIN_GROUPS,
        _ => {
            "load the amdgpu module, or give the container /dev/kfd and /dev/dri; with no GPU, use --sim"
        }
    };
    Finding::bad("driver", format!("{}: {error}", kfd::DEVICE), remedy)
}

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

fn gpus() -> Vec<Finding> {
    let nodes = kfd::gpus();
    if nodes.is_empty() {
        return vec![Finding::bad(
            "GPUs",
            "the driver lists none",
            "look for errors in `dmesg | grep amdgpu`",
        )];
    }
    let shown = visible(nodes.clone());
    if shown.is_empty() {
        return vec![Finding::bad(
            "GPUs",
            "ROCR_VISIBLE_DEVICES hides them all",
            "unset it, or name one",
        )];
    }
    let nodes = shown.into_iter().collect::<Option<Vec<_>>>().unwrap_or(nodes);
    nodes.iter().enumerate().flat_map(|(index, node)| gpu(&format!("GPU {index}"), node)).collect()
}

fn gpu(topic: &str, node: &Node) -> Vec<Finding> {
    let Ok(hardware) = node.hardware() else {
        let remedy = format!(
            "leave it out with --gpu; wavetap records on {}",
            Target::ALL.map(|t| t.name).join(", ")
        );
        return vec![Finding::bad(topic, format!("{} is not supported", node.target()), remedy)];
    };
    let shape = hardware.topology;
    let found = match node.cu_bitmap() {
        Ok(_) => Finding::good(
            topic,
            format!(
                "{}, {} compute units in {} shader engines",
                shape.target, shape.cu_count, shape.se_count
            ),
        ),
        Err(error) => {
            Finding::bad(topic, format!("{}: {error}", node.render_node().display()), JOIN_GROUPS)
        }
    };
    vec![found, power(&format!("{topic} power"), shape.target, node)]
}

fn power(topic: &str, target: Target, node: &Node) -> Finding {
    let level = node.power_level().unwrap_or_else(|error| format!("unreadable ({error})"));
    match power_trouble(target, &level, &node.power_level_file()) {
        Some((trouble, remedy)) => Finding::bad(topic, trouble, remedy),
        None => Finding::good(topic, format!("the performance level is {level}")),
    }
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
