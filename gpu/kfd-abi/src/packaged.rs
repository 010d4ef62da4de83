//! The ioctls of `/dev/kfd` that only AMD's packaged driver has: PC sampling, and the profiler's lock.
//!
//! No installable package has that driver's `kfd_ioctl.h`, so these follow the copies of it in
//! ROCr's and rocprofiler-sdk's sources. The test compares [`SampleInfo`] with the structure that
//! `hsakmttypes.h` passes through to the driver, and [`PmcSettings`] with Linux's.
//!
//! No header checks the rest: both request codes, the constants, [`PcSample`] and [`Profiler`].
//! Unmodified ROCr does send `PcSample` to the simulated driver, in the sampling tests.

use crate::Pointer;

requests! {
    crate::kfd::DRIVER;
    AMDKFD_IOC_PC_SAMPLE = BOTH_WAYS(0x85, PcSample);
    AMDKFD_IOC_PROFILER = BOTH_WAYS(0x86, Profiler);
}

pub const KFD_IOCTL_PCS_OP_QUERY_CAPABILITIES: u32 = 0;
pub const KFD_IOCTL_PCS_OP_CREATE: u32 = 1;
pub const KFD_IOCTL_PCS_OP_DESTROY: u32 = 2;
pub const KFD_IOCTL_PCS_OP_START: u32 = 3;
pub const KFD_IOCTL_PCS_OP_STOP: u32 = 4;
/// Asks for every way of sampling, and not only for the one in use.
pub const KFD_IOCTL_PCS_QUERY_TYPE_FULL: u32 = 1;
pub const KFD_IOCTL_PCS_FLAG_POWER_OF_2: u64 = 1;
pub const KFD_IOCTL_PCS_METHOD_HOSTTRAP: u32 = 1;
pub const KFD_IOCTL_PCS_METHOD_STOCHASTIC: u32 = 2;
pub const KFD_IOCTL_PCS_TYPE_TIME_US: u32 = 0;
pub const KFD_IOCTL_PCS_TYPE_CLOCK_CYCLES: u32 = 1;

pub const KFD_IOC_PROFILER_PMC: u32 = 0;
pub const KFD_IOC_PROFILER_VERSION: u32 = 2;

structures! {
    PcSample = "struct kfd_ioctl_pc_sample_args" {
        sample_info_ptr: Pointer<SampleInfo>,
        num_sample_info: u32,
        op: u32,
        gpu_id: u32,
        trace_id: u32,
        flags: u32,
        /// The version of the driver's sampling, as major << 16 | minor.
        version: u32,
    }

    /// The driver calls this `kfd_pc_sample_info`.
    SampleInfo = "HsaPcSamplingInfo" {
        interval: u64 as "value",
        interval_min: u64 as "value_min",
        interval_max: u64 as "value_max",
        flags: u64,
        method: u32,
        unit: u32 as "units",
    }

    /// Its union also holds a [`PcSample`], so the union starts at byte 8. Linux's own ioctl of the
    /// same name has another number, and its union starts at byte 4.
    Profiler = "struct kfd_ioctl_profiler_args" {
        op: u32,
        _pad: u32,
        /// The answer to [`KFD_IOC_PROFILER_VERSION`] takes the place of its `gpu_id`.
        pmc: PmcSettings,
        _rest_of_union: [u32; 5],
    }

    PmcSettings = "struct kfd_ioctl_pmc_settings" {
        gpu_id: u32,
        lock: u32,
        /// Has SQ count the waves of every queue.
        perfcount_enable: u32,
    }
}
