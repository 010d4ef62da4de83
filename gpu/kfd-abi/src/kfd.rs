//! The ioctls of `/dev/kfd`, from Linux's `kfd_ioctl.h`, and the node flags of its `kfd_sysfs.h`.

use crate::Pointer;

/// The letter in each request code.
pub const DRIVER: u8 = b'K';

/// The bit that stands for an `EC_` code in a mask of exceptions.
pub const fn exception_mask(code: u32) -> u64 {
    1 << (code - 1)
}

requests! {
    DRIVER;
    AMDKFD_IOC_GET_VERSION = FROM_DRIVER(0x01, Version);
    AMDKFD_IOC_CREATE_QUEUE = BOTH_WAYS(0x02, CreateQueue);
    AMDKFD_IOC_DESTROY_QUEUE = BOTH_WAYS(0x03, DestroyQueue);
    AMDKFD_IOC_SET_MEMORY_POLICY = TO_DRIVER(0x04, [u64; 4]);
    AMDKFD_IOC_GET_CLOCK_COUNTERS = BOTH_WAYS(0x05, ClockCounters);
    AMDKFD_IOC_UPDATE_QUEUE = TO_DRIVER(0x07, UpdateQueue);
    AMDKFD_IOC_CREATE_EVENT = BOTH_WAYS(0x08, CreateEvent);
    AMDKFD_IOC_DESTROY_EVENT = TO_DRIVER(0x09, EventId);
    AMDKFD_IOC_SET_EVENT = TO_DRIVER(0x0a, EventId);
    AMDKFD_IOC_RESET_EVENT = TO_DRIVER(0x0b, EventId);
    AMDKFD_IOC_WAIT_EVENTS = BOTH_WAYS(0x0c, WaitEvents);
    AMDKFD_IOC_SET_SCRATCH_BACKING_VA = BOTH_WAYS(0x11, [u64; 2]);
    AMDKFD_IOC_GET_TILE_CONFIG = BOTH_WAYS(0x12, TileConfig);
    AMDKFD_IOC_SET_TRAP_HANDLER = TO_DRIVER(0x13, SetTrapHandler);
    AMDKFD_IOC_GET_PROCESS_APERTURES_NEW = BOTH_WAYS(0x14, ProcessApertures);
    AMDKFD_IOC_ACQUIRE_VM = TO_DRIVER(0x15, [u32; 2]);
    AMDKFD_IOC_ALLOC_MEMORY_OF_GPU = BOTH_WAYS(0x16, AllocateMemory);
    AMDKFD_IOC_FREE_MEMORY_OF_GPU = TO_DRIVER(0x17, FreeMemory);
    AMDKFD_IOC_MAP_MEMORY_TO_GPU = BOTH_WAYS(0x18, MapMemory);
    AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU = BOTH_WAYS(0x19, MapMemory);
    AMDKFD_IOC_SET_CU_MASK = TO_DRIVER(0x1a, SetCuMask);
    AMDKFD_IOC_GET_QUEUE_WAVE_STATE = BOTH_WAYS(0x1b, QueueWaveState);
    AMDKFD_IOC_ALLOC_QUEUE_GWS = BOTH_WAYS(0x1e, AllocateQueueGws);
    AMDKFD_IOC_SVM = BOTH_WAYS(0x20, Svm);
    AMDKFD_IOC_SET_XNACK_MODE = BOTH_WAYS(0x21, XnackMode);
    AMDKFD_IOC_AVAILABLE_MEMORY = BOTH_WAYS(0x23, AvailableMemory);
    AMDKFD_IOC_EXPORT_DMABUF = BOTH_WAYS(0x24, ExportDmabuf);
    AMDKFD_IOC_RUNTIME_ENABLE = BOTH_WAYS(0x25, RuntimeEnable);
    AMDKFD_IOC_DBG_TRAP = BOTH_WAYS(0x26, DebugTrap);
}

