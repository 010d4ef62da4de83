//! Where the inputs are that a machine may lack. The `needs` attribute is built from this file too.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// What the Debian root holds beside a base system.
pub const DEBIAN_PACKAGES: &str = "g++ hipcc libamdhip64-dev libhsa-runtime-dev libhiprtc7 libroctx-dev \
    rocminfo rocm-opencl-icd ocl-icd-opencl-dev opencl-c-headers clinfo python3 \
    libhsa-amd-aqlprofile64-1-dev librocm-dbgapi0 librocprofiler-register-0 linux-libc-dev \
    librocblas-dev librocblas5-bench libhipblaslt1-bench librocfft-dev librocrand-dev \
    librocthrust-dev libmiopen1 librccl-dev llama.cpp-tests libggml0-backend-hip";

/// The root of the checkout.
pub fn workspace_root() -> &'static Path {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.find(|folder| folder.join("Cargo.lock").is_file()).expect("this is a checkout")
}

/// The folder of public test files, if this machine has it.
pub fn corpus_folder() -> Option<PathBuf> {
    let folder = match env::var_os("WAVETAP_CORPUS") {
        Some(folder) => workspace_root().join(folder),
        None => workspace_root().join("../shared"),
    };
    folder.join("captures").is_dir().then_some(folder)
}

/// Where tools are kept between runs: `WAVETAP_CACHE`, or `~/.cache/wavetap`.
pub fn cache() -> PathBuf {
    let default = || env::home_dir().unwrap_or_else(env::temp_dir).join(".cache/wavetap");
    env::var_os("WAVETAP_CACHE").map_or_else(default, PathBuf::from)
}

pub fn debian_folder() -> PathBuf {
    cache().join("debian-rocm")
}

/// The file in the Debian root that lists what has been installed. It is written last.
pub fn debian_package_list() -> PathBuf {
    debian_folder().join("wavetap-packages")
}

pub fn has_debian_root() -> bool {
    let installed = fs::read_to_string(debian_package_list()).unwrap_or_default();
    let installed: Vec<_> = installed.split_whitespace().collect();
    DEBIAN_PACKAGES.split_whitespace().all(|package| installed.contains(&package))
}

pub fn has_program(name: &str) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(name).is_file())
}
