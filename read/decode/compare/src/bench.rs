//! Times the two decoders on the same bytes and the same disassembly.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use wavetap_decode::{Generation, Statistics, decode, decode_on_two_threads};
use wavetap_decode_rig::generate::Recipe;
use wavetap_decode_rig::{Library, Listing};

use crate::check::{add_amds, compare};
use crate::input::{self, TracedCode};

const PUBLIC_CAPTURES: [&str; 7] = [
    "gfx942/fill",
    "gfx942/mla-decode",
    "gfx950/fp4-gemm-staged",
    "gfx950/fp4-gemm-large",
    "gfx1100/gemm-three",
    "gfx1151/gemm-three",
    "gfx1200/gemm-large",
];

/// The time to spend on each comparison.
const SECONDS: f64 = 1.5;
const MIN_ROUNDS: usize = 10;

pub fn run(amd: &Library, inputs: &[PathBuf], only: &str) -> Result<()> {
    println!("Nanoseconds of CPU time per instruction, and the speed against AMD's.");
    println!(
        "The last column is the speed of statistics on two threads against one, by the clock.\n"
    );
    println!(
        "{:<26} {:>10} {:>12} {:>7} {:>14} {:>14} {:>8}",
        "input", "bytes", "instructions", "AMD", "statistics", "drop-in", "threads"
    );
    for path in inputs {
        bench_capture(amd, &path.display().to_string(), path)?;
    }
    if !inputs.is_empty() {
        return Ok(());
    }
    let corpus = wavetap_testkit::corpus_folder().context("the public captures are missing")?;
    for name in PUBLIC_CAPTURES.iter().filter(|name| name.contains(only)) {
        bench_capture(amd, name, &corpus.join("captures").join(name))?;
    }
    for generation in [Generation::Gfx9, Generation::Gfx10, Generation::Gfx11, Generation::Gfx12] {
        let name = format!("gfx{} generated", generation as u8);
        if name.contains(only) {
            let trace = Recipe { generation, seed: 1, waves: 64, passes: 100, rarities: false };
            let trace = trace.generate();
            bench(amd, &name, &trace.bytes, &trace.listing)?;
        }
    }
    Ok(())
}

fn bench_capture(amd: &Library, name: &str, path: &Path) -> Result<()> {
    let captures = input::open(path)?;
    let traces = captures.iter().flat_map(|c| c.traces.iter().map(move |trace| (c, trace)));
    let engines = traces.flat_map(|(c, trace)| trace.engines.iter().map(move |e| (c, trace, e)));
    let (capture, trace, engine) = engines
        .max_by_key(|(.., engine)| engine.data.len())
        .with_context(|| format!("{name} holds no raw trace"))?;
    let listing = TracedCode::read(capture, trace)?.listing(path)?;
    bench(amd, name, &engine.data.read()?, &listing)
}

fn bench(amd: &Library, name: &str, bytes: &[u8], listing: &Listing) -> Result<()> {
    // Each call starts afresh: it keeps nothing, not even the classes of the instructions.
    let statistics = || {
        let mut statistics = Statistics::default();
        decode(bytes, listing, &listing.loads, &mut statistics).map(|_| statistics)
    };
    let on_two_threads = || {
        let mut statistics = Statistics::default();
        decode_on_two_threads(bytes, listing, &listing.loads, &mut statistics).map(|_| statistics)
    };
    ensure!(on_two_threads() == statistics(), "{name}: two threads differ from one");
    let dropin = Library::ours();
    let mut table = BTreeMap::new();
    add_amds(amd, bytes, listing, &mut table)?;
    ensure!(!table.is_empty(), "{name}: no instruction was resolved, so there is nothing to time");
    compare(&statistics()?, &table, listing).context(name.to_owned())?;
    if let Some(what) =
        dropin.transcript(bytes, listing).difference(&amd.transcript(bytes, listing))
    {
        bail!("{name}: the drop-in library differs from AMD's in {what}");
    }

    let [theirs, ours, through_abi] = best_seconds(
        cpu_seconds,
        [&|| _ = black_box(amd.count(bytes, listing)), &|| _ = black_box(statistics()), &|| {
            _ = black_box(dropin.count(bytes, listing))
        }],
    );
    let began = Instant::now();
    let [one_thread, two_threads] = best_seconds(
        || began.elapsed().as_secs_f64(),
        [&|| _ = black_box(statistics()), &|| _ = black_box(on_two_threads())],
    );
    let gain = one_thread / two_threads;
    let instructions = amd.count(bytes, listing);
    let each = |seconds: f64| seconds * 1e9 / instructions as f64;
    let column = |seconds: f64| format!("{:>7.1} {:>5.1}x", each(seconds), theirs / seconds);
    let (size, amds) = (bytes.len(), each(theirs));
    let (ours, through_abi) = (column(ours), column(through_abi));
    println!(
        "{name:<26} {size:>10} {instructions:>12} {amds:>7.1} {ours} {through_abi} {gain:>7.2}x"
    );
    Ok(())
}

/// Runs the contenders in turn, so that all meet the same load on the machine.
///
/// It gives the tenth percentile, because a virtual machine now and then reports too little time.
fn best_seconds<const N: usize>(seconds: impl Fn() -> f64, contenders: [&dyn Fn(); N]) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    let deadline = seconds() + SECONDS;
    while samples[0].len() < MIN_ROUNDS || seconds() < deadline {
        for (samples, contender) in samples.iter_mut().zip(contenders) {
            let start = seconds();
            contender();
            samples.push(seconds() - start);
        }
    }
    samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples[samples.len() / 10]
    })
}

/// Of the whole process, so that a decoder cannot gain from threads of its own.
fn cpu_seconds() -> f64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a writable `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut now) };
    now.tv_sec as f64 + now.tv_nsec as f64 / 1e9
}