constants! {
    KFD_IOC_QUEUE_TYPE_SDMA: u32 = 1;
    KFD_IOC_QUEUE_TYPE_COMPUTE_AQL: u32 = 2;
    KFD_IOC_QUEUE_TYPE_SDMA_XGMI: u32 = 3;
    KFD_IOC_QUEUE_TYPE_SDMA_BY_ENG_ID: u32 = 4;

    KFD_IOC_EVENT_SIGNAL: u32 = 0;
    KFD_IOC_EVENT_HW_EXCEPTION: u32 = 3;
    KFD_IOC_EVENT_DEBUG_EVENT: u32 = 5;
    KFD_IOC_EVENT_MEMORY: u32 = 8;
    KFD_IOC_WAIT_RESULT_COMPLETE: u32 = 0;
    KFD_IOC_WAIT_RESULT_TIMEOUT: u32 = 1;
    KFD_SIGNAL_EVENT_LIMIT: u32 = 4096;

    KFD_IOC_ALLOC_MEM_FLAGS_VRAM: u32 = 1;
    KFD_IOC_ALLOC_MEM_FLAGS_USERPTR: u32 = 1 << 2;
    KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE: u32 = 1 << 31;

    KFD_IOCTL_SVM_OP_SET_ATTR: u32 = 0;
    KFD_IOCTL_SVM_OP_GET_ATTR: u32 = 1;
    KFD_IOCTL_SVM_ATTR_PREFERRED_LOC: u32 = 0;
    KFD_IOCTL_SVM_ATTR_PREFETCH_LOC: u32 = 1;
    KFD_IOCTL_SVM_ATTR_ACCESS: u32 = 2;
    KFD_IOCTL_SVM_ATTR_ACCESS_IN_PLACE: u32 = 3;
    KFD_IOCTL_SVM_ATTR_NO_ACCESS: u32 = 4;
    KFD_IOCTL_SVM_ATTR_SET_FLAGS: u32 = 5;
    KFD_IOCTL_SVM_ATTR_CLR_FLAGS: u32 = 6;
    KFD_IOCTL_SVM_ATTR_GRANULARITY: u32 = 7;
    KFD_IOCTL_SVM_LOCATION_UNDEFINED: u32 = u32::MAX;
    KFD_IOCTL_SVM_FLAG_HOST_ACCESS: u32 = 1;
    KFD_IOCTL_SVM_FLAG_COHERENT: u32 = 2;
    KFD_IOCTL_SVM_FLAG_GPU_RO: u32 = 8;

    KFD_RUNTIME_ENABLE_MODE_ENABLE_MASK: u32 = 1;
    KFD_RUNTIME_ENABLE_MODE_TTMP_SAVE_MASK: u32 = 2;
    DEBUG_RUNTIME_STATE_DISABLED: u32 = 0;
    DEBUG_RUNTIME_STATE_ENABLED: u32 = 1;

    KFD_IOC_DBG_TRAP_ENABLE: u32 = 0;
    KFD_IOC_DBG_TRAP_DISABLE: u32 = 1;
    KFD_IOC_DBG_TRAP_SUSPEND_QUEUES: u32 = 6;
    KFD_IOC_DBG_TRAP_RESUME_QUEUES: u32 = 7;
    KFD_IOC_DBG_TRAP_GET_QUEUE_SNAPSHOT: u32 = 13;
    KFD_IOC_DBG_TRAP_GET_DEVICE_SNAPSHOT: u32 = 14;
    /// Is set in the id of a queue that the GPU failed to stop.
    KFD_DBG_QUEUE_ERROR_MASK: u32 = 1 << 30;
    /// Is set in the id of a queue that is new or does not exist.
    KFD_DBG_QUEUE_INVALID_MASK: u32 = 1 << 31;

    EC_QUEUE_WAVE_ABORT: u32 = 1;
    EC_QUEUE_WAVE_TRAP: u32 = 2;
    EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION: u32 = 4;
    EC_QUEUE_WAVE_APERTURE_VIOLATION: u32 = 6;
    EC_QUEUE_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID: u32 = 17;
    EC_QUEUE_PACKET_DISPATCH_CODE_INVALID: u32 = 18;
    EC_QUEUE_PACKET_UNSUPPORTED: u32 = 20;
    EC_QUEUE_PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID: u32 = 21;
    EC_QUEUE_PACKET_DISPATCH_REGISTER_INVALID: u32 = 22;
    EC_QUEUE_PACKET_VENDOR_UNSUPPORTED: u32 = 23;
    /// Every queue is created with this exception, and cannot be suspended until it is cleared.
    EC_QUEUE_NEW: u32 = 31;

    HSA_CAP_WATCH_POINTS_SUPPORTED: u32 = 1 << 7;
    HSA_CAP_WATCH_POINTS_TOTALBITS_SHIFT: u32 = 8;
    HSA_CAP_DOORBELL_TYPE_2_0: u32 = 2;
    HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT: u32 = 12;
    HSA_CAP_TRAP_DEBUG_SUPPORT: u32 = 1 << 15;
    HSA_CAP_SRAM_EDCSUPPORTED: u32 = 1 << 26;
    HSA_CAP_SVMAPI_SUPPORTED: u32 = 1 << 27;
    HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED: u32 = 1 << 29;
    HSA_CACHE_TYPE_DATA: u32 = 1;
    HSA_CACHE_TYPE_HSACU: u32 = 8;
    HSA_IOLINK_TYPE_PCIEXPRESS: u32 = 2;
    HSA_IOLINK_TYPE_XGMI: u32 = 11;
}

