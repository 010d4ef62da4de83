//! The real runtime and compiler, from conda-forge.

use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

/// A conda environment in the cache folder.
struct Component {
    folder: &'static str,
    packages: &'static [&'static str],
    /// A file that shows that the environment is there.
    witness: &'static str,
}

const ROCM: Component = Component {
    folder: "rocm-6.3.3",
    packages: &["rocr-runtime=6.3.3", "hip-runtime-amd=6.3.3"],
    witness: "lib/libamdhip64.so",
};

const OLDEST_ROCR: Component = Component {
    folder: "rocr-6.0.2",
    packages: &["rocr-runtime=6.0.2"],
    witness: "lib/libhsa-runtime64.so.1",
};

const LLVM: Component = Component {
    folder: "llvm-19",
    packages: &["clangxx=19", "lld=19", "llvm-tools=19", "clang-tools=19"],
    witness: "bin/clang-tidy",
};

const TOOLS: Component =
    Component { folder: "tools", packages: &["cargo-deny", "cmake"], witness: "bin/cargo-deny" };

/// The prefix that holds `cargo-deny` and CMake.
pub fn tools() -> Option<PathBuf> {
    TOOLS.find()
}

/// The prefix that holds unmodified ROCr and HIP: 6.3.3, or ROCm 7 inside the Debian root.
pub fn rocm() -> Option<PathBuf> {
    if crate::debian::is_inside() {
        return Some(PathBuf::from("/usr"));
    }
    ROCM.find()
}

/// The library of the oldest ROCr that wavetap supports.
pub fn oldest_rocr() -> Option<PathBuf> {
    OLDEST_ROCR.find().map(|prefix| prefix.join(OLDEST_ROCR.witness))
}

/// The prefix that holds clang, lld and the LLVM tools.
pub fn llvm() -> Option<PathBuf> {
    LLVM.find()
}

/// Installs whatever is missing, with `micromamba`.
pub fn install() -> io::Result<()> {
    [ROCM, OLDEST_ROCR, LLVM, TOOLS]
        .iter()
        .filter(|component| !component.is_installed())
        .try_for_each(|component| {
            let status = Command::new("micromamba")
                .args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
                .arg(component.prefix())
                .args(component.packages)
                .status()
                .map_err(|error| io::Error::other(format!("cannot start micromamba: {error}")))?;
            status.success().then_some(()).ok_or(io::Error::other(format!("micromamba: {status}")))
        })
}

/// Where tools are kept between runs: `WAVETAP_CACHE`, or `~/.cache/wavetap`.
pub fn cache() -> PathBuf {
    let default = || env::home_dir().unwrap_or_else(env::temp_dir).join(".cache/wavetap");
    env::var_os("WAVETAP_CACHE").map_or_else(default, PathBuf::from)
}

impl Component {
    fn prefix(&self) -> PathBuf {
        cache().join(self.folder)
    }

    fn is_installed(&self) -> bool {
        self.prefix().join(self.witness).exists()
    }

    fn find(&self) -> Option<PathBuf> {
        let input = format!("{} (`cargo xtask test` installs it with micromamba)", self.folder);
        crate::require(self.is_installed(), &input).map(|()| self.prefix())
    }
}
