//! The GPUs that the program will see: the machine's own, or simulated ones.

use std::env;
use std::str::FromStr;

use wavetap_hsa::kfd;
use wavetap_hw::counters::Refusal;
use wavetap_hw::{Target, Units, UnknownTarget};
use wavetap_session::{Explanation, Hardware, Options, What};
use wavetap_sim_gpu::{Config, Fault, Faults, Shape, modelled_counters, sampling_offers};

use crate::Error;

/// Where a program runs its kernels.
#[derive(Clone, Debug, Default)]
pub enum Machine {
    #[default]
    Real,
    Simulated(SimulatedGpus),
}

#[derive(Clone, Debug)]
pub struct SimulatedGpus {
    pub target: Target,
    pub count: u8,
    /// What the simulator's choices follow from.
    pub seed: u64,
    /// Simulates the whole part, with fused-off units, and not four compute units.
    pub full_size: bool,
    /// Failures to inject, such as `stop-hangs=2@1,lost-data`.
    pub faults: String,
}

impl Default for SimulatedGpus {
    fn default() -> Self {
        Self { target: Target::GFX942, count: 1, seed: 0, full_size: false, faults: String::new() }
    }
}

impl Machine {
    /// The GPUs that this process sees, which are simulated ones if it was launched on those.
    pub fn of_this_process() -> Self {
        fn setting<T: FromStr>(name: &str) -> Option<T> {
            env::var(format!("WAVETAP_SIM_{name}")).ok()?.parse().ok()
        }
        let Some(target) = setting("TARGET") else { return Self::Real };
        Self::Simulated(SimulatedGpus {
            target,
            count: setting("GPUS").unwrap_or(1),
            seed: setting("SEED").unwrap_or(0),
            full_size: setting("FULL") == Some(1),
            faults: setting("FAULTS").unwrap_or_default(),
        })
    }

    /// Whether there is any GPU that a program could use.
    pub fn has_gpu(&self) -> bool {
        self.gpus().is_ok()
    }

    pub fn is_simulated(&self) -> bool {
        matches!(self, Self::Simulated(_))
    }

    /// The simulated driver's settings.
    pub(crate) fn variables(&self) -> Vec<(String, String)> {
        let Self::Simulated(gpus) = self else { return Vec::new() };
        let settings = [
            ("TARGET", gpus.target.to_string()),
            ("GPUS", gpus.count.to_string()),
            ("SEED", gpus.seed.to_string()),
            ("FULL", u8::from(gpus.full_size).to_string()),
            ("FAULTS", gpus.faults.clone()),
        ];
        settings.map(|(name, value)| (format!("WAVETAP_SIM_{name}"), value)).into()
    }

    /// Refuses, before the program runs, what these GPUs cannot do.
    pub(crate) fn check(&self, options: &Options) -> Result<(), Error> {
        let gpus = visible(self.gpus()?);
        if gpus.is_empty() {
            return Err(Error::refused(
                "ROCR_VISIBLE_DEVICES hides every GPU",
                "unset it, or name one",
            ));
        }
        if let Some(gpu) = options.gpus.iter().find(|&&gpu| gpu as usize >= gpus.len()) {
            let remedy = format!("give `gpu` from 0 to {}", gpus.len() - 1);
            return Err(Error::refused(format!("the program will see no GPU {gpu}"), remedy));
        }

        // A GPU that cannot do it is left out, with its reason in the capture, if another can.
        let (mut any_can, mut first_unable, mut first_unknown) = (false, None, None);
        for (index, gpu) in (0..).zip(gpus) {
            if !options.gpus.is_empty() && !options.gpus.contains(&index) {
                continue;
            }
            match gpu {
                // It was named by its UUID, so only the runtime knows which GPU it is.
                None => any_can = true,
                // Every GPU stamps its dispatches, whether or not we can program it.
                Some(_) if options.what == What::Times => any_can = true,
                Some(Err(UnknownTarget(target))) => {
                    let known = Target::ALL.map(|target| target.name).join(", ");
                    let reason =
                        format!("GPU {index} is a {target}, and wavetap can record on {known}");
                    first_unknown.get_or_insert(Error::refused(reason, "`sim` needs no GPU"));
                }
                Some(Ok(hardware)) => {
                    if let Err(why) = options.trace.check(hardware) {
                        let remedy = format!("change {}", why.setting());
                        return Err(Error::refused(format!("on GPU {index}, {why}"), remedy));
                    }
                    match self.check_service(options, hardware.topology.target) {
                        Ok(()) => any_can = true,
                        Err((why, remedy)) => {
                            let reason = format!("on GPU {index}, {why}");
                            first_unable.get_or_insert(Error::refused(reason, remedy));
                        }
                    }
                }
            }
        }
        match first_unable.or(first_unknown) {
            Some(refusal) if !any_can => Err(refusal),
            _ => Ok(()),
        }
    }

