//! The published latencies, bandwidths and matrix passes.
//!
//! Most of them are in the table of chips. Running kernels shows whether the model as a whole gives
//! them back, and on the small GPU that its units get their share.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use wavetap_hw::Target;
use wavetap_hw::chip::{Chip, matrix_cycles};
use wavetap_isa::Arch;
use wavetap_testkit::build;

use crate::rig::Rig;
use crate::table::{Record, Table, compare};

/// The bytes of a row of the bandwidth kernels.
const ROW_BYTES: u32 = 4096;
const LINE_BYTES: u32 = 128;
const WORKGROUPS_PER_UNIT: u32 = 4;
/// The workgroups of a bandwidth kernel on the small GPU's four units, and the size of each.
const STREAMING: [u32; 2] = [4 * WORKGROUPS_PER_UNIT, 256];

pub fn tables(corpus: &Path) -> Result<Vec<Table>> {
    let folder = corpus.join("hardware/published");
    let times = Record::read_all(&folder.join("mgpusim-mi300a.csv"))?.len();
    let mut memory = memory(&folder)?;
    memory.summary = format!(
        "A kernel's latency includes the 16 to 26 cycles in which it works out the next address. \
         MGPUSim's {times} times are not compared: they are of an MI300A, which is not simulated."
    );
    Ok(vec![memory, matrix(&folder)?])
}

fn memory(folder: &Path) -> Result<Table> {
    let mut rows = Vec::new();
    for record in Record::read_all(&folder.join("memory.csv"))? {
        let (gpu, quantity) = (record.text("gpu"), record.text("quantity"));
        let target = match gpu {
            "MI200" | "MI210" => Target::GFX90A,
            "MI300X" => Target::GFX942,
            _ => Target::GFX950,
        };
        let unit = record.text("unit");
        let scale = if unit == "GiB/s" { 1e9 / f64::from(1 << 30) } else { 1.0 };
        let (simulated, method) = match measure(target, quantity)? {
            Some(value) => (Some(value * scale), "a kernel"),
            None => (look_up(target, quantity).map(|value| value as f64), "the table"),
        };
        let method = if simulated.is_some() { method } else { "not modelled" };
        let comparison = compare(simulated, record.number("value"));
        rows.push([gpu, quantity, unit, &comparison, method].map(str::to_owned).into());
    }
    Ok(Table {
        title: "Latencies and bandwidths".to_owned(),
        columns: &["GPU", "Quantity", "Unit", "Simulated / published", "From"],
        rows,
        summary: String::new(),
    })
}

/// Gives cycles or GB/s, if there is a kernel for `quantity`.
fn measure(target: Target, quantity: &str) -> Result<Option<f64>> {
    // One row for each workgroup fits in every L1, and 32 rows fit only in L2.
    Ok(Some(match quantity {
        "scalar cache load latency, median" => latency(target, "chase_scalar", 4 << 10)?,
        "LDS load latency, median" => latency(target, "chase_lds", 4 << 10)?,
        "L1 load latency, median" => latency(target, "chase_vector", 4 << 10)?,
        "L2 load latency, median" => latency(target, "chase_vector", 256 << 10)?,
        "memory load latency, median" => memory_latency(target)?,
        "LDS bandwidth" => bandwidth(target, "read_lds", 4, 64)?,
        "L1 bandwidth" => bandwidth(target, "read_rows", 1, 256)?,
        "L2 read bandwidth" | "L2 bandwidth" => bandwidth(target, "read_rows", 32, 8)?,
        "L2 write bandwidth" => bandwidth(target, "write_rows", 32, 8)?,
        "memory read bandwidth" | "memory bandwidth" => memory_bandwidth(target, "read_rows")?,
        "memory write bandwidth" => memory_bandwidth(target, "write_rows")?,
        _ => return Ok(None),
    }))
}

fn look_up(target: Target, quantity: &str) -> Option<u64> {
    let rates = Chip::of(target).rates?;
    Some(match quantity {
        "L2 load latency, 95th percentile" => rates.l2.latency,
        "memory load latency, 95th percentile" => rates.memory.latency_p95,
        "L1 size" => rates.l1.bytes,
        "L1 line" => rates.l1.line_bytes,
        "L1 peak for each compute unit" => wavetap_hw::chip::pipeline::L1_BYTES_PER_CYCLE,
        "L2 peak for each channel" => rates.l2.bytes_per_cycle / u64::from(rates.l2_channels),
        "LDS peak for each compute unit" => rates.lds.bytes_per_cycle,
        _ => return None,
    })
}

