//! The `WAVETAP_SIM_` environment variables.

use std::fmt::Display;
use std::fs::{self, File};
use std::num::NonZero;
use std::path::Path;
use std::str::FromStr;
use std::{env, io, thread};

use wavetap_hw::Generation;
use wavetap_sim_gpu::Config;

/// The set of GPUs that a buffer is mapped on is one word.
const MOST_GPUS: usize = 64;
/// What a recorder puts before the hardware's bytes in a gfx9 trace.
const GFX9_HEADER_BYTES: usize = 8;

pub struct Settings {
    pub config: Config,
    pub gpus: usize,
    pub journal: Option<File>,
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        let target = parse("TARGET")?.unwrap_or(Config::default().target);
        let gpus = parse("GPUS")?.unwrap_or(1);
        if !(1..=MOST_GPUS).contains(&gpus) {
            return Err(format!("WAVETAP_SIM_GPUS is {gpus}, and must be from 1 to {MOST_GPUS}"));
        }
        let skipped = if target.generation == Generation::Gfx9 { GFX9_HEADER_BYTES } else { 0 };
        let mut replay = Vec::new();
        for path in variable("REPLAY").iter().flat_map(env::split_paths) {
            let trace = fs::read(&path).map_err(|error| unusable("REPLAY", &path, error))?;
            replay.push(trace.get(skipped..).unwrap_or_default().to_vec());
        }
        let journal = variable("JOURNAL").map(|path| {
            let file = File::options().create(true).append(true).open(&path);
            file.map_err(|error| unusable("JOURNAL", path.as_ref(), error))
        });
        let config = Config {
            target,
            full_size: switch("FULL")?,
            seed: parse("SEED")?.unwrap_or(0),
            threads: parse("THREADS")?
                .or(thread::available_parallelism().ok())
                .unwrap_or(NonZero::<usize>::MIN),
            faults: parse("FAULTS")?.unwrap_or_default(),
            record_waves: switch("WAVES")?,
            replay: replay.into(),
        };
        Ok(Self { config, gpus, journal: journal.transpose()? })
    }
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    env::var_os(format!("WAVETAP_SIM_{name}")).filter(|value| !value.is_empty())
}

fn parse<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>, String> {
    let Some(value) = variable(name) else { return Ok(None) };
    let parsed = value.to_string_lossy().trim().parse();
    parsed.map(Some).map_err(|error| format!("WAVETAP_SIM_{name} is {value:?}: {error}"))
}

fn switch(name: &str) -> Result<bool, String> {
    match parse::<String>(name)?.as_deref() {
        None | Some("0") => Ok(false),
        Some("1") => Ok(true),
        Some(other) => Err(format!("WAVETAP_SIM_{name} is {other:?}, and must be 0 or 1")),
    }
}

fn unusable(name: &str, path: &Path, error: io::Error) -> String {
    format!("cannot open {} for WAVETAP_SIM_{name}: {error}", path.display())
}
