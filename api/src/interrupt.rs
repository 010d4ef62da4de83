//! Removes unfinished outputs when the process is interrupted.

use std::thread;
use std::time::Duration;

use wavetap_launch::signals::{self, SignalSet};

/// Has SIGINT, SIGTERM and SIGHUP remove unfinished exports before they end the process.
///
/// Call this before any other thread starts, so that all of them leave the signals to this one.
pub fn remove_drafts_when_signalled() {
    let fatal =
        SignalSet::of(signals::ENDING.into_iter().filter(|&signal| !signals::is_ignored(signal)));
    let before = fatal.block();
    let watcher = thread::Builder::new().spawn(move || {
        loop {
            if let Some(received) = fatal.take(Duration::MAX) {
                wavetap_export::remove_drafts_and(|| signals::die_by(received.signal));
            }
        }
    });
    if watcher.is_err() {
        before.block_only();
    }
}
