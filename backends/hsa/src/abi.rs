//! The parts of ROCr's tool interface that wavetap uses. A test checks them against its headers.

use std::ffi::{c_char, c_void};

use wavetap_hw::aql::Packet;

pub type Status = u32;
pub type Agent = u64;
pub type Pool = u64;
pub type Signal = u64;
pub type Executable = u64;
pub type Data = *mut c_void;

/// `hsa_queue_t`.
#[repr(C)]
pub struct Queue {
    pub kind: u32,
    pub features: u32,
    pub base_address: *mut c_void,
    pub doorbell_signal: Signal,
    pub size: u32,
    reserved: u32,
    pub id: u64,
}

/// Byte offset of `write_dispatch_id` in `amd_queue_t`, which starts with a [`Queue`].
pub const QUEUE_WRITE_INDEX: usize = 56;
/// Byte offset of its `read_dispatch_id`.
pub const QUEUE_READ_INDEX: usize = 128;

/// `hsa_amd_event_t`.
#[repr(C)]
pub struct SystemEvent {
    pub kind: u32,
    pub agent: Agent,
    /// A memory fault's address; for a reset, its type and above that its cause.
    pub detail: u64,
    /// Only a memory fault sets this.
    pub reasons: std::mem::MaybeUninit<u32>,
}

pub type Visit = unsafe extern "C" fn(u64, Data) -> Status;
pub type VisitIn = unsafe extern "C" fn(Executable, u64, Data) -> Status;
pub type QueueErrorHandler = Option<unsafe extern "C" fn(Status, *mut Queue, Data)>;
pub type PacketWriter = unsafe extern "C" fn(*const c_void, u64);
pub type Interceptor = unsafe extern "C" fn(*const c_void, u64, u64, Data, PacketWriter);
pub type MarkerCallback = unsafe extern "C" fn(*const Packet, *mut Queue, u64);
pub type SystemEventHandler = unsafe extern "C" fn(*const SystemEvent, Data) -> Status;
pub type CopySamples = unsafe extern "C" fn(Data, usize, Data) -> Status;
pub type SamplesReady = unsafe extern "C" fn(Data, usize, usize, CopySamples, Data);
pub type QueueCreate = unsafe extern "C" fn(
    Agent,
    u32,
    u32,
    QueueErrorHandler,
    Data,
    u32,
    u32,
    *mut *mut Queue,
) -> Status;

macro_rules! constants {
    ($($name:ident = $value:literal,)*) => {
        $(pub const $name: u32 = $value;)*

        #[cfg(test)]
        const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $value),)*];
    };
}

constants! {
    HSA_STATUS_SUCCESS = 0,
    HSA_STATUS_ERROR = 0x1000,
    HSA_STATUS_ERROR_INVALID_ARGUMENT = 0x1001,
    HSA_SYSTEM_INFO_TIMESTAMP = 2,
    HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY = 3,
    HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR = 0x208,
    HSA_AMD_QUEUE_INFO_DOORBELL_ID = 1,
    HSA_VEN_AMD_PCS_METHOD_HOSTTRAP_V1 = 0,
    HSA_VEN_AMD_PCS_METHOD_STOCHASTIC_V1 = 1,
    HSA_VEN_AMD_PCS_INTERVAL_UNITS_MICRO_SECONDS = 0,
    HSA_VEN_AMD_PCS_INTERVAL_UNITS_CLOCK_CYCLES = 1,
    HSA_DEVICE_TYPE_GPU = 1,
    HSA_QUEUE_TYPE_MULTI = 0,
    HSA_QUEUE_TYPE_COOPERATIVE = 2,
    HSA_AGENT_INFO_NAME = 0,
    HSA_AGENT_INFO_DEVICE = 17,
    HSA_AMD_AGENT_INFO_UUID = 0xA011,
    HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY = 0xA016,
    HSA_AMD_AGENT_INFO_NUM_XCC = 0xA111,
    HSA_AMD_AGENT_INFO_DRIVER_UID = 0xA112,
    HSA_AMD_AGENT_INFO_NEAREST_CPU = 0xA113,
    HSA_AMD_SEGMENT_GLOBAL = 0,
    HSA_AMD_MEMORY_POOL_INFO_SEGMENT = 0,
    HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS = 1,
    HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT = 1,
    HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG = 4,
    HSA_AMD_SIGNAL_AMD_GPU_ONLY = 1,
    HSA_AMD_GPU_MEMORY_FAULT_EVENT = 0,
    HSA_AMD_GPU_HW_EXCEPTION_EVENT = 1,
    HSA_AMD_HW_EXCEPTION_CAUSE_ECC = 2,
    HSA_SYMBOL_KIND_KERNEL = 1,
    HSA_EXECUTABLE_SYMBOL_INFO_TYPE = 0,
    HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH = 1,
    HSA_EXECUTABLE_SYMBOL_INFO_NAME = 2,
    HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT = 22,
    HSA_EXTENSION_AMD_LOADER = 0x201,
    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_AGENT = 3,
    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_BASE = 5,
    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_CODE_OBJECT_STORAGE_MEMORY_SIZE = 6,
    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_DELTA = 8,
    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE = 9,
    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE = 10,
    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI_LENGTH = 11,
    HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI = 12,
}