    fn check_service(&self, options: &Options, target: Target) -> Result<(), Explanation> {
        let Options { what, when, .. } = options;
        if let What::Samples(options) = what {
            let node = || kfd::gpus().into_iter().find(|node| node.target() == target.name);
            let offers = match self {
                Self::Simulated(_) => sampling_offers(target).to_vec(),
                Self::Real => node()
                    .map_or(Ok(Vec::new()), |node| node.sampling_offers())
                    .map_err(|denial| denial.of_sampling())?,
            };
            options.interval_among(&offers)?;
        }
        let sets = what.counters(target, when).map_err(|why| {
            let remedy = match why {
                Refusal::SeveralPasses { .. } => {
                    "only single dispatches without a trace can take sets in turn; here, record once with each"
                }
                _ => "`wavetap counters` lists them",
            };
            (why.to_string(), remedy)
        })?;
        if !self.is_simulated() {
            return Ok(());
        }
        // A reading leaves out what is not modelled, and says so. A trace has no way to say it.
        let names = sets.iter().flat_map(|set| &set.counters).map(|counter| counter.name);
        let (modelled, others): (Vec<_>, Vec<_>) =
            names.partition(|name| modelled_counters(target).any(|known| known == *name));
        match others.first() {
            Some(name) if modelled.is_empty() || matches!(what, What::CountedTrace(_)) => Err((
                format!("the simulator does not count {name}"),
                "count it on a real GPU; `counters=all` is modelled with `sim=gfx942`",
            )),
            _ => Ok(()),
        }
    }

    /// Fails if there is no GPU at all.
    pub(crate) fn gpus(&self) -> Result<Vec<Result<Hardware, UnknownTarget>>, Error> {
        if let Self::Simulated(gpus) = self {
            return gpus.hardware();
        }
        const REMEDY: &str = "run `wavetap doctor`, or use `sim` for a simulated GPU";
        if let Err(error) = kfd::open() {
            let reason = format!("no AMD GPU can be used: {}: {error}", kfd::DEVICE);
            return Err(Error::refused(reason, REMEDY));
        }
        let gpus: Vec<_> = kfd::gpus().iter().map(|node| node.hardware(0)).collect();
        if gpus.is_empty() {
            return Err(Error::refused(
                "the driver lists no AMD GPU that this process may open",
                REMEDY,
            ));
        }
        Ok(gpus)
    }
}

impl SimulatedGpus {
    fn hardware(&self) -> Result<Vec<Result<Hardware, UnknownTarget>>, Error> {
        let config = Config { target: self.target, full_size: self.full_size, ..Config::default() };
        let shape = Shape::new(&config, 0);
        let units = Units::new(shape.topology, Some(shape.cu_bitmap()));
        let hardware = Hardware { topology: shape.topology, units };
        let faults = self.faults.parse::<Faults>();
        let faults =
            faults.map_err(|error| Error::refused(error.to_string(), "change `sim_faults`"))?;
        let is_withheld = |fault| matches!(fault, Fault::HiddenGpu | Fault::DeniedGpu);
        let count = (0..self.count.into()).filter(|&gpu| !faults.on(gpu).any(is_withheld)).count();
        if count == 0 {
            return Err(Error::refused("`sim_faults` leaves no GPU", "raise `sim_gpus`"));
        }
        Ok((0..count).map(|_| Ok(hardware)).collect())
    }
}

/// Applies `ROCR_VISIBLE_DEVICES`, whose list ends at the first entry that names no GPU.
/// Which GPU a UUID names is left to the runtime, and is `None` here.
pub fn visible<T: Clone>(gpus: Vec<T>) -> Vec<Option<T>> {
    let Ok(list) = env::var("ROCR_VISIBLE_DEVICES") else {
        return gpus.into_iter().map(Some).collect();
    };
    let entry = |entry: &str| match entry.trim().parse::<usize>() {
        Ok(index) => gpus.get(index).cloned().map(Some),
        Err(_) => entry.trim().to_ascii_uppercase().starts_with("GPU-").then_some(None),
    };
    list.split(',').map_while(entry).take(gpus.len()).collect()
}
