//! Who this process is, among those of one job.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::process;
use std::time::SystemTime;

use wavetap_capture::Run;

use crate::job::{self, Job};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub pid: u32,
    pub host: String,
    pub rank: Option<u32>,
}

impl Identity {
    pub fn of_this_process() -> Self {
        let rank = Job::of_this_process().map(|job| job.rank);
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Self { pid: process::id(), host, rank }
    }

    /// The path with its `%rank%`, `%pid%` and `%hostname%` filled in.
    pub fn fill_in(&self, pattern: &OsStr) -> PathBuf {
        let (rank, pid) = (self.rank.unwrap_or(0).to_string(), self.pid.to_string());
        let values = [("%rank%", &rank), ("%pid%", &pid), ("%hostname%", &self.host)];
        let fill = |name: Vec<u8>, (key, value): (&str, &String)| {
            replace(&name, key.as_bytes(), value.as_bytes())
        };
        OsString::from_vec(values.into_iter().fold(pattern.as_bytes().to_vec(), fill)).into()
    }

    /// The id of a run that begins with this process. All ranks of one job get the same.
    pub fn new_run_id(&self) -> String {
        match Job::of_this_process() {
            Some(job) => job.run_id(),
            None => job::digest((&self.host, self.pid, SystemTime::now())),
        }
    }

    /// The head of a capture that begins now.
    pub fn run(&self, command: Vec<String>, simulated: bool) -> Run {
        let started_ns =
            SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64);
        Run {
            command,
            pid: self.pid,
            host: self.host.clone(),
            rank: self.rank,
            started_ns,
            simulated,
            run_id: String::new(),
        }
    }
}

fn replace(mut text: &[u8], key: &[u8], value: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some(at) = text.windows(key.len()).position(|window| window == key) {
        out.extend([&text[..at], value].concat());
        text = &text[at + key.len()..];
    }
    [&out, text].concat()
}
