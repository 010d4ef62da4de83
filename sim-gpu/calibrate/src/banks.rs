//! Which lanes conflict in LDS. As in the measurement, one wave runs one instruction with two lanes
//! active, and `SQ_LDS_BANK_CONFLICT` is read.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use wavetap_hw::Target;
use wavetap_hw::aql::Packet;
use wavetap_sim_gpu::{Kernel, LoadedCode};

use crate::rig::{Counting, Rig};
use crate::table::{Record, Table};

const LANES: usize = 64;
/// The instructions that were measured on gfx950, with the dwords of each lane.
const MEASURED: [(&str, usize); 4] =
    [("ds_read_b64", 2), ("ds_read_b96", 3), ("ds_read_b128", 4), ("ds_write_b64", 2)];
/// The measurement moved its second lane up to this dword.
const LAST_DWORD: usize = 127;

/// Pairs of lanes, each with the lower one first; or dwords. Both are in ascending order.
struct Comparison<T> {
    simulated: Vec<T>,
    real: Vec<T>,
}

struct Row {
    gpu: String,
    instruction: String,
    pairs: Comparison<(usize, usize)>,
    /// Where lane 1 conflicts with lane 0 at dword 0. It is `None` for a row that is only documented.
    dwords: Option<Comparison<usize>>,
}

pub fn table(corpus: &Path) -> Result<Table> {
    let mut rows = Vec::new();
    for Row { gpu, instruction, pairs, dwords } in compare(corpus)? {
        let differing = |a: &[_], b: &[_]| a.iter().filter(|pair| !b.contains(*pair)).count();
        let differences =
            differing(&pairs.simulated, &pairs.real) + differing(&pairs.real, &pairs.simulated);
        rows.push(vec![
            gpu,
            format!("`{instruction}`"),
            if dwords.is_some() { "measured" } else { "documented" }.to_owned(),
            format!("{} / {}", pairs.simulated.len(), pairs.real.len()),
            differences.to_string(),
            dwords.map_or(String::new(), |it| format!("{:?} / {:?}", it.simulated, it.real)),
        ]);
    }
    Ok(Table {
        title: "LDS bank conflicts, simulated / real".to_owned(),
        columns: &[
            "GPU",
            "instruction",
            "basis",
            "pairs of lanes that conflict",
            "pairs that differ",
            "dwords that conflict with dword 0",
        ],
        rows,
        summary: "There are 2,016 pairs.".to_owned(),
    })
}

fn compare(corpus: &Path) -> Result<Vec<Row>> {
    let folder = corpus.join("hardware/lds");
    let mut rows = Vec::new();
    for (instruction, dwords) in MEASURED {
        let read =
            |kind: &str| fs::read_to_string(folder.join(format!("{instruction}.{kind}.txt")));
        let mut probe = Probe::new(Target::GFX950, instruction)?;
        let mut conflicting_dwords = Vec::new();
        for dword in dwords..=LAST_DWORD {
            if probe.conflicts([(0, 0), (1, 4 * dword)])? {
                conflicting_dwords.push(dword);
            }
        }
        rows.push(Row {
            gpu: Target::GFX950.to_string(),
            instruction: instruction.to_owned(),
            pairs: Comparison {
                simulated: probe.pairs()?,
                real: pairs_in_matrix(&read("phases")?)?,
            },
            dwords: Some(Comparison {
                simulated: conflicting_dwords,
                real: listed_dwords(&read("banks")?)?,
            }),
        });
    }

    let phases = Record::read_all(&folder.join("phases.csv"))?;
    let same_instruction = |a: &Record, b: &Record| {
        ["gpu", "instruction"].iter().all(|column| a.text(column) == b.text(column))
    };
    for phases in phases.chunk_by(same_instruction).filter(|it| it[0].text("basis") != "measured") {
        let instruction = phases[0].text("instruction");
        for gpu in phases[0].text("gpu").split(' ') {
            let simulated = Probe::new(gpu.parse()?, instruction)?.pairs()?;
            let pairs = Comparison { simulated, real: pairs_in_phases(phases)? };
            rows.push(Row {
                gpu: gpu.into(),
                instruction: instruction.into(),
                pairs,
                dwords: None,
            });
        }
    }
    Ok(rows)
}

/// A GPU that is ready to run one instruction of `probes.hip`.
struct Probe {
    rig: Rig,
    counting: Counting,
    dispatch: Packet,
    offsets: u64,
}

