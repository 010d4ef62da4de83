//! The driver's ioctls for sampling and for locking the counters. Only AMD's packaged driver has
//! them; the layouts are those of its `kfd_ioctl.h`.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use wavetap_hw::Target;
use wavetap_hw::sample::{Method, Offer};
use wavetap_session::Denial;

use crate::kfd::{self, Node};

const AMDKFD_IOC_PC_SAMPLE: libc::Ioctl = 0xc020_4b85;
const AMDKFD_IOC_PROFILER: libc::Ioctl = 0xc028_4b86;

const QUERY: u32 = 0;
const CREATE: u32 = 1;
const DESTROY: u32 = 2;
const STOP: u32 = 4;
const LIST_EVERYTHING: u32 = 1;
const POWER_OF_TWO: u64 = 1;

#[repr(C)]
#[derive(Default)]
struct SampleRequest {
    infos: u64,
    count: u32,
    op: u32,
    gpu_id: u32,
    trace_id: u32,
    flags: u32,
    version: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct SampleInfo {
    interval: u64,
    least: u64,
    most: u64,
    flags: u64,
    method_and_unit: [u32; 2],
}

/// Host traps count microseconds, and stochastic samples cycles.
fn method_and_unit(method: Method) -> [u32; 2] {
    match method {
        Method::HostTrap => [1, 0],
        Method::Stochastic => [2, 1],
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
        let answer = self.sample(QUERY, 0, &mut infos)?;
        let offers = infos.iter().take(answer.count as usize).filter_map(|info| {
            let mut methods = [Method::HostTrap, Method::Stochastic].into_iter();
            let method = methods.find(|&method| method_and_unit(method) == info.method_and_unit)?;
            let power_of_two = info.flags & POWER_OF_TWO != 0;
            let is_trusted = answer.version >= least_version(self.target().parse().ok(), method);
            is_trusted.then_some(Offer { method, least: info.least, most: info.most, power_of_two })
        });
        Ok(offers.collect())
    }

    /// Returns the driver's id for the sampler.
    pub(crate) fn create_sampler(&self, method: Method, interval: u64) -> Result<u32, Denial> {
        let info = SampleInfo {
            interval,
            method_and_unit: method_and_unit(method),
            ..SampleInfo::default()
        };
        Ok(self.sample(CREATE, 0, &mut [info])?.trace_id)
    }

    pub(crate) fn destroy_sampler(&self, trace_id: u32) {
        // The driver drops it with the process in any case.
        let _ = self.sample(DESTROY, trace_id, &mut []);
    }

    /// Ends a sampler without the runtime, which would wait for a GPU that has faulted.
    pub(crate) fn abandon_sampler(&self, trace_id: u32) {
        let _ = self.sample(STOP, trace_id, &mut []);
        self.destroy_sampler(trace_id);
    }

    /// Takes or gives back the lock. With `all_queues`, SQ counts the waves of every queue.
    pub(crate) fn lock_counters(&self, locked: bool, all_queues: bool) -> Result<(), Denial> {
        // The operation, 0, is followed at byte 8 by its arguments.
        let mut request = [0, 0, self.gpu_id, locked.into(), all_queues.into(), 0, 0, 0, 0, 0];
        // SAFETY: the request has the ioctl's 40 bytes, and no pointer.
        unsafe { call(AMDKFD_IOC_PROFILER, &mut request) }
    }

    fn sample(
        &self,
        op: u32,
        trace_id: u32,
        infos: &mut [SampleInfo],
    ) -> Result<SampleRequest, Denial> {
        let mut request = SampleRequest {
            infos: infos.as_mut_ptr() as u64,
            count: infos.len() as u32,
            op,
            gpu_id: self.gpu_id,
            trace_id,
            flags: if op == QUERY { LIST_EVERYTHING } else { 0 },
            version: 0,
        };
        // SAFETY: the request is the ioctl's, and its pointer has room for its count.
        unsafe { call(AMDKFD_IOC_PC_SAMPLE, &mut request) }.map(|()| request)
    }
}

/// The driver keeps its state by process, so any descriptor of the process will do.
///
/// # Safety
///
/// `argument` is what `request` takes.
unsafe fn call<T>(request: libc::Ioctl, argument: &mut T) -> Result<(), Denial> {
    let denial = |error: io::Error| Denial::Driver(error.raw_os_error().unwrap_or(libc::EIO));
    let driver: File = kfd::open().map_err(denial)?;
    let mut last = Denial::Driver(libc::EAGAIN);
    for _ in 0..100 {
        // SAFETY: the caller vouches for the argument.
        if unsafe { libc::ioctl(driver.as_raw_fd(), request, std::ptr::from_mut(argument)) } == 0 {
            return Ok(());
        }
        last = denial(io::Error::last_os_error());
        if !matches!(last, Denial::Driver(libc::EINTR | libc::EAGAIN)) {
            break;
        }
    }
    Err(last)
}
