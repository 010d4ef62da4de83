//! Interposition: the edits to the runtime's function table.

use std::ptr;

use wavetap_session::BackendError;

use crate::abi::{Table, amd_slot, core_slot};
use crate::api::Api;
use crate::fault::{allocations, system_event};
use crate::{code, described, masks, queues, shutdown, stamps};

/// # Safety
///
/// The caller is inside `OnLoad`, and [`Tool::get`](crate::tool::Tool::get) has a tool to give.
pub(crate) unsafe fn install(api: &Api, (core, amd): (Table, Table)) -> Result<(), BackendError> {
    // SAFETY: each hook has the signature of its slot. The one step that can fail comes first, so
    // a failure leaves the table as it was.
    unsafe {
        api.check(
            "watch for faults",
            (api.amd.hsa_amd_register_system_event_handler)(system_event, ptr::null_mut()),
        )?;
        core.replace(core_slot::hsa_init, shutdown::init as _);
        core.replace(core_slot::hsa_shut_down, shutdown::shut_down as _);
        core.replace(core_slot::hsa_executable_load_agent_code_object, code::load as _);
        core.replace(core_slot::hsa_executable_freeze, code::freeze as _);
        core.replace(core_slot::hsa_executable_destroy, code::destroy as _);
        core.replace(core_slot::hsa_memory_allocate, allocations::region_allocate as _);
        core.replace(core_slot::hsa_memory_free, allocations::region_free as _);
        amd.replace(amd_slot::hsa_amd_memory_pool_allocate, allocations::pool_allocate as _);
        amd.replace(amd_slot::hsa_amd_memory_pool_free, allocations::pool_free as _);
        amd.replace(amd_slot::hsa_amd_memory_lock, allocations::pin as _);
        amd.replace(amd_slot::hsa_amd_memory_lock_to_pool, allocations::pin_to_pool as _);
        amd.replace(amd_slot::hsa_amd_memory_unlock, allocations::unpin as _);
        amd.replace(amd_slot::hsa_amd_vmem_map, allocations::map as _);
        amd.replace(amd_slot::hsa_amd_vmem_unmap, allocations::unmap as _);
        amd.replace(amd_slot::hsa_amd_queue_cu_set_mask, masks::set_mask as _);
        amd.replace(amd_slot::hsa_amd_queue_cu_get_mask, masks::get_mask as _);
        amd.replace(amd_slot::hsa_amd_profiling_set_profiler_enabled, stamps::set_enabled as _);
        core.replace(core_slot::hsa_queue_destroy, queues::destroy as _);
        amd.replace(described::SLOT, described::create as _);
        core.replace(core_slot::hsa_queue_create, queues::create as _);
    }
    Ok(())
}
