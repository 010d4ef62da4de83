//! What Linux tells of other processes.

use std::{fs, io};

/// Some fields of `/proc/PID/stat`.
pub(crate) struct ProcessInfo {
    pub pid: u32,
    pub parent: u32,
    /// When it started, in clock ticks since the machine did.
    pub start_ticks: u64,
}

impl ProcessInfo {
    pub fn of(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The second field is the name in brackets, which may itself hold spaces and brackets.
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        // proc_pid_stat(5) numbers the fields from 1.
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self { pid, parent: field(4)? as u32, start_ticks: field(22)? })
    }
}

/// The variables with which the process started, each followed by a zero byte.
pub(crate) fn environment(pid: u32) -> io::Result<Vec<u8>> {
    fs::read(format!("/proc/{pid}/environ"))
}
