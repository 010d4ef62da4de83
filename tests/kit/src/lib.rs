//! Finds the outside inputs that tests need, builds test programs and runs them.
//!
//! Each finder returns `None` when its input is absent, after reporting the test as left out:
//!
//! ```no_run
//! let Some(corpus) = wavetap_testkit::corpus() else { return };
//! ```

#![forbid(unsafe_code)]

pub mod build;
pub mod components;
pub mod debian;
mod process;
mod simulator;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

pub use process::{DEADLINE, Finished, LONG_DEADLINE, Running, run, wait_until};
pub use simulator::Simulator;

/// Names the file in which tests that lack an input list themselves.
pub const LEFT_OUT_VARIABLE: &str = "WAVETAP_LEFT_OUT";

/// The root of the checkout.
pub fn workspace_root() -> &'static Path {
    let this_crate = Path::new(env!("CARGO_MANIFEST_DIR"));
    this_crate.ancestors().nth(2).expect("this crate is tests/kit in the workspace")
}

/// The folder that holds `captures/`, `pm4-golden/` and `samples/`.
pub fn corpus() -> Option<PathBuf> {
    let folder = env::var_os("WAVETAP_CORPUS")
        .map_or_else(|| workspace_root().join("../shared"), PathBuf::from);
    require(folder.join("captures").is_dir(), "the public test files (set WAVETAP_CORPUS)")?;
    Some(folder)
}

/// Picks the count for this run: `full` under `cargo xtask soak`, otherwise `quick`.
pub fn count<T>(quick: T, full: T) -> T {
    if env::var_os("WAVETAP_SOAK").is_some() { full } else { quick }
}

/// Reports the running test as left out unless its `input` is `present`.
///
/// # Panics
///
/// In CI, where no test may be left out.
pub fn require(present: bool, input: &str) -> Option<()> {
    if present {
        return Some(());
    }
    let line = format!("{} needs {input}\n", thread::current().name().unwrap_or("a test"));
    assert!(env::var_os("CI").is_none(), "{line}");
    eprint!("left out: {line}");
    if let Some(list) = env::var_os(LEFT_OUT_VARIABLE) {
        let file = fs::File::options().create(true).append(true).open(list);
        file.and_then(|mut file| file.write_all(line.as_bytes())).expect("the list is writable");
    }
    None
}
