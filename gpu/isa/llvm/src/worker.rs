//! The child process in which LLVM runs.
//!
//! A request is a count and that many codes. Each answer is a line: the size as one byte above
//! `b'0'`, then the text.

use std::ffi::CStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::time::Duration;

use crate::library::{Context, Library};
use crate::{Answer, Code};

const BATCH: usize = 256;
const DEADLINE: Duration = Duration::from_secs(120);

pub struct Worker {
    child: libc::pid_t,
    socket: BufReader<UnixStream>,
}

impl Worker {
    pub fn start(library: &'static Library, target: &CStr, features: &CStr) -> io::Result<Self> {
        // If a sibling inherited the child's end, the child's death would not close it.
        static FORKING: Mutex<()> = Mutex::new(());
        let _forking = FORKING.lock();
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(DEADLINE))?;
        // SAFETY: the child uses only LLVM, which no other thread enters, its socket and the
        // allocator, which the C library keeps usable across a fork. It never returns.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(ours);
                // SAFETY: these calls take no pointers. Without them each crash dumps core.
                unsafe {
                    libc::prctl(libc::PR_SET_DUMPABLE, 0);
                    libc::close(libc::STDERR_FILENO);
                }
                let served =
                    Context::new(library, target, features).map(|llvm| serve(llvm, theirs));
                // SAFETY: ends the child without running the parent's exit handlers.
                unsafe { libc::_exit(served.is_none().into()) }
            }
            child => Ok(Self { child, socket: BufReader::new(ours) }),
        }
    }

    /// Adds answers to the first of `codes`. Returns false if the one after those was fatal.
    pub fn ask(&mut self, codes: &[Code], answers: &mut Vec<Option<Answer>>) -> io::Result<bool> {
        let batch = &codes[..codes.len().min(BATCH)];
        let request = [&batch.len().to_ne_bytes(), batch.as_flattened()].concat();
        self.socket.get_mut().write_all(&request)?;
        let mut line = String::new();
        for _ in batch {
            line.clear();
            if self.socket.read_line(&mut line)? == 0 {
                return Ok(false);
            }
            let size = usize::from(line.as_bytes()[0] - b'0');
            // Comments are left out, and the second space that follows a few image mnemonics.
            let text = line[1..].split(';').next().unwrap_or_default().trim().replace("  ", " ");
            let flagged = text.contains("/*") || text.contains("invalid");
            answers.push((size > 0 && !flagged).then_some(Answer { size, text }));
        }
        Ok(true)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // SAFETY: the id is that of our own child, which nobody has waited for.
        unsafe {
            libc::kill(self.child, libc::SIGKILL);
            libc::waitpid(self.child, std::ptr::null_mut(), 0);
        }
    }
}

fn serve(mut llvm: Context, mut socket: UnixStream) -> io::Result<()> {
    let mut codes = [Code::default(); BATCH];
    let mut line = [0; 512];
    loop {
        let mut count = [0; size_of::<usize>()];
        socket.read_exact(&mut count)?;
        let codes = &mut codes[..usize::from_ne_bytes(count)];
        socket.read_exact(codes.as_flattened_mut())?;
        for code in codes {
            line[1] = 0;
            line[0] = b'0' + llvm.disassemble(code, &mut line[1..]) as u8;
            let end = line.iter().position(|&byte| byte == 0).unwrap_or(line.len() - 1);
            line[end] = b'\n';
            // Sent at once, so that the answers before a crash are not lost with it.
            socket.write_all(&line[..=end])?;
        }
    }
}