/// Byte offset of `start_ts` in `amd_signal_t`, whose address is a signal's handle. `end_ts` follows.
pub const SIGNAL_TIMES: usize = 32;

/// The start of `hsa_ven_amd_loader_1_01_pfn_t`.
#[repr(C)]
#[derive(Default)]
pub struct Loader {
    unused: [usize; 3],
    pub iterate_loaded_code_objects:
        Option<unsafe extern "C" fn(Executable, VisitIn, Data) -> Status>,
    pub loaded_code_object_get_info: Option<unsafe extern "C" fn(u64, u32, Data) -> Status>,
}

/// One of the runtime's function tables, which grow with each release.
#[derive(Clone, Copy)]
pub struct Table {
    start: *mut u8,
    size: usize,
}

// SAFETY: the tables are static data of the runtime, which any thread reads.
unsafe impl Send for Table {}
// SAFETY: as above; we write to them only inside `OnLoad`, under the runtime's bootstrap lock.
unsafe impl Sync for Table {}

impl Table {
    const CORE: usize = 16;
    const AMD: usize = 24;
    const PC_SAMPLING: usize = 56;

    /// The core and AMD tables of the root table that `OnLoad` is given.
    ///
    /// # Safety
    ///
    /// `root` is null or that table, and the runtime stays loaded while the results are used.
    pub unsafe fn pair(root: *mut c_void) -> Option<(Self, Self)> {
        // SAFETY: the caller vouches for the root, and the root for the tables that it points to.
        unsafe {
            let root = Self::at(root.cast())?;
            let table = |offset| Self::at(root.slot(offset)?.read() as *mut u8);
            Some((table(Self::CORE)?, table(Self::AMD)?))
        }
    }

    /// The table for PC sampling, if the root has one.
    ///
    /// # Safety
    ///
    /// As for [`Self::pair`].
    pub unsafe fn pc_sampling(root: *mut c_void) -> Option<Self> {
        // SAFETY: as in `pair`.
        unsafe { Self::at(Self::at(root.cast())?.slot(Self::PC_SAMPLING)?.read() as *mut u8) }
    }

    /// Every table opens with its major version and its size in bytes.
    unsafe fn at(start: *mut u8) -> Option<Self> {
        // SAFETY: the caller passes null or a table.
        let [_, size] = unsafe { start.cast::<[u32; 2]>().as_ref() }?;
        Some(Self { start, size: *size as usize })
    }

    /// The slot at `offset`, unless the table is too short to have it.
    fn slot(self, offset: usize) -> Option<*mut usize> {
        (offset + size_of::<usize>() <= self.size).then(|| self.start.wrapping_add(offset).cast())
    }

    /// The function at `offset`, if the table has one there.
    pub fn function(self, offset: usize) -> Option<usize> {
        // SAFETY: the slot lies within the size that the table declares.
        Some(unsafe { self.slot(offset)?.read() }).filter(|&address| address != 0)
    }

    /// Puts `function` in the slot at `offset`, if the table has one there.
    ///
    /// # Safety
    ///
    /// `function` has the slot's signature, and the caller is inside `OnLoad`.
    pub unsafe fn replace(self, offset: usize, function: *const ()) {
        if let Some(slot) = self.slot(offset) {
            // SAFETY: the slot lies within the table, which is the tool's to edit during `OnLoad`.
            unsafe { slot.write(function as usize) };
        }
    }
}

/// Declares a private copy of some of a table's functions, and the offsets of their slots.
macro_rules! functions {
    ($table:ident, $module:ident { $($name:ident @ $offset:literal: $kind:ty,)* }) => {
        #[derive(Clone, Copy)]
        pub struct $table {
            $(pub $name: $kind,)*
        }

        #[allow(non_upper_case_globals, dead_code)]
        pub mod $module {
            $(pub const $name: usize = $offset;)*

            #[cfg(test)]
            pub(super) const ALL: &[(&str, usize)] = &[$((stringify!($name), $offset),)*];
        }

        impl $table {
            /// Copies the functions, or names the first that the table lacks.
            pub fn copy(table: Table) -> Result<Self, &'static str> {
                Ok(Self {$(
                    $name: {
                        let address = table.function($module::$name).ok_or(stringify!($name))?;
                        // SAFETY: the runtime's ABI fixes this slot's signature.
                        unsafe { std::mem::transmute::<usize, $kind>(address) }
                    },
                )*})
            }
        }
    };
}