structures! {
    Version = "struct kfd_ioctl_get_version_args" { major_version: u32, minor_version: u32 }

    ClockCounters = "struct kfd_ioctl_get_clock_counters_args" {
        gpu_clock_counter: u64,
        cpu_clock_counter: u64,
        system_clock_counter: u64,
        system_clock_freq: u64,
        gpu_id: u32,
        pad: u32,
    }

    ProcessApertures = "struct kfd_ioctl_get_process_apertures_new_args" {
        kfd_process_device_apertures_ptr: Pointer<DeviceApertures>,
        num_of_nodes: u32,
        pad: u32,
    }

    DeviceApertures = "struct kfd_process_device_apertures" {
        lds_base: u64,
        lds_limit: u64,
        scratch_base: u64,
        scratch_limit: u64,
        gpuvm_base: u64,
        gpuvm_limit: u64,
        gpu_id: u32,
        pad: u32,
    }

    TileConfig = "struct kfd_ioctl_get_tile_config_args" {
        tile_config_ptr: Pointer<u32>,
        macro_tile_config_ptr: Pointer<u32>,
        num_tile_configs: u32,
        num_macro_tile_configs: u32,
        gpu_id: u32,
        gb_addr_config: u32,
        num_banks: u32,
        num_ranks: u32,
    }

    SetTrapHandler = "struct kfd_ioctl_set_trap_handler_args" {
        tba_addr: u64,
        tma_addr: u64,
        gpu_id: u32,
        pad: u32,
    }

    XnackMode = "struct kfd_ioctl_set_xnack_mode_args" {
        /// A negative value only asks for the mode.
        xnack_enabled: i32,
    }

    AvailableMemory = "struct kfd_ioctl_get_available_memory_args" {
        available: u64,
        gpu_id: u32,
        pad: u32,
    }

    AllocateMemory = "struct kfd_ioctl_alloc_memory_of_gpu_args" {
        va_addr: u64,
        size: u64,
        handle: u64,
        /// For the program's own memory, this brings in the host's address.
        mmap_offset: u64,
        gpu_id: u32,
        flags: u32,
    }

    FreeMemory = "struct kfd_ioctl_free_memory_of_gpu_args" { handle: u64 }

    /// Unmapping takes the same fields.
    MapMemory = "struct kfd_ioctl_map_memory_to_gpu_args" {
        handle: u64,
        device_ids_array_ptr: Pointer<u32>,
        n_devices: u32,
        n_success: u32,
    }

    ExportDmabuf = "struct kfd_ioctl_export_dmabuf_args" { handle: u64, flags: u32, dmabuf_fd: u32 }

    /// The attributes follow it, and the request code counts them in its size.
    Svm = "struct kfd_ioctl_svm_args" { start_addr: u64, size: u64, op: u32, nattr: u32 }

    SvmAttribute = "struct kfd_ioctl_svm_attribute" { kind: u32 as "type", value: u32 }

    CreateQueue = "struct kfd_ioctl_create_queue_args" {
        ring_base_address: u64,
        write_pointer_address: u64,
        read_pointer_address: u64,
        doorbell_offset: u64,
        ring_size: u32,
        gpu_id: u32,
        queue_type: u32,
        queue_percentage: u32,
        queue_priority: u32,
        queue_id: u32,
        eop_buffer_address: u64,
        eop_buffer_size: u64,
        ctx_save_restore_address: u64,
        ctx_save_restore_size: u32,
        ctl_stack_size: u32,
        _later_fields: [u32; 2],
    }

    DestroyQueue = "struct kfd_ioctl_destroy_queue_args" { queue_id: u32, pad: u32 }

    UpdateQueue = "struct kfd_ioctl_update_queue_args" {
        ring_base_address: u64,
        queue_id: u32,
        ring_size: u32,
        queue_percentage: u32,
        queue_priority: u32,
    }

    SetCuMask = "struct kfd_ioctl_set_cu_mask_args" {
        queue_id: u32,
        /// Counts bits.
        num_cu_mask: u32,
        cu_mask_ptr: Pointer<u32>,
    }

    AllocateQueueGws = "struct kfd_ioctl_alloc_queue_gws_args" {
        queue_id: u32,
        num_gws: u32,
        first_gws: u32,
        pad: u32,
    }

    QueueWaveState = "struct kfd_ioctl_get_queue_wave_state_args" {
        ctl_stack_address: u64,
        ctl_stack_used_size: u32,
        save_area_used_size: u32,
        queue_id: u32,
        pad: u32,
    }

    SaveAreaHeader = "struct kfd_context_save_area_header" {
        wave_state: [u32; 4],
        debug_offset: u32,
        debug_size: u32,
        err_payload_addr: u64,
        err_event_id: u32,
        reserved1: u32,
    }

    CreateEvent = "struct kfd_ioctl_create_event_args" {
        event_page_offset: u64,
        event_trigger_data: u32,
        event_type: u32,
        auto_reset: u32,
        node_id: u32,
        event_id: u32,
        event_slot_index: u32,
    }

    /// Resetting and destroying an event take the same fields.
    EventId = "struct kfd_ioctl_set_event_args" { event_id: u32, pad: u32 }

    WaitEvents = "struct kfd_ioctl_wait_events_args" {
        events_ptr: Pointer<EventData>,
        num_events: u32,
        wait_for_all: u32,
        /// In milliseconds.
        timeout: u32,
        wait_result: u32,
    }

    EventData = "struct kfd_event_data" {
        /// A union of a signal's last age, a memory exception and a hardware exception.
        details: [u64; 4] as "memory_exception_data",
        kfd_event_data_ext: u64,
        event_id: u32,
        pad: u32,
    }

    RuntimeEnable = "struct kfd_ioctl_runtime_enable_args" {
        r_debug: u64,
        mode_mask: u32,
        capabilities_mask: u32,
    }

    RuntimeInfo = "struct kfd_runtime_info" { r_debug: u64, runtime_state: u32, ttmp_setup: u32 }

    /// What all debugger operations share. The structures after it give the union for each one.
    DebugTrap = "struct kfd_ioctl_dbg_trap_args" { pid: u32, op: u32, _union: [u64; 3] }

    DebugEnable = "struct kfd_ioctl_dbg_trap_args" {
        pid: u32,
        op: u32,
        exception_mask: u64 as "enable.exception_mask",
        rinfo_ptr: Pointer<RuntimeInfo> as "enable.rinfo_ptr",
        rinfo_size: u32 as "enable.rinfo_size",
        dbg_fd: u32 as "enable.dbg_fd",
    }

    SuspendQueues = "struct kfd_ioctl_dbg_trap_args" {
        pid: u32,
        op: u32,
        /// The exceptions to clear in each queue that was suspended.
        exception_mask: u64 as "suspend_queues.exception_mask",
        queue_array_ptr: Pointer<u32> as "suspend_queues.queue_array_ptr",
        num_queues: u32 as "suspend_queues.num_queues",
        grace_period: u32 as "suspend_queues.grace_period",
    }

    ResumeQueues = "struct kfd_ioctl_dbg_trap_args" {
        pid: u32,
        op: u32,
        queue_array_ptr: Pointer<u32> as "resume_queues.queue_array_ptr",
        num_queues: u32 as "resume_queues.num_queues",
        _rest_of_union: [u32; 3],
    }

    QueueSnapshot = "struct kfd_ioctl_dbg_trap_args" {
        pid: u32,
        op: u32,
        /// The exceptions to clear in each queue that there was room for.
        exception_mask: u64 as "queue_snapshot.exception_mask",
        snapshot_buf_ptr: Pointer<QueueSnapshotEntry> as "queue_snapshot.snapshot_buf_ptr",
        num_queues: u32 as "queue_snapshot.num_queues",
        entry_size: u32 as "queue_snapshot.entry_size",
    }

    QueueSnapshotEntry = "struct kfd_queue_snapshot_entry" {
        exception_status: u64,
        ring_base_address: u64,
        write_pointer_address: u64,
        read_pointer_address: u64,
        ctx_save_restore_address: u64,
        queue_id: u32,
        gpu_id: u32,
        ring_size: u32,
        queue_type: u32,
        ctx_save_restore_area_size: u32,
        reserved: u32,
    }

    DeviceSnapshot = "struct kfd_ioctl_dbg_trap_args" {
        pid: u32,
        op: u32,
        exception_mask: u64 as "device_snapshot.exception_mask",
        snapshot_buf_ptr: Pointer<DeviceSnapshotEntry> as "device_snapshot.snapshot_buf_ptr",
        num_devices: u32 as "device_snapshot.num_devices",
        entry_size: u32 as "device_snapshot.entry_size",
    }

    DeviceSnapshotEntry = "struct kfd_dbg_device_info_entry" {
        exception_status: u64,
        _apertures: [u64; 6],
        gpu_id: u32,
        _properties: [u32; 17],
    }
}
