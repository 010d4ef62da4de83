//! Finds the GPUs, and the memory pools that each one needs.

use wavetap_session::GpuInfo;

use crate::abi::{self, Agent, Pool};
use crate::api::{Api, attribute, collect, text};
use crate::kfd;

/// The room that the runtime assumes for a name.
const NAME_BYTES: u32 = 64;

pub(crate) struct Gpu {
    pub agent: Agent,
    pub info: GpuInfo,
    pub node: Option<kfd::Node>,
    pub xcc_count: u32,
    /// The nearest CPU's.
    pub host_pool: Option<Pool>,
    pub device_pool: Option<Pool>,
}

/// The GPUs in the runtime's order. This only asks questions.
pub(crate) fn find(api: &Api) -> Vec<Gpu> {
    // SAFETY: `collect` passes a matching callback and data.
    let agents = collect(|visit, data| unsafe { (api.core.hsa_iterate_agents)(visit, data) });
    let is_gpu = |agent: &Agent| {
        number(api, *agent, abi::HSA_AGENT_INFO_DEVICE) == Some(abi::HSA_DEVICE_TYPE_GPU.into())
    };
    let first_cpu = agents.iter().copied().find(|agent| !is_gpu(agent)).unwrap_or(0);
    let nodes = kfd::gpus();
    let describe = |agent| {
        let nearest = number(api, agent, abi::HSA_AMD_AGENT_INFO_NEAREST_CPU);
        let host = nearest.filter(|&cpu| cpu != 0).unwrap_or(first_cpu);
        let (host_pool, device_pool) = (first_pool(api, host), first_pool(api, agent));
        let xcc_count =
            number(api, agent, abi::HSA_AMD_AGENT_INFO_NUM_XCC).unwrap_or(1).max(1) as u32;
        let gpu_id = number(api, agent, abi::HSA_AMD_AGENT_INFO_DRIVER_UID);
        let node = nodes.iter().find(|node| Some(node.gpu_id.into()) == gpu_id).cloned();
        Gpu {
            agent,
            info: info(api, agent, node.as_ref()),
            node,
            xcc_count,
            host_pool,
            device_pool,
        }
    };
    agents.iter().copied().filter(is_gpu).map(describe).collect()
}

/// The target and the shape come from the driver's node. The agent's name is only the instruction
/// set that the runtime loads code for, and `HSA_OVERRIDE_GFX_VERSION` can make that another
/// family's. A GPU without a node is therefore never programmed.
fn info(api: &Api, agent: Agent, node: Option<&kfd::Node>) -> GpuInfo {
    let name = |attribute| {
        // SAFETY: the agent is the runtime's, and both attributes fit.
        unsafe { text(api.core.hsa_agent_get_info, agent, attribute, NAME_BYTES) }
            .unwrap_or_default()
    };
    let uuid = name(abi::HSA_AMD_AGENT_INFO_UUID);
    let Some(node) = node else {
        return GpuInfo { uuid, target: name(abi::HSA_AGENT_INFO_NAME), hardware: None };
    };
    let timestamp_hz = number(api, agent, abi::HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY).unwrap_or(0);
    GpuInfo { uuid, target: node.target(), hardware: node.hardware(timestamp_hz).ok() }
}

/// An attribute of 32 or 64 bits. ROCm runs on little-endian hosts only.
fn number(api: &Api, agent: Agent, name: u32) -> Option<u64> {
    // SAFETY: the agent is the runtime's, and every caller names a number or a handle.
    unsafe { attribute(api.core.hsa_agent_get_info, agent, name) }
}

/// The first global pool that is not for kernel arguments, which is the one AMD's profiler uses.
fn first_pool(api: &Api, agent: Agent) -> Option<Pool> {
    // SAFETY: the pool is the runtime's, and both attributes are 32 bits.
    let get =
        |pool, name| unsafe { attribute::<u32>(api.amd.hsa_amd_memory_pool_get_info, pool, name) };
    let suits = |&pool: &Pool| {
        let flags = get(pool, abi::HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
        get(pool, abi::HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == Some(abi::HSA_AMD_SEGMENT_GLOBAL)
            && flags
                .is_some_and(|flags| flags & abi::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT == 0)
    };
    // SAFETY: `collect` passes a matching callback and data.
    let pools = collect(|visit, data| unsafe {
        (api.amd.hsa_amd_agent_iterate_memory_pools)(agent, visit, data)
    });
    pools.into_iter().find(suits)
}