functions!(CoreApiTable, core_slot {
    hsa_init @ 16: unsafe extern "C" fn() -> Status,
    hsa_shut_down @ 24: unsafe extern "C" fn() -> Status,
    hsa_system_get_info @ 32: unsafe extern "C" fn(u32, Data) -> Status,
    hsa_iterate_agents @ 56: unsafe extern "C" fn(Visit, Data) -> Status,
    hsa_agent_get_info @ 64: unsafe extern "C" fn(Agent, u32, Data) -> Status,
    hsa_queue_create @ 72: QueueCreate,
    hsa_queue_destroy @ 88: unsafe extern "C" fn(*mut Queue) -> Status,
    hsa_queue_add_write_index_relaxed @ 200: unsafe extern "C" fn(*const Queue, u64) -> u64,
    hsa_memory_allocate @ 280: unsafe extern "C" fn(u64, usize, *mut Data) -> Status,
    hsa_memory_free @ 288: unsafe extern "C" fn(Data) -> Status,
    hsa_signal_destroy @ 320: unsafe extern "C" fn(Signal) -> Status,
    hsa_signal_load_scacquire @ 336: unsafe extern "C" fn(Signal) -> i64,
    hsa_signal_store_screlease @ 352: unsafe extern "C" fn(Signal, i64),
    hsa_signal_subtract_screlease @ 552: unsafe extern "C" fn(Signal, i64),
    hsa_executable_destroy @ 688: unsafe extern "C" fn(Executable) -> Status,
    hsa_executable_freeze @ 704: unsafe extern "C" fn(Executable, *const c_char) -> Status,
    hsa_executable_symbol_get_info @ 760: unsafe extern "C" fn(u64, u32, Data) -> Status,
    hsa_executable_iterate_symbols @ 768: unsafe extern "C" fn(Executable, VisitIn, Data) -> Status,
    hsa_status_string @ 776: unsafe extern "C" fn(Status, *mut *const c_char) -> Status,
    hsa_executable_load_agent_code_object @ 976:
        unsafe extern "C" fn(Executable, Agent, u64, *const c_char, *mut u64) -> Status,
    hsa_system_get_major_extension_table @ 800: unsafe extern "C" fn(u16, u16, usize, Data) -> Status,
});

functions!(AmdExtTable, amd_slot {
    hsa_amd_profiling_set_profiler_enabled @ 32: unsafe extern "C" fn(*mut Queue, i32) -> Status,
    hsa_amd_profiling_get_dispatch_time @ 48:
        unsafe extern "C" fn(Agent, Signal, *mut [u64; 2]) -> Status,
    hsa_amd_queue_cu_set_mask @ 96: unsafe extern "C" fn(*const Queue, u32, *const u32) -> Status,
    hsa_amd_memory_pool_get_info @ 104: unsafe extern "C" fn(Pool, u32, Data) -> Status,
    hsa_amd_agent_iterate_memory_pools @ 112: unsafe extern "C" fn(Agent, Visit, Data) -> Status,
    hsa_amd_memory_pool_allocate @ 120: unsafe extern "C" fn(Pool, usize, u32, *mut Data) -> Status,
    hsa_amd_memory_pool_free @ 128: unsafe extern "C" fn(Data) -> Status,
    hsa_amd_agents_allow_access @ 168:
        unsafe extern "C" fn(u32, *const Agent, *const u32, Data) -> Status,
    hsa_amd_memory_lock @ 192: unsafe extern "C" fn(Data, usize, *mut Agent, i32, *mut Data) -> Status,
    hsa_amd_memory_unlock @ 200: unsafe extern "C" fn(Data) -> Status,
    hsa_amd_signal_create @ 280:
        unsafe extern "C" fn(i64, u32, *const Agent, u64, *mut Signal) -> Status,
    hsa_amd_register_system_event_handler @ 304:
        unsafe extern "C" fn(SystemEventHandler, Data) -> Status,
    hsa_amd_queue_intercept_create @ 312: QueueCreate,
    hsa_amd_queue_intercept_register @ 320:
        unsafe extern "C" fn(*mut Queue, Interceptor, Data) -> Status,
    hsa_amd_queue_set_priority @ 328: unsafe extern "C" fn(*mut Queue, u32) -> Status,
    hsa_amd_memory_lock_to_pool @ 352:
        unsafe extern "C" fn(Data, usize, *mut Agent, i32, Pool, u32, *mut Data) -> Status,
    hsa_amd_queue_cu_get_mask @ 432: unsafe extern "C" fn(*const Queue, u32, *mut u32) -> Status,
    hsa_amd_vmem_map @ 488: unsafe extern "C" fn(Data, usize, usize, u64, u64) -> Status,
    hsa_amd_vmem_unmap @ 496: unsafe extern "C" fn(Data, usize) -> Status,
});

