//! The options that say when to record.

use std::num::NonZero;
use std::path::{self, PathBuf};

use wavetap_api::launch::{Recording, Triggers};
use wavetap_api::{Frames, Options, Selection, When};

use crate::typed::{self, List};

const BY_KERNEL: [&str; 4] = ["kernel", "exclude_kernel", "dispatch", "range"];
const BY_FRAME: [&str; 2] = ["frame", "frame_marker"];
const TRIGGERS: [&str; 2] = ["trigger_file", "trigger_signal"];

#[derive(clap::Args)]
#[command(next_help_heading = "When")]
#[command(group = clap::ArgGroup::new("which_frame").multiple(true).arg("frame").args(TRIGGERS))]
pub struct Timing {
    /// Only kernels whose name matches
    #[arg(long, value_name = "REGEX")]
    kernel: Option<String>,

    /// Not kernels whose name matches
    #[arg(long, value_name = "REGEX")]
    exclude_kernel: Option<String>,

    /// Have a traced dispatch wait for kernels that other queues launched earlier; every launch then costs more
    #[arg(long, conflicts_with_all = BY_FRAME, conflicts_with = "from_start")]
    serialize_all: bool,

    /// These dispatches of each kernel, counted from 1 [default: the first; for samples and counters, all]
    #[arg(long, value_name = "N[-M]", value_parser = typed::list)]
    dispatch: Vec<List>,

    /// Trace N dispatches together, of any kernel, from each selected one on
    #[arg(long, value_name = "N", value_parser = typed::number::<u64>, conflicts_with_all = BY_FRAME, conflicts_with_all = ["from_start", "manual"])]
    consecutive: Option<u64>,

    /// Only dispatches that are launched inside a ROCTx range of this name
    #[arg(long, value_name = "NAME")]
    range: Option<String>,

    /// All that is launched between boundaries N and N+1, counted from 0
    #[arg(long, value_name = "N[-M]", value_parser = typed::list, conflicts_with_all = BY_KERNEL)]
    frame: Vec<List>,

    /// The kernel or ROCTx marker that is a frame boundary, as a call of wavetap_frame is
    #[arg(long, value_name = "NAME", requires = "which_frame", conflicts_with_all = BY_KERNEL)]
    frame_marker: Option<String>,

    /// Record each time that this file appears, and delete it if it is empty
    #[arg(long, value_name = "PATH")]
    trigger_file: Option<PathBuf>,

    /// Record each time that wavetap or the program gets this signal, such as USR1
    #[arg(long, value_name = "SIG", value_parser = typed::signal)]
    trigger_signal: Option<i32>,

    /// Record nothing until the program calls roctxProfilerResume
    #[arg(long)]
    paused: bool,

    /// Record the whole GPU, from before the runtime starts until the program ends
    #[arg(long, conflicts_with_all = [&BY_KERNEL[..], &BY_FRAME, &TRIGGERS].concat())]
    from_start: bool,

    /// Start nothing: the program starts and stops its own contexts through wavetap.h
    #[arg(long, conflicts_with_all = [&BY_KERNEL[..], &BY_FRAME, &TRIGGERS, &["paused", "from_start", "ranks", "What"]].concat())]
    pub manual: bool,

    /// Under mpirun, srun or torchrun, only these ranks
    #[arg(long, value_name = "LIST", value_parser = typed::list)]
    ranks: Vec<List>,
}

impl Timing {
    /// Gives all of the recording but its contexts.
    pub fn apply(self, options: &mut Options) -> std::io::Result<Recording> {
        let (marker, numbers) = (self.frame_marker, List::join(self.frame));
        options.when = if self.from_start {
            When::Always
        } else if marker.is_some() || !numbers.is_empty() {
            // A frame that was asked for by number is never swapped for another.
            When::Frames(Frames { marker, retry: numbers.is_empty(), numbers })
        } else {
            When::Dispatches(Selection {
                kernel: self.kernel,
                dispatches: List::join(self.dispatch),
                range: self.range,
                exclude: self.exclude_kernel,
                serialize_all: self.serialize_all,
                consecutive: self.consecutive.and_then(NonZero::new),
                ..Selection::default()
            })
        };
        let file =
            self.trigger_file.as_ref().map(|file| format!("the trigger file {}", file.display()));
        options.trigger = file.or(self.trigger_signal.map(|signal| format!("signal {signal}")));
        let file = self.trigger_file.map(path::absolute).transpose()?.map(PathBuf::into_os_string);
        Ok(Recording {
            paused: self.paused,
            triggers: Triggers { file, signal: self.trigger_signal },
            ranks: Some(List::join(self.ranks)).filter(|ranks| !ranks.is_empty()),
            ..Recording::default()
        })
    }
}
