//! PC sampling: the driver's ioctl, and the work of the runtime's trap handler.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use wavetap_hw::sample::{Method, Offer};
use wavetap_kfd_abi::packaged::{
    self, KFD_IOCTL_PCS_METHOD_STOCHASTIC as STOCHASTIC, KFD_IOCTL_PCS_OP_CREATE as CREATE,
    KFD_IOCTL_PCS_OP_DESTROY as DESTROY, KFD_IOCTL_PCS_OP_QUERY_CAPABILITIES as QUERY,
    KFD_IOCTL_PCS_OP_START as START, KFD_IOCTL_PCS_OP_STOP as STOP, PcSample, SampleInfo,
};
use wavetap_sim_gpu::{Fault, Host, MemoryFault, Sample, Sampling, sampling_offers, signal};

use crate::Errno;
use crate::abi::Items;
use crate::device::Devices;
use crate::topology::gpu_of;

/// 1.4, the first with both methods on every target that has them.
const VERSION: u32 = 1 << 16 | 4;

/// Simulated microseconds pass in bursts, so waves wait this long for the runtime to make room.
const PATIENCE: Duration = Duration::from_secs(2);

fn describe(offer: &Offer) -> SampleInfo {
    let (method, unit) = match offer.method {
        Method::HostTrap => {
            (packaged::KFD_IOCTL_PCS_METHOD_HOSTTRAP, packaged::KFD_IOCTL_PCS_TYPE_TIME_US)
        }
        Method::Stochastic => (STOCHASTIC, packaged::KFD_IOCTL_PCS_TYPE_CLOCK_CYCLES),
    };
    SampleInfo {
        interval: 0,
        interval_min: offer.least,
        interval_max: offer.most,
        flags: if offer.power_of_two { packaged::KFD_IOCTL_PCS_FLAG_POWER_OF_2 } else { 0 },
        method,
        unit,
    }
}

/// One GPU's sampler, as the driver and the trap handler know it.
#[derive(Default)]
pub struct TrapHandler {
    /// The address of the pointers to the runtime's buffers, one for each method.
    pub memory: u64,
    /// What the sampler was created with, while there is one.
    setting: Option<SampleInfo>,
    /// The id of the latest sampler. The driver does not hand out an id again.
    trace_id: u32,
    /// Samples that have not been stored.
    pub backlog: VecDeque<Sample>,
    /// When the runtime's buffer was found full, if it still is.
    full_since: Option<Instant>,
    patience: Duration,
}

pub fn answer(devices: &mut Devices, request: &mut PcSample) -> Result<(), Errno> {
    match request.op {
        QUERY | CREATE if devices.is_debugged => Err(libc::EBUSY),
        QUERY => query(devices, request),
        CREATE => create(devices, request),
        _ => control(devices, request),
    }
}

fn query(devices: &mut Devices, request: &mut PcSample) -> Result<(), Errno> {
    let (device, _) = devices.device(gpu_of(request.gpu_id))?;
    // Only a query gives the version.
    request.version = VERSION;
    let offers = sampling_offers(device.gpu.shape().topology.target);
    if offers.is_empty() {
        return Err(libc::EOPNOTSUPP);
    }
    match device.trap_handler.setting {
        Some(active) if request.flags != packaged::KFD_IOCTL_PCS_QUERY_TYPE_FULL => {
            list(request, &[active])
        }
        _ => list(request, &offers.iter().map(describe).collect::<Vec<_>>()),
    }
}

fn create(devices: &mut Devices, request: &mut PcSample) -> Result<(), Errno> {
    let gpu = gpu_of(request.gpu_id);
    let refusal = devices.faults().sampler_errno(gpu);
    let overflows = devices.faults().on(gpu).any(|fault| fault == Fault::SampleOverflow);
    let (device, _) = devices.device(gpu)?;
    if request.num_sample_info != 1 {
        return Err(libc::EINVAL);
    }
    let asked = *request.sample_info_ptr.items(1u32).first().ok_or(libc::EFAULT)?;
    check_setting(sampling_offers(device.gpu.shape().topology.target), &asked)?;
    if let Some(errno) = refusal {
        return Err(errno);
    }
    let trap_handler = &mut device.trap_handler;
    // The real driver lets samplers with equal settings share a GPU. The simulated GPU has one.
    if trap_handler.setting.is_some() {
        return Err(libc::EEXIST);
    }
    trap_handler.setting = Some(asked);
    trap_handler.patience = if overflows { Duration::ZERO } else { PATIENCE };
    trap_handler.trace_id += 1;
    request.trace_id = trap_handler.trace_id;
    // The trap handler reads a sample's dispatch and workgroup from the wave's TTMP registers.
    devices.runtime.ttmp_setup = 1;
    Ok(())
}

