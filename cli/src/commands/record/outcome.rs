//! Says what a run left.

use std::path::{Path, PathBuf};

use wavetap_analysis::plural;
use wavetap_capture::{Capture, Status, StatusBuilder};

use crate::exit::{Exit, say};

/// Names each capture and says what it lacks. Gives the status of the run.
pub fn sum_up(paths: &[PathBuf]) -> Status {
    let mut run = StatusBuilder::default();
    for path in paths {
        describe(path, &mut run);
    }
    if paths.is_empty() { Status::Complete } else { Status::of(&run.finish()) }
}

/// Says what one capture holds, and adds it to the results of the `run`.
fn describe(path: &Path, run: &mut StatusBuilder) {
    let here = std::env::current_dir().unwrap_or_default();
    let name = path.strip_prefix(here).unwrap_or(path).display().to_string();
    let capture = match Capture::open(path) {
        Ok(capture) => capture,
        Err(error) => {
            let unreadable = error.into_shortfall(name.as_ref());
            run.add(&unreadable);
            Exit::of_shortfalls(&[unreadable]);
            return;
        }
    };
    let shortfalls = capture.recorded_shortfalls();
    let (status, traces) = (Status::of(&shortfalls), capture.current_traces().count());
    let with_data = capture.current_traces().filter(|trace| trace.status() < Status::Empty).count();
    let samples = capture.samples.stream().map(|samples| samples.valid()).sum();
    let counts = capture.counts.stream().filter(|counts| !counts.values.is_empty()).count();
    let measured = !capture.samples.is_empty() || !capture.counts.is_empty();
    let contents = [
        (traces > 0 || !measured).then(|| plural(with_data as u64, "trace")),
        (!capture.samples.is_empty()).then(|| plural(samples, "sample")),
        (!capture.counts.is_empty()).then(|| plural(counts as u64, "counter reading")),
    ];
    let contents = contents.into_iter().flatten().collect::<Vec<_>>().join(", ");
    say(format_args!("wrote {name}: {contents}, {status}"));
    let listed = capture.current_traces().filter(|trace| !trace.counts_toward_status);
    let small: Vec<_> = listed
        .filter_map(|trace| capture.dispatch_of(&trace))
        .map(|dispatch| wavetap_codeobj::short_name(&dispatch.kernel))
        .collect();
    if !small.is_empty() {
        let more =
            if small.len() > 5 { format!(" and {} more", small.len() - 5) } else { String::new() };
        say(format_args!(
            "too small to reach the traced compute unit: {}{more}",
            wavetap_codeobj::shorten_all(&small[..small.len().min(5)]).join(", ")
        ));
    }
    Exit::of_shortfalls(&shortfalls);
    // In a process tree, a helper that launched only other kernels is no failure.
    let is_helper = status == Status::Empty && traces + capture.measured_results().count() == 0;
    run.add_result(!is_helper, &shortfalls);
}
