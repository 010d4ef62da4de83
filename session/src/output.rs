//! Where a capture's bytes and the session's messages go.

use std::io;
use std::sync::Mutex;

/// The destination of one process's capture. It is called with none of the core's locks held.
pub trait Output: Send + Sync {
    /// Appends `bytes`, so that they outlive the process.
    fn write(&self, bytes: &[u8]) -> io::Result<()>;

    /// Called once, when the program first launches a kernel: now the capture is worth keeping.
    fn claim(&self) -> io::Result<()> {
        Ok(())
    }

    /// A GPU has faulted: the capture is worth keeping even if nothing else is being recorded.
    fn keep(&self) -> io::Result<()> {
        Ok(())
    }

    /// Something that the user should hear at once, since the process may never end.
    fn warn(&self, message: &str);
}

/// Keeps everything in memory.
#[derive(Debug, Default)]
pub struct MemoryOutput {
    bytes: Mutex<Vec<u8>>,
    warnings: Mutex<Vec<String>>,
}

impl MemoryOutput {
    pub fn bytes(&self) -> Vec<u8> {
        self.bytes.lock().expect("appending does not panic").clone()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().expect("appending does not panic").clone()
    }
}

impl Output for MemoryOutput {
    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.bytes.lock().expect("appending does not panic").extend_from_slice(bytes);
        Ok(())
    }

    fn warn(&self, message: &str) {
        self.warnings.lock().expect("appending does not panic").push(message.to_owned());
    }
}