// The next two are those that only sampling needs, and that ROCm 6.0 lacks.
functions!(SamplingHelpers, helper_slot {
    hsa_amd_queue_get_info @ 560: unsafe extern "C" fn(u64, u32, Data) -> Status,
});

functions!(PcSamplingExtTable, sampling_slot {
    hsa_ven_amd_pcs_create_from_id @ 32: unsafe extern "C" fn(
        u32, Agent, u32, u32, usize, usize, usize, SamplesReady, Data, *mut u64,
    ) -> Status,
    hsa_ven_amd_pcs_destroy @ 40: unsafe extern "C" fn(u64) -> Status,
    hsa_ven_amd_pcs_start @ 48: unsafe extern "C" fn(u64) -> Status,
    hsa_ven_amd_pcs_stop @ 56: unsafe extern "C" fn(u64) -> Status,
    hsa_ven_amd_pcs_flush @ 64: unsafe extern "C" fn(u64) -> Status,
});

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    /// Has the compiler compare every number above with the runtime's own headers.
    #[test]
    fn the_numbers_are_those_of_the_headers() {
        let mut source = String::from(
            "#include <cstddef>\n#include <hsa_api_trace.h>\n#include <amd_hsa_signal.h>\n\
             #include <amd_hsa_queue.h>\n#include <hsa_ven_amd_loader.h>\nint main() {}\n",
        );
        let mut equal = |left: String, right: usize| {
            writeln!(source, "static_assert({left} == {right});").unwrap()
        };
        CONSTANTS.iter().for_each(|&(name, value)| equal(name.to_owned(), value as usize));
        for (table, slots) in [
            ("CoreApiTable", core_slot::ALL),
            ("AmdExtTable", amd_slot::ALL),
            ("AmdExtTable", helper_slot::ALL),
            ("PcSamplingExtTable", sampling_slot::ALL),
        ] {
            slots
                .iter()
                .for_each(|&(name, offset)| equal(format!("offsetof({table}, {name}_fn)"), offset));
        }
        for (member, offset) in [
            ("HsaApiTable, core_", Table::CORE),
            ("HsaApiTable, amd_ext_", Table::AMD),
            ("HsaApiTable, pc_sampling_ext_", Table::PC_SAMPLING),
            ("amd_signal_t, start_ts", SIGNAL_TIMES),
            ("amd_signal_t, end_ts", SIGNAL_TIMES + 8),
            ("hsa_queue_t, base_address", std::mem::offset_of!(Queue, base_address)),
            ("hsa_queue_t, doorbell_signal", std::mem::offset_of!(Queue, doorbell_signal)),
            ("hsa_queue_t, id", std::mem::offset_of!(Queue, id)),
            ("amd_queue_t, write_dispatch_id", QUEUE_WRITE_INDEX),
            ("amd_queue_t, read_dispatch_id", QUEUE_READ_INDEX),
            (
                "hsa_amd_event_t, memory_fault.virtual_address",
                std::mem::offset_of!(SystemEvent, detail),
            ),
            (
                "hsa_amd_event_t, hw_exception.reset_cause",
                std::mem::offset_of!(SystemEvent, detail) + 4,
            ),
            (
                "hsa_amd_event_t, memory_fault.fault_reason_mask",
                std::mem::offset_of!(SystemEvent, reasons),
            ),
            ("hsa_queue_t, size", std::mem::offset_of!(Queue, size)),
            ("hsa_amd_event_t, memory_fault.agent", std::mem::offset_of!(SystemEvent, agent)),
            ("hsa_amd_event_t, hw_exception.agent", std::mem::offset_of!(SystemEvent, agent)),
            (
                "hsa_ven_amd_loader_1_01_pfn_t, hsa_ven_amd_loader_loaded_code_object_get_info",
                std::mem::offset_of!(Loader, loaded_code_object_get_info),
            ),
        ] {
            equal(format!("offsetof({member})"), offset);
        }
        let rocm = wavetap_testkit::components::rocm();
        let file = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
        std::fs::write(&file, source).unwrap();
        let headers = format!("-isystem{}/include/hsa", rocm.display());
        wavetap_testkit::build::hsa(file.path(), &["-DAMD_INTERNAL_BUILD", &headers]);
    }
}
