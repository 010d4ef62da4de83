//! Writes the self-test's file, which its owner sends to strangers.
//!
//! It holds the steps' recordings, without what would identify the machine or its user, and the
//! text that the user was shown.

use std::io;
use std::path::Path;

use wavetap_capture::{Capture, Run, Writer};
use wavetap_export::NewFile;

/// Writes the file that the owner of a GPU sends back, with nothing that identifies the machine.
///
/// `captures` has each step's name with its recording.
pub fn write_self_test(
    output: &Path,
    captures: Vec<(&str, Capture)>,
    transcript: &str,
    simulated: bool,
) -> io::Result<()> {
    // A recording's own head has the host's name and the path of the program.
    let head = |command: Vec<String>| Run { command, simulated, ..Run::default() };
    let mut processes = Vec::new();
    for (step, mut capture) in captures {
        capture.run = Run { pid: capture.run.pid, ..head(vec!["self-test".into(), step.into()]) };
        for gpu in capture.gpus.values_mut() {
            gpu.uuid.clear();
        }
        for code in capture.code.values_mut() {
            code.object.uri.clear();
        }
        processes.push(capture);
    }
    // The transcript travels as the command line of a process that recorded nothing.
    let lines = transcript.lines().map(str::to_owned).collect();
    processes.push(Capture { run: head(lines), ..Capture::default() });

    let mut writer = Writer::new(NewFile::create(output)?, &processes[0].run)?;
    for (index, capture) in processes.iter().enumerate() {
        if index > 0 {
            writer.next_process(&capture.run)?;
        }
        writer.append(capture).map_err(io::Error::other)?;
    }
    writer.finish()?.finish()?;
    Ok(())
}
