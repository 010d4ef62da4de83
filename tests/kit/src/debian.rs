//! A Debian root with ROCm 7: its runtime, compiler, profiling library and AMD's own libraries.
//!
//! conda-forge stops at ROCm 6.3, and Debian's `experimental` suite has what people run. Its
//! programs need that suite's C library, so they run under `bwrap`, with the root's `/usr` and
//! `/etc` in place of the machine's. Every other folder, such as the checkout, keeps its path.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs, io};

use crate::components::run_installer;
pub use crate::inputs::has_debian_root as is_installed;
use crate::inputs::{DEBIAN_PACKAGES, debian_folder, debian_package_list};

/// Set for every process that runs inside the root.
const INSIDE_VARIABLE: &str = "WAVETAP_IN_DEBIAN_ROOT";

/// The top-level folders that are links into `/usr` on Debian.
const LINKS_INTO_USR: [&str; 4] = ["bin", "sbin", "lib", "lib64"];

/// The installed root.
pub struct Root {
    folder: PathBuf,
}

#[track_caller]
pub fn root() -> Root {
    assert!(is_installed(), "this test must be marked with #[needs(rocm7)]");
    Root { folder: debian_folder() }
}

/// Whether this process runs inside the root, as tests do under `cargo xtask test-rocm7`.
pub fn is_inside() -> bool {
    env::var_os(INSIDE_VARIABLE).is_some()
}

/// The compiler behind `hipcc`, for a process inside the root. Its name holds its version.
pub(crate) fn clang() -> PathBuf {
    static FOUND: OnceLock<PathBuf> = OnceLock::new();
    let ask_hipconfig = || {
        let answer = crate::run(Command::new("hipconfig").arg("--hipclangpath")).expect(0);
        PathBuf::from(answer.stdout.trim()).join("clang++")
    };
    FOUND.get_or_init(ask_hipconfig).clone()
}

impl Root {
    /// Where a process outside finds the root's file at `path`, such as `/usr/include`.
    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.join(path.trim_start_matches('/'))
    }

    /// Runs `program` inside the root, in the command's own folder and environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        if is_inside() {
            return Command::new(program);
        }
        let mut bwrap = Command::new("bwrap");
        bwrap.args(["--die-with-parent", "--setenv", INSIDE_VARIABLE, "1"]);
        for entry in fs::read_dir("/").expect("the top folder is readable").flatten() {
            let name = entry.file_name();
            if name == "usr" || name == "etc" {
                bwrap.arg("--ro-bind").arg(self.folder.join(name)).arg(entry.path());
            } else if entry.path().is_dir() && !LINKS_INTO_USR.iter().any(|link| name == *link) {
                bwrap.arg("--dev-bind-try").arg(entry.path()).arg(entry.path());
            }
        }
        for link in LINKS_INTO_USR {
            bwrap.arg("--symlink").arg(format!("usr/{link}")).arg(format!("/{link}"));
        }
        bwrap.arg("--").arg(program);
        bwrap
    }

    /// The version of ROCr, as Debian numbers it.
    pub fn rocm_version(&self) -> String {
        let mut query = Command::new("dpkg-query");
        query.arg("--admindir").arg(self.path("/var/lib/dpkg"));
        query.args(["--show", "--showformat=${Version}", "libhsa-runtime64-1"]);
        crate::run(&mut query).expect(0).stdout
    }
}

/// Builds the root if it is missing or lacks a package. It takes about 10 GB.
pub fn install() -> io::Result<()> {
    if is_installed() {
        return Ok(());
    }
    let (mirror, folder) = (mirror()?, debian_folder());
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    let install_rocm = format!(
        "chroot \"$1\" apt-get install --yes --quiet --no-install-recommends -t experimental {DEBIAN_PACKAGES}"
    );
    let mut mmdebstrap = Command::new("mmdebstrap");
    mmdebstrap
        .args(["--quiet", "--variant=apt"])
        // The index of a mirror that is a snapshot is past its date. Its signature is still checked.
        .arg("--aptopt=Acquire::Check-Valid-Until \"false\"")
        .arg(format!("--customize-hook={install_rocm}"))
        .arg("sid")
        .arg(&folder)
        .args([format!("deb {mirror} sid main"), format!("deb {mirror} experimental main")]);
    run_installer(&mut mmdebstrap)?;
    fs::write(debian_package_list(), DEBIAN_PACKAGES)
}

/// The Debian mirror that this machine's own apt uses.
fn mirror() -> io::Result<String> {
    let listed = Command::new("apt-get")
        .args(["indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"])
        .output()
        .map_err(|error| io::Error::other(format!("cannot start apt-get: {error}")))?;
    match String::from_utf8_lossy(&listed.stdout).lines().next() {
        Some(mirror) => Ok(mirror.to_owned()),
        None => Err(io::Error::other("apt knows no Debian mirror; run `apt-get update` first")),
    }
}
