//! What the launcher does about crashes, before the program starts and after it has ended.

use std::env;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use wavetap_analysis::fault::Saved;
use wavetap_analysis::plural;
use wavetap_capture::Capture;

use crate::exit::say;
use crate::views::fault::text::{self, Detail};

pub fn prepare(command: &mut Command, guard: bool) {
    if guard {
        command.env("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1");
    }
    // Without this, gfx90a does not tell a wave its dispatch and workgroup. Other GPUs always do.
    if env::var_os("HSA_ENABLE_DEBUG").is_none() {
        command.env("HSA_ENABLE_DEBUG", "1");
    }
    if env::var_os("HSA_ENABLE_INTERRUPT").is_some_and(|value| value == "0") {
        say(
            "with HSA_ENABLE_INTERRUPT=0 the runtime reports no GPU fault, and one looks like a hang",
        );
    }
}

/// Reports on standard error the first of `captures` that has a fault, and names the others.
pub fn explain(captures: &[PathBuf], analyze: bool) {
    let analyze = analyze || env::var_os("HSA_DEBUG_FAULT").is_some_and(|value| value == "analyze");
    let detail = if analyze { Detail::Waves(text::DEFAULT_WAVES) } else { Detail::Brief };
    let mut crashed = captures.iter().filter_map(|path| {
        let capture = Capture::open(path).ok()?;
        capture.faults.iter().any(|saved| !saved.fault.silenced).then(|| (shortened(path), capture))
    });
    let Some((name, capture)) = crashed.next() else { return };

    let mut out = BufWriter::new(io::stderr().lock());
    // There is nowhere left to complain about standard error.
    let _ = writeln!(out)
        .and_then(|()| text::write(&mut out, &Saved::read(&capture).explain(), detail));
    drop(out);
    say(format_args!(
        "the full state is in {name}; see it with `wavetap report {name} --view fault`"
    ));
    let others: Vec<_> = crashed.map(|(name, _)| name).collect();
    if !others.is_empty() {
        say(format_args!(
            "{} also crashed: {}",
            plural(others.len() as u64, "other process"),
            others.join(", ")
        ));
    }
}

fn shortened(path: &Path) -> String {
    path.strip_prefix(env::current_dir().unwrap_or_default()).unwrap_or(path).display().to_string()
}
