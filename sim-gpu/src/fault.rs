//! Failures that a test can ask for.

use std::str::FromStr;

/// One kind of failure. Where there is a number, it counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The machine's nth allocation fails. Signals and queues count.
    Allocation(u64),
    /// Every allocation of at least this many bytes fails.
    AllocationOver(u64),
    /// The command processor stops for good in the GPU's nth stream that starts a trace.
    StartHangs(u64),
    /// The same in the nth stream that stops one.
    StopHangs(u64),
    /// The nth trace writes nothing, yet its write pointer claims half the buffer.
    WritePointer(u64),
    /// The nth trace loses tokens in mid-stream, and marks the place.
    LostData(u64),
    /// The nth trace cannot write its buffer, and says so in its status.
    WriteError(u64),
    /// Every nth sample is invalid: marked so if it is stochastic, and otherwise of address 0.
    InvalidSamples(u64),
    /// The driver refuses to create a sampler, with this `errno`.
    SamplerErrno(u64),
    /// The driver refuses the profiler's lock, with this `errno`.
    LockErrno(u64),
    /// The driver refuses a stable power state, with this `errno`.
    PowerErrno(u64),
    /// The waves do not wait for the runtime to empty a full sample buffer.
    SampleOverflow,
    /// The compute unit with this index is fused off in the first shader engine.
    FusedUnit(u64),
    /// The same in every shader engine.
    FusedUnitEverywhere(u64),
    /// The GPU is a partition of one package with all the others. The host carries this one out.
    Partition,
    /// From gfx11 on, a desktop starts this many waves beside each kernel, in VMID 7.
    DesktopWaves(u64),
    /// The GPU is of a target that wavetap cannot program. The host carries this one out.
    UnknownTarget,
    /// The GPU's render node is missing, as in a container that was not given it.
    HiddenGpu,
    /// The device cgroup forbids the GPU, as under Slurm or Kubernetes.
    DeniedGpu,
    /// The command processor's firmware has this version.
    Firmware(u64),
    /// The driver takes this many milliseconds of work without a pause for a hang, and resets the GPU.
    ResetAfter(u64),
}

/// Failures, each on one GPU or on all. The text form is `stop-hangs=2@1,lost-data`: the number
/// after `=` defaults to 1, and the one after `@` is the GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Faults(Vec<(Fault, Option<usize>)>);

type Constructor = fn(u64) -> Fault;

const NAMES: &[(&str, Constructor)] = &[
    ("allocation", Fault::Allocation),
    ("allocation-over", Fault::AllocationOver),
    ("start-hangs", Fault::StartHangs),
    ("stop-hangs", Fault::StopHangs),
    ("write-pointer", Fault::WritePointer),
    ("lost-data", Fault::LostData),
    ("write-error", Fault::WriteError),
    ("invalid-samples", Fault::InvalidSamples),
    ("sampler-errno", Fault::SamplerErrno),
    ("lock-errno", Fault::LockErrno),
    ("power-errno", Fault::PowerErrno),
    ("sample-overflow", |_| Fault::SampleOverflow),
    ("fused-unit", Fault::FusedUnit),
    ("fused-unit-everywhere", Fault::FusedUnitEverywhere),
    ("partition", |_| Fault::Partition),
    ("desktop-waves", Fault::DesktopWaves),
    ("unknown-target", |_| Fault::UnknownTarget),
    ("hidden-gpu", |_| Fault::HiddenGpu),
    ("denied-gpu", |_| Fault::DeniedGpu),
    ("firmware", Fault::Firmware),
    ("reset-after", Fault::ResetAfter),
];

impl Faults {
    /// Adds `fault` on one GPU, or with `None` on all.
    pub fn with(mut self, fault: Fault, gpu: Option<usize>) -> Self {
        self.0.push((fault, gpu));
        self
    }

    /// The failures of one GPU.
    pub fn on(&self, gpu: usize) -> impl Iterator<Item = Fault> {
        let applies = move |only: Option<usize>| only.is_none_or(|only| only == gpu);
        self.0.iter().filter(move |(_, only)| applies(*only)).map(|&(fault, _)| fault)
    }

    pub fn sampler_errno(&self, gpu: usize) -> Option<i32> {
        self.on(gpu).find_map(|fault| {
            if let Fault::SamplerErrno(errno) = fault { Some(errno as i32) } else { None }
        })
    }

    pub fn lock_errno(&self, gpu: usize) -> Option<i32> {
        self.on(gpu).find_map(|fault| {
            if let Fault::LockErrno(errno) = fault { Some(errno as i32) } else { None }
        })
    }

    pub fn power_errno(&self, gpu: usize) -> Option<i32> {
        self.on(gpu).find_map(|fault| {
            if let Fault::PowerErrno(errno) = fault { Some(errno as i32) } else { None }
        })
    }

    pub fn firmware(&self, gpu: usize) -> Option<u64> {
        self.on(gpu).find_map(|fault| {
            if let Fault::Firmware(version) = fault { Some(version) } else { None }
        })
    }

    pub fn reset_after_ms(&self, gpu: usize) -> Option<u64> {
        self.on(gpu)
            .find_map(|fault| if let Fault::ResetAfter(ms) = fault { Some(ms) } else { None })
    }

    /// Whether the machine's `nth` allocation, of `bytes`, is to fail.
    pub fn refuses_allocation(&self, nth: u64, bytes: u64) -> bool {
        self.0.iter().any(|&(fault, _)| match fault {
            Fault::Allocation(failing) => nth == failing,
            Fault::AllocationOver(limit) => bytes >= limit,
            _ => false,
        })
    }
}

/// An item of a fault list that is not understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not NAME[=NUMBER][@GPU], where NAME is one of {names}",
    names = NAMES.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "))]
pub struct UnknownFault(String);

impl FromStr for Faults {
    type Err = UnknownFault;

    fn from_str(list: &str) -> Result<Self, UnknownFault> {
        let items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
        let faults = items.map(|item| parse(item).ok_or_else(|| UnknownFault(item.to_owned())));
        faults.collect::<Result<_, _>>().map(Self)
    }
}

fn parse(item: &str) -> Option<(Fault, Option<usize>)> {
    let (fault, gpu) = match item.split_once('@') {
        Some((fault, gpu)) => (fault, Some(gpu.parse().ok()?)),
        None => (item, None),
    };
    let (name, number) = fault.split_once('=').unwrap_or((fault, "1"));
    let (_, make) = NAMES.iter().find(|(known, _)| *known == name)?;
    Some((make(number.parse().ok()?), gpu))
}
