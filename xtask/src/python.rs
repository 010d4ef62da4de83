//! The `check-python` task: installs the package into a clean environment, and uses it there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use wavetap_testkit::{build, components, debian, workspace_root};

use crate::process::{output, run};

/// A Python environment outside the checkout, with a copy of the tests and the example beside it.
pub struct Environment {
    folder: tempfile::TempDir,
}

pub fn check() -> Result<()> {
    Environment::install(workspace_root())?.check()
}

impl Environment {
    /// Runs `pip install CHECKOUT/python` in a new environment.
    pub fn install(checkout: &Path) -> Result<Self> {
        let environment = Self { folder: tempfile::tempdir()? };
        // Triton and NumPy, which the example needs, come from the Python that is already there.
        let mut create = Command::new(components::python().join("bin/python"));
        run(create.args(["-m", "venv", "--system-site-packages"]).arg(environment.path("venv")))?;
        let mut pip = environment.python("-m pip install --quiet");
        run(pip.arg(checkout.join("python")).env("CARGO_TARGET_DIR", checkout.join("target")))?;
        for folder in ["python/tests", "examples/python"] {
            for entry in fs::read_dir(checkout.join(folder))? {
                let entry = entry?;
                if entry.file_type()?.is_file() {
                    fs::copy(entry.path(), environment.folder.path().join(entry.file_name()))?;
                }
            }
        }
        Ok(environment)
    }

    pub fn check(&self) -> Result<()> {
        let mut tests = self.python("-m unittest");
        run(tests.env("ROCM_PATH", components::rocm()).env("WAVETAP_DRIVER", build::driver()))?;
        run(&mut self.python("-m mypy.stubtest wavetap._native"))?;

        ensure!(debian::is_installed(), "run `cargo xtask test` first, to install ROCm 7");
        let mut example = debian::root().command(self.path("venv/bin/python"));
        example.args(["best_tiling.py", "128"]).current_dir(&self.folder);
        let printed = output(example.env("TRITON_CACHE_DIR", self.path("triton")))?;
        eprint!("{printed}");
        // The smallest tile loads each element most often, and can never be the best.
        let best = printed.lines().find_map(|line| line.strip_prefix("The best tiling is "));
        ensure!(best.is_some_and(|best| !best.starts_with("16x16x16")), "the example chose badly");
        Ok(())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn python(&self, arguments: &str) -> Command {
        let mut python = Command::new(self.path("venv/bin/python"));
        python.args(arguments.split(' ')).current_dir(&self.folder);
        python
    }
}
