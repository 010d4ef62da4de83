//! A plain Rust program that traces the kernel which it has HIP launch, on whatever GPU is there.

use std::error::Error;
use std::time::Duration;

use wavetap_api::report::Format;
use wavetap_api::{Options, Profiler, Selection, View, When, doctor};

fn main() -> Result<(), Box<dyn Error>> {
    // This comes before the first call of HIP, so that the runtime finds wavetap when it starts.
    let profiler = Profiler::of_this_process()?.keeping_no_capture();
    let selection = Selection {
        kernel: Some("rocclr_fill".to_owned()),
        range: Some("filling".to_owned()),
        ..Selection::default()
    };
    let context =
        profiler.context(Options { when: When::Dispatches(selection), ..Options::default() })?;
    context.start()?;

    profiler.begin_range("filling");
    // Your own launches go here. This one has HIP fill a buffer, and waits for it.
    doctor::run_workload(Duration::ZERO)?;
    profiler.end_range("filling");

    context.destroy()?;
    print!("{}", View::Summary.render(&profiler.results()?.reader(), Format::Text)?);
    Ok(())
}
