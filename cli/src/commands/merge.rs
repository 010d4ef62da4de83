//! `wavetap merge`: joins captures into one file.

use std::path::PathBuf;

use anyhow::{Context, bail};
use wavetap_analysis::plural;
use wavetap_capture::{Capture, Shortfall, StatusBuilder, Writer};
use wavetap_export::NewFile;

use crate::exit::{Exit, say};
use crate::input::{Input, Selection};

const EXAMPLES: &str = "\
Examples:
  wavetap merge run.*.wavetap -o job.wavetap
  wavetap merge rocprofv3-output/ -o run.wavetap";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Captures, or folders that `rocprofv3 --att` left
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// The capture to write. An earlier file is kept as FILE.old
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(Args { inputs, output }: Args) -> anyhow::Result<Exit> {
    crate::interrupt::remove_drafts_when_signalled();
    let cannot_write = || format!("cannot write {}", output.display());
    let (mut writer, mut deciding, mut processes) = (None, StatusBuilder::default(), 0);
    let selection = Selection::default();
    let unreadable = Input::new(&inputs, &selection).needing_raw_traces().for_each(|capture, _| {
        if !capture.is_raw() {
            bail!(
                "a Compute Viewer folder or a CSV of samples has no code objects, and cannot be merged; \
                 `wavetap report` takes several inputs"
            );
        }
        processes += 1;
        deciding.add_recorded(capture);
        let mut append = |capture: &Capture| {
            let writer = match &mut writer {
                None => writer.insert(Writer::new(NewFile::create(&output)?, &capture.run)?),
                Some(writer) => writer.next_process(&capture.run).map(|()| writer)?,
            };
            anyhow::Ok(writer.append(capture)?)
        };
        deciding.set_input(capture.name.as_deref());
        for lost in append(capture).with_context(cannot_write)? {
            deciding.add(&lost);
        }
        Ok(())
    })?;
    let mut writer = writer.context("there is nothing to merge")?;
    let finish = |missing: &[Shortfall]| {
        missing.iter().try_for_each(|shortfall| writer.shortfall(shortfall))?;
        writer.finish()?.finish()
    };
    finish(&unreadable).with_context(cannot_write)?;
    say(format_args!("wrote {} to {}", plural(processes, "process"), output.display()));
    deciding.set_input(None);
    for shortfall in &unreadable {
        deciding.add(shortfall);
    }
    Ok(Exit::of_shortfalls(&deciding.finish()))
}
