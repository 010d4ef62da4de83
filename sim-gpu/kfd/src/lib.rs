//! Stands in for AMD's kernel driver, so that unmodified ROCr and HIP run on simulated GPUs.
//!
//! Name this library in `LD_PRELOAD`, and first in `HSA_TOOLS_LIB`. Preloaded, it answers for
//! `/dev/kfd`, the render nodes and the driver's files under `/sys`. As a tool it watches the
//! runtime's function table, to see when another tool interposes queues, and it lets waits sleep.
//! `docs/simulator.md` and `docs/internals/simulated-driver.md` list its environment variables.

mod abi;
mod bus;
mod debug;
mod device;
mod driver;
mod events;
mod hooks;
mod ioctl;
mod mapping;
mod memory;
mod prefetch;
mod protection;
mod render;
mod sampling;
mod settings;
mod svm;
mod sysfs;
mod tool;
mod topology;
mod waiting;

/// An `errno` value.
type Errno = std::ffi::c_int;

/// Prints a line on standard error. It takes no lock, so a forked child can use it.
fn say(message: impl std::fmt::Display) {
    let line = format!("wavetap: {message}\n");
    // SAFETY: the pointer and the length are those of `line`.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}
