//! The counters of rocprof-compute's `vcopy`, which copies 1,048,576 doubles.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use wavetap_hw::Target;
use wavetap_hw::counters::Selection;
use wavetap_sim_gpu::modelled_counters;

use crate::banks::load_probes;
use crate::rig::Rig;
use crate::table::{Record, Table, error};

const GPUS: [(&str, Target); 3] =
    [("mi200", Target::GFX90A), ("mi300x", Target::GFX942), ("mi350", Target::GFX950)];
/// These repeat within 2.1% on hardware. They are compared beside those that repeat exactly.
const L2_COUNTERS: [&str; 3] = ["TCC_HIT", "TCC_MISS", "TCC_READ"];
/// This is exact on a first launch, which is what the simulator runs. Later ones find the code cached.
const CODE_MISSES: &str = "SQC_ICACHE_MISSES";
const ELEMENTS: u32 = 1 << 20;
const WORKGROUP: u16 = 256;

/// One counter of one GPU.
#[derive(Debug)]
struct Reading {
    /// `None` if the simulator does not count it.
    simulated: Option<f64>,
    /// The medians of a run's first launch and of its later ones.
    first: f64,
    repeated: f64,
}

impl Reading {
    fn is_equal(&self) -> bool {
        self.simulated == Some(self.first)
    }
}

pub fn table(corpus: &Path) -> Result<Table> {
    let mut by_gpu = Vec::new();
    for (gpu, target) in GPUS {
        by_gpu.push(compare(corpus, gpu, target)?);
    }
    let mut names: Vec<&String> = by_gpu.iter().flat_map(BTreeMap::keys).collect();
    names.sort();
    names.dedup();

    let (mut rows, mut equal, mut not_counted) = (Vec::new(), Vec::new(), Vec::new());
    for name in names {
        let readings: Vec<_> = by_gpu.iter().map(|readings| readings.get(name)).collect();
        if readings.iter().flatten().all(|reading| reading.is_equal()) {
            equal.push(format!("`{name}`"));
        } else if readings.iter().flatten().all(|reading| reading.simulated.is_none()) {
            not_counted.push(format!("`{name}`"));
        } else {
            let cells = readings.into_iter().map(|reading| reading.map_or(String::new(), cell));
            rows.push([format!("`{name}`")].into_iter().chain(cells).collect());
        }
    }
    Ok(Table {
        title: "Counters of a copy, simulated / real".to_owned(),
        columns: &["counter", "MI200", "MI300X", "MI350"],
        rows,
        summary: format!(
            "Compared are the counters that are exact on hardware and not zero, and L2's hits, misses \
             and reads. These {} are equal on every GPU that has them: {}. These {} are not counted: {}.",
            equal.len(),
            equal.join(", "),
            not_counted.len(),
            not_counted.join(", ")
        ),
    })
}

fn cell(reading: &Reading) -> String {
    match reading.simulated {
        None => "not counted".to_owned(),
        Some(_) if reading.is_equal() => "equal".to_owned(),
        Some(simulated) => {
            let percent = 100.0 * error(simulated, reading.repeated);
            let on_first = 100.0 * error(simulated, reading.first);
            let aside = if (on_first - percent).abs() < 0.5 {
                String::new()
            } else {
                format!("; {on_first:+.1}% on a first launch")
            };
            format!("{simulated:.0} / {:.0} ({percent:+.1}%{aside})", reading.repeated)
        }
    }
}

/// By name, each counter that is exact in `gpu`'s file, and [`L2_COUNTERS`].
fn compare(corpus: &Path, gpu: &str, target: Target) -> Result<BTreeMap<String, Reading>> {
    let mut readings = BTreeMap::new();
    for record in Record::read_all(&corpus.join(format!("hardware/counters/{gpu}.csv")))? {
        let name = record.text("counter").trim_end_matches("_sum");
        if record.text("stability") == "exact" || name == CODE_MISSES || L2_COUNTERS.contains(&name)
        {
            let median = |column| record.number(column).context("a counter has no median");
            let (first, repeated) = (median("first_median")?, median("repeat_median")?);
            readings.insert(name.to_owned(), Reading { simulated: None, first, repeated });
        }
    }
    let names: Vec<_> = modelled_counters(target).filter(|&it| readings.contains_key(it)).collect();
    for (name, count) in count_copy(target, &names)? {
        if let Some(reading) = readings.get_mut(name) {
            reading.simulated = Some(count as f64);
        }
    }
    Ok(readings)
}

/// Launches the copy as often as `names` need.
fn count_copy(target: Target, names: &[&str]) -> Result<Vec<(&'static str, u64)>> {
    // Each counter joins the first launch that has a register left for it.
    let mut launches: Vec<Vec<&str>> = Vec::new();
    for name in names {
        let has_room =
            |launch: &&mut Vec<_>| Selection::new(target, launch.iter().chain([name])).is_ok();
        match launches.iter_mut().find(has_room) {
            Some(launch) => launch.push(name),
            None => launches.push(vec![name]),
        }
    }
    let mut counts = Vec::new();
    for names in launches {
        counts.extend(count_first_launch(target, &names)?);
    }
    Ok(counts)
}

