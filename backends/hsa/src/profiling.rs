//! The driver's ioctls for sampling and for locking the counters, which only AMD's packaged driver has.

use std::io;

use wavetap_hw::Target;
use wavetap_hw::sample::{Method, Offer};
use wavetap_kfd_abi::packaged::{self, PcSample, SampleInfo};
use wavetap_kfd_abi::{Plain, Pointer, Request};
use wavetap_session::Denial;

use crate::kfd::{self, Node};

/// Host traps count microseconds, and stochastic samples cycles.
fn method_and_unit(method: Method) -> (u32, u32) {
    match method {
        Method::HostTrap => {
            (packaged::KFD_IOCTL_PCS_METHOD_HOSTTRAP, packaged::KFD_IOCTL_PCS_TYPE_TIME_US)
        }
        Method::Stochastic => {
            (packaged::KFD_IOCTL_PCS_METHOD_STOCHASTIC, packaged::KFD_IOCTL_PCS_TYPE_CLOCK_CYCLES)
        }
    }
}

/// The least version of the driver's sampling that AMD's own profiler trusts, as major << 16 | minor.
fn least_version(target: Option<Target>, method: Method) -> u32 {
    match (target, method) {
        (Some(Target::GFX90A), Method::HostTrap) => 0x0_0001,
        (Some(Target::GFX942), Method::HostTrap) => 0x0_0003,
        (Some(Target::GFX942), Method::Stochastic) => 0x1_0003,
        (Some(Target::GFX950), Method::HostTrap) => 0x1_0002,
        (Some(Target::GFX950), Method::Stochastic) => 0x1_0004,
        (Some(Target::GFX1200 | Target::GFX1201), Method::HostTrap) => 0x1_0005,
        _ => u32::MAX,
    }
}

impl Node {
    /// The ways in which this GPU can be sampled.
    pub fn sampling_offers(&self) -> Result<Vec<Offer>, Denial> {
        let mut infos = [SampleInfo::default(); 16];
        let answer = self.sample(packaged::KFD_IOCTL_PCS_OP_QUERY_CAPABILITIES, 0, &mut infos)?;
        let offers = infos.iter().take(answer.num_sample_info as usize).filter_map(|info| {
            let mut methods = [Method::HostTrap, Method::Stochastic].into_iter();
            let method =
                methods.find(|&method| method_and_unit(method) == (info.method, info.unit))?;
            let power_of_two = info.flags & packaged::KFD_IOCTL_PCS_FLAG_POWER_OF_2 != 0;
            let is_trusted = answer.version >= least_version(self.target().parse().ok(), method);
            is_trusted.then_some(Offer {
                method,
                least: info.interval_min,
                most: info.interval_max,
                power_of_two,
            })
        });
        Ok(offers.collect())
    }

    /// Returns the driver's id for the sampler.
    pub(crate) fn create_sampler(&self, method: Method, interval: u64) -> Result<u32, Denial> {
        let (method, unit) = method_and_unit(method);
        let info = SampleInfo { interval, method, unit, ..SampleInfo::default() };
        Ok(self.sample(packaged::KFD_IOCTL_PCS_OP_CREATE, 0, &mut [info])?.trace_id)
    }

    pub(crate) fn destroy_sampler(&self, trace_id: u32) {
        // The driver drops it with the process in any case.
        let _ = self.sample(packaged::KFD_IOCTL_PCS_OP_DESTROY, trace_id, &mut []);
    }

    /// Ends a sampler without the runtime, which would wait for a GPU that has faulted.
    pub(crate) fn abandon_sampler(&self, trace_id: u32) {
        let _ = self.sample(packaged::KFD_IOCTL_PCS_OP_STOP, trace_id, &mut []);
        self.destroy_sampler(trace_id);
    }

    /// Takes or gives back the lock. With `all_queues`, SQ counts the waves of every queue.
    pub(crate) fn lock_counters(&self, locked: bool, all_queues: bool) -> Result<(), Denial> {
        let mut request = packaged::Profiler {
            op: packaged::KFD_IOC_PROFILER_PMC,
            pmc: packaged::PmcSettings {
                gpu_id: self.gpu_id,
                lock: locked.into(),
                perfcount_enable: all_queues.into(),
            },
            ..packaged::Profiler::default()
        };
        // SAFETY: the request is the ioctl's, and holds no pointer.
        unsafe { call(packaged::AMDKFD_IOC_PROFILER, &mut request) }
    }

    fn sample(&self, op: u32, trace_id: u32, infos: &mut [SampleInfo]) -> Result<PcSample, Denial> {
        let mut request = PcSample {
            sample_info_ptr: Pointer::to(infos),
            num_sample_info: infos.len() as u32,
            op,
            gpu_id: self.gpu_id,
            trace_id,
            flags: if op == packaged::KFD_IOCTL_PCS_OP_QUERY_CAPABILITIES {
                packaged::KFD_IOCTL_PCS_QUERY_TYPE_FULL
            } else {
                0
            },
            version: 0,
        };
        // SAFETY: the request is the ioctl's, and its pointer has room for its count.
        unsafe { call(packaged::AMDKFD_IOC_PC_SAMPLE, &mut request) }.map(|()| request)
    }
}

/// The driver keeps its state by process, so any descriptor of the process will do.
///
/// # Safety
///
/// `argument` is what `request` takes.
unsafe fn call<T: Plain>(request: Request, argument: &mut T) -> Result<(), Denial> {
    let denial = |error: io::Error| Denial::Driver(error.raw_os_error().unwrap_or(libc::EIO));
    let driver = kfd::open().map_err(denial)?;
    // SAFETY: the caller vouches for the argument.
    unsafe { kfd::ioctl(&driver, request, argument) }.map_err(denial)
}