/// To the driver, an interval that is out of range is a kind of sampling that the GPU lacks.
fn check_setting(offers: &[Offer], asked: &SampleInfo) -> Result<(), Errno> {
    let is_asked_for = |offer: &&Offer| {
        let offered = describe(offer);
        (offered.method, offered.unit) == (asked.method, asked.unit)
            && (offer.least..=offer.most).contains(&asked.interval)
    };
    let offer = offers.iter().find(is_asked_for).ok_or(libc::EOPNOTSUPP)?;
    if offer.allows(asked.interval) { Ok(()) } else { Err(libc::EINVAL) }
}

/// Starts, stops or destroys the sampler.
fn control(devices: &mut Devices, request: &PcSample) -> Result<(), Errno> {
    let (device, mut bus) = devices.device(gpu_of(request.gpu_id))?;
    let trap_handler = &mut device.trap_handler;
    let SampleInfo { method, interval, .. } = trap_handler.setting.ok_or(libc::EINVAL)?;
    if request.trace_id != trap_handler.trace_id {
        return Err(libc::EINVAL);
    }
    match (request.op, device.gpu.is_sampling()) {
        (START, false) => {
            let stochastic = method == STOCHASTIC;
            let clock_mhz = device.gpu.shape().chip().clock_mhz;
            let interval_cycles = interval.saturating_mul(if stochastic { 1 } else { clock_mhz });
            device.gpu.start_sampling(&mut bus, Sampling { stochastic, interval_cycles });
        }
        (STOP, true) => {
            // On hardware, waves that still wait for room would not have been sampled yet.
            trap_handler.store(&mut bus);
            device.gpu.retract_samples(trap_handler.backlog.len() as u64);
            trap_handler.backlog.clear();
            trap_handler.full_since = None;
            device.gpu.stop_sampling(&mut bus);
        }
        (DESTROY, false) => trap_handler.setting = None,
        (START, true) | (STOP, false) => return Err(libc::EALREADY),
        (DESTROY, true) => return Err(libc::EBUSY),
        _ => return Err(libc::EINVAL),
    }
    Ok(())
}

fn list(request: &mut PcSample, infos: &[SampleInfo]) -> Result<(), Errno> {
    let room = std::mem::replace(&mut request.num_sample_info, infos.len() as u32);
    match request.sample_info_ptr.items(room) {
        [] => {}
        answer => answer.get_mut(..infos.len()).ok_or(libc::ENOSPC)?.copy_from_slice(infos),
    }
    Ok(())
}

impl TrapHandler {
    pub fn is_configured(&self) -> bool {
        self.setting.is_some()
    }

    /// Moves the backlog to the runtime's buffer. What does not fit waits, unless it has waited
    /// too long: then it is lost, as on hardware.
    pub fn store(&mut self, host: &mut dyn Host) {
        while let Some(sample) = self.backlog.front() {
            let waited = self.full_since.map_or(Duration::ZERO, |since| since.elapsed());
            // With no buffer to be found, the sample is dropped.
            match self.store_one(host, sample, waited >= self.patience) {
                Ok(Stored::Waiting) => {
                    self.full_since.get_or_insert_with(Instant::now);
                    return;
                }
                Ok(Stored::Yes) => self.full_since = None,
                Ok(Stored::Lost) | Err(_) => {}
            }
            self.backlog.pop_front();
        }
    }

    /// Follows the protocol of ROCr's `trap_handler.s`, which alternates between two buffers.
    fn store_one(
        &self,
        host: &mut dyn Host,
        sample: &Sample,
        may_lose: bool,
    ) -> Result<Stored, MemoryFault> {
        const CAPACITY: u64 = 8;
        const WRITTEN: u64 = 16;
        const WATERMARK: u64 = 20;
        const SIGNAL: u64 = 24;
        const SAMPLES: u64 = 64;

        let quad =
            |host: &mut dyn Host, address| signal::load(host, address).map(u64::from_le_bytes);
        let method = self.setting.map_or(0, |setting| u64::from(setting.method) - 1);
        let block = quad(host, self.memory + 8 * method)?;
        let capacity = u64::from(quad(host, block + CAPACITY)? as u32);
        let split = |counter: u64| (counter >> 63, counter & u64::MAX >> 1);
        if !may_lose && split(quad(host, block)?).1 >= capacity {
            return Ok(Stored::Waiting);
        }
        let (buffer, slot) = split(host.update(block, 8, &|counter| counter.wrapping_add(1))?);
        if slot >= capacity {
            return Ok(Stored::Lost);
        }
        host.write(
            block + SAMPLES + size_of::<Sample>() as u64 * (buffer * capacity + slot),
            sample,
        )?;
        let fields = block + 16 * buffer;
        let written = host.update(fields + WRITTEN, 4, &|written| written + 1)?;
        if written as u32 == u32::from_le_bytes(signal::load(host, fields + WATERMARK)?) {
            let handle = quad(host, fields + SIGNAL)?;
            signal::update(host, handle, &|_| 0)?;
        }
        Ok(Stored::Yes)
    }
}

enum Stored {
    Yes,
    Waiting,
    Lost,
}
