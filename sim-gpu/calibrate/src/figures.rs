//! The figures of a traced launch, as the `hardware/` folder defines them.

use std::collections::{BTreeMap, HashMap, VecDeque};

use anyhow::{Context, Result, ensure};
use wavetap_decode::{AddressMap, CodeTable, Events, Program, Timeline, Timelines, decode};
use wavetap_isa::{Arch, Class};

/// The kinds of wave time. Each has a column of its name and `_pct`.
pub const COSTS: [&str; 9] = [
    "issue",
    "wait_vmem",
    "stall_vmem_issue",
    "lds",
    "wait_scalar",
    "barrier",
    "stall_alu",
    "endpgm",
    "idle",
];

/// gfx950 machine code, and its ELF address.
pub struct Code {
    pub vaddr: u64,
    pub bytes: Vec<u8>,
}

#[derive(Debug)]
pub struct Figures {
    /// From the first wave's start to the last one's end, on the slowest engine.
    pub duration: f64,
    /// Over all units of the traced engines.
    pub median_wave: Option<f64>,
    pub median_pass: Option<f64>,
    /// Percentages of the traced waves' time, by the names in [`COSTS`].
    pub costs: BTreeMap<&'static str, f64>,
}

impl Figures {
    /// `files` are the traces of the engines. `anchor` is the address at which a pass of the main
    /// loop starts, such as `0x2208`, or is empty.
    pub fn of(
        files: &[Vec<u8>],
        code: &Code,
        code_object: u64,
        loads: &AddressMap,
        anchor: &str,
    ) -> Result<Self> {
        let anchor = u64::from_str_radix(anchor.trim_start_matches("0x"), 16).ok();
        let mut program = Program::default();
        let table = CodeTable::from_machine_code(Arch::GFX950, code.vaddr, &code.bytes);
        program.insert(code_object, table);
        let (mut duration, mut waves, mut passes) = (0, Vec::new(), Vec::new());
        let mut costs = BTreeMap::new();
        for file in files {
            let mut sinks = <(Timelines, Events)>::default();
            ensure!(decode(file, &program, loads, &mut sinks)?.is_complete(), "a trace is cut");
            let (timelines, Events { occupancy, .. }) = sinks;
            if let [first, .., last] = occupancy[..] {
                duration = duration.max(last.time - first.time);
            }
            let mut starts = HashMap::new();
            for event in occupancy {
                if event.start {
                    starts.insert(event.place, event.time);
                } else if let Some(start) = starts.remove(&event.place) {
                    waves.push(event.time - start);
                }
            }
            for timeline in &timelines.waves {
                add_costs(timeline, code, &mut costs)?;
                add_passes(timeline, anchor, &mut passes);
            }
        }
        let total: f64 = costs.values().sum();
        for cycles in costs.values_mut() {
            *cycles *= 100.0 / total;
        }
        let (median_wave, median_pass) = (median(waves), median(passes));
        Ok(Self { duration: duration as f64, median_wave, median_pass, costs })
    }

    pub fn cost(&self, name: &str) -> f64 {
        self.costs.get(name).copied().unwrap_or(0.0)
    }
}

/// The name in [`COSTS`] that has the largest `share`, and that share.
pub fn largest_cost(share: impl Fn(&str) -> f64) -> (&'static str, f64) {
    let costs = COSTS.into_iter().map(|name| (name, share(name)));
    costs.max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are costs")
}

pub fn median(mut values: Vec<u64>) -> Option<f64> {
    values.sort_unstable();
    values.get(values.len() / 2).map(|&value| value as f64)
}

fn add_passes(timeline: &Timeline, anchor: Option<u64>, passes: &mut Vec<u64>) {
    let mut previous = None;
    for instruction in &timeline.instructions {
        if instruction.site.is_some_and(|site| Some(site.pc.address) == anchor) {
            let issue = instruction.time + instruction.stall;
            passes.extend(previous.replace(issue).map(|previous| issue - previous));
        }
    }
}

fn add_costs(
    timeline: &Timeline,
    code: &Code,
    costs: &mut BTreeMap<&'static str, f64>,
) -> Result<()> {
    let mut add = |name, cycles: u64| *costs.entry(name).or_default() += cycles as f64;
    let mut outstanding = Outstanding::default();
    for executed in &timeline.instructions {
        let address = executed.site.context("an instruction has no address")?.pc.address;
        let instruction = Arch::GFX950.decode(&code.bytes[(address - code.vaddr) as usize..]);
        let instruction = instruction.context("an instruction lies past the code")?;
        let class = instruction.class();
        let stall_kind = match class {
            Class::Wait => outstanding.wait(instruction.words()[0]),
            Class::Barrier => "barrier",
            Class::Nop | Class::Other => "issue",
            Class::End => "endpgm",
            Class::Lds => "lds",
            _ if class.is_vector_memory() => "stall_vmem_issue",
            _ => "stall_alu",
        };
        outstanding.add(class);
        add("idle", executed.idle);
        add(stall_kind, executed.stall);
        if class == Class::End {
            add("endpgm", timeline.wave.end.saturating_sub(executed.time + executed.stall));
        } else {
            add("issue", executed.duration - executed.stall);
        }
    }
    Ok(())
}

/// The memory operations that a wave has not waited for.
#[derive(Default)]
struct Outstanding {
    vector: usize,
    lds_and_scalar: VecDeque<Class>,
}

impl Outstanding {
    fn add(&mut self, class: Class) {
        if class.is_vector_memory() {
            self.vector += 1;
        } else if matches!(class, Class::Lds | Class::ScalarMemory) {
            self.lds_and_scalar.push_back(class);
        }
    }

    /// The cost of the `s_waitcnt` that `word` encodes. It goes by what the wait retires, vector
    /// memory first.
    fn wait(&mut self, word: u32) -> &'static str {
        let vmcnt = (word & 0xf | word >> 10 & 0x30) as usize;
        let lgkmcnt = (word >> 8 & 0xf) as usize;
        let retires_vector = self.vector > vmcnt;
        self.vector = self.vector.min(vmcnt);
        let excess = self.lds_and_scalar.len().saturating_sub(lgkmcnt);
        let retired: Vec<_> =
            self.lds_and_scalar.drain(..if lgkmcnt == 15 { 0 } else { excess }).collect();
        if retires_vector {
            "wait_vmem"
        } else if retired.contains(&Class::ScalarMemory) {
            "wait_scalar"
        } else if retired.is_empty() {
            "issue"
        } else {
            "lds"
        }
    }
}
