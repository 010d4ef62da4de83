//! The real runtime and compiler from conda-forge, and Triton from PyPI.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

pub use crate::inputs::cache;

/// A conda environment in the cache folder.
struct Component {
    folder: &'static str,
    packages: &'static [&'static str],
    /// What the environment's own pip then installs.
    python_packages: &'static [&'static str],
    /// A file that shows that the environment is there.
    witness: &'static str,
}

const ROCM: Component = Component {
    folder: "rocm-6.3.3",
    packages: &["rocr-runtime=6.3.3", "hip-runtime-amd=6.3.3"],
    python_packages: &[],
    witness: "lib/libamdhip64.so",
};

const OLDEST_ROCR: Component = Component {
    folder: "rocr-6.0.2",
    packages: &["rocr-runtime=6.0.2"],
    python_packages: &[],
    witness: "lib/libhsa-runtime64.so.1",
};

const LLVM: Component = Component {
    folder: "llvm-19",
    packages: &["clangxx=19", "lld=19", "llvm-tools=19", "clang-tools=19"],
    python_packages: &[],
    witness: "bin/clang-tidy",
};

const TOOLS: Component = Component {
    folder: "tools",
    packages: &["cargo-deny", "cmake"],
    python_packages: &[],
    witness: "bin/cargo-deny",
};

/// Triton compiles its launcher against Python's headers, which the Debian root lacks.
const PYTHON: Component = Component {
    folder: "python-3.13",
    packages: &["python=3.13", "pip"],
    python_packages: &["numpy==2.4.6", "mypy==2.5.0", "ruff==0.17.8", "triton==3.9.0"],
    witness: "lib/python3.13/site-packages/triton-3.9.0.dist-info/RECORD",
};

/// The prefix that holds Python, with Triton, NumPy, ruff and mypy.
pub fn python() -> PathBuf {
    PYTHON.find()
}

/// The prefix that holds `cargo-deny` and CMake.
pub fn tools() -> PathBuf {
    TOOLS.find()
}

/// The prefix that holds unmodified ROCr and HIP: 6.3.3, or ROCm 7 inside the Debian root.
pub fn rocm() -> PathBuf {
    if crate::debian::is_inside() {
        return PathBuf::from("/usr");
    }
    ROCM.find()
}

/// The library of the oldest ROCr that wavetap supports.
pub fn oldest_rocr() -> PathBuf {
    OLDEST_ROCR.find().join(OLDEST_ROCR.witness)
}

/// The prefix that holds clang, lld and the LLVM tools.
pub fn llvm() -> PathBuf {
    LLVM.find()
}

/// The folder of the HTML page, once npm has installed its type checker, linter and browser driver.
pub fn page_tools() -> PathBuf {
    let folder = crate::workspace_root().join("read/page");
    let install = || {
        let lock = fs::File::open(folder.join("package-lock.json"))?;
        lock.lock()?;
        let installed = folder.join("node_modules/.package-lock.json").metadata();
        if installed.and_then(|it| it.modified()).ok() >= Some(lock.metadata()?.modified()?) {
            return Ok(());
        }
        let mut npm = Command::new("npm");
        run_installer(npm.args(["ci", "--ignore-scripts", "--no-audit"]).current_dir(&folder))
    };
    if let Err(error) = install() {
        panic!("cannot install the HTML page's tools: {error}");
    }
    folder
}

/// Installs whatever is missing, with `micromamba` and pip.
pub fn install() -> io::Result<()> {
    for component in [ROCM, OLDEST_ROCR, LLVM, TOOLS, PYTHON] {
        component.install_if_missing()?;
    }
    Ok(())
}

/// Runs an installer to its end, and fails if it does.
pub(crate) fn run_installer(command: &mut Command) -> io::Result<()> {
    let name = command.get_program().display().to_string();
    let status = command
        .status()
        .map_err(|error| io::Error::other(format!("cannot start {name}: {error}")))?;
    if !status.success() {
        return Err(io::Error::other(format!("{name}: {status}")));
    }
    Ok(())
}

impl Component {
    fn prefix(&self) -> PathBuf {
        cache().join(self.folder)
    }

    fn is_installed(&self) -> bool {
        self.prefix().join(self.witness).exists()
    }

    fn install(&self) -> io::Result<()> {
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
        run_installer(create.arg(self.prefix()).args(self.packages))?;
        if self.python_packages.is_empty() {
            return Ok(());
        }
        let mut pip = Command::new(self.prefix().join("bin/pip"));
        pip.args(["install", "--quiet", "--no-compile", "--only-binary=:all:"]);
        run_installer(pip.args(self.python_packages))
    }

    fn install_if_missing(&self) -> io::Result<()> {
        // Several tests may ask at once, and none may use an environment that is half there.
        fs::create_dir_all(cache())?;
        let lock = fs::File::create(cache().join(format!("{}.lock", self.folder)))?;
        lock.lock()?;
        if self.is_installed() { Ok(()) } else { self.install() }
    }

    fn find(&self) -> PathBuf {
        if let Err(error) = self.install_if_missing() {
            panic!("cannot install {}: {error}", self.folder);
        }
        self.prefix()
    }
}
