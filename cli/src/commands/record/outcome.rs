//! Says what a run left.

use wavetap_api::analysis::{plural, shorten_all};
use wavetap_api::launch::CaptureSummary;

use crate::exit::{Exit, say};
use crate::launch::shortened;

const SHOWN_KERNELS: usize = 5;

/// Names the capture, and says what it holds and what it lacks.
pub fn describe(capture: &CaptureSummary) {
    let mut contents = Vec::new();
    contents.extend(capture.traces.map(|count| plural(count, "trace")));
    contents.extend(capture.samples.map(|count| plural(count, "sample")));
    contents.extend(capture.counter_readings.map(|count| plural(count, "counter reading")));
    contents.extend(capture.timed_dispatches.map(|count| plural(count, "timed dispatch")));
    if contents.is_empty() {
        contents.push(plural(0, "trace"));
    }
    let name = shortened(&capture.path);
    say(format_args!("wrote {name}: {}, {}", contents.join(", "), capture.status));

    let small = &capture.small_kernels;
    if !small.is_empty() {
        let (shown, rest) = small.split_at(small.len().min(SHOWN_KERNELS));
        let more =
            if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        let shown = shorten_all(shown).join(", ");
        say(format_args!("too small to reach the traced compute unit: {shown}{more}"));
    }
    Exit::of_shortfalls(&capture.shortfalls);
}
