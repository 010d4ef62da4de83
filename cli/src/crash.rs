//! Tells of a GPU's crash after the program has ended.

use std::env;
use std::io::{self, BufWriter, Write};

use wavetap_api::Capture;
use wavetap_api::analysis::fault::Saved;
use wavetap_api::analysis::plural;
use wavetap_api::launch::CaptureSummary;
use wavetap_api::report::fault::text::{self, Detail};

use crate::exit::say;
use crate::launch::shortened;

/// Reports on standard error the first of `captures` that has a fault, and names the others.
pub fn explain(captures: &[CaptureSummary], analyze: bool) {
    let analyze = analyze || env::var_os("HSA_DEBUG_FAULT").is_some_and(|value| value == "analyze");
    let detail = if analyze { Detail::Waves(text::DEFAULT_WAVES) } else { Detail::Brief };
    let mut crashed = captures.iter().filter(|capture| capture.has_crash);
    let Some(first) = crashed.next() else { return };
    let Ok(capture) = Capture::open(&first.path) else { return };

    let mut out = BufWriter::new(io::stderr().lock());
    // There is nowhere left to complain about standard error.
    let _ = writeln!(out)
        .and_then(|()| text::write(&mut out, &Saved::read(&capture).explain(), detail));
    drop(out);
    let name = shortened(&first.path);
    say(format_args!(
        "the full state is in {name}; see it with `wavetap report {name} --view fault`"
    ));
    let others: Vec<_> = crashed.map(|capture| shortened(&capture.path)).collect();
    if !others.is_empty() {
        say(format_args!(
            "{} also crashed: {}",
            plural(others.len() as u64, "other process"),
            others.join(", ")
        ));
    }
}
