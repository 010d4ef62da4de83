//! The GPUs that the program will see: the machine's own, or simulated ones.

use std::env;

use anyhow::{anyhow, bail, ensure};
use wavetap_hsa::kfd;
use wavetap_hw::counters::Refusal;
use wavetap_hw::{Target, Units, UnknownTarget};
use wavetap_session::{Explanation, Hardware, Options, What};
use wavetap_sim_gpu::{Config, Fault, Faults, Shape, modelled_counters, sampling_offers};

use crate::typed;

#[derive(clap::Args)]
#[command(next_help_heading = "Simulator")]
pub struct Machine {
    /// Run on a simulated GPU [default: gfx942]
    #[arg(long, value_name = "TARGET", num_args = 0..=1, require_equals = true, default_missing_value = "gfx942")]
    sim: Option<Target>,

    /// How many GPUs to simulate
    #[arg(long, value_name = "N", default_value_t = 1, requires = "sim", value_parser = clap::value_parser!(u8).range(1..=64))]
    sim_gpus: u8,

    /// What the simulator's choices follow from
    #[arg(long, value_name = "S", default_value = "0", requires = "sim", value_parser = typed::number::<u64>)]
    sim_seed: u64,

    /// Simulate the whole part, with fused-off units, and not four compute units
    #[arg(long, requires = "sim")]
    sim_full: bool,

    /// Failures to inject, such as stop-hangs=2@1,lost-data
    #[arg(long, value_name = "LIST", requires = "sim", value_parser = |list: &str| list.parse::<Faults>().map(|_| list.to_owned()))]
    sim_faults: Option<String>,
}

impl Machine {
    pub fn is_simulated(&self) -> bool {
        self.sim.is_some()
    }

    /// The simulated driver's settings.
    pub fn variables(&self) -> Vec<(String, String)> {
        let Some(target) = self.sim else { return Vec::new() };
        let settings = [
            ("TARGET", target.to_string()),
            ("GPUS", self.sim_gpus.to_string()),
            ("SEED", self.sim_seed.to_string()),
            ("FULL", u8::from(self.sim_full).to_string()),
            ("FAULTS", self.sim_faults.clone().unwrap_or_default()),
        ];
        settings.map(|(name, value)| (format!("WAVETAP_SIM_{name}"), value)).into()
    }

    /// Refuses, before the program runs, what these GPUs cannot do.
    pub fn check(&self, options: &Options) -> anyhow::Result<()> {
        let gpus = visible(self.gpus()?);
        ensure!(!gpus.is_empty(), "ROCR_VISIBLE_DEVICES hides every GPU; unset it, or name one");
        if let Some(gpu) = options.gpus.iter().find(|&&gpu| gpu as usize >= gpus.len()) {
            bail!("the program will see no GPU {gpu}; give --gpu from 0 to {}", gpus.len() - 1);
        }
        let asked = |index: &u32| options.gpus.is_empty() || options.gpus.contains(index);
        let asked: Vec<_> = (0..).zip(&gpus).filter(|(index, _)| asked(index)).collect();
        if let Some((index, Some(Err(UnknownTarget(target))))) = asked.first()
            && asked.iter().all(|(_, gpu)| matches!(gpu, Some(Err(_))))
        {
            let known = Target::ALL.map(|target| target.name).join(", ");
            bail!(
                "GPU {index} is a {target}, and wavetap can record on {known}; --sim needs no GPU"
            );
        }
        let mut cannot = Vec::new();
        let known = asked.iter().filter(|(_, gpu)| !matches!(gpu, Some(Err(_)))).count();
        for (index, gpu) in asked {
            if let Some(Ok(hardware)) = gpu {
                options
                    .trace
                    .check(*hardware)
                    .map_err(|why| anyhow!("on GPU {index}, {why}; change {}", why.option()))?;
                cannot.extend(
                    self.check_service(&options.what, hardware.topology.target)
                        .err()
                        .map(|why| (index, why)),
                );
            }
        }
        // A GPU that cannot do it is left out, with its reason in the capture, if another can.
        match cannot.first().filter(|_| cannot.len() == known) {
            Some((index, (why, remedy))) => bail!("on GPU {index}, {why}; {remedy}"),
            None => Ok(()),
        }
    }

    fn check_service(&self, what: &What, target: Target) -> Result<(), Explanation> {
        if let What::Samples(options) = what {
            let node = || kfd::gpus().into_iter().find(|node| node.target() == target.name);
            let offers = match self.sim {
                Some(_) => sampling_offers(target).to_vec(),
                None => node()
                    .map_or(Ok(Vec::new()), |node| node.sampling_offers())
                    .map_err(|denial| denial.of_sampling())?,
            };
            options.interval_among(&offers)?;
        }
        let selection = what.counters(target).map_err(|why| {
            let remedy = match why {
                Refusal::SeveralPasses { .. } => {
                    "record once with each, then give `wavetap report` all the captures"
                }
                _ => "`wavetap counters` lists them",
            };
            (why.to_string(), remedy)
        })?;
        let mut counters = selection
            .into_iter()
            .flat_map(|selection| selection.counters)
            .filter(|_| self.is_simulated());
        match counters.find(|counter| !modelled_counters(target).any(|name| name == counter.name)) {
            Some(counter) => Err((
                format!("the simulator does not count {}", counter.name),
                "use --sim=gfx942 or --sim=gfx90a",
            )),
            None => Ok(()),
        }
    }

    /// Fails if there is no GPU at all.
    pub fn gpus(&self) -> anyhow::Result<Vec<Result<Hardware, UnknownTarget>>> {
        if let Some(target) = self.sim {
            let config = Config { target, full_size: self.sim_full, ..Config::default() };
            let topology = Shape::new(&config, 0).topology;
            let hardware = Hardware { topology, units: Units::new(topology, None) };
            let faults: Faults = self.sim_faults.as_deref().unwrap_or_default().parse()?;
            let is_withheld = |fault| matches!(fault, Fault::HiddenGpu | Fault::DeniedGpu);
            let gpus = (0..self.sim_gpus.into()).filter(|&gpu| !faults.on(gpu).any(is_withheld));
            let gpus: Vec<_> = gpus.map(|_| Ok(hardware)).collect();
            ensure!(!gpus.is_empty(), "--sim-faults leaves no GPU; raise --sim-gpus");
            return Ok(gpus);
        }
        const ADVICE: &str = "run `wavetap doctor`, or use --sim for a simulated GPU";
        kfd::open().map_err(|error| {
            anyhow!("no AMD GPU can be used: {}: {error}; {ADVICE}", kfd::DEVICE)
        })?;
        let gpus: Vec<_> = kfd::gpus().iter().map(|node| node.hardware(0)).collect();
        ensure!(
            !gpus.is_empty(),
            "the driver lists no AMD GPU that this process may open; {ADVICE}"
        );
        Ok(gpus)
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