impl Probe {
    fn new(target: Target, instruction: &str) -> Result<Self> {
        let mut rig = Rig::new(target, false)?;
        let code = load_probes(&mut rig)?;
        let offsets = rig.upload(&[0; 4 * LANES])?;
        let arguments = rig.upload(&offsets.to_le_bytes())?;
        let kernel = code.kernel(instruction).context("probes.hip lacks the instruction")?;
        let kernel = Kernel { group_segment_size: 256 * LANES as u32, ..kernel.clone() };
        let dispatch = kernel.dispatch([64, 1, 1], [64, 1, 1], arguments);
        Ok(Self {
            counting: rig.prepare_counting(&["SQ_LDS_BANK_CONFLICT"])?,
            rig,
            dispatch,
            offsets,
        })
    }

    /// The pairs that conflict if lane n has byte 256 n.
    fn pairs(&mut self) -> Result<Vec<(usize, usize)>> {
        let mut pairs = Vec::new();
        for low in 0..LANES {
            for high in low + 1..LANES {
                if self.conflicts([(low, 256 * low), (high, 256 * high)])? {
                    pairs.push((low, high));
                }
            }
        }
        Ok(pairs)
    }

    /// Runs the instruction with two lanes, each given with its address.
    fn conflicts(&mut self, lanes: [(usize, usize); 2]) -> Result<bool> {
        let mut offsets = [(-1i32).to_le_bytes(); LANES];
        for (lane, address) in lanes {
            offsets[lane] = (address as i32).to_le_bytes();
        }
        self.rig.machine.write(self.offsets, offsets.as_flattened())?;
        Ok(self.rig.count(&self.counting, self.dispatch)?[0].1 > 0)
    }
}

pub fn load_probes(rig: &mut Rig) -> Result<LoadedCode> {
    // clang 19 does not know gfx950, which runs gfx942's code.
    let target = rig.shape().topology.target;
    let built_for = if target == Target::GFX950 { Target::GFX942 } else { target };
    let path = wavetap_testkit::build::code_object("sim-gpu/tests/gpu/probes.hip", built_for.name);
    Ok(rig.machine.load(&fs::read(path)?)?)
}

/// A row of the matrix is a lane's number, and then a 0 or 1 for each lane.
fn pairs_in_matrix(text: &str) -> Result<Vec<(usize, usize)>> {
    let (mut pairs, mut rows) = (Vec::new(), 0);
    for line in text.lines() {
        let numbers: Result<Vec<usize>, _> = line.split_whitespace().map(str::parse).collect();
        if let Ok([lane, conflicts @ ..]) = numbers.as_deref()
            && conflicts.len() == LANES
        {
            let others = (lane + 1..LANES).filter(|&other| conflicts[other] == 1);
            pairs.extend(others.map(|other| (*lane, other)));
            rows += 1;
        }
    }
    ensure!(rows == LANES, "a conflict matrix has {rows} rows");
    Ok(pairs)
}

fn listed_dwords(text: &str) -> Result<Vec<usize>> {
    let list = text.lines().find_map(|line| Some(line.split_once("All conflicts: ")?.1));
    Ok(serde_json::from_str(list.context("a list of conflicts is missing")?)?)
}

/// A phase's lanes are ranges such as `0-3 20-23`.
fn pairs_in_phases(phases: &[Record]) -> Result<Vec<(usize, usize)>> {
    let mut pairs = Vec::new();
    for phase in phases {
        let mut lanes = Vec::new();
        for range in phase.text("lanes").split(' ') {
            let (first, last) = range.split_once('-').context("a range of lanes has no dash")?;
            lanes.extend(first.parse::<usize>()?..=last.parse()?);
        }
        for (index, &low) in lanes.iter().enumerate() {
            pairs.extend(lanes[index + 1..].iter().map(|&high| (low, high)));
        }
    }
    pairs.sort_unstable();
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    use wavetap_testkit::{corpus, needs};

    #[needs(corpus)]
    #[test]
    fn the_same_lanes_conflict_as_on_hardware() {
        let rows = super::compare(&corpus()).unwrap();
        assert_eq!(rows.len(), 8);
        for row in rows {
            assert!(!row.pairs.real.is_empty());
            assert_eq!(row.pairs.simulated, row.pairs.real, "{} {}", row.gpu, row.instruction);
            if let Some(dwords) = row.dwords {
                assert_eq!(dwords.simulated, dwords.real, "{}", row.instruction);
            }
        }
    }
}