/// Launches the copy on a new GPU of full size.
fn count_first_launch(target: Target, names: &[&str]) -> Result<Vec<(&'static str, u64)>> {
    let mut rig = Rig::new(target, true)?;
    let code = load_probes(&mut rig)?;
    let mut arguments = Vec::new();
    for _ in 0..3 {
        arguments.extend(rig.machine.allocate(8 * u64::from(ELEMENTS))?.to_le_bytes());
    }
    // The count and the unused stride. Then HIP's hidden arguments: the workgroups, and their size.
    let workgroups = ELEMENTS / u32::from(WORKGROUP);
    arguments.extend([ELEMENTS, 0, workgroups, 1, 1].map(u32::to_le_bytes).as_flattened());
    arguments.extend([WORKGROUP, 1, 1].map(u16::to_le_bytes).as_flattened());
    let kernel = code.kernel("copy_doubles").context("probes.hip lacks the copy")?;
    let dispatch = kernel.dispatch([ELEMENTS, 1, 1], [WORKGROUP, 1, 1], rig.upload(&arguments)?);
    let counting = rig.prepare_counting(names)?;
    rig.count(&counting, dispatch)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use wavetap_hw::chip::Chip;
    use wavetap_testkit::{corpus, needs};

    use super::*;

    /// Two units share each of the caches that these count for. The MI350 that was measured had 128
    /// compute units and ours has 256, so there the counts for one cache are compared.
    /// The measurement does not say how many caches it had. Its 16 engines have 8 working units out of
    /// 9, so each has 4 or 5, and 72 is the only such sum that divides all four counts.
    const FOR_EACH_CACHE: [&str; 4] = [
        "SQC_DCACHE_MISSES",
        "SQC_DCACHE_MISSES_DUPLICATE",
        "SQC_ICACHE_MISSES",
        "SQC_TC_DATA_READ_REQ",
    ];
    const CACHES_OF_THE_MEASURED_MI350: f64 = 72.0;
    /// On the MI350 these include the fetches of code and the command processor's own writes.
    const WITH_OTHER_TRAFFIC: [&str; 2] = ["TCC_RW_REQ", "TCC_WRITEBACK"];
    /// docs/accesses.md says why.
    const NOT_COUNTED: [&str; 6] = [
        "CPC_CPC_TCIU_BUSY",
        "CPC_SYNC_WRREQ_FIFO_BUSY",
        "SPI_SWC_CSC_WR",
        "SQC_TC_INST_REQ",
        "TCC_NC_REQ",
        "TCC_NORMAL_EVICT",
    ];

    /// How many pairs of neighbouring units have a unit that works.
    fn shared_caches(target: Target) -> f64 {
        let places = Rig::new(target, true).unwrap().shape().places();
        let pairs: BTreeSet<_> = places.iter().map(|it| (it.engine, it.unit / 2)).collect();
        pairs.len() as f64
    }

    #[needs(corpus)]
    #[test]
    fn a_copy_counts_what_it_counts_on_hardware() {
        let mut disagreements = Vec::new();
        for (gpu, target) in GPUS {
            let readings = compare(&corpus(), gpu, target).unwrap();
            for name in ["SQ_INSTS", "TCP_TOTAL_CACHE_ACCESSES", "TCP_TCC_READ_REQ", "TCC_WRITE"] {
                assert!(readings[name].is_equal(), "{gpu} {name}");
            }
            for (name, reading) in &readings {
                let (name, is_mi350) = (name.as_str(), target == Target::GFX950);
                let is_within = |tolerance: f64| {
                    let errors = [reading.first, reading.repeated]
                        .map(|real| error(reading.simulated.unwrap(), real));
                    errors.iter().all(|error| error.abs() <= tolerance)
                };
                let agrees = match name {
                    _ if L2_COUNTERS.contains(&name) => is_within(0.05),
                    _ if reading.simulated.is_none() => NOT_COUNTED.contains(&name),
                    "TCP_TOTAL_WRITEBACK_INVALIDATES" => {
                        reading.simulated == Some(Chip::of(target).compute_units().into())
                    }
                    "SQC_DCACHE_HITS" if is_mi350 => {
                        let others = ["SQC_DCACHE_MISSES", "SQC_DCACHE_MISSES_DUPLICATE"];
                        let others = others.map(|name| readings[name].simulated.unwrap());
                        let requests = readings["SQC_DCACHE_REQ"].first;
                        reading.simulated == Some(requests - others[0] - others[1])
                    }
                    _ if is_mi350 && FOR_EACH_CACHE.contains(&name) => {
                        reading.simulated.unwrap() / shared_caches(target)
                            == reading.first / CACHES_OF_THE_MEASURED_MI350
                    }
                    _ if is_mi350 && WITH_OTHER_TRAFFIC.contains(&name) => is_within(0.01),
                    _ => reading.is_equal(),
                };
                if !agrees {
                    disagreements.push(format!("{gpu} {name}: {reading:?}"));
                }
            }
        }
        assert!(disagreements.is_empty(), "{disagreements:#?}");
    }
}
