//! Interposition: the edits to the runtime's function table.

use std::ptr;

use wavetap_session::BackendError;

use crate::abi::{self, Data, Status, SystemEvent, Table, amd_slot, core_slot};
use crate::api::Api;
use crate::tool::Tool;
use crate::{code, queues};

/// # Safety
///
/// The caller is inside `OnLoad`, and [`Tool::get`] has a tool to give.
pub(crate) unsafe fn install(api: &Api, (core, amd): (Table, Table)) -> Result<(), BackendError> {
    // SAFETY: each hook has the signature of its slot. The one step that can fail comes first, so
    // a failure leaves the table as it was.
    unsafe {
        api.check(
            "watch for faults",
            (api.amd.hsa_amd_register_system_event_handler)(system_event, ptr::null_mut()),
        )?;
        core.replace(core_slot::hsa_executable_load_agent_code_object, code::load as _);
        core.replace(core_slot::hsa_executable_freeze, code::freeze as _);
        core.replace(core_slot::hsa_executable_destroy, code::destroy as _);
        amd.replace(amd_slot::hsa_amd_queue_cu_set_mask, queues::set_mask as _);
        core.replace(core_slot::hsa_queue_destroy, queues::destroy as _);
        core.replace(core_slot::hsa_queue_create, queues::create as _);
    }
    Ok(())
}

unsafe extern "C" fn system_event(event: *const SystemEvent, _: Data) -> Status {
    let tool = Tool::get();
    // SAFETY: the runtime passes a whole event.
    let SystemEvent { kind, agent } = unsafe { event.read() };
    let fatal =
        [abi::HSA_AMD_GPU_MEMORY_FAULT_EVENT, abi::HSA_AMD_GPU_HW_EXCEPTION_EVENT].contains(&kind);
    if let Some(gpu) = tool.backend.gpu_of(agent).filter(|_| fatal) {
        tool.observe(|| tool.session.gpu_faulted(gpu));
    }
    // Success would claim the event, and the runtime would leave the program hanging, not abort it.
    abi::HSA_STATUS_ERROR
}