/// The mean cycles from one dependent load to the next, among lines of `bytes` in all. That includes
/// the instructions that work out the address.
fn latency(target: Target, kernel: &str, bytes: u32) -> Result<f64> {
    let lines = bytes / LINE_BYTES;
    let [short, long] = [2, 4].map(|laps| time(target, kernel, [1, 1], lines, laps));
    Ok((long? - short?) / f64::from(2 * lines))
}

/// The same for lines that are read only once.
fn memory_latency(target: Target) -> Result<f64> {
    let [short, long] = [1024, 2048].map(|lines| time(target, "chase_vector", [1, 1], lines, 1));
    Ok((long? - short?) / 1024.0)
}

/// The GB/s at which each workgroup goes `laps` more times over `rows` that are in a cache.
fn bandwidth(target: Target, kernel: &str, rows: u32, laps: u32) -> Result<f64> {
    let [short, long] = [laps, 2 * laps].map(|laps| time(target, kernel, STREAMING, rows, laps));
    Ok(gb_per_s(target, rows * laps, long? - short?))
}

/// The GB/s at which each workgroup goes over more rows, and over each only once.
fn memory_bandwidth(target: Target, kernel: &str) -> Result<f64> {
    let [short, long] = [256, 512].map(|rows| time(target, kernel, STREAMING, rows, 1));
    Ok(gb_per_s(target, 256, long? - short?))
}

/// The rate of the real part, if each workgroup on each of its units took `cycles` for `rows`.
fn gb_per_s(target: Target, rows: u32, cycles: f64) -> f64 {
    let chip = Chip::of(target);
    let bytes = f64::from(WORKGROUPS_PER_UNIT * rows * ROW_BYTES) * f64::from(chip.compute_units());
    bytes / cycles * chip.clock_mhz as f64 / 1000.0
}

/// The cycles of one of the kernels in rates.hip, on a small GPU whose caches are empty.
fn time(target: Target, kernel: &str, grid: [u32; 2], count: u32, laps: u32) -> Result<f64> {
    let [workgroups, work_items] = grid;
    let mut rig = Rig::new(target, false)?;
    let elf = fs::read(build::code_object("sim-gpu/calibrate/rates.hip", target.name))?;
    let code = rig.machine.load(&elf)?;
    let kernel = code.kernel(kernel).context("rates.hip lacks a kernel")?;
    let data = rig.machine.allocate(u64::from(workgroups * count * ROW_BYTES))?;
    let arguments = [&data.to_le_bytes()[..], &count.to_le_bytes(), &laps.to_le_bytes()].concat();
    let arguments = rig.upload(&arguments)?;
    let dispatch =
        kernel.dispatch([workgroups * work_items, 1, 1], [work_items as u16, 1, 1], arguments);
    Ok(rig.time(dispatch)? as f64)
}

/// Lists only the instructions that differ.
fn matrix(folder: &Path) -> Result<Table> {
    let records = Record::read_all(&folder.join("mfma.csv"))?;
    let mut rows = Vec::new();
    for record in &records {
        let (gpu, instruction) = (record.text("gpu"), record.text("instruction"));
        let processor = Arch::from_name(gpu).context("an unknown GPU")?.processor();
        let mnemonic = instruction.trim_end_matches(" (FP4)");
        let cycles = matrix_cycles(processor, mnemonic, mnemonic == instruction).map(f64::from);
        if cycles != record.number("cycles") {
            let comparison = compare(cycles, record.number("cycles"));
            rows.push(vec![gpu.to_owned(), instruction.to_owned(), comparison]);
        }
    }
    let equal = records.len() - rows.len();
    Ok(Table {
        title: "Matrix instructions".to_owned(),
        columns: &["GPU", "Instruction", "Simulated / published cycles"],
        rows,
        summary: format!("{equal} of {} take the published cycles.", records.len()),
    })
}

#[cfg(test)]
mod tests {
    use wavetap_testkit::{corpus, needs};

    use super::*;

    #[needs(corpus)]
    #[test]
    fn every_matrix_instruction_takes_the_published_cycles() {
        let table = matrix(&corpus().join("hardware/published")).unwrap();
        assert!(table.rows.is_empty(), "{table}");
    }

    #[test]
    fn the_small_gpu_gets_its_share_of_the_real_parts_bandwidths() {
        let rates = Chip::of(Target::GFX942).rates.unwrap();
        for (quantity, gb_per_s) in [
            ("memory read bandwidth", rates.memory.sustained_gb_per_s),
            ("L2 read bandwidth", rates.l2_sustained.read_gb_per_s),
            ("L2 write bandwidth", rates.l2_sustained.write_gb_per_s),
        ] {
            let ratio = measure(Target::GFX942, quantity).unwrap().unwrap() / gb_per_s as f64;
            assert!((0.9..1.05).contains(&ratio), "{quantity}: {ratio}");
        }
    }
}
