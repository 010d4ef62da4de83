//! A random client and a random program, played against the shipped session.

mod client;
mod program;
mod stage;
mod verdict;
mod wanted;

use arbitrary::{Arbitrary, Unstructured};
use wavetap_schedule::PlantedFault;
use wavetap_sim::Config;
use wavetap_sim_gpu::{Fault, Faults};

use self::program::{Launch, Parting};
use self::stage::Stage;
use self::wanted::Wanted;
use crate::{Call, Rig};

/// A machine, with its defects, and all that happens on it until the process ends.
///
/// A number in a step picks among whatever exists at that time, so any script can be played.
#[derive(Debug)]
pub struct Script {
    machine: Machine,
    steps: Vec<Step>,
}

#[derive(Arbitrary, Debug)]
struct Machine {
    seed: u8,
    has_two_gpus: bool,
    defect: Option<(Defect, u8, bool)>,
    /// One script in eight ends as the child of a fork.
    ending: u8,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Defect {
    StartHangs,
    StopHangs,
    WritePointer,
    LostData,
    WriteError,
    FusedUnit,
    UnknownTarget,
    LittleMemory,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Step {
    Create {
        wanted: Wanted,
        started: bool,
    },
    Start(u8),
    Stop(u8),
    Destroy(u8),
    Init,
    ShutDown(Parting),
    /// The exit handlers run. The program may go on using the GPU after ours.
    Exit {
        only_if_zero: u8,
    },
    CreateQueue(u8),
    MaskQueue(u8, u8),
    DestroyQueue(u8, Parting),
    /// Unloads one GPU's code and loads it again, at the same address.
    Reload(u8),
    Launch(u8, Launch),
    LaunchTwo(u8, [Launch; 2]),
    /// The first queue waits for the last launch of the second.
    Depend(u8, u8),
    Synchronize(u8),
    /// Both the session's worker and the GPUs take this many steps.
    Work(u8),
    /// The GPUs run on while the worker sleeps.
    Drift(u8),
    Annotate(Annotation),
    Fail(Call, u8),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Annotation {
    Frame,
    Trigger,
    RangeBegin,
    RangeEnd,
    Mark,
}

impl Script {
    /// The input that one step is made from.
    pub const STEP_BYTES: usize = 16;
    const MOST_STEPS: usize = 200;

    /// Plays the script, and panics unless the session kept every promise.
    pub fn run(&self, planted: Option<PlantedFault>) {
        let Machine { seed, has_two_gpus, defect, ending } = self.machine;
        let gpus = 1 + usize::from(has_two_gpus);
        let faults = defect.map_or_else(Faults::default, |(defect, nth, on_second)| {
            Faults::default().with(defect.fault(nth), Some(usize::from(on_second) % gpus))
        });
        // A fuzzer seldom changes any one byte, so the length changes the seed too.
        let seed = u64::from(seed) + self.steps.len() as u64;
        let config = Config { seed, faults, ..Config::default() };
        let rig = Rig::on(&config, gpus);
        if let Some(fault) = planted {
            rig.session.plant(fault);
        }
        let mut stage = Stage::new(rig, gpus, config.faults, planted);
        self.steps.iter().for_each(|&step| stage.take(step));
        if ending % 8 == 7 { stage.fork() } else { stage.finish() }
    }
}

impl<'a> Arbitrary<'a> for Script {
    /// Each step has bytes of its own, so that changing or removing one leaves the others alone.
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let mut parts = input.bytes(input.len())?.chunks(Self::STEP_BYTES).map(Unstructured::new);
        let machine = parts.next().unwrap_or(Unstructured::new(&[])).arbitrary()?;
        let steps = parts.take(Self::MOST_STEPS).map(|mut part| Step::weighted(&mut part));
        Ok(Self { machine, steps: steps.collect::<Result<_, _>>()? })
    }
}

impl Step {
    /// Favours the steps without which nothing is recorded.
    fn weighted(input: &mut Unstructured) -> arbitrary::Result<Self> {
        Ok(match input.arbitrary::<u8>()? {
            0..128 => input.arbitrary()?,
            128..160 => Self::Create { wanted: input.arbitrary()?, started: true },
            160..208 => Self::Launch(input.arbitrary()?, input.arbitrary()?),
            208..224 => Self::CreateQueue(input.arbitrary()?),
            224..240 => Self::Annotate(input.arbitrary()?),
            240.. => Self::Work(input.arbitrary()?),
        })
    }
}

impl Defect {
    fn fault(self, number: u8) -> Fault {
        let nth = u64::from(number % 4) + 1;
        match self {
            Self::StartHangs => Fault::StartHangs(nth),
            Self::StopHangs => Fault::StopHangs(nth),
            Self::WritePointer => Fault::WritePointer(nth),
            Self::LostData => Fault::LostData(nth),
            Self::WriteError => Fault::WriteError(nth),
            Self::FusedUnit => Fault::FusedUnit(nth % 2),
            Self::UnknownTarget => Fault::UnknownTarget,
            Self::LittleMemory => Fault::AllocationOver(nth << 20),
        }
    }
}

/// The place that `choice` names among `count` things, if there are any.
fn pick(choice: u8, count: usize) -> Option<usize> {
    usize::from(choice).checked_rem(count)
}
