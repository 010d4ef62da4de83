//! What Linux tells of other processes.

use std::{fs, io};

/// Some fields of `/proc/PID/stat`.
pub(crate) struct ProcessInfo {
    pub pid: u32,
    pub parent: u32,
    /// When it started, in clock ticks since the machine did.
    pub start_ticks: u64,
    /// It is inside `exec`, and its environment cannot be read yet.
    pub is_starting: bool,
}

impl ProcessInfo {
    pub fn of(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The second field is the name in brackets, which may itself hold spaces and brackets.
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        // proc_pid_stat(5) numbers the fields from 1.
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        let (memory_bytes, environment_end) = (field(23)?, field(51)?);
        let is_starting = memory_bytes > 0 && environment_end == 0;
        Some(Self { pid, parent: field(4)? as u32, start_ticks: field(22)?, is_starting })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::of(entry.file_name().to_str()?.parse().ok()?))
    }

    /// Whether its environment or one of its mapped files names `path`, or soon may.
    pub fn refers_to(&self, path: &[u8]) -> bool {
        let holds_path = |text: &[u8]| text.windows(path.len()).any(|window| window == path);
        // Another user's process cannot be read, and could not read the path either.
        let Ok(environment) = environment(self.pid) else { return false };
        if holds_path(&environment) {
            return true;
        }
        if environment.is_empty() && (self.is_starting || self.is_starting_now()) {
            return true;
        }
        // A server may have written its title over its environment.
        fs::read(format!("/proc/{}/maps", self.pid)).is_ok_and(|maps| holds_path(&maps))
    }

    fn is_starting_now(&self) -> bool {
        Self::of(self.pid).is_some_and(|process| process.is_starting)
    }
}

/// The variables with which the process started, each followed by a zero byte.
pub(crate) fn environment(pid: u32) -> io::Result<Vec<u8>> {
    fs::read(format!("/proc/{pid}/environ"))
}
