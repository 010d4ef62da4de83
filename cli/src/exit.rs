//! How the command ends: its exit status, and its last words on standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use wavetap_api::{Shortfall, Status};

use crate::flags::with_flags;

pub const HELP: &str = "\
Exit status:
  0  done
  1  a threshold or a check failed
  2  bad usage or unreadable input
  3  a result is truncated, empty or invalid";

/// A full buffer on each of 32 engines needs no 32 lines.
const SHOWN_SHORTFALLS: usize = 8;

/// An exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub u8);

impl Exit {
    pub const DONE: Self = Self(0);
    pub const CHECK_FAILED: Self = Self(1);
    pub const BAD_INPUT: Self = Self(2);
    pub const INCOMPLETE: Self = Self(3);

    /// Prints each shortfall with its remedy, and gives the status that they call for.
    pub fn of_shortfalls(shortfalls: &[Shortfall]) -> Self {
        for shortfall in shortfalls.iter().take(SHOWN_SHORTFALLS) {
            let label = match shortfall.status() {
                Status::Complete => "note".to_owned(),
                status => status.to_string(),
            };
            say(format_args!("{label}: {shortfall}; {}", shortfall.remedy()));
        }
        if let Some(more @ 1..) = shortfalls.len().checked_sub(SHOWN_SHORTFALLS) {
            say(format_args!("and {more} more"));
        }
        if Status::of(shortfalls) == Status::Complete { Self::DONE } else { Self::INCOMPLETE }
    }

    /// Prints `error` on one line, unless it only means that the reader of our output has left.
    pub fn of_error(error: anyhow::Error) -> Self {
        if is_closed_pipe(&error) {
            return Self::DONE;
        }
        say(format_args!("error: {error:#}{}", crate::input::advice(&error)));
        Self::BAD_INPUT
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}

/// Whether `error` only means that the reader of our output has left.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    io_errors.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}

/// A bad value becomes an error of one line. For help and for other misuse, clap ends the process.
pub fn of_usage(error: clap::Error) -> anyhow::Error {
    if error.kind() != clap::error::ErrorKind::ValueValidation {
        error.exit();
    }
    let text = error.to_string();
    anyhow::Error::msg(
        text.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned(),
    )
}

/// Writes one line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn say(message: impl Display) {
    let line = with_flags(&message.to_string()).replace(char::is_control, " ");
    let _ = writeln!(io::stderr(), "wavetap: {line}");
}
