//! Says what a run left.

use std::path::{Path, PathBuf};

use wavetap_analysis::plural;
use wavetap_capture::{Capture, Shortfall, Status};

use crate::exit::{Exit, say};

/// Names each capture and says what it lacks. Gives the status of the run.
pub fn sum_up(paths: &[PathBuf]) -> Status {
    let statuses: Vec<_> = paths.iter().map(|path| describe(path)).collect();
    // In a process tree, a helper that launched only other kernels is no failure.
    let any_data = statuses.iter().any(|&(status, _)| status < Status::Empty);
    let counted = statuses
        .into_iter()
        .filter(|&(status, traces)| !(any_data && status == Status::Empty && traces == 0));
    counted.map(|(status, _)| status).max().unwrap_or_default()
}

/// Gives its status, and how many results it has.
fn describe(path: &Path) -> (Status, usize) {
    let here = std::env::current_dir().unwrap_or_default();
    let name = path.strip_prefix(here).unwrap_or(path).display();
    let capture = match Capture::open(path) {
        Ok(capture) => capture,
        Err(error) => {
            Exit::of_shortfalls(&[Shortfall::Unreadable {
                name: name.to_string(),
                why: error.to_string(),
            }]);
            return (Status::Truncated, 0);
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
        .map(|dispatch| wavetap_codeobj::short_name(&dispatch.kernel).to_string())
        .collect();
    if !small.is_empty() {
        let more =
            if small.len() > 5 { format!(" and {} more", small.len() - 5) } else { String::new() };
        say(format_args!(
            "too small to reach the traced compute unit: {}{more}",
            small[..small.len().min(5)].join(", ")
        ));
    }
    Exit::of_shortfalls(&shortfalls);
    (status, traces + capture.measured_results().count())
}
