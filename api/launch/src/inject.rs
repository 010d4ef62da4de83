//! The libraries that the launcher carries, and the variables that make a program load them.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::path::Path;
use std::process::Command;

use libloading::os::unix;
use rustix::fs::{MemfdFlags, memfd_create};

use crate::{Error, scratch};

const TOOL: Library = Library {
    name: "libwavetap.so",
    bytes: include_bytes!(concat!(env!("WAVETAP_INJECTED"), "/libwavetap.so")),
};
const SIMULATED_DRIVER: Library = Library {
    name: "libwavetap_sim_kfd.so",
    bytes: include_bytes!(concat!(env!("WAVETAP_INJECTED"), "/libwavetap_sim_kfd.so")),
};

struct Library {
    name: &'static str,
    bytes: &'static [u8],
}

/// Loads the recording library into this process, where a runtime that starts later will find it.
pub fn load_tool_library() -> io::Result<()> {
    let mut file = File::from(memfd_create(TOOL.name, MemfdFlags::CLOEXEC)?);
    file.write_all(TOOL.bytes)?;
    // The runtime opens the library again by this name, so the descriptor is never closed.
    let path = format!("/proc/self/fd/{}", file.into_raw_fd());
    // SAFETY: the library's constructor only sets up its own state, and one environment variable.
    let library = unsafe { unix::Library::open(Some(&path), unix::RTLD_NOW | unix::RTLD_GLOBAL) };
    library.map_err(io::Error::other)?.into_raw();
    Ok(())
}

/// The simulator is the first tool, so that it sees the runtime's table unedited. We are the last,
/// so that our hooks see the program's calls before any other tool's do.
pub fn inject(command: &mut Command, folder: &Path, simulated: bool) -> Result<(), Error> {
    let unpack = |library: &Library| {
        let path = folder.join(library.name);
        scratch::unpack(&path, library.bytes).map_err(Error::writing(&path))?;
        Ok::<_, Error>(path.into_os_string())
    };
    let (driver, tool) =
        (simulated.then(|| unpack(&SIMULATED_DRIVER)).transpose()?, Some(unpack(&TOOL)?));
    let inherited = |name| env::var_os(name).filter(|value| !value.is_empty());
    let joined = |parts: [Option<OsString>; 3]| {
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ".as_ref())
    };
    // A sanitizer's runtime insists on being preloaded first.
    command.env("LD_PRELOAD", joined([inherited("LD_PRELOAD"), driver.clone(), tool.clone()]));
    command.env("HSA_TOOLS_LIB", joined([driver, inherited("HSA_TOOLS_LIB"), tool]));
    // A program that links that runtime would refuse to start behind us. We hide none of its hooks.
    let sanitizer = [Some("verify_asan_link_order=0".into()), inherited("ASAN_OPTIONS"), None];
    command.env("ASAN_OPTIONS", joined(sanitizer));
    // Without this, AMD's builds skip every such tool once a rocprofiler-sdk client is present.
    command.env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
    Ok(())
}
