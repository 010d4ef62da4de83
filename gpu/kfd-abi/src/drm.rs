//! The ioctls of a render node, from Linux's `drm.h` and `amdgpu_drm.h`.

use crate::Pointer;

/// The letter in each request code.
pub const DRIVER: u8 = b'd';

requests! {
    DRIVER;
    DRM_IOCTL_VERSION = BOTH_WAYS(0x00, Version);
    DRM_IOCTL_GET_CLIENT = BOTH_WAYS(0x05, Client);
    DRM_IOCTL_GEM_CLOSE = TO_DRIVER(0x09, [u32; 2]);
    DRM_IOCTL_PRIME_FD_TO_HANDLE = BOTH_WAYS(0x2e, PrimeHandle);
    DRM_IOCTL_AMDGPU_GEM_MMAP = BOTH_WAYS(0x41, GemMmap);
    DRM_IOCTL_AMDGPU_CTX = BOTH_WAYS(0x42, Context);
    DRM_IOCTL_AMDGPU_INFO = TO_DRIVER(0x45, Info);
    DRM_IOCTL_AMDGPU_GEM_VA = TO_DRIVER(0x48, GemVa);
}

constants! {
    AMDGPU_INFO_ACCEL_WORKING: u32 = 0x00;
    AMDGPU_INFO_DEV_INFO: u32 = 0x16;
    /// Is set in `ids_flags` for a GPU that is part of a processor.
    AMDGPU_IDS_FLAGS_FUSION: u64 = 1;

    AMDGPU_VA_OP_MAP: u32 = 1;
    AMDGPU_VA_OP_UNMAP: u32 = 2;
    AMDGPU_VM_PAGE_WRITEABLE: u32 = 1 << 2;

    AMDGPU_CTX_OP_ALLOC_CTX: u32 = 1;
    AMDGPU_CTX_OP_FREE_CTX: u32 = 2;
    AMDGPU_CTX_OP_GET_STABLE_PSTATE: u32 = 5;
    AMDGPU_CTX_OP_SET_STABLE_PSTATE: u32 = 6;
    AMDGPU_CTX_STABLE_PSTATE_NONE: u32 = 0;
    AMDGPU_CTX_STABLE_PSTATE_STANDARD: u32 = 1;
    AMDGPU_CTX_STABLE_PSTATE_PEAK: u32 = 4;
}

structures! {
    Version = "struct drm_version" {
        version_major: i32,
        version_minor: i32,
        version_patchlevel: i32,
        name_len: u64,
        name: Pointer<u8>,
        date_len: u64,
        date: Pointer<u8>,
        desc_len: u64,
        desc: Pointer<u8>,
    }

    Client = "struct drm_client" { idx: i32, auth: i32, _statistics: [u64; 4] }

    PrimeHandle = "struct drm_prime_handle" { handle: u32, flags: u32, fd: i32 }

    GemMmap = "union drm_amdgpu_gem_mmap" {
        /// The low half brings in a buffer's handle, and the answer is its `mmap` offset.
        handle_then_offset: u64 as "out.addr_ptr",
    }

    /// The answer overwrites the request, and is read as a [`ContextAnswer`].
    Context = "union drm_amdgpu_ctx" {
        op: u32 as "in.op",
        flags: u32 as "in.flags",
        ctx_id: u32 as "in.ctx_id",
        priority: i32 as "in.priority",
    }

    ContextAnswer = "union drm_amdgpu_ctx" {
        /// The id of a new context, or the stable power state that was asked about.
        value: u32 as "out.alloc.ctx_id",
        _rest_of_union: [u32; 3],
    }

    Info = "struct drm_amdgpu_info" {
        return_pointer: Pointer<u8>,
        return_size: u32,
        query: u32,
        _arguments: [u32; 4],
    }

    /// Only its first fields. The driver gives as many bytes as it is asked for.
    DeviceInfo = "struct drm_amdgpu_info_device" {
        device_id: u32,
        chip_rev: u32,
        external_rev: u32,
        pci_rev: u32,
        family: u32,
        num_shader_engines: u32,
        num_shader_arrays_per_engine: u32,
        /// This and the two clocks are in kHz.
        gpu_counter_freq: u32,
        max_engine_clock: u64,
        max_memory_clock: u64,
        cu_active_number: u32,
        cu_ao_mask: u32,
        cu_bitmap: [[u32; 4]; 4],
        _graphics: [u32; 4],
        ids_flags: u64,
        virtual_address_offset: u64,
        virtual_address_max: u64,
        virtual_address_alignment: u32,
        pte_fragment_size: u32,
    }

    GemVa = "struct drm_amdgpu_gem_va" {
        handle: u32,
        _pad: u32,
        operation: u32,
        flags: u32,
        va_address: u64,
        offset_in_bo: u64,
        map_size: u64,
        _fences: [u64; 3],
    }
}
