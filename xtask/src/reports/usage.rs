//! What one run of a program costs.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    /// Heap, stacks, code and the mapped pages of files together.
    pub resident_mib: f64,
    /// What came from the disk and not from the page cache.
    pub read_mib: f64,
}

impl Usage {
    /// The least of each figure, which is the one that other load has disturbed least.
    pub fn best(self, other: Self) -> Self {
        Self {
            wall_seconds: self.wall_seconds.min(other.wall_seconds),
            cpu_seconds: self.cpu_seconds.min(other.cpu_seconds),
            resident_mib: self.resident_mib.min(other.resident_mib),
            read_mib: self.read_mib.min(other.read_mib),
        }
    }
}

/// Makes the kernel refuse `command` more than `mib` of heap and stacks.
pub fn cap_heap(command: &mut Command, mib: u64) -> &mut Command {
    let limit = libc::rlimit { rlim_cur: mib << 20, rlim_max: mib << 20 };
    // SAFETY: the closure makes one async-signal-safe call, with a pointer to its own copy.
    unsafe {
        command.pre_exec(move || match libc::setrlimit(libc::RLIMIT_DATA, &limit) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        })
    }
}

/// Runs `command` without its output, and fails unless it exits with 0 or `tolerated`.
pub fn measure(command: &mut Command, tolerated: i32) -> Result<Usage> {
    // A child counts what it inherits, so give back the memory in which inputs were made.
    // SAFETY: the call takes no pointer.
    unsafe { libc::malloc_trim(0) };
    let started = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    // SAFETY: `rusage` is plain data, and both pointers are to locals that outlive the call.
    let (waited, status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        (libc::wait4(child.id() as i32, &mut status, 0, &mut usage), status, usage)
    };
    let ending = ExitStatus::from_raw(status);
    let as_in_a_shell = ending.code().or(ending.signal().map(|signal| 128 + signal));
    let is_expected = [Some(0), Some(tolerated)].contains(&as_in_a_shell);
    ensure!(waited > 0 && is_expected, "{command:?} failed, with {ending}");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Usage {
        wall_seconds: started.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        resident_mib: usage.ru_maxrss as f64 / 1024.0,
        read_mib: usage.ru_inblock as f64 / 2048.0,
    })
}

/// Drops a file from the page cache.
pub fn evict(path: &Path) -> Result<()> {
    let file = File::open(path)?;
    file.sync_all()?;
    // SAFETY: the descriptor is open, and the call takes no pointer.
    let error = unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) };
    ensure!(error == 0, "cannot evict {}: {}", path.display(), io::Error::from_raw_os_error(error));
    Ok(())
}
